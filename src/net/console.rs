//! The running server as operators' commands see it.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::SystemTime;

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::gates::ClientGate;
use super::hub::Hub;
use super::registry::Registry;
use crate::admin::Server;
use crate::config::Effective;
use crate::connection::{Connection, Summary};
use crate::pipeline::Shared;
use crate::proto::SessionId;
use crate::session::Millis;
use crate::storage::Directory;
use crate::tls::Context;
use crate::zab::{LinkId, Report};

pub struct Console {
    pub hub: Arc<Hub>,
    pub shared: Arc<Shared>,
    pub directory: Arc<Directory>,
    pub gate: ClientGate,
    /// The plain client port and the secure one, where they are open.
    pub ports: Mutex<[Option<u16>; 2]>,
    /// Besides the clients' own, by the name of their port.
    pub certificates: Mutex<Vec<(&'static str, Arc<Context>)>>,
    pub(super) registry: Mutex<Registry>,
    settings: Vec<Effective>,
    /// Threads for short commands, and for long ones.
    turns: [Arc<Semaphore>; 2],
}

impl Console {
    pub fn new(
        hub: Arc<Hub>,
        shared: Arc<Shared>,
        directory: Arc<Directory>,
        gate: ClientGate,
        settings: Vec<Effective>,
    ) -> Arc<Self> {
        Arc::new(Self {
            hub,
            shared,
            directory,
            gate,
            ports: Mutex::default(),
            certificates: Mutex::default(),
            registry: Mutex::default(),
            settings,
            turns: [4, 1].map(|count| Arc::new(Semaphore::new(count))),
        })
    }

    /// Runs a command where it may block. The next one waits until the permit is dropped, which
    /// bounds the memory of answers that are being sent.
    pub async fn run<T: Send + 'static>(
        self: &Arc<Self>,
        is_long: bool,
        command: impl FnOnce(&Self) -> T + Send + 'static,
    ) -> (T, OwnedSemaphorePermit) {
        let turn = self.turns[usize::from(is_long)].clone().acquire_owned().await;
        let (console, turn) = (self.clone(), turn.expect("it is never closed"));
        match tokio::task::spawn_blocking(move || (command(&console), turn)).await {
            Ok(answer) => answer,
            // The server is stopping.
            Err(_) => std::future::pending().await,
        }
    }

    /// Whether any connection that had a session has yet to hand its last bytes to the kernel.
    pub fn has_unsent_replies(&self) -> bool {
        self.open().iter().any(|connection| connection.is_closed())
    }

    fn open(&self) -> Vec<Arc<Connection>> {
        self.registry.lock().open.values().cloned().collect()
    }
}

impl Server for Console {
    fn shared(&self) -> &Shared {
        &self.shared
    }

    fn directory(&self) -> &Directory {
        &self.directory
    }

    fn settings(&self) -> &[Effective] {
        &self.settings
    }

    fn report(&self) -> Report {
        self.hub.turn().report()
    }

    fn session_deadlines(&self) -> Vec<(SessionId, Millis)> {
        self.hub.turn().session_deadlines()
    }

    fn ports(&self) -> [Option<u16>; 2] {
        *self.ports.lock()
    }

    fn connections(&self) -> Vec<Summary> {
        self.open().iter().map(|connection| connection.summary()).collect()
    }

    fn link_address(&self, link: LinkId) -> Option<SocketAddr> {
        self.hub.signal(link)?.from
    }

    fn handshakes_under_way(&self) -> usize {
        self.gate.handshakes_under_way()
    }

    fn certificates(&self) -> Vec<(&'static str, SystemTime)> {
        let clients = self.gate.context().map(|context| ("client", context));
        let all = clients.into_iter().chain(self.certificates.lock().clone());
        all.map(|(port, context)| (port, context.expires_at())).collect()
    }

    fn reset_connections(&self) {
        self.open().iter().for_each(|connection| connection.reset_traffic());
    }

    fn reset_observers(&self) {
        self.hub.turn().reset_observer_traffic();
    }
}

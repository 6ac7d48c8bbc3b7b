//! Wiring: the threads, the clock, start-up and shutdown.

mod disk;
mod errands;
mod listeners;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::signal::unix::{SignalKind, signal};

use crate::config::{Config, Endpoint};
use crate::net::{ClientPort, Hub};
use crate::pipeline::Shared;
use crate::storage::{Directory, OsDisk, Recovered, Storage, StorageError};
use crate::zab::{Limits, Start};
use disk::DiskThread;
use errands::Errands;
use listeners::Listeners;

/// How long a stopping server waits for what it has accepted, and then for the last replies to leave.
const DRAIN_LIMIT: Duration = Duration::from_secs(2);
const FLUSH_LIMIT: Duration = Duration::from_millis(500);

#[derive(Debug, thiserror::Error)]
pub enum ServerError {
    #[error(transparent)]
    Storage(#[from] StorageError),
    #[error("cannot listen for {what} on {endpoint}: {cause}")]
    Listen { what: &'static str, endpoint: Endpoint, cause: std::io::Error },
    #[error("cannot start: {0}")]
    System(#[from] std::io::Error),
}

impl ServerError {
    /// The status with which ZooKeeper would exit.
    pub fn exit_code(&self) -> u8 {
        match self {
            Self::Storage(_) => 3,
            Self::Listen { what: listeners::VOTES, .. } => 14,
            Self::Listen { .. } | Self::System(_) => 1,
        }
    }
}

/// Serves until SIGTERM or SIGINT. `listening` is told where clients can connect.
pub fn run(config: Config, listening: impl FnOnce(SocketAddr)) -> Result<(), ServerError> {
    raise_descriptor_limit();
    let runtime =
        tokio::runtime::Builder::new_multi_thread().enable_all().thread_name("net").build()?;
    let outcome = runtime.block_on(serve(config, listening));
    runtime.shutdown_background();
    outcome
}

async fn serve(config: Config, listening: impl FnOnce(SocketAddr)) -> Result<(), ServerError> {
    // A taken port often means that a Java server, which no lock keeps out, is using the directory.
    let client_socket = listeners::bind_clients(&config.client.listen, &config).await?;
    let address = client_socket.local_addr()?;
    let began = Instant::now();
    let (storage, Recovered { database, epochs, since_snapshot }) =
        Storage::open(Directory::new(Arc::new(OsDisk), &config))?;
    tracing::info!(
        "Loaded {} nodes and {} sessions up to {} in {} ms",
        database.tree.node_count(),
        database.sessions.len(),
        database.last_zxid,
        began.elapsed().as_millis()
    );
    let (mut terminate, mut interrupt) =
        (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);

    let (directory, shared) = (storage.directory().clone(), Shared::new(config, database));
    let random = Box::new(|| getrandom::u64().expect("the system has randomness"));
    let (hub, effects) = Hub::new(Start {
        shared: shared.clone(),
        epochs,
        since_snapshot,
        limits: Limits::default(),
        random,
    });
    let mut disk = DiskThread::start(hub.clone(), storage, &shared.config)?;
    let clients = ClientPort::new(hub.clone(), shared.clone(), directory.clone());
    let listeners = Listeners::new(hub.clone(), shared.clone(), clients.clone(), client_socket);
    let mut errands =
        tokio::spawn(Errands { hub: hub.clone(), shared, directory, listeners }.run(effects));
    tokio::spawn({
        let hub = hub.clone();
        async move { hub.keep_time().await }
    });
    listening(address);

    tokio::select! {
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
        error = disk.failure() => return Err(error.into()),
        error = &mut errands => return Err(error.map_err(std::io::Error::other)?),
    }
    tracing::info!("Stopping");
    hub.turn().begin_stop();
    wait_until(DRAIN_LIMIT, || hub.turn().is_drained()).await;
    hub.turn().stop();
    wait_until(FLUSH_LIMIT, || !clients.has_unsent_replies()).await;
    Ok(disk.stop().await?)
}

async fn wait_until(limit: Duration, condition: impl Fn() -> bool) {
    let began = Instant::now();
    while !condition() && began.elapsed() < limit {
        tokio::time::sleep(Duration::from_millis(1)).await;
    }
}

/// The JVM does this too, and operators' limits count on it.
fn raise_descriptor_limit() {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
    let maximum = getrlimit(Resource::Nofile).maximum;
    if let Err(error) = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }) {
        tracing::debug!("Cannot raise the limit on open files: {error}");
    }
}

//! Wiring: the threads, the clock, start-up and shutdown.

mod disk;
mod errands;
mod http;
mod listeners;
mod member_files;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use sd_notify::NotifyState;
use tokio::signal::unix::{SignalKind, signal};

use crate::audit::{self, Verdict};
use crate::config::tls::ClientAuth;
use crate::config::{Config, Effective, Endpoint, EnsembleConfig, Member, PeerLogin};
use crate::net::{ClientGate, Console, Hub, PeerGate, SecurityError};
use crate::pipeline::Shared;
use crate::sasl;
use crate::storage::{Directory, OsDisk, Recovered, Storage, StorageError};
use crate::zab::{Limits, Start};
use disk::DiskThread;
use errands::Errands;

use http::HttpPorts;
use listeners::Listeners;
pub use listeners::{Service, peer_endpoints};
pub use member_files::MemberFiles;

/// How long a stopping server waits for what it has accepted, and then for the last replies to leave.
const DRAIN_LIMIT: Duration = Duration::from_secs(2);
const FLUSH_LIMIT: Duration = Duration::from_millis(500);

const REPAIR_ADVICE: &str = "; `rookery repair` shows what can be saved";

#[derive(Debug, thiserror::Error)]
pub enum ServerError {
    #[error("{}{}", .0, if .0.is_damage() { REPAIR_ADVICE } else { "" })]
    Storage(#[from] StorageError),
    #[error("cannot listen for {what} on {endpoint}: {cause}")]
    Listen { what: Service, endpoint: Endpoint, cause: std::io::Error },
    #[error(transparent)]
    Security(#[from] SecurityError),
    #[error("cannot start: {0}")]
    System(#[from] std::io::Error),
}

impl ServerError {
    /// The status with which ZooKeeper would exit.
    pub fn exit_code(&self) -> u8 {
        match self {
            Self::Security(_) => 2,
            Self::Storage(_) => 3,
            Self::Listen { what: Service::Admin, .. } => 4,
            Self::Listen { what: Service::Votes, .. } => 14,
            Self::Listen { .. } | Self::System(_) => 1,
        }
    }
}

/// Serves until SIGTERM or SIGINT. `listening` is told where clients can connect.
pub fn run(
    config: Config,
    settings: Vec<Effective>,
    listening: impl FnOnce(SocketAddr),
) -> Result<(), ServerError> {
    sasl::select_krb5_conf(&config.security.sasl).map_err(SecurityError::from)?;
    let is_audited = config.access.audit;
    raise_descriptor_limit();
    let runtime =
        tokio::runtime::Builder::new_multi_thread().enable_all().thread_name("net").build()?;
    let outcome = runtime.block_on(serve(config, settings, listening));
    runtime.shutdown_timeout(FLUSH_LIMIT);
    if is_audited {
        audit::server("serverStop", Verdict::Invoked);
    }
    outcome
}

async fn serve(
    config: Config,
    settings: Vec<Effective>,
    listening: impl FnOnce(SocketAddr),
) -> Result<(), ServerError> {
    // A taken port often means that a Java server, which no lock keeps out, is using the directory.
    let sockets = listeners::bind_clients(&config).await?;
    let address = sockets.iter().flatten().next().expect("the settings need one").local_addr()?;
    let client_gate = ClientGate::load(&config)?;
    let peer_gate =
        config.ensemble.as_ref().map(|ensemble| PeerGate::load(&config, ensemble)).transpose()?;
    let http = HttpPorts::bind(&config.admin).await?;
    warn_of_open_peer_ports(&config);
    let began = Instant::now();
    let (storage, Recovered { database, epochs, since_snapshot, past }) =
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
        past,
        limits: Limits::default(),
        random,
    });
    let mut disk = DiskThread::start(hub.clone(), storage, &shared.config)?;
    let clients =
        Console::new(hub.clone(), shared.clone(), directory.clone(), client_gate, settings);
    if shared.config.access.audit {
        audit::server("serverStart", Verdict::Success);
    }
    let listeners = Listeners::new(clients.clone(), sockets, peer_gate);
    let votes = listeners.peers().map(|peers| peers.votes.clone());
    http.serve(&clients)?;
    let mut errands =
        tokio::spawn(Errands { hub: hub.clone(), shared, directory, listeners }.run(effects));
    tokio::spawn({
        let hub = hub.clone();
        async move { hub.keep_time().await }
    });
    listening(address);
    notify_systemd(NotifyState::Ready);

    tokio::select! {
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
        error = disk.failure() => return Err(error.into()),
        error = &mut errands => return Err(error.map_err(std::io::Error::other)?),
    }
    tracing::info!("Stopping");
    notify_systemd(NotifyState::Stopping);
    hub.turn().begin_stop();
    wait_until(DRAIN_LIMIT, || hub.turn().is_drained()).await;
    votes.inspect(|votes| votes.close());
    hub.turn().stop();
    wait_until(FLUSH_LIMIT, || !clients.has_unsent_replies()).await;
    Ok(disk.stop().await?)
}

/// Does nothing unless systemd has started the server. Readiness does not wait for a quorum, or
/// the first member of an ensemble could never start.
fn notify_systemd(state: NotifyState) {
    if let Err(error) = sd_notify::notify(&[state]) {
        tracing::warn!("Cannot notify systemd: {error}");
    }
}

pub fn warn_of_open_peer_ports(config: &Config) {
    let security = &config.security;
    let demands_certificate =
        security.peer_tls.as_ref().is_some_and(|tls| tls.settings.client_auth == ClientAuth::Need);
    let is_guarded = security.peer_login == PeerLogin::Required
        || (demands_certificate && !security.unifies_peer_ports);
    let is_exposed = |ensemble: &EnsembleConfig| {
        let own = ensemble.membership.member(config.server_id).map(Member::quorum_endpoints);
        ensemble.listen_on_all_ips || own.iter().flatten().any(|endpoint| !endpoint.is_loopback())
    };
    if !is_guarded && config.ensemble.as_ref().is_some_and(is_exposed) {
        tracing::warn!(
            "Anyone who can reach the peer ports can read and change all data; see sslQuorum and quorum.auth.serverRequireSasl"
        );
    }
}

async fn wait_until(limit: Duration, condition: impl Fn() -> bool) {
    let began = Instant::now();
    while !condition() && began.elapsed() < limit {
        tokio::time::sleep(Duration::from_millis(1)).await;
    }
}

/// The JVM does this too, and operators' limits count on it.
pub fn raise_descriptor_limit() {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
    let maximum = getrlimit(Resource::Nofile).maximum;
    if let Err(error) = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }) {
        tracing::debug!("Cannot raise the limit on open files: {error}");
    }
}

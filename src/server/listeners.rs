//! The ports on which the server listens. A reconfig can move them.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinHandle;

use super::ServerError;
use crate::config::{Config, Endpoint, EnsembleConfig, Member, Membership};
use crate::net::{
    Console, ElectionPort, Hub, PeerGate, accept_client, accept_forever, accept_link, listen,
};
use crate::pipeline::Shared;
use crate::rate_limit::warn_rarely;
use crate::zab::Port;

const BIND_WAIT: Duration = Duration::from_secs(1);

/// Whom a port is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Service {
    Clients,
    Admin,
    Metrics,
    Votes,
    Followers,
    Observers,
}

/// What only a member of an ensemble has.
pub struct Peers {
    pub gate: Arc<PeerGate>,
    pub votes: Arc<ElectionPort>,
}

pub struct Listeners {
    hub: Arc<Hub>,
    shared: Arc<Shared>,
    clients: Arc<Console>,
    peers: Option<Peers>,
    for_clients: Option<(Endpoint, JoinHandle<()>)>,
    for_peers: HashMap<(Service, Endpoint), JoinHandle<()>>,
}

/// The plain client port and the secure one, where they are configured.
pub async fn bind_clients(config: &Config) -> Result<[Option<TcpListener>; 2], ServerError> {
    let mut sockets = [None, None];
    for (socket, endpoint) in
        sockets.iter_mut().zip([&config.client.listen, &config.security.secure_listen])
    {
        let Some(endpoint) = endpoint else { continue };
        let failed = |cause| ServerError::Listen {
            what: Service::Clients,
            endpoint: endpoint.clone(),
            cause,
        };
        *socket = Some(listen(endpoint, config.client.backlog).await.map_err(failed)?);
    }
    Ok(sockets)
}

impl Listeners {
    pub fn new(
        clients: Arc<Console>,
        sockets: [Option<TcpListener>; 2],
        gate: Option<Arc<PeerGate>>,
    ) -> Self {
        let (hub, shared) = (clients.hub.clone(), clients.shared.clone());
        let config = &shared.config;
        clients.certificates.lock().extend(
            gate.as_ref().and_then(|gate| gate.context()).map(|context| ("quorum", context)),
        );
        let peers = gate.map(|gate| Peers {
            votes: ElectionPort::new(config.server_id, hub.clone(), gate.clone()),
            gate,
        });
        *clients.ports.lock() =
            sockets.each_ref().map(|socket| Some(socket.as_ref()?.local_addr().ok()?.port()));
        let [plain, secure] = sockets;
        if let Some(socket) = secure {
            tokio::spawn(accept_forever(socket, client_service(&clients, true)));
        }
        let plain = plain
            .map(|socket| tokio::spawn(accept_forever(socket, client_service(&clients, false))));
        Self {
            for_clients: config.client.listen.clone().zip(plain),
            hub,
            shared,
            clients,
            peers,
            for_peers: HashMap::new(),
        }
    }

    pub fn peers(&self) -> Option<&Peers> {
        self.peers.as_ref()
    }

    /// Listens where the members' lines say. A server that is not listed stays where it is.
    pub async fn follow(
        &mut self,
        active: &Membership,
        pending: Option<&Membership>,
    ) -> Result<(), ServerError> {
        let peers = self.peers.as_ref().expect("only an ensemble has members");
        pending.into_iter().chain([active]).for_each(|members| peers.votes.learn(members));
        peers.gate.set_members(pending.into_iter().chain([active]));
        let Some(own) = active.member(self.shared.config.server_id) else { return Ok(()) };
        let (is_first, wanted) =
            (self.for_peers.is_empty(), peer_endpoints(own, &peers.gate.settings));
        for (_, task) in
            self.for_peers.extract_if(|key, _| !wanted.contains(key)).collect::<Vec<_>>()
        {
            end(task).await;
        }
        if is_first {
            await_election_port(&wanted, peers.gate.settings.bind_retries).await?;
        }
        for key in wanted {
            if !self.for_peers.contains_key(&key) {
                let task =
                    keep_listening(key.0, key.1.clone(), None, self.peer_service(key.0)).await;
                self.for_peers.insert(key, task);
            }
        }
        let present = self.for_clients.as_ref().map(|(endpoint, _)| endpoint);
        if let Some(endpoint) =
            own.client.clone().filter(|endpoint| !is_first && Some(endpoint) != present)
        {
            if let Some((_, task)) = self.for_clients.take() {
                end(task).await;
            }
            self.clients.ports.lock()[0] = Some(endpoint.port);
            let (backlog, serve) =
                (self.shared.config.client.backlog, client_service(&self.clients, false));
            self.for_clients = Some((
                endpoint.clone(),
                keep_listening(Service::Clients, endpoint, backlog, serve).await,
            ));
        }
        Ok(())
    }

    fn peer_service(&self, service: Service) -> impl FnMut(TcpStream, SocketAddr) + Send + use<> {
        let Peers { gate, votes } = self.peers.as_ref().expect("only an ensemble has peers");
        let (hub, gate, votes) = (self.hub.clone(), gate.clone(), votes.clone());
        move |stream, from| {
            let port = match service {
                Service::Votes => return votes.accept(stream, from),
                Service::Observers => Port::ObserverMaster,
                _ => Port::Quorum,
            };
            tokio::spawn(accept_link(hub.clone(), gate.clone(), stream, from, port));
        }
    }
}

impl std::fmt::Display for Service {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Clients => "clients",
            Self::Admin => "the AdminServer",
            Self::Metrics => "Prometheus",
            Self::Votes => "votes",
            Self::Followers => "followers",
            Self::Observers => "observers",
        })
    }
}

/// A server needs one election address to start. Its own name may not resolve yet.
async fn await_election_port(
    endpoints: &[(Service, Endpoint)],
    most_tries: u32,
) -> Result<(), ServerError> {
    for tries in 1.. {
        let mut failure = None;
        for (_, endpoint) in endpoints.iter().filter(|(service, _)| *service == Service::Votes) {
            let Err(cause) = listen(endpoint, None).await else { return Ok(()) };
            failure = Some(ServerError::Listen {
                what: Service::Votes,
                endpoint: endpoint.clone(),
                cause,
            });
        }
        match failure {
            Some(failure) if tries == most_tries => return Err(failure),
            Some(failure) => tracing::warn!("Trying again: {failure}"),
            None => break,
        }
        tokio::time::sleep(BIND_WAIT).await;
    }
    Ok(())
}

/// An address that cannot be had now is tried again for good, while the server runs on without it.
async fn keep_listening(
    what: Service,
    endpoint: Endpoint,
    backlog: Option<u32>,
    serve: impl FnMut(TcpStream, SocketAddr) + Send + 'static,
) -> JoinHandle<()> {
    let mut bound = listen(&endpoint, backlog).await;
    tokio::spawn(async move {
        while let Err(cause) = bound {
            warn_rarely!("Cannot listen for {what} on {endpoint} yet: {cause}");
            tokio::time::sleep(BIND_WAIT).await;
            bound = listen(&endpoint, backlog).await;
        }
        tracing::info!("Listening for {what} on {endpoint}");
        accept_forever(bound.expect("the loop has ended"), serve).await;
    })
}

pub fn peer_endpoints(own: &Member, settings: &EnsembleConfig) -> Vec<(Service, Endpoint)> {
    let mut endpoints = Vec::new();
    for address in &own.addresses {
        let host = if settings.listen_on_all_ips { "0.0.0.0" } else { &address.host };
        endpoints.push((Service::Votes, Endpoint::new(host, address.election_port)));
        if !own.observer {
            endpoints.push((Service::Followers, Endpoint::new(host, address.quorum_port)));
            endpoints.extend(
                settings
                    .observer_master_port
                    .map(|port| (Service::Observers, Endpoint::new(host, port))),
            );
        }
    }
    endpoints
}

fn client_service(
    clients: &Arc<Console>,
    is_secure_port: bool,
) -> impl FnMut(TcpStream, SocketAddr) + Send + use<> {
    let clients = clients.clone();
    move |tcp, peer| accept_client(&clients, tcp, peer, is_secure_port)
}

/// Returns once the task's port is free.
async fn end(task: JoinHandle<()>) {
    task.abort();
    let _ = task.await;
}

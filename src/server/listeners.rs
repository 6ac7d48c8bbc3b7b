//! The ports on which the server listens. A reconfig can move them.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::net::TcpListener;
use tokio::task::JoinHandle;

use super::ServerError;
use crate::config::{Config, Endpoint, EnsembleConfig, Member, Membership};
use crate::net::{ClientPort, ElectionPort, Hub, accept_forever, accept_link, listen};
use crate::pipeline::Shared;
use crate::zab::Port;

pub const VOTES: &str = "votes";

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Service {
    Votes,
    Followers,
    Observers,
}

/// What only a member of an ensemble has.
pub struct Peers {
    pub settings: Arc<EnsembleConfig>,
    pub votes: Arc<ElectionPort>,
}

pub struct Listeners {
    hub: Arc<Hub>,
    shared: Arc<Shared>,
    clients: Arc<ClientPort>,
    peers: Option<Peers>,
    for_clients: (Endpoint, JoinHandle<()>),
    for_peers: HashMap<(Service, Endpoint), JoinHandle<()>>,
}

pub async fn bind_clients(
    endpoint: &Endpoint,
    config: &Config,
) -> Result<TcpListener, ServerError> {
    listen(endpoint, config.client.backlog).await.map_err(|cause| ServerError::Listen {
        what: "clients",
        endpoint: endpoint.clone(),
        cause,
    })
}

impl Listeners {
    pub fn new(
        hub: Arc<Hub>,
        shared: Arc<Shared>,
        clients: Arc<ClientPort>,
        client_socket: TcpListener,
    ) -> Self {
        let config = &shared.config;
        let peers = config.ensemble.clone().map(Arc::new).map(|settings| Peers {
            votes: ElectionPort::new(config.server_id, hub.clone(), settings.clone()),
            settings,
        });
        let for_clients =
            (config.client.listen.clone(), serve_clients(clients.clone(), client_socket));
        Self { hub, shared, clients, peers, for_clients, for_peers: HashMap::new() }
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
        let Some(own) = active.member(self.shared.config.server_id) else { return Ok(()) };
        let (is_first, wanted) = (self.for_peers.is_empty(), peer_endpoints(own, &peers.settings));
        for (_, task) in
            self.for_peers.extract_if(|key, _| !wanted.contains(key)).collect::<Vec<_>>()
        {
            end(task).await;
        }
        for (service, endpoint) in wanted {
            if !self.for_peers.contains_key(&(service, endpoint.clone())) {
                let task = self.serve_peers(service, &endpoint).await?;
                self.for_peers.insert((service, endpoint), task);
            }
        }
        if let Some(endpoint) =
            own.client.as_ref().filter(|&endpoint| !is_first && *endpoint != self.for_clients.0)
        {
            end(std::mem::replace(&mut self.for_clients.1, tokio::spawn(async {}))).await;
            let socket = bind_clients(endpoint, &self.shared.config).await?;
            tracing::info!("Listening for clients on {endpoint}");
            self.for_clients = (endpoint.clone(), serve_clients(self.clients.clone(), socket));
        }
        Ok(())
    }

    async fn serve_peers(
        &self,
        service: Service,
        endpoint: &Endpoint,
    ) -> Result<JoinHandle<()>, ServerError> {
        let Peers { settings, votes } = self.peers.as_ref().expect("only an ensemble has peers");
        let what = match service {
            Service::Votes => VOTES,
            Service::Followers => "followers",
            Service::Observers => "observers",
        };
        let mut tries = 0;
        // Our own name may not resolve yet.
        let socket = loop {
            tries += 1;
            match listen(endpoint, None).await {
                Ok(socket) => break socket,
                Err(cause) if tries == settings.bind_retries => {
                    return Err(ServerError::Listen { what, endpoint: endpoint.clone(), cause });
                }
                Err(cause) => tracing::warn!("Cannot listen for {what} on {endpoint} yet: {cause}"),
            }
            tokio::time::sleep(Duration::from_secs(1)).await;
        };
        let exposure = if socket.local_addr()?.ip().is_loopback() {
            ""
        } else {
            "; only the network protects this port"
        };
        tracing::info!("Listening for {what} on {endpoint}{exposure}");
        let (hub, settings, votes) = (self.hub.clone(), settings.clone(), votes.clone());
        Ok(tokio::spawn(accept_forever(socket, move |stream, _| match service {
            Service::Votes => votes.accept(stream),
            Service::Followers => {
                drop(tokio::spawn(accept_link(hub.clone(), settings.clone(), stream, Port::Quorum)))
            }
            Service::Observers => drop(tokio::spawn(accept_link(
                hub.clone(),
                settings.clone(),
                stream,
                Port::ObserverMaster,
            ))),
        })))
    }
}

fn peer_endpoints(own: &Member, settings: &EnsembleConfig) -> Vec<(Service, Endpoint)> {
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

fn serve_clients(clients: Arc<ClientPort>, socket: TcpListener) -> JoinHandle<()> {
    tokio::spawn(accept_forever(socket, move |stream, peer| clients.accept(stream, peer)))
}

/// Returns once the task's port is free.
async fn end(task: JoinHandle<()>) {
    task.abort();
    let _ = task.await;
}

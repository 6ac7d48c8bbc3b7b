//! Whether a server could listen where its settings say. Each port is held for an instant.

use std::io::ErrorKind;

use tokio::net::TcpListener;

use crate::config::{AdminConfig, Config, Endpoint};
use crate::net::listen;
use crate::server::{ServerError, Service, peer_endpoints};

/// Holds the ports until it is dropped, so that two settings for one port collide.
#[derive(Default)]
pub struct Ports {
    held: Vec<TcpListener>,
    pub warnings: Vec<String>,
}

impl Ports {
    pub async fn try_clients(&mut self, config: &Config) -> Result<(), ServerError> {
        for endpoint in config.client.listen.iter().chain(&config.security.secure_listen) {
            self.try_one(Service::Clients, endpoint).await?;
        }
        Ok(())
    }

    pub async fn try_http(&mut self, config: &AdminConfig) -> Result<(), ServerError> {
        if let Some(endpoint) = &config.listen {
            match self.try_one(Service::Admin, endpoint).await {
                Err(error) if !config.is_port_chosen => {
                    self.warnings.push(format!("{error}; it would go on without"));
                }
                tried => tried?,
            }
        }
        let Some(endpoint) = &config.metrics_listen else { return Ok(()) };
        self.try_one(Service::Metrics, endpoint).await
    }

    /// A member starts if it has one election port, and waits for the other ports.
    pub async fn try_peers(&mut self, config: &Config) -> Result<(), ServerError> {
        let Some(ensemble) = &config.ensemble else { return Ok(()) };
        let Some(own) = ensemble.membership.member(config.server_id) else { return Ok(()) };
        let (mut failures, mut can_vote) = (Vec::new(), false);
        for (service, endpoint) in peer_endpoints(own, ensemble) {
            let tried = self.try_one(service, &endpoint).await;
            can_vote |= service == Service::Votes && tried.is_ok();
            failures.extend(tried.err());
        }
        if !can_vote && ensemble.bind_retries > 0 {
            return Err(failures.remove(0));
        }
        self.warnings
            .extend(failures.iter().map(|failure| format!("{failure}; it would keep trying")));
        Ok(())
    }

    async fn try_one(&mut self, what: Service, endpoint: &Endpoint) -> Result<(), ServerError> {
        let is_ours =
            |held: &TcpListener| held.local_addr().is_ok_and(|at| at.port() == endpoint.port);
        match listen(endpoint, None).await {
            Ok(listener) => self.held.push(listener),
            // Most likely by the server that is to be replaced.
            Err(cause)
                if cause.kind() == ErrorKind::AddrInUse && !self.held.iter().any(is_ours) =>
            {
                self.warnings.push(format!(
                    "{endpoint} ({what}) is in use; whatever listens there must stop before Rookery starts"
                ));
            }
            Err(cause) => {
                return Err(ServerError::Listen { what, endpoint: endpoint.clone(), cause });
            }
        }
        Ok(())
    }
}

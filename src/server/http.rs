//! Opening the HTTP ports.

use std::sync::Arc;

use tokio::net::TcpListener;

use super::{ServerError, Service};
use crate::config::{AdminConfig, Endpoint};
use crate::net::{AdminGate, Console, listen};
use crate::web::{self, Purpose, Site};

pub struct HttpPorts {
    admin: Option<TcpListener>,
    metrics: Option<TcpListener>,
    gate: AdminGate,
}

impl HttpPorts {
    pub async fn bind(config: &AdminConfig) -> Result<Self, ServerError> {
        let admin = match bind(Service::Admin, &config.listen).await {
            Err(error) if !config.is_port_chosen => {
                tracing::warn!("Going on without HTTP, as admin.serverPort is not set: {error}");
                None
            }
            bound => bound?,
        };
        let metrics = bind(Service::Metrics, &config.metrics_listen).await?;
        Ok(Self { admin, metrics, gate: AdminGate::load(config)? })
    }

    pub(super) fn serve(self, console: &Arc<Console>) -> std::io::Result<()> {
        let site = Site::new(console.clone());
        console.certificates.lock().extend(self.gate.context().map(|context| ("admin", context)));
        if let Some(listener) = self.admin {
            tracing::info!("The status page and the commands are on {}", listener.local_addr()?);
            tokio::spawn(web::serve(site.clone(), listener, Purpose::Admin, self.gate));
        }
        if let Some(listener) = self.metrics {
            tracing::info!("Prometheus can scrape {}/metrics", listener.local_addr()?);
            tokio::spawn(web::serve(site, listener, Purpose::Metrics, AdminGate::default()));
        }
        Ok(())
    }
}

async fn bind(what: Service, at: &Option<Endpoint>) -> Result<Option<TcpListener>, ServerError> {
    let Some(endpoint) = at else { return Ok(None) };
    let failed = |cause| ServerError::Listen { what, endpoint: endpoint.clone(), cause };
    listen(endpoint, None).await.map(Some).map_err(failed)
}

//! The TLS of one port, kept up to date with its files, and why security may stop a start.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use tokio::net::TcpStream;

use crate::config::TlsUse;
use crate::sasl::SaslError;
use crate::tls::{Context, Stream, TlsError};

const RELOAD_INTERVAL: Duration = Duration::from_secs(2);

#[derive(Debug, thiserror::Error)]
pub enum SecurityError {
    #[error("the TLS settings under {prefix} cannot be used: {cause}")]
    Tls { prefix: &'static str, cause: TlsError },
    #[error(transparent)]
    Sasl(#[from] SaslError),
    #[error("cannot start the threads for handshakes: {0}")]
    Threads(#[from] io::Error),
}

#[derive(Clone)]
pub(super) struct Tls {
    pub context: Arc<Context>,
    detection: Duration,
}

impl Tls {
    pub(super) fn load(tls: &TlsUse, prefix: &'static str) -> Result<Self, SecurityError> {
        let context =
            Context::load(&tls.settings).map_err(|cause| SecurityError::Tls { prefix, cause })?;
        if tls.reloads {
            let context = context.clone();
            std::thread::Builder::new().name("reload".into()).spawn(move || {
                loop {
                    std::thread::sleep(RELOAD_INTERVAL);
                    context.reload_if_changed();
                }
            })?;
        }
        Ok(Self { context, detection: Duration::from_millis(tls.detection_ms) })
    }

    pub(super) async fn accept(self, tcp: TcpStream, is_optional: bool) -> io::Result<Stream> {
        if is_optional {
            self.context.accept_either(tcp, self.detection).await
        } else {
            self.context.accept(tcp).await
        }
    }
}

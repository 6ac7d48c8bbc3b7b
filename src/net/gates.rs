//! What stands before the clients' and the admin port: TLS, and SASL logins.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use tokio::net::TcpStream;

use super::handshakes::Handshakes;
use super::port_tls::{SecurityError, Tls};
use crate::config::{AdminConfig, Config};
use crate::metrics::{self, Count};
use crate::sasl::{self, ClientLogins, Exchange, SaslError};
use crate::tls::{Context, Stream};

#[derive(Default)]
pub struct AdminGate {
    tls: Option<(Tls, Handshakes)>,
    is_optional: bool,
}

impl AdminGate {
    /// Its settings, as errors name them.
    pub const KEYS: &str = "ssl.quorum., which the admin port uses too,";

    pub fn load(config: &AdminConfig) -> Result<Self, SecurityError> {
        let load = |tls| -> Result<_, SecurityError> {
            Ok((
                Tls::load(tls, Self::KEYS)?,
                Handshakes::new(Duration::from_millis(config.idle_timeout_ms))?,
            ))
        };
        Ok(Self {
            tls: config.tls.as_ref().map(load).transpose()?,
            is_optional: !config.forces_tls,
        })
    }

    pub fn context(&self) -> Option<Arc<Context>> {
        self.tls.as_ref().map(|(tls, _)| tls.context.clone())
    }

    pub async fn accept(&self, tcp: TcpStream) -> io::Result<Stream> {
        let Some((tls, handshakes)) = &self.tls else { return Ok(Stream::Plain(tcp)) };
        handshakes.run(tcp.peer_addr()?.ip(), tls.clone().accept(tcp, self.is_optional)).await
    }
}

pub struct ClientGate {
    tls: Option<Tls>,
    unifies: bool,
    logins: Option<ClientLogins>,
    /// None, with no threads, on a server that has neither.
    handshakes: Option<Handshakes>,
}

impl ClientGate {
    pub fn load(config: &Config) -> Result<Self, SecurityError> {
        let tls =
            config.security.client_tls.as_ref().map(|tls| Tls::load(tls, "ssl.")).transpose()?;
        let logins = ClientLogins::load(&config.security.sasl)?;
        let sasl = &config.security.sasl;
        if logins.is_none() && config.access.sasl_enabled {
            match &sasl.jaas_file {
                Some(file) => tracing::warn!(
                    "No client can log in: {} has no section {:?}",
                    file.display(),
                    sasl.client_section
                ),
                None => tracing::warn!(
                    "No client can log in: -Djava.security.auth.login.config names no file"
                ),
            }
        }
        let limit = Duration::from_millis(config.client.handshake_timeout_ms.into());
        let handshakes =
            (tls.is_some() || logins.is_some()).then(|| Handshakes::new(limit)).transpose()?;
        Ok(Self { tls, unifies: config.security.unifies_client_port, logins, handshakes })
    }

    pub fn context(&self) -> Option<Arc<Context>> {
        self.tls.as_ref().map(|tls| tls.context.clone())
    }

    pub(super) fn handshakes_under_way(&self) -> usize {
        self.handshakes.as_ref().map_or(0, Handshakes::under_way)
    }

    pub(super) async fn accept(&self, tcp: TcpStream, is_secure_port: bool) -> io::Result<Stream> {
        match self
            .tls
            .as_ref()
            .zip(self.handshakes.as_ref())
            .filter(|_| is_secure_port || self.unifies)
        {
            Some((tls, handshakes)) => {
                let peer = tcp.peer_addr()?.ip().to_canonical();
                let accepted = handshakes.run(peer, tls.clone().accept(tcp, !is_secure_port)).await;
                match &accepted {
                    Ok(stream) if stream.is_tls() => {}
                    Ok(_) if peer.is_loopback() => metrics::count(Count::PlainLocalConnections),
                    Ok(_) => metrics::count(Count::PlainRemoteConnections),
                    Err(_) => metrics::count(Count::HandshakesFailed),
                }
                accepted
            }
            None => Ok(Stream::Plain(tcp)),
        }
    }

    pub(super) async fn step_login(
        &self,
        login: &mut Option<Exchange>,
        token: Vec<u8>,
    ) -> io::Result<Result<sasl::Step, SaslError>> {
        let Some((logins, handshakes)) = self.logins.as_ref().zip(self.handshakes.as_ref()) else {
            // What a server with no SASL set-up answers: no error and no token.
            return Ok(Ok(sasl::Step { reply: None, identity: None }));
        };
        let exchange = login.take().unwrap_or_else(|| logins.begin());
        let (exchange, step) = handshakes
            .step(exchange, logins.may_block(), move |exchange| exchange.step(&token))
            .await?;
        *login = Some(exchange);
        Ok(step)
    }
}

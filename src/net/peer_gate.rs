//! What stands between two members: TLS, and their SASL login.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use bytes::{Buf, BytesMut};
use parking_lot::Mutex;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::handshakes::Handshakes;
use super::port_tls::{SecurityError, Tls};
use super::socket;
use crate::config::{Config, Endpoint, EnsembleConfig, Membership, PeerLogin};
use crate::sasl::{AuthPacket, Outcome, PeerAcceptor, PeerDialler, Turn};
use crate::tls::{Context, Stream};

/// A connection to another server, and what has been read from it beyond the handshakes.
pub struct PeerStream {
    pub stream: Stream,
    pub input: BytesMut,
}

pub struct PeerGate {
    pub settings: EnsembleConfig,
    tls: Option<Tls>,
    dials_with_tls: bool,
    unifies: bool,
    acceptor: Option<PeerAcceptor>,
    dialler: Option<PeerDialler>,
    requires_login: bool,
    member_hosts: Mutex<Vec<String>>,
    handshakes: Handshakes,
    /// Apart, so that neither strangers nor a silent KDC can stop the other direction.
    dials: Handshakes,
}

impl PeerGate {
    pub fn load(config: &Config, settings: &EnsembleConfig) -> Result<Arc<Self>, SecurityError> {
        let security = &config.security;
        let handshakes = Handshakes::new(Duration::from_millis(settings.sync_limit_ms))?;
        Ok(Arc::new(Self {
            settings: settings.clone(),
            tls: security.peer_tls.as_ref().map(|tls| Tls::load(tls, "ssl.quorum.")).transpose()?,
            dials_with_tls: security.dials_with_tls,
            unifies: security.unifies_peer_ports,
            acceptor: (security.peer_login >= PeerLogin::Accepted)
                .then(|| PeerAcceptor::load(&security.sasl))
                .transpose()?,
            dialler: (security.peer_login >= PeerLogin::Offered)
                .then(|| PeerDialler::load(&security.sasl))
                .transpose()?,
            requires_login: security.peer_login == PeerLogin::Required,
            member_hosts: Mutex::default(),
            dials: handshakes.apart(),
            handshakes,
        }))
    }

    pub fn context(&self) -> Option<Arc<Context>> {
        self.tls.as_ref().map(|tls| tls.context.clone())
    }

    /// A Kerberos principal gets in only from the host of one of these.
    pub fn set_members<'a>(&self, memberships: impl Iterator<Item = &'a Membership>) {
        let addresses =
            memberships.flat_map(Membership::members).flat_map(|(_, member)| &member.addresses);
        *self.member_hosts.lock() = addresses.map(|address| address.host.clone()).collect();
    }

    /// Connects, sends `opening` and logs in.
    pub(super) async fn dial(
        self: &Arc<Self>,
        addresses: Vec<Endpoint>,
        opening: Vec<u8>,
    ) -> io::Result<PeerStream> {
        let (tcp, host) = socket::dial(addresses, &self.settings).await?;
        socket::tune(&tcp, self.settings.keepalive)?;
        let (gate, address) = (self.clone(), tcp.peer_addr()?.ip());
        let handshake = async move {
            let stream = match gate.tls.as_ref().filter(|_| gate.dials_with_tls) {
                Some(tls) => tls.context.connect(tcp, &host).await?,
                None => Stream::Plain(tcp),
            };
            let mut peer = PeerStream { stream, input: BytesMut::new() };
            // In one piece: Java reads the address in it with a single call.
            peer.send(&opening).await?;
            if let Some(dialler) = &gate.dialler {
                let (login, first) = gate
                    .dials
                    .step(dialler.begin(&host), dialler.may_block(), |login| login.start())
                    .await?;
                peer.log_in(&gate.dials, login, first, dialler.may_block(), |login, packet| {
                    login.step(packet)
                })
                .await?;
            }
            Ok(peer)
        };
        self.dials.run(address, handshake).await
    }

    /// Takes TLS, then whatever `read_opening` reads, then a login.
    pub(super) async fn accept<T, F>(
        self: &Arc<Self>,
        tcp: TcpStream,
        read_opening: fn(Stream) -> F,
    ) -> io::Result<(PeerStream, T)>
    where
        T: Send + 'static,
        F: Future<Output = io::Result<(Stream, T)>> + Send + 'static,
    {
        socket::tune(&tcp, self.settings.keepalive)?;
        let (gate, address) = (self.clone(), tcp.peer_addr()?.ip());
        let handshake = async move {
            let stream = match gate.tls.clone() {
                Some(tls) => tls.accept(tcp, gate.unifies).await?,
                None => Stream::Plain(tcp),
            };
            let (stream, opening) = read_opening(stream).await?;
            let mut peer = PeerStream { stream, input: BytesMut::new() };
            gate.admit(&mut peer).await.map(|()| (peer, opening))
        };
        self.handshakes.run(address, handshake).await
    }

    async fn admit(&self, peer: &mut PeerStream) -> io::Result<()> {
        let Some(acceptor) = &self.acceptor else { return Ok(()) };
        let magic = AuthPacket::MAGIC.to_be_bytes();
        let first_bytes = async {
            while peer.input.len() < magic.len() && peer.stream.read_buf(&mut peer.input).await? > 0
            {
            }
            io::Result::Ok(())
        };
        // A peer that does not log in may have nothing to say for now.
        let patience = self.settings.sync_limit_ms / if self.requires_login { 1 } else { 2 };
        tokio::time::timeout(Duration::from_millis(patience), first_bytes)
            .await
            .unwrap_or(Ok(()))?;
        if !peer.input.starts_with(&magic) {
            return if self.requires_login {
                Err(io::Error::other("it did not log in"))
            } else {
                Ok(())
            };
        }
        let login = acceptor.begin(self.member_hosts.lock().clone());
        let first = Turn { send: None, outcome: Outcome::Continue };
        peer.log_in(&self.handshakes, login, first, acceptor.may_block(), |login, packet| {
            login.step(packet)
        })
        .await
    }
}

impl PeerStream {
    pub async fn send(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.stream.write_all(bytes).await?;
        self.stream.flush().await
    }

    async fn log_in<L: Send + 'static>(
        &mut self,
        handshakes: &Handshakes,
        mut login: L,
        mut turn: Turn,
        may_block: bool,
        step: fn(&mut L, &AuthPacket) -> Turn,
    ) -> io::Result<()> {
        loop {
            let sent = self.send(&turn.send.unwrap_or_default()).await;
            match turn.outcome {
                Outcome::Failed(cause) => {
                    return Err(io::Error::other(format!("the login failed: {cause}")));
                }
                Outcome::Done => return sent,
                Outcome::Continue => sent?,
            }
            let bytes = self.next_auth_packet().await?;
            let step = move |login: &mut L| {
                step(
                    login,
                    &AuthPacket::take(&mut &bytes[..]).ok().flatten().expect("it was cut as one"),
                )
            };
            (login, turn) = handshakes.step(login, may_block, step).await?;
        }
    }

    async fn next_auth_packet(&mut self) -> io::Result<bytes::Bytes> {
        loop {
            let mut rest = &self.input[..];
            if AuthPacket::take(&mut rest).map_err(io::Error::other)?.is_some() {
                let length = self.input.len() - rest.len();
                return Ok(self.input.copy_to_bytes(length));
            }
            if self.stream.read_buf(&mut self.input).await? == 0 {
                return Err(io::Error::new(
                    io::ErrorKind::UnexpectedEof,
                    "it hung up during the login",
                ));
            }
        }
    }
}

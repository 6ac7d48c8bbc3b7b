//! The links that carry votes. Between two servers only the one that the higher id dialled
//! stays; the lower id dials just to be called back.

use std::collections::HashMap;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::io::AsyncReadExt;
use tokio::net::TcpStream;
use tokio::sync::{Semaphore, watch};
use tokio::time::{sleep, timeout};

use super::hub::Hub;
use super::peer_gate::{PeerGate, PeerStream};
use crate::config::{Endpoint, Membership};
use crate::jute::Jute;
use crate::proto::frame::Frames;
use crate::proto::quorum::{
    MAX_NOTIFICATION, MAX_OPENING_ADDRESS, OPENING_MANY_ADDRESSES, OPENING_ONE_ADDRESS, Opening,
};
use crate::rate_limit::warn_rarely;
use crate::tls::Stream;
use crate::zab::ServerId;

const MAX_INCOMING: usize = 1024;
/// Asking again while a call back is on its way would make the peer replace that link.
const CALL_BACK_WAIT: Duration = Duration::from_millis(200);
/// The id of an observer that has none of its own.
const ANONYMOUS: ServerId = i64::MAX;

#[derive(Default)]
struct Peers {
    addresses: HashMap<ServerId, Vec<Endpoint>>,
    /// Each holds only the newest vote. Dropping one ends its link.
    links: HashMap<ServerId, watch::Sender<Vec<u8>>>,
    /// With whether to dial once more afterwards.
    dialling: HashMap<ServerId, bool>,
    anonymous: ServerId,
    is_closed: bool,
}

pub struct ElectionPort {
    id: ServerId,
    hub: Arc<Hub>,
    gate: Arc<PeerGate>,
    peers: Mutex<Peers>,
    incoming: Semaphore,
}

impl ElectionPort {
    pub fn new(id: ServerId, hub: Arc<Hub>, gate: Arc<PeerGate>) -> Arc<Self> {
        Arc::new(Self {
            id,
            hub,
            gate,
            peers: Mutex::default(),
            incoming: Semaphore::new(MAX_INCOMING),
        })
    }

    /// Addresses of former members stay known: this server may be one of them.
    pub fn learn(&self, members: &Membership) {
        self.peers
            .lock()
            .addresses
            .extend(members.members().map(|(id, member)| (id, member.election_endpoints())));
    }

    /// Ends every link for good, so that the others do not wait for our vote.
    pub fn close(&self) {
        let mut peers = self.peers.lock();
        peers.is_closed = true;
        peers.links.clear();
    }

    pub fn notify(self: &Arc<Self>, server: ServerId, notification: Vec<u8>) {
        let mut peers = self.peers.lock();
        match peers.links.get(&server) {
            Some(link) => drop(link.send_replace(notification.as_slice().to_bytes())),
            None => self.dial(&mut peers, server, Vec::new()),
        }
    }

    pub fn accept(self: &Arc<Self>, tcp: TcpStream, from: SocketAddr) {
        let port = self.clone();
        tokio::spawn(async move {
            let (stream, opening) = match port.gate.accept(tcp, read_opening).await {
                Ok(accepted) => accepted,
                Err(error) => return warn_rarely!("Refused an election link from {from}: {error}"),
            };
            let Ok(_permit) = port.incoming.try_acquire() else {
                return warn_rarely!(
                    "Refused an election link from {from}: {MAX_INCOMING} are open"
                );
            };
            match opening {
                (ANONYMOUS, _) => {
                    let server = {
                        let mut peers = port.peers.lock();
                        peers.anonymous -= 1;
                        peers.anonymous
                    };
                    port.run(server, stream).await;
                }
                (server, _) if server == port.id => {
                    warn_rarely!("Another server claims our id {server}: check the myid files")
                }
                (server, advertised) if server < port.id => {
                    port.dial(&mut port.peers.lock(), server, advertised)
                }
                (server, _) => port.run(server, stream).await,
            }
        });
    }

    fn dial(self: &Arc<Self>, peers: &mut Peers, server: ServerId, advertised: Vec<Endpoint>) {
        if let Some(again) = peers.dialling.get_mut(&server) {
            // It is up now, even if the dial under way is about to fail.
            *again |= !advertised.is_empty();
            return;
        }
        if peers.dialling.len() >= MAX_INCOMING || peers.is_closed {
            return;
        }
        peers.dialling.insert(server, false);
        let configured = peers.addresses.get(&server).cloned().unwrap_or_default();
        let own: Vec<_> =
            peers.addresses.get(&self.id).into_iter().flatten().map(Endpoint::to_string).collect();
        let version = if self.gate.settings.multi_address {
            OPENING_MANY_ADDRESSES
        } else {
            OPENING_ONE_ADDRESS
        };
        let opening =
            Opening { version, id: self.id, address: own.join("|").as_bytes() }.to_bytes();
        let port = self.clone();
        tokio::spawn(async move {
            let mut dialled = port.gate.dial(configured.clone(), opening.clone()).await;
            if dialled.is_err() && !advertised.is_empty() {
                dialled = port
                    .gate
                    .dial(
                        advertised.into_iter().filter(|address| !address.is_wildcard()).collect(),
                        opening.clone(),
                    )
                    .await;
            }
            let dialled = match dialled {
                Ok(stream) if server > port.id => {
                    // An abrupt close could destroy the opening before it is read.
                    tokio::join!(
                        timeout(CALL_BACK_WAIT, super::socket::finish(stream.stream, &[])),
                        sleep(CALL_BACK_WAIT)
                    )
                    .0
                    .ok();
                    None
                }
                other => Some(other),
            };
            let again = port.peers.lock().dialling.remove(&server) == Some(true);
            match dialled {
                Some(Ok(stream)) => port.run(server, stream).await,
                Some(Err(_)) if again => port.dial(&mut port.peers.lock(), server, Vec::new()),
                Some(Err(error)) => {
                    warn_rarely!("Cannot reach the election port of server {server}: {error}");
                    let peers = port.peers.lock();
                    if !peers.links.contains_key(&server) {
                        port.hub.turn().election_link_down(server);
                    }
                }
                None => {}
            }
        });
    }

    async fn run(&self, server: ServerId, mut stream: PeerStream) {
        let (sender, mut votes) = watch::channel(Vec::new());
        {
            // The lock keeps this link's news in order with that of the one it replaces.
            let mut peers = self.peers.lock();
            if peers.is_closed {
                return;
            }
            peers.links.insert(server, sender);
            self.hub.turn().election_link_up(server);
        }
        if let Err(error) = self.exchange(server, &mut stream, &mut votes).await {
            tracing::debug!("The election link to server {server} ended: {error}");
        }
        let mut peers = self.peers.lock();
        let is_replaced = votes.has_changed().is_err();
        if !is_replaced {
            peers.links.remove(&server);
            self.hub.turn().election_link_down(server);
        }
    }

    async fn exchange(
        &self,
        server: ServerId,
        peer: &mut PeerStream,
        votes: &mut watch::Receiver<Vec<u8>>,
    ) -> io::Result<()> {
        // These links have no heartbeat, and after a partition TCP alone may back off for minutes.

        socket2::SockRef::from(peer.stream.tcp())
            .set_tcp_user_timeout(Some(Duration::from_millis(self.gate.settings.sync_limit_ms)))?;
        let limit = Duration::from_millis(self.gate.settings.sync_limit_ms);
        loop {
            while let Some(mut frames) =
                Frames::cut(&mut peer.input, MAX_NOTIFICATION).map_err(io::Error::other)?
            {
                // One turn, so that a stale vote is not acted on if its correction is here too.
                let mut turn = self.hub.turn();
                while let Some(notification) = frames.peek() {
                    turn.notified(server, notification);
                    frames.skip();
                }
            }
            peer.input.reserve(4096);
            tokio::select! {
                changed = votes.changed() => {
                    changed.map_err(io::Error::other)?;
                    let frame = votes.borrow_and_update().clone();
                    timeout(limit, peer.send(&frame)).await??;
                }
                read = peer.stream.read_buf(&mut peer.input) => if read? == 0 {
                    return Err(io::ErrorKind::UnexpectedEof.into());
                }
            }
        }
    }
}

/// The dialler's id, and the addresses at which it asks to be called back.
async fn read_opening(mut stream: Stream) -> io::Result<(Stream, (ServerId, Vec<Endpoint>))> {
    let invalid = |what: &str| io::Error::new(io::ErrorKind::InvalidData, what);
    match stream.read_i64().await? {
        // ZooKeeper 3.4 sends its id alone.
        id @ 0.. => Ok((stream, (id, Vec::new()))),
        OPENING_ONE_ADDRESS | OPENING_MANY_ADDRESSES => {
            let id = stream.read_i64().await?;
            let length = usize::try_from(stream.read_i32().await?)
                .ok()
                .filter(|length| (1..=MAX_OPENING_ADDRESS).contains(length));
            let mut address =
                vec![0; length.ok_or_else(|| invalid("its address has a bad length"))?];
            stream.read_exact(&mut address).await?;
            let addresses = String::from_utf8_lossy(&address);
            Ok((
                stream,
                (id, addresses.split('|').filter_map(|address| address.parse().ok()).collect()),
            ))
        }
        _ => Err(invalid("its protocol version is unknown")),
    }
}

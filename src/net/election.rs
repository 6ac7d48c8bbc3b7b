//! The links that carry votes. Between two servers only the one that the higher id dialled
//! stays; the lower id dials just to be called back.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use bytes::BytesMut;
use parking_lot::Mutex;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::sync::{Semaphore, watch};
use tokio::time::{sleep, timeout};

use super::hub::Hub;
use super::socket;
use crate::config::{Endpoint, EnsembleConfig, Membership};
use crate::jute::Jute;
use crate::proto::frame::Frames;
use crate::proto::quorum::{
    MAX_NOTIFICATION, MAX_OPENING_ADDRESS, OPENING_MANY_ADDRESSES, OPENING_ONE_ADDRESS, Opening,
};
use crate::rate_limit::warn_rarely;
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
}

pub struct ElectionPort {
    id: ServerId,
    hub: Arc<Hub>,
    settings: Arc<EnsembleConfig>,
    peers: Mutex<Peers>,
    incoming: Arc<Semaphore>,
}

impl ElectionPort {
    pub fn new(id: ServerId, hub: Arc<Hub>, settings: Arc<EnsembleConfig>) -> Arc<Self> {
        Arc::new(Self {
            id,
            hub,
            settings,
            peers: Mutex::default(),
            incoming: Arc::new(Semaphore::new(MAX_INCOMING)),
        })
    }

    /// Addresses of former members stay known: this server may be one of them.
    pub fn learn(&self, members: &Membership) {
        self.peers
            .lock()
            .addresses
            .extend(members.members().map(|(id, member)| (id, member.election_endpoints())));
    }

    pub fn notify(self: &Arc<Self>, server: ServerId, notification: Vec<u8>) {
        let mut peers = self.peers.lock();
        match peers.links.get(&server) {
            Some(link) => drop(link.send_replace(notification.as_slice().to_bytes())),
            None => self.dial(&mut peers, server, Vec::new()),
        }
    }

    pub fn accept(self: &Arc<Self>, mut stream: TcpStream) {
        let Ok(permit) = self.incoming.clone().try_acquire_owned() else {
            return warn_rarely!("Refused an election link: {MAX_INCOMING} are open");
        };
        let port = self.clone();
        tokio::spawn(async move {
            let limit = Duration::from_millis(port.settings.sync_limit_ms);
            match timeout(limit, read_opening(&mut stream))
                .await
                .unwrap_or_else(|elapsed| Err(elapsed.into()))
            {
                Ok((ANONYMOUS, _)) => {
                    let server = {
                        let mut peers = port.peers.lock();
                        peers.anonymous -= 1;
                        peers.anonymous
                    };
                    port.run(server, stream).await;
                }
                Ok((server, _)) if server == port.id => {
                    warn_rarely!("Another server claims our id {server}: check the myid files")
                }
                Ok((server, advertised)) if server < port.id => {
                    port.dial(&mut port.peers.lock(), server, advertised)
                }
                Ok((server, _)) => port.run(server, stream).await,
                Err(error) => {
                    warn_rarely!("Closed an election link that did not open properly: {error}")
                }
            }
            drop(permit);
        });
    }

    fn dial(self: &Arc<Self>, peers: &mut Peers, server: ServerId, advertised: Vec<Endpoint>) {
        if let Some(again) = peers.dialling.get_mut(&server) {
            // It is up now, even if the dial under way is about to fail.
            *again |= !advertised.is_empty();
            return;
        }
        if peers.dialling.len() >= MAX_INCOMING {
            return;
        }
        peers.dialling.insert(server, false);
        let configured = peers.addresses.get(&server).cloned().unwrap_or_default();
        let own: Vec<_> =
            peers.addresses.get(&self.id).into_iter().flatten().map(Endpoint::to_string).collect();
        let version =
            if self.settings.multi_address { OPENING_MANY_ADDRESSES } else { OPENING_ONE_ADDRESS };
        let opening =
            Opening { version, id: self.id, address: own.join("|").as_bytes() }.to_bytes();
        let port = self.clone();
        tokio::spawn(async move {
            let mut dialled = port.open(configured.clone(), &opening).await;
            if dialled.is_err() && !advertised.is_empty() {
                dialled = port
                    .open(
                        advertised.into_iter().filter(|address| !address.is_wildcard()).collect(),
                        &opening,
                    )
                    .await;
            }
            let dialled = match dialled {
                Ok(stream) if server > port.id => {
                    drop(stream);
                    sleep(CALL_BACK_WAIT).await;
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

    async fn open(&self, addresses: Vec<Endpoint>, opening: &[u8]) -> io::Result<TcpStream> {
        let mut stream = socket::dial(addresses, &self.settings).await?;
        // In one piece: Java reads the address with a single call.
        stream.write_all(opening).await.map(|()| stream)
    }

    async fn run(&self, server: ServerId, mut stream: TcpStream) {
        let (sender, mut votes) = watch::channel(Vec::new());
        {
            // The lock keeps this link's news in order with that of the one it replaces.
            let mut peers = self.peers.lock();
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
        stream: &mut TcpStream,
        votes: &mut watch::Receiver<Vec<u8>>,
    ) -> io::Result<()> {
        socket::tune(stream, self.settings.keepalive)?;
        // These links have no heartbeat, and after a partition TCP alone may back off for minutes.
        #[cfg(target_os = "linux")]
        socket2::SockRef::from(&*stream)
            .set_tcp_user_timeout(Some(Duration::from_millis(self.settings.sync_limit_ms)))?;
        let mut input = BytesMut::with_capacity(1024);
        loop {
            tokio::select! {
                changed = votes.changed() => {
                    changed.map_err(io::Error::other)?;
                    let frame = votes.borrow_and_update().clone();
                    timeout(Duration::from_millis(self.settings.sync_limit_ms), stream.write_all(&frame)).await??;
                }
                read = stream.read_buf(&mut input) => {
                    if read? == 0 {
                        return Err(io::ErrorKind::UnexpectedEof.into());
                    }
                    while let Some(mut frames) = Frames::cut(&mut input, MAX_NOTIFICATION).map_err(io::Error::other)? {
                        // One turn, so that a stale vote is not acted on if its correction is here too.
                        let mut turn = self.hub.turn();
                        while let Some(notification) = frames.peek() {
                            turn.notified(server, notification);
                            frames.skip();
                        }
                    }
                }
            }
        }
    }
}

/// The dialler's id, and the addresses at which it asks to be called back.
async fn read_opening(stream: &mut TcpStream) -> io::Result<(ServerId, Vec<Endpoint>)> {
    let invalid = |what: &str| io::Error::new(io::ErrorKind::InvalidData, what);
    match stream.read_i64().await? {
        // ZooKeeper 3.4 sends its id alone.
        id @ 0.. => Ok((id, Vec::new())),
        OPENING_ONE_ADDRESS | OPENING_MANY_ADDRESSES => {
            let id = stream.read_i64().await?;
            let length = usize::try_from(stream.read_i32().await?)
                .ok()
                .filter(|length| (1..=MAX_OPENING_ADDRESS).contains(length));
            let mut address =
                vec![0; length.ok_or_else(|| invalid("its address has a bad length"))?];
            stream.read_exact(&mut address).await?;
            Ok((
                id,
                String::from_utf8_lossy(&address)
                    .split('|')
                    .filter_map(|address| address.parse().ok())
                    .collect(),
            ))
        }
        _ => Err(invalid("its protocol version is unknown")),
    }
}

//! Listening, dialling and closing. Host names are resolved anew at each use.

use rustix::process::{Resource, getrlimit};
use std::io;
use std::net::{Ipv6Addr, SocketAddr};
use std::os::fd::AsRawFd;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use socket2::{Domain, SockRef, Socket, Type};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream, lookup_host};
use tokio::sync::Semaphore;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use crate::config::{Endpoint, EnsembleConfig};
use crate::rate_limit::warn_rarely;

/// The kernel lowers this to its own limit.
const DEFAULT_BACKLOG: u32 = 4096;
/// Descriptors that no accepted socket may keep. A log that cannot be opened ends the server.
pub const KEPT_FOR_FILES: u64 = 128;
/// How long a closing connection may take over its last bytes.
const LINGER: Duration = Duration::from_secs(2);

pub async fn listen(endpoint: &Endpoint, backlog: Option<u32>) -> io::Result<TcpListener> {
    let bind = |address: SocketAddr| {
        let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
        if address.is_ipv6() {
            socket.set_only_v6(false)?;
        }
        socket.set_reuse_address(true)?;
        socket.set_nonblocking(true)?;
        socket.bind(&address.into())?;
        socket.listen(backlog.unwrap_or(DEFAULT_BACKLOG).min(i32::MAX as u32) as i32)?;
        TcpListener::from_std(socket.into())
    };
    // As in Java, all addresses means those of both families, and a name means its IPv4 address.
    if endpoint.is_wildcard()
        && let Ok(listener) = bind((Ipv6Addr::UNSPECIFIED, endpoint.port).into())
    {
        return Ok(listener);
    }
    let address =
        lookup_host((endpoint.host.as_str(), endpoint.port)).await?.min_by_key(SocketAddr::is_ipv6);
    bind(address.ok_or(io::ErrorKind::AddrNotAvailable)?)
}

/// The process's limit on descriptors, less `kept`. A limit below 512 keeps fewer, in proportion.
pub fn descriptors_but(kept: u64) -> u64 {
    let limit = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
    limit - kept.min(limit.saturating_mul(kept) / 512)
}

pub async fn accept_forever(listener: TcpListener, mut serve: impl FnMut(TcpStream, SocketAddr)) {
    loop {
        match listener.accept().await {
            // The kernel gives out the lowest free number, so refusing high ones keeps those free.
            Ok((stream, peer)) if stream.as_raw_fd() as u64 >= descriptors_but(KEPT_FOR_FILES) => {
                warn_rarely!("Refused a connection from {peer}: too few file descriptors are left");
            }
            Ok((stream, peer)) => {
                serve(stream, SocketAddr::new(peer.ip().to_canonical(), peer.port()))
            }
            Err(error) => {
                warn_rarely!("Cannot accept a connection: {error}");
                // Out of descriptors, most likely. Trying again at once would spin.
                sleep(Duration::from_millis(50)).await;
            }
        }
    }
}

/// Dials all addresses together, and keeps the first that answers, with its host.
pub async fn dial(
    addresses: Vec<Endpoint>,
    settings: &EnsembleConfig,
) -> io::Result<(TcpStream, String)> {
    let mut dials: JoinSet<_> = addresses
        .into_iter()
        .map(|Endpoint { host, port }| async move {
            TcpStream::connect((host.as_str(), port)).await.map(|stream| (stream, host))
        })
        .collect();
    let first = async {
        let mut failure = io::ErrorKind::AddrNotAvailable.into();
        while let Some(dialled) = dials.join_next().await {
            match dialled? {
                // Dialling a free local port over and over can connect a socket to itself.
                Ok((stream, _)) if stream.local_addr()? == stream.peer_addr()? => {}
                Ok(dialled) => return Ok(dialled),
                Err(error) => failure = error,
            }
        }
        Err(failure)
    };
    timeout(Duration::from_millis(settings.dial_timeout_ms), first).await?
}

pub fn tune(stream: &TcpStream, keepalive: bool) -> io::Result<()> {
    stream.set_nodelay(true)?;
    SockRef::from(stream).set_keepalive(keepalive)
}

/// Whether the kernel has seen the end of the stream, even behind bytes that are unread.
pub fn has_hung_up(stream: &TcpStream) -> bool {
    let mut polled = [PollFd::new(stream, PollFlags::RDHUP)];
    poll(&mut polled, Some(&Timespec::default())) != Ok(0)
}

/// Sends the last bytes and closes. Reading on until the other side closes too keeps the kernel
/// from answering unread input with a reset, which could destroy those bytes.
pub async fn finish(mut stream: impl AsyncRead + AsyncWrite + Unpin, last: &[u8]) {
    let linger = async {
        stream.write_all(last).await?;
        stream.shutdown().await?;
        // These count against no connection limit, and the log needs descriptors too.
        static LINGERING: Semaphore = Semaphore::const_new(128);
        let _permit = LINGERING.try_acquire().map_err(io::Error::other)?;
        let mut discarded = vec![0; 4096];
        while stream.read(&mut discarded).await? > 0 {}
        io::Result::Ok(())
    };
    // The connection is over whether or not this works.
    let _ = timeout(LINGER, linger).await;
}

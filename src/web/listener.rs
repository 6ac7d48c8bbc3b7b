//! Accepting HTTP connections, with limits on their number and their patience.

use std::collections::HashMap;
use std::convert::Infallible;
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use parking_lot::Mutex;
use socket2::SockRef;
use tokio::net::{TcpListener, TcpStream};

use super::Site;
use super::visitor::Visitor;
use crate::net::{AdminGate, accept_forever};
use crate::rate_limit::warn_rarely;

const MAX_PER_ADDRESS: usize = 32;
const MAX_ADDRESSES: usize = 64;
const MAX_HEADER_BYTES: usize = 64 * 1024;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Admin,
    Metrics,
}

/// An address has a connection for each clone of its token.
#[derive(Default)]
struct Seats(Mutex<HashMap<IpAddr, Arc<()>>>);

impl Seats {
    fn take(&self, address: IpAddr) -> Option<Arc<()>> {
        let mut seats = self.0.lock();
        seats.retain(|_, token| Arc::strong_count(token) > 1);
        if seats.len() >= MAX_ADDRESSES && !address.is_loopback() && !seats.contains_key(&address) {
            return None;
        }
        let token = seats.entry(address).or_default();
        (Arc::strong_count(token) <= MAX_PER_ADDRESS).then(|| token.clone())
    }
}

pub async fn serve(site: Arc<Site>, listener: TcpListener, purpose: Purpose, gate: AdminGate) {
    let (seats, gate) = (Seats::default(), Arc::new(gate));
    accept_forever(listener, |tcp, peer| {
        let Some(seat) = seats.take(peer.ip()) else {
            return warn_rarely!("Refused an HTTP connection from {peer}: there are too many");
        };
        let (site, gate) = (site.clone(), gate.clone());
        tokio::spawn(async move {
            if let Err(error) = converse(&site, purpose, &gate, tcp, peer).await {
                tracing::debug!("Closed the HTTP connection from {peer}: {error}");
            }
            drop(seat);
        });
    })
    .await
}

async fn converse(
    site: &Site,
    purpose: Purpose,
    gate: &AdminGate,
    tcp: TcpStream,
    peer: SocketAddr,
) -> io::Result<()> {
    let patience = Duration::from_millis(site.config().idle_timeout_ms);
    // The kernel ends a connection whose other side takes nothing for this long.
    SockRef::from(&tcp).set_tcp_user_timeout(Some(patience))?;
    tcp.set_nodelay(true)?;
    let stream = gate.accept(tcp).await?;
    let subject = stream.peer_subject();
    let service = service_fn(|request: hyper::Request<_>| {
        let visitor = Visitor::new(peer.ip(), subject.clone(), request.headers());
        async move { Ok::<_, Infallible>(site.answer(purpose, visitor, request).await) }
    });
    http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(patience)
        .max_buf_size(MAX_HEADER_BYTES)
        .half_close(true)
        .serve_connection(TokioIo::new(stream), service)
        .await
        .map_err(io::Error::other)
}

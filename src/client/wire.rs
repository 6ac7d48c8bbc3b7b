//! The first steps on a connection, which the load generator shares.

use std::io::{self, ErrorKind};
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::jute::{Jute, Malformed, Trailing, write_sized};
use crate::proto::client::{ConnectRequest, ConnectResponse};
use crate::proto::{SessionId, Zxid};
use crate::tls::{self, Stream};

/// What resumes a session. The default asks for a new one.
#[derive(Clone)]
pub struct Ticket {
    pub session: SessionId,
    pub password: Vec<u8>,
    pub seen: Zxid,
}

impl Default for Ticket {
    fn default() -> Self {
        Self { session: 0, password: vec![0; 16], seen: Zxid::ZERO }
    }
}

pub struct Grant {
    pub ticket: Ticket,
    pub timeout: Duration,
    pub is_read_only: bool,
}

/// `host` is the name or address from which `tcp` was dialled.
pub async fn secure(tcp: TcpStream, tls: Option<&tls::Context>, host: &str) -> io::Result<Stream> {
    tcp.set_nodelay(true)?;
    match tls {
        Some(tls) => tls.connect(tcp, host).await,
        None => Ok(Stream::Plain(tcp)),
    }
}

/// Starts or resumes a session. Nothing means that it has expired.
pub async fn handshake(
    stream: &mut Stream,
    ticket: &Ticket,
    timeout: Duration,
    accepts_read_only: bool,
) -> io::Result<Option<Grant>> {
    const LONGEST_RESPONSE: usize = 1024;
    let request = ConnectRequest {
        protocol_version: 0,
        last_zxid_seen: ticket.seen,
        timeout_ms: timeout.as_millis().try_into().unwrap_or(i32::MAX),
        session: ticket.session,
        password: &ticket.password,
        read_only: Trailing(Some(accepts_read_only)),
    };
    let mut frame = Vec::new();
    write_sized(&mut frame, |out| request.write(out));
    let reply = exchange(stream, &frame, LONGEST_RESPONSE).await?;
    let ConnectResponse { timeout_ms, session, password, read_only, .. } =
        ConnectResponse::decode(&reply).map_err(foreign)?;
    Ok((timeout_ms > 0).then(|| Grant {
        ticket: Ticket { session, password: password.to_vec(), seen: ticket.seen },
        timeout: Duration::from_millis(timeout_ms.unsigned_abs().into()),
        is_read_only: read_only.0 == Some(true),
    }))
}

/// Sends a frame, and reads the payload of one frame and no further.
pub async fn exchange(stream: &mut Stream, frame: &[u8], limit: usize) -> io::Result<Vec<u8>> {
    stream.write_all(frame).await?;
    stream.flush().await?;
    let length = stream.read_u32().await? as usize;
    if length > limit {
        return Err(foreign(Malformed));
    }
    let mut payload = vec![0; length];
    stream.read_exact(&mut payload).await?;
    Ok(payload)
}

pub fn foreign(_: Malformed) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, "the answer is not ZooKeeper's protocol")
}

/// Whether the other side hung up.
pub fn is_closure(error: &io::Error) -> bool {
    use ErrorKind::{BrokenPipe, ConnectionReset, UnexpectedEof};
    matches!(error.kind(), BrokenPipe | ConnectionReset | UnexpectedEof)
}

//! Finds a server that grants the session, and logs in there.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use tokio::net::{TcpStream, lookup_host};
use tokio::time::{Instant, timeout, timeout_at};

use super::Dialler;
use super::wire::{self, Grant, Ticket};
use crate::config::Endpoint;
use crate::jute::Jute;
use crate::jute::take;
use crate::proto::client::{ReplyHeader, write_request};
use crate::proto::{ErrorCode, op};
use crate::sasl::{Login, MAX_TOKEN};
use crate::tls::Stream;

pub(super) struct Link {
    pub stream: Stream,
    pub grant: Grant,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum Failure {
    /// Worth another try. Has the cause for each server.
    #[error("cannot connect to {0}")]
    Unreachable(String),
    #[error("cannot log in to {0}: {1}")]
    Login(Endpoint, String),
    #[error("the server refused the session")]
    Expired,
}

/// One try at each address of each server.
pub(super) struct Round<'a> {
    pub dialler: &'a Dialler,
    pub ticket: &'a Ticket,
    pub session_timeout: Duration,
    pub accepts_read_only: bool,
}

impl Round<'_> {
    /// Each server gets an equal share of the time that is left, so a silent one hides no other.
    /// The one that answers goes to the back, since the next round will follow its failure.
    pub async fn run(&self, servers: &mut [Endpoint], deadline: Instant) -> Result<Link, Failure> {
        let mut causes = Vec::new();
        for (tried, server) in servers.iter().enumerate() {
            match self.try_server(server, part_of_the_time(deadline, servers.len() - tried)).await {
                Ok(outcome) => {
                    servers.rotate_left(tried + 1);
                    return outcome;
                }
                Err(error) => causes.push(format!("{server}: {}", self.explain(&error))),
            }
        }
        Err(Failure::Unreachable(causes.join("; ")))
    }

    /// The outer error leaves hope for another server.
    async fn try_server(
        &self,
        server: &Endpoint,
        deadline: Instant,
    ) -> io::Result<Result<Link, Failure>> {
        let found =
            timeout_at(deadline, lookup_host((server.host.as_str(), server.port))).await??;
        let mut addresses: Vec<_> = found.collect();
        fastrand::shuffle(&mut addresses);
        // A name often has an address where nothing listens, whose error says the least.
        let (mut deepest, mut first) = (None, None);
        for (tried, &address) in addresses.iter().enumerate() {
            let deadline = part_of_the_time(deadline, addresses.len() - tried);
            match dial(address, deadline).await {
                Ok(tcp) => match timeout_at(deadline, self.greet(tcp, server)).await {
                    Ok(Ok(outcome)) => return Ok(outcome),
                    Ok(Err(error)) => deepest = Some(error),
                    Err(late) => deepest = Some(late.into()),
                },
                Err(error) if error.kind() == io::ErrorKind::ConnectionRefused => {
                    first = Some(error)
                }
                Err(error) => first = first.or(Some(error)),
            }
        }
        Err(deepest.or(first).unwrap_or_else(|| io::Error::other("the name has no address")))
    }

    async fn greet(&self, tcp: TcpStream, server: &Endpoint) -> io::Result<Result<Link, Failure>> {
        let mut stream = wire::secure(tcp, self.dialler.tls.as_deref(), &server.host).await?;
        let granted =
            wire::handshake(&mut stream, self.ticket, self.session_timeout, self.accepts_read_only);
        let Some(grant) = granted.await? else { return Ok(Err(Failure::Expired)) };
        if let Some(login) = &self.dialler.login
            && let Err(cause) = log_in(&mut stream, login, &server.host).await?
        {
            return Ok(Err(Failure::Login(server.clone(), cause)));
        }
        Ok(Ok(Link { stream, grant }))
    }

    fn explain(&self, error: &io::Error) -> String {
        let mismatch =
            if self.dialler.uses_tls() { "no TLS on this port" } else { "only TLS on this port" };
        match error.kind() {
            io::ErrorKind::TimedOut => "no answer in time".into(),
            io::ErrorKind::InvalidData if !self.dialler.uses_tls() => {
                format!("{error}; the server may expect TLS")
            }
            _ if wire::is_closure(error) => format!(
                "the server closed the connection; it may have no quorum, too many clients, \
                 or {mismatch}"
            ),
            _ => error.to_string(),
        }
    }
}

async fn dial(address: SocketAddr, deadline: Instant) -> io::Result<TcpStream> {
    timeout_at(deadline, TcpStream::connect(address)).await?
}

fn part_of_the_time(deadline: Instant, among: usize) -> Instant {
    let now = Instant::now();
    now + deadline.saturating_duration_since(now).div_f64(among as f64)
}

/// The inner error is final.
async fn log_in(stream: &mut Stream, login: &Login, host: &str) -> io::Result<Result<(), String>> {
    const HEADERS: usize = 64;
    let (mut exchange, mut token) = (login.begin(host), Vec::new());
    for xid in 1.. {
        let stepping = tokio::task::spawn_blocking(move || (exchange.step(&token), exchange));
        let step;
        (step, exchange) = stepping.await?;
        let answer = match step {
            Ok(Some(answer)) => answer,
            Ok(None) => break,
            Err(error) => return Ok(Err(error.to_string())),
        };
        let mut frame = Vec::new();
        write_request(&mut frame, xid, op::SASL, |out| answer.as_slice().write(out));
        let mut reply = &wire::exchange(stream, &frame, HEADERS + MAX_TOKEN).await?[..];
        let header: ReplyHeader = take(&mut reply).map_err(wire::foreign)?;
        if header.error != ErrorCode::OK {
            return Ok(Err("the server refused the SASL login; its log says why".into()));
        }
        token = <&[u8]>::decode(reply).map_err(wire::foreign)?.to_vec();
    }
    Ok(Ok(()))
}

/// Asks the servers in turn, ever more slowly, until one has a quorum. Returns its index.
pub(super) async fn find_writable(dialler: Dialler, servers: Vec<Endpoint>) -> usize {
    const PATIENCE: Duration = Duration::from_secs(1);
    const LONGEST_PAUSE: Duration = Duration::from_secs(5);
    let mut pause = Duration::from_millis(100);
    loop {
        tokio::time::sleep(pause).await;
        for (index, server) in servers.iter().enumerate() {
            let answer = timeout(PATIENCE, dialler.word(server, "isro")).await;
            if matches!(answer, Ok(Ok(text)) if text.trim() == "rw") {
                return index;
            }
        }
        pause = LONGEST_PAUSE.min(pause * 2);
    }
}

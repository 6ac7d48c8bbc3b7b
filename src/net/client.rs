//! One task for each client socket.

use std::io;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use tokio::sync::Notify;
use tokio_util::codec::Decoder;

use super::buffers::Buffers;
use super::codec::{ClientCodec, Incoming};
use super::console::Console;
use super::outgoing::Moved;
use super::socket::{self, KEPT_FOR_FILES};
use crate::admin::{Call, Command};
use crate::connection::{Connection, Status, Summary};
use crate::metrics::{self, Count, Micros};
use crate::pipeline::{Client, allowance};
use crate::proto::frame::Frames;
use crate::rate_limit::warn_rarely;
use crate::tls::Stream;

/// After this much work, a task lets the others on its thread have a turn.
const TURN: Micros = 500;
const HELD_INPUT: usize = 1 << 20;
/// How long a client may take over the answer to a four-letter word.
const ANSWER_LIMIT: Duration = Duration::from_secs(60);

enum End {
    /// The state machine closed the connection, and knows why.
    Closed,
    InTheWay,
    Command(&'static Command, Option<i64>),
}

pub fn accept_client(
    console: &Arc<Console>,
    tcp: TcpStream,
    peer: SocketAddr,
    is_secure_port: bool,
) {
    let wake = Arc::new(Notify::new());
    let make = |id| {
        let wake = wake.clone();
        Connection::new(id, peer, console.shared.clone(), move || wake.notify_one())
    };
    // Clients also leave some descriptors to the other members and to operators.
    let descriptors = socket::descriptors_but(2 * KEPT_FOR_FILES);
    let limits = &console.shared.config.client;
    let admitted = console.registry.lock().admit(limits, peer.ip(), descriptors, make);
    match admitted {
        Ok(connection) => {
            drop(tokio::spawn(console.clone().open_client(tcp, is_secure_port, connection, wake)))
        }
        Err(why) => {
            metrics::count(Count::ConnectionsRejected);
            warn_rarely!("Refused a connection from {peer}: {why}");
        }
    }
}

impl Console {
    async fn open_client(
        self: Arc<Self>,
        tcp: TcpStream,
        is_secure_port: bool,
        connection: Arc<Connection>,
        wake: Arc<Notify>,
    ) {
        let opened = async {
            socket::tune(&tcp, self.shared.config.client.keepalive)?;
            tokio::select! {
                biased;
                opened = self.gate.accept(tcp, is_secure_port) => opened,
                // Nothing else wakes a connection that has not spoken.
                () = wake.notified() => Err(io::Error::other(connection.cause_of_close())),
            }
        };
        match opened.await {
            Ok(stream) => {
                if stream.is_tls() {
                    connection.secured(stream.peer_subject().as_deref());
                }
                self.serve(stream, connection, wake).await;
            }
            Err(error) => {
                warn_rarely!("Closing the connection from {}: {error}", connection.summary().peer);
                self.registry.lock().release(&connection);
            }
        }
    }

    async fn serve(
        self: Arc<Self>,
        mut stream: Stream,
        connection: Arc<Connection>,
        wake: Arc<Notify>,
    ) {
        let mut buffers = Buffers::new(&self.shared.buffers);
        let end = self.converse(&mut stream, &connection, &wake, &mut buffers).await;
        let is_in_the_way = matches!(end, Ok(End::InTheWay));
        let Summary { peer, session, traffic, .. } = connection.summary();
        let was_silent = matches!(end, Ok(End::Closed)) && traffic.received == 0;
        let why = match end {
            Ok(End::Closed) => connection.cause_of_close(),
            Ok(End::InTheWay) => {
                let why = "the server is short of buffers, and it hardly moves those that it holds";
                warn_rarely!("Closing the connection from {peer} (session {session:#x}): {why}");
                metrics::count(Count::ConnectionsDropped);
                why.into()
            }
            Ok(End::Command(command, argument)) => {
                let answered = self.answer(command, argument, &mut stream).await;
                answered
                    .map_or_else(|error| error.to_string(), |()| "its command was answered".into())
            }
            Err(error) => {
                if matches!(error.kind(), io::ErrorKind::InvalidData | io::ErrorKind::TimedOut) {
                    warn_rarely!(
                        "Closing the connection from {peer} (session {session:#x}): {error}"
                    );
                }
                metrics::count(Count::ConnectionsDropped);
                error.to_string()
            }
        };
        self.hub.turn().detach(&*connection, &why);
        let mut more = Vec::new();
        connection.take_output(&mut more, self.hub.now());
        let farewell = if is_in_the_way {
            drop((buffers, more));
            allowance::return_freed_memory();
            None
        } else {
            Some(buffers.into_farewell(more))
        };
        let last = farewell.as_ref().map_or(&[][..], |(bytes, _share)| bytes);
        let unsent =
            &last[if stream.is_tls() { 0 } else { stream.tcp().try_write(last).unwrap_or(0) }..];
        // A client that has all its replies may connect again at once, and must find room.
        if unsent.is_empty() {
            self.registry.lock().release(&connection);
        }
        // Probes would fill the log.
        if session == 0 {
            tracing::debug!("Closed the connection from {peer}: {why}");
        } else {
            tracing::info!("Closed the connection from {peer} (session {session:#x}): {why}");
        }
        if !was_silent {
            socket::finish(stream, unsent).await;
        }
        if !unsent.is_empty() {
            self.registry.lock().release(&connection);
        }
    }

    async fn converse(
        &self,
        stream: &mut Stream,
        connection: &Arc<Connection>,
        wake: &Notify,
        buffers: &mut Buffers,
    ) -> io::Result<End> {
        let config = &self.shared.config;

        let client: Arc<dyn Client> = connection.clone();

        let mut login = None;
        let mut codec = ClientCodec::new(config.data.max_frame);
        let (mut review, mut worked) = (pin!(tokio::time::sleep(Duration::ZERO)), 0);
        let (mut frames, mut requests) = (Frames::default(), Vec::new());
        let (mut status, mut is_paused) = (Status::Opening, false);
        let mut pressure = self.hub.pressure();
        let (mut arrived, mut is_overdue) = (0, false);
        let mut handshake_limit = pin!(tokio::time::sleep(Duration::from_millis(
            config.client.handshake_timeout_ms.into()
        )));
        loop {
            let now = self.hub.now();
            if frames.is_empty() {
                arrived = now;
                if std::mem::take(&mut is_overdue) {
                    connection.set_overdue(false);
                }
                // Lets go of the last batch, so that its buffer can be used again.
                frames = Frames::default();
                match codec.decode(&mut buffers.input)? {
                    Some(Incoming::Command(command, argument)) => {
                        return Ok(End::Command(command, argument));
                    }
                    Some(Incoming::Frames(whole)) => {
                        frames = whole;
                        buffers.frames_cut();
                    }
                    None => {}
                }
            }
            if status == Status::Held {
                requests.extend(connection.resume(now, || socket::has_hung_up(stream.tcp())));
            }
            let mut took_any = false;
            if !frames.is_empty() && !is_paused {
                if worked > TURN {
                    worked = 0;
                    tokio::task::yield_now().await;
                }
                let began = metrics::now();
                took_any = connection.receive(&mut frames, now, &mut requests);
                worked += metrics::now() - began;
            }
            if !requests.is_empty() {
                let duty = {
                    let mut turn = self.hub.turn();
                    turn.submit(&client, requests.drain(..));
                    is_paused = turn.is_congested();
                    turn.end_with_duty()
                };
                if let Some(duty) = duty {
                    if config.ensemble.is_some() {
                        // The links go first, so that the other disks work at the same time.
                        tokio::task::yield_now().await;
                    }
                    duty.carry_out();
                }
            }
            let was_held = status == Status::Held;
            status = match buffers.spare() {
                Some(spare) => connection.take_output(spare, now),
                None => connection.status(),
            };
            if status == Status::Held && !was_held {
                continue;
            }
            if status == Status::Closed {
                return Ok(End::Closed);
            }
            if status == Status::LoggingIn {
                connection.login_stepped(
                    self.gate.step_login(&mut login, connection.take_login_token()).await?,
                );
                status = Status::Open;
                continue;
            }
            // More may be waiting: the rest of the frames, or bytes that have not been cut yet.
            if took_any && !buffers.outgoing.is_pending() {
                continue;
            }
            // The end of the stream may be behind what a held client has sent.
            let wants_input = frames.is_empty() || status == Status::Held;
            let reads = wants_input && buffers.make_room();
            if status == Status::Held && buffers.input.len() > HELD_INPUT + config.data.max_frame {
                return Err(io::Error::other("it sent too much during an election"));
            }
            buffers.count(&frames);
            let is_starved = status == Status::Starved || wants_input != reads;
            let needs_review = is_starved || buffers.needs_review();

            let room = buffers.input.capacity() - buffers.input.len();
            tokio::select! {
                biased;
                moved = buffers.outgoing.transfer(stream, reads.then_some(&mut buffers.input)) => {
                    let moved = moved?;
                    buffers.note(moved, room);
                    match moved {
                        // Its pings are not being read, but it is taking what we send.
                        Moved::Out(_) if !frames.is_empty() => connection.touch(self.hub.now()),
                        Moved::In(0) => return Err(hung_up()),
                        Moved::In(_) | Moved::Out(_) => {}
                    }
                }
                () = &mut review, if needs_review => {
                    if is_starved && socket::has_hung_up(stream.tcp()) {
                        return Err(hung_up());
                    } else if is_starved {
                        connection.touch(self.hub.now());
                    }
                    match buffers.review(self.hub.now(), connection.tidy(), reads, is_starved) {
                        Some(wait) => review.as_mut().reset(tokio::time::Instant::now() + wait),
                        None => return Ok(End::InTheWay),
                    }
                }
                () = wake.notified() => {}
                _ = pressure.wait_for(|pressure| !pressure.is_congested), if is_paused => {
                    is_paused = false;
                    is_overdue = config.throttles.max_wait_ms.is_some_and(|most| self.hub.now() - arrived > most);
                    connection.set_overdue(is_overdue);
                }
                () = &mut handshake_limit, if status == Status::Opening => {
                    metrics::count(Count::SessionlessExpired);
                    return Err(io::Error::new(io::ErrorKind::TimedOut, "its handshake did not finish in time"));
                }
            }
        }
    }

    async fn answer(
        self: &Arc<Self>,
        command: &'static Command,
        argument: Option<i64>,
        stream: &mut Stream,
    ) -> io::Result<()> {
        let answer = move |console: &Self| {
            let mask = argument.map(|mask| mask.to_string());
            command.as_word(&Call { trace_mask: mask.as_deref(), ..Call::new(console, true) })
        };
        let (text, turn) = self.run(command.is_long, answer).await;
        // A slow reader holds up only other long listings.
        let _turn = command.is_long.then_some(turn);
        tokio::time::timeout(ANSWER_LIMIT, stream.write_all(text.as_bytes())).await?
    }
}

fn hung_up() -> io::Error {
    io::Error::new(io::ErrorKind::UnexpectedEof, "the client closed it")
}

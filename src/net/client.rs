//! One task for each client socket.

use std::io;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use bytes::BytesMut;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::sync::Notify;
use tokio_util::codec::Decoder;

use super::codec::{ClientCodec, Incoming};
use super::console::Console;
use super::socket::{self, Outgoing};
use crate::admin::{Call, Command};
use crate::connection::{Connection, Status, Summary};
use crate::metrics::{self, Count};
use crate::pipeline::Client;
use crate::proto::frame::Frames;
use crate::rate_limit::warn_rarely;
use crate::tls::Stream;

/// The read buffer follows what the client has been sending, between these sizes.
const READ_SIZE: std::ops::RangeInclusive<usize> = 1024..=256 * 1024;
/// How long a client may take over the answer to a four-letter word.
const ANSWER_LIMIT: Duration = Duration::from_secs(60);

enum End {
    /// The state machine closed the connection, and knows why.
    Closed,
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
    let admitted = console.registry.lock().admit(&console.shared.config.client, peer.ip(), make);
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
            self.gate.accept(tcp, is_secure_port).await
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
        let mut outgoing = Outgoing::default();
        let end = self.converse(&mut stream, &connection, &wake, &mut outgoing).await;
        let Summary { peer, session, .. } = connection.summary();
        let why = match end {
            Ok(End::Closed) => connection.cause_of_close(),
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
        let (mut last, mut more) = (outgoing.unsent().to_vec(), Vec::new());
        connection.take_output(&mut more);
        last.append(&mut more);
        let unsent =
            &last[if stream.is_tls() { 0 } else { stream.tcp().try_write(&last).unwrap_or(0) }..];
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
        socket::finish(stream, unsent).await;
        if !unsent.is_empty() {
            self.registry.lock().release(&connection);
        }
    }

    async fn converse(
        &self,
        stream: &mut Stream,
        connection: &Arc<Connection>,
        wake: &Notify,
        outgoing: &mut Outgoing,
    ) -> io::Result<End> {
        let config = &self.shared.config;

        let client: Arc<dyn Client> = connection.clone();
        let (mut reader, mut writer) = tokio::io::split(stream);
        let mut login = None;
        let mut codec = ClientCodec::new(config.data.max_frame);
        let (mut input, mut read_size) = (BytesMut::new(), *READ_SIZE.start());
        let (mut frames, mut requests) = (Frames::default(), Vec::new());
        let (mut status, mut is_held) = (Status::Opening, false);
        let mut pressure = self.hub.pressure();
        let mut handshake_limit = pin!(tokio::time::sleep(Duration::from_millis(
            config.client.handshake_timeout_ms.into()
        )));
        loop {
            if frames.is_empty() {
                // Lets go of the last batch, so that its buffer can be used again.
                frames = Frames::default();
                match codec.decode(&mut input)? {
                    Some(Incoming::Command(command, argument)) => {
                        return Ok(End::Command(command, argument));
                    }
                    Some(Incoming::Frames(whole)) => frames = whole,
                    None => {}
                }
            }
            let took_any = !frames.is_empty()
                && !is_held
                && connection.receive(&mut frames, self.hub.now(), &mut requests);
            if !requests.is_empty() {
                let mut turn = self.hub.turn();
                turn.submit(&client, requests.drain(..));
                is_held = turn.is_congested();
            }
            match outgoing.spare() {
                Some(spare) => status = connection.take_output(spare),
                None if connection.is_closed() => status = Status::Closed,
                None => {}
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
            if took_any && !outgoing.is_pending() {
                continue;
            }
            if frames.is_empty() {
                make_room(&mut input, read_size);
            }
            let room = input.capacity() - input.len();
            tokio::select! {
                biased;
                sent = outgoing.send(&mut writer), if outgoing.is_pending() => {
                    sent?;
                    // Its pings are not being read, but it is taking what we send.
                    if !frames.is_empty() {
                        connection.touch(self.hub.now());
                    }
                }
                () = wake.notified() => {}
                read = reader.read_buf(&mut input), if frames.is_empty() => match read? {
                    0 => return Err(io::Error::new(io::ErrorKind::UnexpectedEof, "the client closed it")),
                    count if count == room => read_size = (read_size * 2).min(*READ_SIZE.end()),
                    count if count < read_size / 8 => read_size = (read_size / 2).max(*READ_SIZE.start()),
                    _ => {}
                },
                _ = pressure.wait_for(|pressure| !pressure.is_congested), if is_held => is_held = false,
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

/// Memory follows the bytes that have come, and goes back after a burst.
fn make_room(input: &mut BytesMut, read_size: usize) {
    if input.is_empty()
        && (input.try_reclaim(read_size * 8)
            || input.capacity() < read_size / 2 && !input.try_reclaim(read_size))
    {
        *input = BytesMut::with_capacity(read_size);
    } else if input.capacity() - input.len() < read_size / 2 {
        input.reserve(read_size);
    }
}

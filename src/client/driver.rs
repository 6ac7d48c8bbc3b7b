//! The task behind a session. It outlives connections, and holds what a new one must be told.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use bytes::{Bytes, BytesMut};
use parking_lot::Mutex;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, MissedTickBehavior, interval_at, sleep};

use super::link::{Failure, Link, Round, find_writable};
use super::watches::{List, Watches};
use super::wire::Ticket;
use super::{Change, Dialler, Event, SessionOptions, State, Target, WatchKind};
use crate::jute::Malformed;
use crate::jute::take;
use crate::proto::client::{
    AUTH_XID, EVENT_XID, EventKind, PING_XID, ReplyHeader, SET_WATCHES_XID, WatchEvent,
    write_request,
};
use crate::proto::frame::Frames;
use crate::proto::{ErrorCode, Zxid, op};
use crate::tls::Stream;

const READ_SIZE: usize = 64 << 10;
/// Memory follows the bytes received, so a listing of any size can be taken.
const LONGEST_REPLY: usize = i32::MAX as usize;
const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

pub(super) struct Call {
    pub op: i32,
    pub body: Vec<u8>,
    pub effect: Effect,
    pub reply: oneshot::Sender<Result<Bytes, ErrorCode>>,
}

/// What a reply does to the watches. Paths are the server's.
pub(super) enum Effect {
    None,
    Watch(List, String),
    /// Watches the node whether or not it is there.
    WatchExistence(String),
    Unwatch {
        kind: WatchKind,
        path: String,
        even_offline: bool,
    },
}

struct InFlight {
    xid: i32,
    sent: Instant,
    call: Call,
}

type Inbox = mpsc::UnboundedReceiver<Call>;

pub(super) struct Driver {
    dialler: Dialler,
    target: Target,
    options: SessionOptions,
    state: Arc<Mutex<State>>,
    ticket: Ticket,
    /// As the server granted it.
    timeout: Duration,
    last_heard: Instant,
    /// Before the next search for a server.
    pause: Duration,
    watches: Watches,
    /// The bodies of all auth requests so far.
    credentials: Vec<Vec<u8>>,
    last_xid: i32,
    in_flight: VecDeque<InFlight>,
    /// ZooKeeper answers auth requests out of turn. Nobody waits for those that are sent again.
    authenticating: VecDeque<Option<Call>>,
    output: Vec<u8>,
}

impl Driver {
    pub fn new(
        dialler: Dialler,
        mut target: Target,
        options: SessionOptions,
        state: Arc<Mutex<State>>,
    ) -> Self {
        fastrand::shuffle(&mut target.servers);
        Self {
            dialler,
            target,
            timeout: options.timeout,
            options,
            state,
            ticket: Ticket::default(),
            last_heard: Instant::now(),
            pause: FIRST_PAUSE,
            watches: Watches::default(),
            credentials: Vec::new(),
            last_xid: 0,
            in_flight: VecDeque::new(),
            authenticating: VecDeque::new(),
            output: Vec::new(),
        }
    }

    pub async fn start(mut self, inbox: Inbox) -> Result<(), Failure> {
        let deadline = Instant::now() + self.timeout;
        let stream = loop {
            match self.search(deadline).await {
                // A last round with no time left would hide the real cause.
                Err(Failure::Unreachable(_))
                    if self.options.waits && Instant::now() + 2 * self.pause < deadline =>
                {
                    self.back_off().await
                }
                outcome => break outcome?,
            }
        };
        tokio::spawn(self.run(stream, inbox));
        Ok(())
    }

    async fn run(mut self, mut stream: Stream, mut inbox: Inbox) {
        let end = loop {
            let since = Instant::now();
            let state = self.serve(stream, &mut inbox).await;
            if !state.is_alive() {
                break state;
            }
            self.enter(state);
            self.fail_in_flight(ErrorCode::CONNECTION_LOSS);
            if since.elapsed() > LONGEST_PAUSE {
                self.pause = FIRST_PAUSE;
            }
            match self.reconnect(&mut inbox).await {
                Ok(next) => stream = next,
                Err(state) => break state,
            }
        };
        self.enter(end);
        let code = match end {
            State::AuthFailed => ErrorCode::AUTH_FAILED,
            _ => ErrorCode::SESSION_EXPIRED,
        };
        self.fail_in_flight(code);
    }

    /// Requests wait for one round of the servers, and fail with it.
    async fn reconnect(&mut self, inbox: &mut Inbox) -> Result<Stream, State> {
        loop {
            self.back_off().await;
            match self.search(Instant::now() + self.timeout).await {
                Ok(stream) => return Ok(stream),
                Err(Failure::Expired) => return Err(State::Expired),
                Err(Failure::Login(..)) => return Err(State::AuthFailed),
                Err(Failure::Unreachable(_)) => {}
            }
            // The same margin as the Java client's.
            if self.last_heard.elapsed() > self.timeout * 4 / 3 {
                return Err(State::Expired);
            }
            while let Ok(call) = inbox.try_recv() {
                match call.op {
                    op::CLOSE_SESSION => {
                        self.enter(State::Closed);
                        return Err(State::Closed);
                    }
                    op::AUTH => self.credentials.push(call.body.clone()),
                    _ => {}
                }
                self.complete(call, Err(ErrorCode::CONNECTION_LOSS));
            }
            if inbox.is_closed() {
                return Err(State::Closed);
            }
        }
    }

    async fn back_off(&mut self) {
        sleep(self.pause.mul_f64(0.5 + fastrand::f64() / 2.0)).await;
        self.pause = LONGEST_PAUSE.min(self.pause * 2);
    }

    async fn search(&mut self, deadline: Instant) -> Result<Stream, Failure> {
        let round = Round {
            dialler: &self.dialler,
            ticket: &self.ticket,
            session_timeout: self.options.timeout,
            accepts_read_only: self.options.accepts_read_only,
        };
        let Link { stream, grant } = round.run(&mut self.target.servers, deadline).await?;
        // No other server knows a session that a read-only one made.
        if !grant.is_read_only {
            self.ticket = grant.ticket;
        }
        (self.timeout, self.last_heard) = (grant.timeout, Instant::now());
        self.enter(if grant.is_read_only { State::ReadOnly } else { State::Connected });
        if self.dialler.login.is_some() {
            (self.options.listener)(Event::LoggedIn);
        }

        self.output.clear();
        for body in &self.credentials {
            write_request(&mut self.output, AUTH_XID, op::AUTH, |out| out.extend(body));
            self.authenticating.push_back(None);
        }
        if !self.dialler.restores_watches {
            self.watches = Watches::default();
        }
        self.watches.restore(self.ticket.seen, &mut self.output);
        Ok(stream)
    }

    /// Uses one connection for as long as it works, and returns the state that follows.
    async fn serve(&mut self, stream: Stream, inbox: &mut Inbox) -> State {
        let (mut reader, mut writer) = tokio::io::split(stream);
        let (mut input, mut unsent) = (BytesMut::new(), BytesMut::new());
        let mut is_flushed = true;
        let patience = self.dialler.request_timeout.unwrap_or(Duration::MAX);
        let tick = (self.timeout / 6).min(patience / 4).max(Duration::from_millis(1));
        let mut ticks = interval_at(Instant::now() + tick, tick);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let is_read_only = *self.state.lock() == State::ReadOnly;
        let mut writable =
            std::pin::pin!(find_writable(self.dialler.clone(), self.target.servers.clone()));
        loop {
            is_flushed &= self.output.is_empty();
            unsent.extend_from_slice(&self.output);
            self.output.clear();
            input.reserve(READ_SIZE);
            let sending = async {
                writer.write_all_buf(&mut unsent).await?;
                writer.flush().await
            };
            let step = tokio::select! {
                sent = sending, if !is_flushed => {
                    is_flushed = true;
                    sent.map_err(|_| State::Disconnected)
                }
                read = reader.read_buf(&mut input) => match read {
                    Ok(1..) => self.on_input(&mut input),
                    _ => Err(State::Disconnected),
                },
                call = inbox.recv() => call.ok_or(State::Closed).map(|call| {
                    self.on_call(call);
                    while let Ok(call) = inbox.try_recv() {
                        self.on_call(call);
                    }
                }),
                _ = ticks.tick() => self.on_tick(patience),
                index = &mut writable, if is_read_only => {
                    self.target.servers.rotate_left(index);
                    Err(State::Disconnected)
                }
            };
            if let Err(state) = step {
                let is_closing =
                    self.in_flight.iter().any(|each| each.call.op == op::CLOSE_SESSION);
                return if is_closing { State::Closed } else { state };
            }
        }
    }

    fn on_call(&mut self, mut call: Call) {
        let body = std::mem::take(&mut call.body);
        self.last_xid = self.last_xid.checked_add(1).unwrap_or(1);
        let xid = if call.op == op::AUTH { AUTH_XID } else { self.last_xid };
        write_request(&mut self.output, xid, call.op, |out| out.extend(&body));
        if call.op == op::AUTH {
            self.credentials.push(body);
            self.authenticating.push_back(Some(call));
        } else {
            self.in_flight.push_back(InFlight { xid, sent: Instant::now(), call });
        }
    }

    fn on_tick(&mut self, patience: Duration) -> Result<(), State> {
        if let Some(late) = self.in_flight.pop_front_if(|oldest| oldest.sent.elapsed() > patience) {
            let is_close = late.call.op == op::CLOSE_SESSION;
            let state = if is_close { State::Closed } else { State::Disconnected };
            self.enter(state);
            self.complete(late.call, Err(ErrorCode::REQUEST_TIMEOUT));
            return Err(state);
        }
        if self.last_heard.elapsed() > self.timeout * 2 / 3 {
            return Err(State::Disconnected);
        }
        write_request(&mut self.output, PING_XID, op::PING, |_| {});
        Ok(())
    }

    fn on_input(&mut self, input: &mut BytesMut) -> Result<(), State> {
        self.last_heard = Instant::now();
        let broken = |_: Malformed| State::Disconnected;
        while let Some(mut frames) =
            Frames::cut(input, LONGEST_REPLY).map_err(|_| State::Disconnected)?
        {
            while let Some(mut body) = frames.peek() {
                let header: ReplyHeader = take(&mut body).map_err(broken)?;
                match header.xid {
                    PING_XID | SET_WATCHES_XID => {}
                    EVENT_XID => self.on_event(take(&mut body).map_err(broken)?, header.zxid),
                    AUTH_XID if header.error != ErrorCode::OK => return Err(State::AuthFailed),
                    AUTH_XID => {
                        if let Some(call) = self.authenticating.pop_front().flatten() {
                            self.complete(call, Ok(Bytes::new()));
                        }
                    }
                    _ => self.on_reply(header, frames.keep(body))?,
                }
                frames.skip();
            }
        }
        Ok(())
    }

    fn on_reply(&mut self, header: ReplyHeader, body: Bytes) -> Result<(), State> {
        let due = self.in_flight.pop_front_if(|oldest| oldest.xid == header.xid);
        let call = due.ok_or(State::Disconnected)?.call;
        self.ticket.seen = self.ticket.seen.max(header.zxid);
        let is_close = call.op == op::CLOSE_SESSION;
        if is_close {
            self.enter(State::Closed);
        }
        self.complete(
            call,
            if header.error == ErrorCode::OK { Ok(body) } else { Err(header.error) },
        );
        if is_close { Err(State::Closed) } else { Ok(()) }
    }

    fn on_event(&mut self, event: WatchEvent, zxid: Zxid) {
        use EventKind::{ChildrenChanged, Created, DataChanged, Deleted};
        let kinds = [Created, Deleted, DataChanged, ChildrenChanged];
        if let Some(kind) = kinds.into_iter().find(|&kind| kind as i32 == event.kind)
            && self.watches.fire(kind, event.path)
        {
            self.report(Change::Node(kind), &String::from_utf8_lossy(event.path), zxid);
        }
    }

    fn complete(&mut self, call: Call, mut outcome: Result<Bytes, ErrorCode>) {
        match (call.effect, &outcome) {
            (Effect::Watch(list, path), Ok(_)) => self.watches.add(list, path.as_bytes()),
            (Effect::WatchExistence(path), Ok(_)) => self.watches.add(List::Data, path.as_bytes()),
            (Effect::WatchExistence(path), Err(ErrorCode::NO_NODE)) => {
                self.watches.add(List::Absence, path.as_bytes());
            }
            (Effect::Unwatch { kind, path, even_offline }, _)
                if even_offline || outcome.is_ok() =>
            {
                let changes = self.watches.remove(kind, path.as_bytes());
                outcome = changes.first().map(|_| Bytes::new()).ok_or(ErrorCode::NO_WATCHER);
                changes.into_iter().for_each(|change| self.report(change, &path, Zxid::NONE));
            }
            _ => {}
        }
        // The caller may have lost interest.
        let _ = call.reply.send(outcome);
    }

    fn fail_in_flight(&mut self, code: ErrorCode) {
        let requests = std::mem::take(&mut self.in_flight).into_iter().map(|each| each.call);
        for call in requests.chain(std::mem::take(&mut self.authenticating).into_iter().flatten()) {
            self.complete(call, Err(code));
        }
    }

    fn report(&mut self, change: Change, path: &str, zxid: Zxid) {
        let is_connected = matches!(*self.state.lock(), State::Connected | State::ReadOnly);
        let path = self.target.chroot.on_client(path);
        (self.options.listener)(Event::Watch { change, path, zxid, is_connected });
    }

    fn enter(&mut self, state: State) {
        if std::mem::replace(&mut *self.state.lock(), state) != state {
            (self.options.listener)(Event::Entered(state));
        }
    }
}

//! The queue of unanswered requests, and the output that answering them makes.

use std::cell::Cell;
use std::collections::VecDeque;
use std::net::SocketAddr;

use bytes::Bytes;

use super::Status;
use super::hold::Hold;

use super::meter::Meter;
use crate::audit;
use crate::auth::{Identities, Verdicts};
use crate::jute::{Jute, Trailing, write_sized};
use crate::metrics::{self, Micros};
use crate::pipeline::allowance::{self, Share, UNCOUNTED};
use crate::pipeline::read::{self, Reader};
use crate::pipeline::{SessionKind, Shared, State};
use crate::proto::client::{self, ConnectResponse, EventKind, RequestHeader};
use crate::proto::{ErrorCode, SessionId, Zxid, op, perm};
use crate::rate_limit::warn_rarely;
use crate::session::{self, Millis};
use crate::tree::Acl;
use crate::watch::WatcherId;

/// Events cannot wait for room, so while it is tight, a client may fall only this far behind.
const EVENT_BACKLOG: usize = 2 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Phase {
    Greeting,
    /// The handshake is with the replica.
    Connecting {
        has_read_only_flag: bool,
        since: Micros,
    },
    Serving,
    /// A SASL token is with the driver, since checking it may block.
    LoggingIn {
        xid: i32,
    },
    Held(Hold),
    /// closeSession is under way, and nothing after it counts.
    Leaving,
    Closed,
}

pub enum Work {
    /// Waits for the replica.
    Write(Option<Box<audit::Pending>>),
    /// Waits for the replica, and echoes these bytes.
    Sync(Vec<u8>),
    Read(Bytes),
    Refusal(ErrorCode),
}

pub struct Queued {
    pub header: RequestHeader,
    pub work: Work,
    /// The bytes that it holds, and that its reply is expected to take.
    pub cost: usize,
    pub _reservation: Option<Box<Share>>,
    pub since: Micros,
}

pub struct Conversation {
    id: WatcherId,
    pub peer: SocketAddr,
    pub session: SessionId,
    pub kind: SessionKind,
    pub phase: Phase,
    pub ids: Identities,
    pub login_token: Vec<u8>,
    pub queue: VecDeque<Queued>,
    pub queued_cost: usize,
    pub queued_syncs: usize,
    pub output: Vec<u8>,
    /// Of the server's buffers: the output and the queue.
    pub share: Share,
    pub audited_as: audit::Writer,
    /// The size of a reply for which there is no room.
    pub starved_of: Option<usize>,
    /// Nothing is admitted behind a read that can take long.
    pub has_slow_read: bool,
    unsent_events: usize,
    verdicts: Verdicts,
    has_too_many_watches: Cell<bool>,
    pub last_sent: Millis,
    pub is_overdue: bool,
    pub is_secure: bool,
    pub meter: Meter,
    pub timeout_ms: i32,
    pub opened: Micros,
    pub cause_of_close: String,
    is_woken: bool,
}

impl Conversation {
    pub fn new(id: WatcherId, peer: SocketAddr, shared: &Shared) -> Self {
        Self {
            id,
            peer,
            session: 0,
            kind: SessionKind::Full,
            phase: Phase::Greeting,
            ids: Identities::of_address(peer.ip()),
            login_token: Vec::new(),
            queue: VecDeque::new(),
            queued_cost: 0,
            queued_syncs: 0,
            output: Vec::new(),
            share: Share::new(&shared.buffers),
            audited_as: audit::Writer::default(),
            starved_of: None,
            has_slow_read: false,
            unsent_events: 0,
            verdicts: Verdicts::default(),
            has_too_many_watches: Cell::new(false),
            last_sent: 0,
            is_overdue: false,
            is_secure: false,
            meter: Meter::default(),
            timeout_ms: 0,
            opened: metrics::now(),
            cause_of_close: String::new(),
            is_woken: false,
        }
    }

    pub fn status(&self) -> Status {
        match self.phase {
            Phase::Greeting | Phase::Connecting { .. } => Status::Opening,
            Phase::Serving if self.starved_of.is_some() => Status::Starved,
            Phase::Serving | Phase::Leaving => Status::Open,
            Phase::LoggingIn { .. } => Status::LoggingIn,
            Phase::Held(_) => Status::Held,
            Phase::Closed => Status::Closed,
        }
    }

    pub fn queued(&self) -> usize {
        self.queue.len()
    }

    pub fn needs_waking(&mut self) -> bool {
        !std::mem::replace(&mut self.is_woken, true)
            || matches!(self.phase, Phase::Closed | Phase::Held(_))
    }

    pub fn take_output(&mut self, sent: &mut Vec<u8>, now: Millis) -> Status {
        self.is_woken = false;
        self.meter.flush();
        if !self.output.is_empty() && !matches!(self.phase, Phase::Held(_)) {
            (self.last_sent, self.unsent_events) = (now, 0);
            std::mem::swap(&mut self.output, sent);
        }
        self.count_buffers();
        self.status()
    }

    #[inline]
    pub fn count_buffers(&mut self) {
        self.share.cover(self.output.capacity() + self.queued_cost);
    }

    pub fn tidy(&mut self) -> usize {
        if self.output.is_empty() {
            self.output = Vec::new();
        }
        self.count_buffers();
        self.share.bytes()
    }

    pub fn close(&mut self, why: &str) {
        if std::mem::replace(&mut self.phase, Phase::Closed) != Phase::Closed {
            why.clone_into(&mut self.cause_of_close);
            // Writes still take effect, and hanging up must not keep them out of the audit log.
            self.queue.retain(|queued| matches!(queued.work, Work::Write(_) | Work::Sync(_)));
        }
    }

    pub fn expire(&mut self) {
        if let Phase::Connecting { has_read_only_flag, .. } = self.phase {
            self.answer_handshake(false, has_read_only_flag);
        }
    }

    /// Closes the connection for a fault of the client's.
    pub fn reject(&mut self, why: &str) {
        warn_rarely!(
            "Closing the connection from {} (session {:#x}): {why}",
            self.peer,
            self.session
        );
        self.close(why);
    }

    #[inline]
    pub fn complete(
        &mut self,
        shared: &Shared,
        state: &State,
        error: ErrorCode,
        body: &[u8],
        now: Micros,
    ) {
        match self.phase {
            Phase::Greeting | Phase::LoggingIn { .. } => return,
            Phase::Connecting { has_read_only_flag, since } => {
                let header = RequestHeader { xid: 0, op: op::CREATE_SESSION };
                self.meter.answered(header, true, since, now);
                self.meter.traffic.last_zxid = state.database.last_zxid;
                return self.answer_handshake(error == ErrorCode::OK, has_read_only_flag);
            }
            Phase::Held(_) => return self.revalidated(error),
            // The handshake of a connection that has closed.
            Phase::Closed if self.queue.is_empty() => return,
            Phase::Serving | Phase::Leaving | Phase::Closed => {}
        }
        let mut done = self.dequeue(now);
        let body = match &mut done.work {
            Work::Write(audited) => {
                audited.take().into_iter().for_each(|write| write.finish(error, body));
                body
            }
            Work::Sync(path) => path,
            Work::Read(_) | Work::Refusal(_) => unreachable!("answered as soon as it was first"),
        };
        // No reply, as in ZooKeeper: the client is no longer listening here.
        if self.phase == Phase::Closed || error == ErrorCode::SESSION_MOVED {
            return self.close("its session has moved to another server");
        }
        self.reply(done.header.xid, state.database.last_zxid, error, body);
        if done.header.op == op::CLOSE_SESSION {
            return self.close("the client closed its session");
        }
        while self
            .queue
            .front()
            .is_some_and(|next| matches!(next.work, Work::Read(_) | Work::Refusal(_)))
        {
            let next = self.dequeue(now);
            match &next.work {
                Work::Read(body) if self.has_outgrown(shared, state, &next, body) => self.reject(
                    "a reply has grown while it waited, and the server is short of buffers",
                ),
                Work::Read(body) => self.read(shared, state, next.header, body),
                Work::Refusal(error) => {
                    self.reply(next.header.xid, state.database.last_zxid, *error, &[])
                }
                Work::Write(_) | Work::Sync(_) => unreachable!("not answered here"),
            }
            self.drop_if_hopeless(shared, false);
        }
    }

    /// The final stage cannot wait for room.
    #[inline]
    fn has_outgrown(&self, shared: &Shared, state: &State, read: &Queued, body: &[u8]) -> bool {
        shared.buffers.ration().is_some_and(|ration| {
            self.reader(shared, state).estimate(read.header.op, body) > read.cost + ration
        })
    }

    pub fn notify(&mut self, shared: &Shared, kind: EventKind, path: &[u8], zxid: Zxid, acl: &Acl) {
        if self.phase != Phase::Closed
            && shared.access.check(acl, perm::READ, self.ids.list(), &self.verdicts).is_ok()
        {
            let start = self.output.len();
            client::write_event(&mut self.output, kind, path, zxid);
            self.meter.notified(self.output.len() - start);
            self.unsent_events += self.output.len() - start;
            let is_short = (self.unsent_events > EVENT_BACKLOG && shared.buffers.is_tight())
                || (self.unsent_events > 4 * UNCOUNTED && shared.buffers.is_overdrawn());
            self.drop_if_hopeless(shared, is_short);
        }
    }

    #[inline]
    pub fn read(&mut self, shared: &Shared, state: &State, header: RequestHeader, body: &[u8]) {
        let mut output = std::mem::take(&mut self.output);
        let start = output.len();
        self.reader(shared, state).answer(header, body, &mut output);
        self.meter.replied(output.len() - start);
        self.meter.traffic.last_zxid = state.database.last_zxid;
        self.output = output;
        // An error would not do: clients ignore the answer when they set their watches again.
        if self.has_too_many_watches.take() {
            self.reject("its watches take more than is left of watchLimitInKb");
        }
    }

    #[inline]
    pub fn reader<'a>(&'a self, shared: &'a Shared, state: &'a State) -> Reader<'a> {
        Reader {
            shared,
            state,
            ids: self.ids.list(),
            session: self.session,
            watcher: self.id,
            reads: &self.meter.reads,
            verdicts: &self.verdicts,
            has_too_many_watches: &self.has_too_many_watches,
        }
    }

    #[inline]
    pub fn reply(&mut self, xid: i32, zxid: Zxid, error: ErrorCode, body: &[u8]) {
        let start = self.output.len();
        client::write_reply(&mut self.output, xid, zxid, |out| {
            if error != ErrorCode::OK {
                return Err(error);
            }
            out.extend_from_slice(body);
            Ok(())
        });
        self.meter.replied(self.output.len() - start);
        self.meter.traffic.last_zxid = self.meter.traffic.last_zxid.max(zxid);
    }

    #[inline]
    fn dequeue(&mut self, now: Micros) -> Queued {
        let queued = self.queue.pop_front().expect("each completion has its request");
        self.queued_cost -= queued.cost;
        self.has_slow_read &= !read::is_slow(queued.header.op);
        self.queued_syncs -= usize::from(matches!(queued.work, Work::Sync(_)));
        let is_write = matches!(queued.work, Work::Write(_));
        self.meter.answered(queued.header, is_write, queued.since, now);
        queued
    }

    fn answer_handshake(&mut self, is_live: bool, has_read_only_flag: bool) {
        let (timeout_ms, session, password) = if is_live {
            (self.timeout_ms, self.session, session::password(self.session))
        } else {
            (0, 0, [0; 16])
        };
        let read_only = Trailing(has_read_only_flag.then_some(self.kind == SessionKind::ReadOnly));
        let response = ConnectResponse {
            protocol_version: 0,
            timeout_ms,
            session,
            password: &password,
            read_only,
        };
        let start = self.output.len();
        write_sized(&mut self.output, |out| response.write(out));
        self.meter.replied(self.output.len() - start);
        self.phase = Phase::Serving;
        if !is_live {
            self.close("its session has expired, or its password is wrong");
        }
    }

    /// The final stage never waits for a client, so one that lets output pile up is cut off.
    #[inline]
    fn drop_if_hopeless(&mut self, shared: &Shared, is_short_of_room: bool) {
        if is_short_of_room || self.output.len() > 2 * read::reply_limit(&shared.config) {
            self.output = Vec::new();
            allowance::return_freed_memory();
            self.reject("it does not read what it asked for");
        }
        self.count_buffers();
    }
}

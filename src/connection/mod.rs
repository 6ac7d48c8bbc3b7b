//! One client's state machine: frames and completions in, bytes out.
//!
//! Replies leave in the order of the requests. A read with nothing ahead of it is answered at
//! once. One that stands behind a write waits in the queue, and the final stage answers it right
//! after that write, so the writes behind it need not wait for it.

mod admit;
mod control;
mod conversation;
mod hold;

mod meter;

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;

use crate::metrics::Micros;
use crate::pipeline::{Client, Request, SessionKind, Shared, State};
use crate::proto::client::EventKind;
use crate::proto::frame::Frames;
use crate::proto::{ErrorCode, SessionId, Zxid};
use crate::sasl::{SaslError, Step};
use crate::session::Millis;
use crate::tree::Acl;
use crate::watch::WatcherId;
use conversation::Conversation;
pub use meter::Traffic;

const NOT_HEARD: Millis = Millis::MAX;

pub struct Connection {
    id: WatcherId,
    peer: SocketAddr,
    shared: Arc<Shared>,
    last_heard: AtomicU64,
    conversation: Mutex<Conversation>,
    wake: Box<dyn Fn() + Send + Sync>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    /// The handshake has not been answered.
    Opening,
    Open,
    /// It waits for [`Connection::login_stepped`].
    LoggingIn,
    /// There is an election. Each time that it is woken, it needs [`Connection::resume`].
    Held,
    /// The server has no room for its next reply. Nothing wakes it, so it must try again.
    Starved,
    /// Nothing will follow the output that was just taken.
    Closed,
}

/// A connection as an operator sees it.
#[derive(Clone, Copy, Debug)]
pub struct Summary {
    pub id: WatcherId,
    pub peer: SocketAddr,
    pub is_secure: bool,
    /// 0 until the handshake.
    pub session: SessionId,
    pub timeout_ms: i32,
    pub opened: Micros,
    pub queued: usize,
    pub traffic: Traffic,
}

impl Connection {
    /// `wake` is called when there is output to take, or room for more requests.
    pub fn new(
        id: WatcherId,
        peer: SocketAddr,
        shared: Arc<Shared>,
        wake: impl Fn() + Send + Sync + 'static,
    ) -> Arc<Self> {
        let conversation = Mutex::new(Conversation::new(id, peer, &shared));
        Arc::new(Self {
            id,
            peer,
            shared,
            last_heard: AtomicU64::new(NOT_HEARD),
            conversation,
            wake: Box::new(wake),
        })
    }

    /// Takes as many frames as order and budget allow, and tells whether it took any. What it adds
    /// to `requests` must be submitted before the next call.
    pub fn receive(&self, frames: &mut Frames, now: Millis, requests: &mut Vec<Request>) -> bool {
        let state = self.shared.state.read();
        let took_any = self.conversation.lock().admit(&self.shared, &state, frames, requests);
        if took_any {
            self.touch(now);
        }
        took_any
    }

    /// `subject` is that of the client's certificate, which the TLS handshake has verified.
    pub fn secured(&self, subject: Option<&str>) {
        let mut conversation = self.conversation.lock();
        conversation.is_secure = true;
        if let Some(subject) = subject {
            conversation.ids = self.shared.access.with_certificate(&conversation.ids, subject);
        }
    }

    pub fn take_login_token(&self) -> Vec<u8> {
        std::mem::take(&mut self.conversation.lock().login_token)
    }

    pub fn login_stepped(&self, step: Result<Step, SaslError>) {
        self.conversation.lock().login_stepped(&self.shared, step);
    }

    /// While this is set, requests are refused for having waited too long.
    pub fn set_overdue(&self, is_overdue: bool) {
        self.conversation.lock().is_overdue = is_overdue;
    }

    /// Keeps the session alive.
    pub fn touch(&self, now: Millis) {
        self.last_heard.store(now, Relaxed);
    }

    /// Swaps the waiting output for `sent`, an empty buffer.
    pub fn take_output(&self, sent: &mut Vec<u8>, now: Millis) -> Status {
        self.conversation.lock().take_output(sent, now)
    }

    /// Frees the output buffer if it is idle, and tells how much the connection still holds.
    pub fn tidy(&self) -> usize {
        self.conversation.lock().tidy()
    }

    /// Takes a held connection a step towards serving. `has_hung_up` must ask the kernel.
    pub fn resume(&self, now: Millis, has_hung_up: impl FnOnce() -> bool) -> Option<Request> {
        self.conversation.lock().resume(now, has_hung_up)
    }

    pub fn status(&self) -> Status {
        self.conversation.lock().status()
    }

    /// Whether the server has ended the connection, whatever output remains.
    pub fn is_closed(&self) -> bool {
        self.status() == Status::Closed
    }

    pub fn summary(&self) -> Summary {
        let conversation = self.conversation.lock();
        Summary {
            id: self.id,
            is_secure: conversation.is_secure,
            peer: self.peer,
            session: conversation.session,
            timeout_ms: conversation.timeout_ms,
            opened: conversation.opened,
            queued: conversation.queued(),
            traffic: conversation.meter.traffic,
        }
    }

    pub fn reset_traffic(&self) {
        self.conversation.lock().meter.traffic = Traffic::default();
    }

    /// Why the connection was closed, if it has been.
    pub fn cause_of_close(&self) -> String {
        self.conversation.lock().cause_of_close.clone()
    }
}

impl Client for Connection {
    fn id(&self) -> WatcherId {
        self.id
    }

    fn take_heard(&self) -> Option<Millis> {
        Some(self.last_heard.swap(NOT_HEARD, Relaxed)).filter(|&heard| heard != NOT_HEARD)
    }

    fn assign(&self, session: SessionId, kind: SessionKind) {
        let mut conversation = self.conversation.lock();
        (conversation.session, conversation.kind) = (session, kind);
    }

    fn complete(&self, error: ErrorCode, body: &[u8], state: &State, now: Micros) -> bool {
        let mut conversation = self.conversation.lock();
        conversation.complete(&self.shared, state, error, body, now);
        conversation.needs_waking()
    }

    fn notify(&self, kind: EventKind, path: &[u8], zxid: Zxid, acl: &Acl) -> bool {
        let mut conversation = self.conversation.lock();
        conversation.notify(&self.shared, kind, path, zxid, acl);
        conversation.needs_waking()
    }

    fn hold(&self) -> bool {
        self.conversation.lock().hold()
    }

    fn offer_resumption(&self) {
        self.conversation.lock().offer_resumption();
    }

    fn expire(&self) {
        self.conversation.lock().expire();
    }

    fn close(&self, why: &str) {
        self.conversation.lock().close(why);
    }

    fn wake(&self) {
        (self.wake)();
    }
}

//! The handle to a session, and what it reports.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use parking_lot::Mutex;
use tokio::sync::{mpsc, oneshot};

use super::driver::{Call, Driver, Effect};
use super::target::Chroot;
use super::{Change, Dialler, Error, Target};
use crate::jute::Malformed;
use crate::proto::{ErrorCode, Zxid};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Connected,
    ReadOnly,
    /// Looking for a server.
    Disconnected,
    Expired,
    AuthFailed,
    Closed,
}

impl State {
    pub fn is_alive(self) -> bool {
        matches!(self, Self::Connected | Self::ReadOnly | Self::Disconnected)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event<'a> {
    Entered(State),
    LoggedIn,
    Watch { change: Change, path: &'a str, zxid: Zxid, is_connected: bool },
}

pub struct SessionOptions {
    /// Asked of the server, and also the limit on the time to connect.
    pub timeout: Duration,
    pub accepts_read_only: bool,
    /// Keep trying until the timeout, instead of trying each server once.
    pub waits: bool,
    /// Hears of an event before any later reply is handed over. It must not block.
    pub listener: Box<dyn FnMut(Event) + Send>,
}

impl SessionOptions {
    pub fn new(timeout: Duration) -> Self {
        Self { timeout, accepts_read_only: false, waits: false, listener: Box::new(|_| {}) }
    }
}

/// Dropping the last handle drops the connection, and leaves the session to expire.
#[derive(Clone)]
pub struct Session {
    calls: mpsc::UnboundedSender<Call>,
    state: Arc<Mutex<State>>,
    pub(super) chroot: Arc<Chroot>,
}

impl Session {
    /// Returns once a server has granted the session and any SASL login is done.
    pub async fn connect(
        dialler: &Dialler,
        target: Target,
        options: SessionOptions,
    ) -> anyhow::Result<Self> {
        let (calls, inbox) = mpsc::unbounded_channel();
        let state = Arc::new(Mutex::new(State::Disconnected));
        let chroot = Arc::new(target.chroot.clone());
        Driver::new(dialler.clone(), target, options, state.clone()).start(inbox).await?;
        Ok(Self { calls, state, chroot })
    }

    pub fn state(&self) -> State {
        *self.state.lock()
    }

    /// `path` is the one to name in an error.
    pub(super) fn send<T>(
        &self,
        path: &str,
        (op, body): (i32, Vec<u8>),
        effect: Effect,
        read: Reader<T>,
    ) -> Pending<T> {
        let (reply, receiver) = oneshot::channel();
        // If the driver has ended, the dropped sender says so.
        let _ = self.calls.send(Call { op, body, effect, reply });
        Pending(Ok(Sent { receiver, path: path.to_owned(), chroot: self.chroot.clone(), read }))
    }
}

pub(super) type Reader<T> = fn(&[u8], &Chroot) -> Result<T, Malformed>;

/// A request that is already on its way, so that many can be in flight. Await it, or wait for it.
#[must_use]
pub struct Pending<T>(Result<Sent<T>, Error>);

struct Sent<T> {
    receiver: oneshot::Receiver<Result<Bytes, ErrorCode>>,
    path: String,
    chroot: Arc<Chroot>,
    read: Reader<T>,
}

impl<T> Pending<T> {
    pub(super) fn refused(error: Error) -> Self {
        Self(Err(error))
    }

    /// Blocks, so it is for threads outside the runtime.
    pub fn wait(self) -> Result<T, Error> {
        let Sent { receiver, path, chroot, read } = self.0?;
        interpret(receiver.blocking_recv().ok(), &path, &chroot, read)
    }
}

impl<T> Future for Pending<T> {
    type Output = Result<T, Error>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        match &mut self.get_mut().0 {
            Ok(Sent { receiver, path, chroot, read }) => Pin::new(receiver)
                .poll(context)
                .map(|reply| interpret(reply.ok(), path, chroot, *read)),
            Err(error) => Poll::Ready(Err(error.clone())),
        }
    }
}

fn interpret<T>(
    reply: Option<Result<Bytes, ErrorCode>>,
    path: &str,
    chroot: &Chroot,
    read: Reader<T>,
) -> Result<T, Error> {
    let body = reply.unwrap_or(Err(ErrorCode::SESSION_EXPIRED));
    body.and_then(|body| Ok(read(&body, chroot)?)).map_err(|code| Error::failed(code, path))
}

//! The three stages of a write, and the reads between them.
//!
//! [`prep`] turns a request into a transaction, [`sync`] makes it durable, and [`finish`] applies
//! it once it is committed. The stages do not know by which transport a request came.

pub mod allowance;
pub mod background;
pub mod finish;
pub mod prep;
pub mod read;
pub mod sync;

use std::collections::VecDeque;
use std::sync::Arc;

use bytes::Bytes;
use hashbrown::HashMap;
use parking_lot::{Mutex, RwLock};

use crate::auth::{Access, Identities};
use crate::config::Config;
use crate::metrics::Micros;
use crate::proto::client::EventKind;
use crate::proto::{ErrorCode, SessionId, Zxid};
use crate::session::Millis;
use crate::tree::{Acl, Database};
use crate::watch::{WatcherId, Watches};
use allowance::Allowance;

/// What connections and the final stage share.
///
/// A read sets its watch and queues its reply under the read lock, and a change queues its events
/// under the write lock. That alone orders replies and events.
pub struct Shared {
    pub state: RwLock<State>,
    pub config: Config,
    pub access: Access,
    /// The bytes of large requests under way.
    pub large_requests: Arc<Allowance>,
    /// What connections hold of requests and replies.
    pub buffers: Arc<Allowance>,
}

pub struct State {
    pub database: Database,
    pub watchers: Mutex<Watchers>,
    /// The tree's digest after every 128th of the latest transactions, to compare servers by.
    pub digests: VecDeque<(Zxid, i64)>,
}

#[derive(Default)]
pub struct Watchers {
    pub watches: Watches,
    pub clients: HashMap<WatcherId, Arc<dyn Client>>,
}

impl Shared {
    pub fn new(config: Config, database: Database) -> Arc<Self> {
        Arc::new(Self {
            state: RwLock::new(State {
                database,
                watchers: Mutex::default(),
                digests: VecDeque::new(),
            }),
            access: Access::new(&config.access),
            large_requests: Allowance::new(config.throttles.large_request_bytes),
            // Until it is tight, this has room for any reply.
            buffers: Allowance::new(4 * read::reply_limit(&config)),
            config,
        })
    }
}

/// What a connection cannot answer alone. Each gets one [`Client::complete`], in order.
#[derive(Debug)]
pub enum Request {
    /// Session 0 asks for a new one.
    Connect {
        session: SessionId,
        timeout_ms: i32,
        has_password: bool,
        seen: Zxid,
        accepts_read_only: bool,
    },
    Write {
        xid: i32,
        op: i32,
        body: Bytes,
        ids: Identities,
        creates_ephemeral: bool,
    },
    Sync,
    /// Revalidates the session of a connection that was held.
    Resume,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SessionKind {
    /// May own ephemeral nodes, if need be after an upgrade.
    Full,
    /// Local to this server, and cannot be upgraded.
    LocalOnly,
    ReadOnly,
}

/// A connection, as the pipeline sees it.
///
/// No method may block. Those that return a flag ask with it for one call of [`Client::wake`],
/// which comes after the batch so that one socket write carries all of the batch's replies.
pub trait Client: Send + Sync {
    fn id(&self) -> WatcherId;
    /// When the client last showed that it is alive, if it has since the last call.
    fn take_heard(&self) -> Option<Millis>;
    fn assign(&self, session: SessionId, kind: SessionKind);
    /// Answers the oldest request, then the reads behind it, which must see exactly `state`.
    fn complete(&self, error: ErrorCode, body: &[u8], state: &State, now: Micros) -> bool;
    fn notify(&self, kind: EventKind, path: &[u8], zxid: Zxid, acl: &Acl) -> bool;
    /// Stops all requests, replies and events. Tells whether it could: none may be under way.
    fn hold(&self) -> bool;
    /// Invites a held connection, once it is woken, to send [`Request::Resume`].
    fn offer_resumption(&self);
    /// Its session has ended. If it is waiting to resume that, it is told so.
    fn expire(&self);
    /// Ends the connection after what it has to send.
    fn close(&self, why: &str);
    fn wake(&self);
}

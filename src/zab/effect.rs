//! What a replica asks of its driver, and the words that they share.

use crate::config::{Endpoint, Membership};

use crate::pipeline::background::Task;
use crate::session::Millis;

pub type ServerId = i64;
/// One connection on the quorum port or the observer masters' port. Never reused.
pub type LinkId = u64;
/// How an operator's request is answered. It must not block.
pub type Reply<T> = Box<dyn FnOnce(T) + Send>;

#[derive(Clone, Copy, Debug)]
pub struct Now {
    /// For timers.
    pub monotonic: Millis,
    /// For the times in transactions: milliseconds since 1970.
    pub wall: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Port {
    Quorum,
    ObserverMaster,
}

pub enum Effect {
    /// There are jobs for the sync stage.
    WakeDisk,
    /// The link has output.
    WakeLink(LinkId),
    /// Connect to any one of these addresses of `server`.
    Dial {
        link: LinkId,
        server: ServerId,
        addresses: Vec<Endpoint>,
    },
    /// Send `unsent` if that is quick, and close.
    Close {
        link: LinkId,
        unsent: Vec<u8>,
    },
    /// Send a vote. With no election link to that server, dial one and drop the vote.
    Notify {
        server: ServerId,
        notification: Vec<u8>,
    },
    /// The members are now these.
    Members {
        active: Membership,
        pending: Option<Membership>,
    },
    Run(Task),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Standalone,
    Leader,
    Follower,
    Observer,
    ReadOnly,
}

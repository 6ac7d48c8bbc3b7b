//! ZooKeeper's records and codes. Each layout is written down once, here.

pub mod client;
mod code;
pub mod frame;
pub mod multi;
pub mod path;
pub mod quorum;
pub mod txn;
mod zxid;

pub use code::{ErrorCode, op, perm};
pub use zxid::Zxid;

use crate::jute::{Jute, List, Nullable, Parsed, records};

pub type SessionId = i64;

records! {
    /// Who someone is, in one scheme.
    #[derive(Hash)]
    Id<'a> { scheme: Nullable<'a>, id: Nullable<'a> }

    #[derive(Hash)]
    AclEntry<'a> { perms: i32, who: Id<'a> }

    /// A node's metadata as clients see it.
    Stat {
        czxid: Zxid,
        mzxid: Zxid,
        ctime: i64,
        mtime: i64,
        version: i32,
        cversion: i32,
        aversion: i32,
        ephemeral_owner: SessionId,
        data_length: i32,
        num_children: i32,
        pzxid: Zxid,
    }

    /// A node's metadata as snapshots hold it.
    #[derive(Default)]
    StoredStat {
        czxid: Zxid,
        mzxid: Zxid,
        ctime: i64,
        mtime: i64,
        version: i32,
        /// Counts the creations of children, and not their deletions.
        cversion: i32,
        aversion: i32,
        /// A session, or the mark of a container or TTL node.
        owner: i64,
        pzxid: Zxid,
    }

    SessionTimeout { session: SessionId, timeout_ms: i32 }
}

pub type AclList<'a> = List<'a, AclEntry<'a>>;

impl<'a> Id<'a> {
    pub const ANYONE: Id<'static> = Id::new(b"world", b"anyone");

    pub const fn new(scheme: &'a [u8], id: &'a [u8]) -> Self {
        Id { scheme: Some(scheme), id: Some(id) }
    }
}

impl StoredStat {
    pub fn created(zxid: Zxid, time: i64, owner: i64) -> Self {
        Self {
            czxid: zxid,
            mzxid: zxid,
            pzxid: zxid,
            ctime: time,
            mtime: time,
            owner,
            ..Self::default()
        }
    }

    /// Records the creation of a child. The counter only rises, which makes replay harmless.
    pub fn child_created(&mut self, cversion: i32, zxid: Zxid) {
        if cversion > self.cversion {
            self.cversion = cversion;
            self.pzxid = zxid;
        }
    }

    pub fn child_deleted(&mut self, zxid: Zxid) {
        self.pzxid = self.pzxid.max(zxid);
    }

    pub fn data_set(&mut self, version: i32, zxid: Zxid, time: i64) {
        self.version = version;
        self.mzxid = zxid;
        self.mtime = time;
    }
}

/// Parses a record into one variant of an enum.
#[inline]
fn variant<'a, T: Jute<'a>, E>(input: &'a [u8], wrap: impl FnOnce(T) -> E) -> Parsed<'a, E> {
    T::parse(input).map(|(rest, value)| (rest, wrap(value)))
}

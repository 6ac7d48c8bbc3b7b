//! What clients send and receive.

use super::{AclList, ErrorCode, SessionId, Stat, Zxid, op};
use crate::jute::{Jute, List, Malformed, Nullable, Parsed, Trailing, records, write_sized};

pub const EVENT_XID: i32 = -1;
pub const PING_XID: i32 = -2;
pub const AUTH_XID: i32 = -4;
pub const SET_WATCHES_XID: i32 = -8;
/// The expected version that matches every version.
pub const ANY_VERSION: i32 = -1;

pub type Paths<'a> = List<'a, Nullable<'a>>;

records! {
    ConnectRequest<'a> {
        protocol_version: i32,
        last_zxid_seen: Zxid,
        timeout_ms: i32,
        session: SessionId,
        password: &'a [u8],
        read_only: Trailing<bool>,
    }

    ConnectResponse<'a> {
        protocol_version: i32,
        timeout_ms: i32,
        session: SessionId,
        password: &'a [u8],
        /// Present only if the request had it.
        read_only: Trailing<bool>,
    }

    RequestHeader { xid: i32, op: i32 }
    ReplyHeader { xid: i32, zxid: Zxid, error: ErrorCode }

    AuthRequest<'a> { kind: i32, scheme: Nullable<'a>, credential: Nullable<'a> }
    /// A createTTL request has the time to live after these fields.
    CreateRequest<'a> { path: Nullable<'a>, data: Nullable<'a>, acl: AclList<'a>, flags: i32 }
    /// For delete and check.
    VersionedPath<'a> { path: Nullable<'a>, version: i32 }
    SetDataRequest<'a> { path: Nullable<'a>, data: Nullable<'a>, version: i32 }
    SetAclRequest<'a> { path: Nullable<'a>, acl: AclList<'a>, version: i32 }
    ReconfigRequest<'a> {
        joining: Nullable<'a>,
        leaving: Nullable<'a>,
        new_members: Nullable<'a>,
        from_version: i64,
    }
    /// For exists, getData and both forms of getChildren.
    ReadRequest<'a> { path: Nullable<'a>, watch: bool }
    /// For addWatch, checkWatches and removeWatches.
    WatchRequest<'a> { path: Nullable<'a>, kind: i32 }
    SetWatchesRequest<'a> { seen: Zxid, data: Paths<'a>, exists: Paths<'a>, children: Paths<'a> }
    /// What setWatches2 has after the fields of setWatches.
    LastingWatches<'a> { persistent: Paths<'a>, recursive: Paths<'a> }

    DataResponse<'a> { data: Nullable<'a>, stat: Stat }
    WatchEvent<'a> { kind: i32, state: i32, path: &'a [u8] }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EventKind {
    Created = 1,
    Deleted = 2,
    DataChanged = 3,
    ChildrenChanged = 4,
}

/// Writes a whole request frame.
#[inline]
pub fn write_request(out: &mut Vec<u8>, xid: i32, op: i32, body: impl FnOnce(&mut Vec<u8>)) {
    write_sized(out, |out| {
        RequestHeader { xid, op }.write(out);
        body(out);
    });
}

/// Writes a whole reply frame. If `body` fails, its error goes into the header.
#[inline]
pub fn write_reply(
    out: &mut Vec<u8>,
    xid: i32,
    zxid: Zxid,
    body: impl FnOnce(&mut Vec<u8>) -> Result<(), ErrorCode>,
) {
    write_sized(out, |out| {
        ReplyHeader { xid, zxid, error: ErrorCode::OK }.write(out);
        let end = out.len();
        if let Err(error) = body(out) {
            out[end - 4..end].copy_from_slice(&error.value.to_be_bytes());
        }
    });
}

/// Writes a whole event frame.
pub fn write_event(out: &mut Vec<u8>, kind: EventKind, path: &[u8], zxid: Zxid) {
    const CONNECTED: i32 = 3;
    write_sized(out, |out| {
        ReplyHeader { xid: EVENT_XID, zxid, error: ErrorCode::OK }.write(out);
        WatchEvent { kind: kind as i32, state: CONNECTED, path }.write(out);
    });
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lifetime {
    Persistent,
    Ephemeral,
    Container,
    Ttl,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CreateMode {
    pub lifetime: Lifetime,
    pub sequential: bool,
}

impl CreateMode {
    /// The flags are an enumeration, not a bit mask.
    pub fn from_flags(flags: i32) -> Option<Self> {
        let lifetime = match flags {
            0 | 2 => Lifetime::Persistent,
            1 | 3 => Lifetime::Ephemeral,
            4 => Lifetime::Container,
            5 | 6 => Lifetime::Ttl,
            _ => return None,
        };
        Some(Self { lifetime, sequential: matches!(flags, 2 | 3 | 6) })
    }

    /// Nothing for a sequential container, which has no flags.
    pub fn flags(self) -> Option<i32> {
        (0..=6).find(|&flags| Self::from_flags(flags) == Some(self))
    }
}

/// Any of the four create requests.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Create<'a> {
    pub op: i32,
    pub request: CreateRequest<'a>,
    /// Negative unless the opcode is createTTL.
    pub ttl_ms: i64,
}

impl Create<'_> {
    pub fn lifetime(&self) -> Option<Lifetime> {
        CreateMode::from_flags(self.request.flags).map(|mode| mode.lifetime)
    }
}

/// A write to one node, sent alone or inside a multi.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NodeWrite<'a> {
    Create(Create<'a>),
    Delete(VersionedPath<'a>),
    SetData(SetDataRequest<'a>),
    SetAcl(SetAclRequest<'a>),
    Check(VersionedPath<'a>),
}

impl<'a> NodeWrite<'a> {
    #[inline]
    pub fn parse(op: i32, input: &'a [u8]) -> Parsed<'a, Self> {
        match op {
            op::CREATE | op::CREATE2 | op::CREATE_CONTAINER | op::CREATE_TTL => {
                let (rest, request) = CreateRequest::parse(input)?;
                let (rest, ttl_ms) =
                    if op == op::CREATE_TTL { i64::parse(rest)? } else { (rest, -1) };
                Ok((rest, Self::Create(Create { op, request, ttl_ms })))
            }
            op::DELETE => super::variant(input, Self::Delete),
            op::SET_DATA => super::variant(input, Self::SetData),
            op::SET_ACL => super::variant(input, Self::SetAcl),
            op::CHECK => super::variant(input, Self::Check),
            _ => Err(nom::Err::Error(Malformed)),
        }
    }

    pub fn op(&self) -> i32 {
        match self {
            Self::Create(create) => create.op,
            Self::Delete(_) => op::DELETE,
            Self::SetData(_) => op::SET_DATA,
            Self::SetAcl(_) => op::SET_ACL,
            Self::Check(_) => op::CHECK,
        }
    }

    pub fn path(&self) -> Nullable<'a> {
        match self {
            Self::Create(create) => create.request.path,
            Self::Delete(request) | Self::Check(request) => request.path,
            Self::SetData(request) => request.path,
            Self::SetAcl(request) => request.path,
        }
    }

    pub fn creates_ephemeral(&self) -> bool {
        matches!(self, Self::Create(create) if create.lifetime() == Some(Lifetime::Ephemeral))
    }
}

/// What checkWatches or removeWatches is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WatchKind {
    Children = 1,
    Data = 2,
    Any = 3,
    Persistent = 4,
    Recursive = 5,
}

impl WatchKind {
    pub fn from_number(number: i32) -> Option<Self> {
        let all = [Self::Children, Self::Data, Self::Any, Self::Persistent, Self::Recursive];
        all.into_iter().find(|&kind| kind as i32 == number)
    }
}

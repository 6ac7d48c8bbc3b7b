//! Building requests and reading replies.

use rookery::jute::{Jute, Trailing, write_sized};
use rookery::proto::client::*;
use rookery::proto::multi::MultiHeader;
use rookery::proto::{ErrorCode, SessionId, Zxid, op, perm};
use rookery::session;
use rookery::tree::Acl;

pub const PERSISTENT: i32 = 0;
pub const EPHEMERAL: i32 = 1;
pub const SEQUENTIAL: i32 = 2;

#[derive(Clone, Debug)]
pub struct Call {
    pub op: i32,
    pub body: Vec<u8>,
}

impl Call {
    pub fn new<'a>(op: i32, body: impl Jute<'a>) -> Self {
        Self { op, body: body.to_bytes() }
    }

    pub fn bare(op: i32) -> Self {
        Self { op, body: Vec::new() }
    }

    pub fn frame(&self, xid: i32) -> Vec<u8> {
        framed(&[&RequestHeader { xid, op: self.op }.to_bytes()[..], &self.body].concat())
    }
}

pub fn framed(payload: &[u8]) -> Vec<u8> {
    let mut out = Vec::new();
    write_sized(&mut out, |out| out.extend_from_slice(payload));
    out
}

pub fn handshake(session: SessionId, timeout_ms: i32, seen: Zxid, read_only: bool) -> Vec<u8> {
    let password = &session::password(session);
    let read_only = Trailing(Some(read_only));
    framed(
        &ConnectRequest {
            protocol_version: 0,
            last_zxid_seen: seen,
            timeout_ms,
            session,
            password,
            read_only,
        }
        .to_bytes(),
    )
}

pub fn create_as(op: i32, path: &str, data: &[u8], flags: i32, acl: &Acl) -> Call {
    Call::new(
        op,
        CreateRequest { path: Some(path.as_bytes()), data: Some(data), acl: acl.list(), flags },
    )
}

pub fn create(path: &str, data: &[u8], flags: i32) -> Call {
    create_as(op::CREATE, path, data, flags, &Acl::for_anyone(perm::ALL))
}

pub fn set(path: &str, data: &[u8]) -> Call {
    Call::new(
        op::SET_DATA,
        SetDataRequest { path: Some(path.as_bytes()), data: Some(data), version: -1 },
    )
}

pub fn delete(path: &str) -> Call {
    Call::new(op::DELETE, VersionedPath { path: Some(path.as_bytes()), version: -1 })
}

pub fn read(op: i32, path: &str, watch: bool) -> Call {
    Call::new(op, ReadRequest { path: Some(path.as_bytes()), watch })
}

pub fn get(path: &str) -> Call {
    read(op::GET_DATA, path, false)
}

pub fn sync() -> Call {
    Call::new(op::SYNC, &b"/"[..])
}

pub fn multi(op: i32, calls: impl IntoIterator<Item = Call>) -> Call {
    let mut body = Vec::new();
    for call in calls {
        MultiHeader::of(call.op).write(&mut body);
        body.extend(call.body);
    }
    MultiHeader::END.write(&mut body);
    Call { op, body }
}

pub fn reconfig(new_members: &str) -> Call {
    Call::new(
        op::RECONFIG,
        ReconfigRequest {
            joining: None,
            leaving: None,
            new_members: Some(new_members.as_bytes()),
            from_version: -1,
        },
    )
}

#[derive(Debug)]
pub struct Reply {
    pub xid: i32,
    pub zxid: Zxid,
    pub error: ErrorCode,
    pub body: Vec<u8>,
}

impl Reply {
    pub fn decode(payload: &[u8]) -> Self {
        let (body, ReplyHeader { xid, zxid, error }) = ReplyHeader::parse(payload).unwrap();
        Self { xid, zxid, error, body: body.to_vec() }
    }

    #[track_caller]
    pub fn ok<'a, T: Jute<'a>>(&'a self) -> T {
        assert_eq!(self.error, ErrorCode::OK);
        T::decode(&self.body).unwrap()
    }
}

pub fn auth(credential: &str) -> Call {
    let credential = Some(credential.as_bytes());
    Call::new(op::AUTH, AuthRequest { kind: 0, scheme: Some(b"digest"), credential })
}

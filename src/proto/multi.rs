//! The framing of multi and multiRead.

use super::client::{Lifetime, NodeWrite, ReadRequest};
use super::{ErrorCode, op};
use crate::jute::{Jute, Malformed, records};

records! {
    /// Stands before each operation and each result.
    MultiHeader { op: i32, done: bool, error: ErrorCode }
}

impl MultiHeader {
    pub const END: Self = Self { op: -1, done: true, error: ErrorCode { value: -1 } };

    pub fn of(op: i32) -> Self {
        Self { op, done: false, error: ErrorCode::OK }
    }
}

/// Writes the result of an operation that failed, or that fell with the one that did.
pub fn write_failure(out: &mut Vec<u8>, error: ErrorCode) {
    MultiHeader { op: op::ERROR, done: false, error }.write(out);
    error.write(out);
}

/// The operations of one request. At most one of the lists has any.
#[derive(Debug, Default)]
pub struct Multi<'a> {
    pub writes: Vec<NodeWrite<'a>>,
    /// Each with its opcode: getData or getChildren.
    pub reads: Vec<(i32, ReadRequest<'a>)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BadMulti {
    Malformed,
    /// A Java leader answers this one under a zxid that it has used already.
    NullAcl,
}

impl From<nom::Err<Malformed>> for BadMulti {
    fn from(_: nom::Err<Malformed>) -> Self {
        Self::Malformed
    }
}

impl From<BadMulti> for ErrorCode {
    fn from(_: BadMulti) -> Self {
        Self::MARSHALLING
    }
}

impl<'a> Multi<'a> {
    pub fn decode(mut input: &'a [u8]) -> Result<Self, BadMulti> {
        let mut multi = Self::default();
        loop {
            let (rest, header) = MultiHeader::parse(input)?;
            input = match header.op {
                _ if header.done => break,
                op::GET_DATA | op::GET_CHILDREN => {
                    let (rest, read) = ReadRequest::parse(rest)?;
                    multi.reads.push((header.op, read));
                    rest
                }
                op::SET_ACL => return Err(BadMulti::Malformed),
                _ => {
                    let (rest, write) = NodeWrite::parse(header.op, rest)?;
                    multi.writes.push(with_op_from_flags(write)?);
                    rest
                }
            };
        }
        if multi.reads.is_empty() || multi.writes.is_empty() {
            Ok(multi)
        } else {
            Err(BadMulti::Malformed)
        }
    }
}

/// Inside a multi the flags decide what a create makes; outside, the opcode does.
fn with_op_from_flags(write: NodeWrite<'_>) -> Result<NodeWrite<'_>, BadMulti> {
    let NodeWrite::Create(mut create) = write else {
        return Ok(write);
    };
    match (create.lifetime(), create.op) {
        (Some(Lifetime::Ttl), op::CREATE_TTL) => {}
        (Some(_), op) if op != op::CREATE_TTL && create.request.acl.is_null() => {
            return Err(BadMulti::NullAcl);
        }
        (Some(Lifetime::Ttl), _) => return Err(BadMulti::Malformed),
        (Some(Lifetime::Container), _) => (create.op, create.ttl_ms) = (op::CREATE_CONTAINER, -1),
        (_, op::CREATE_TTL) => (create.op, create.ttl_ms) = (op::CREATE, -1),
        (None, _) => return Err(BadMulti::Malformed),
        (Some(_), _) => {}
    }
    Ok(NodeWrite::Create(create))
}

//! Transactions: the results of writes, as logs hold them and leaders send them.

use bytes::{Bytes, BytesMut};

use super::{AclList, ErrorCode, SessionId, Zxid, op, variant};
use crate::jute::{Jute, List, Malformed, Nullable, Parsed, Trailing, records};

/// The version of the digest algorithm that ZooKeeper 3.6 and later use.
pub const DIGEST_VERSION: i32 = 2;
const DIGEST_LENGTH: usize = 12;

records! {
    TxnHeader { session: SessionId, cxid: i32, zxid: Zxid, time: i64, op: i32 }
    /// The digest of the tree after the transaction.
    TxnDigest { version: i32, tree: i64 }

    NewNode<'a> { path: &'a [u8], data: Nullable<'a>, acl: AclList<'a> }
    /// Releases before 3.4 wrote no parent cversion.
    CreateTxn<'a> { node: NewNode<'a>, ephemeral: bool, parent_cversion: Trailing<i32> }
    CreateContainerTxn<'a> { node: NewNode<'a>, parent_cversion: i32 }
    CreateTtlTxn<'a> { node: NewNode<'a>, parent_cversion: i32, ttl_ms: i64 }
    SetDataTxn<'a> { path: &'a [u8], data: Nullable<'a>, version: i32 }
    SetAclTxn<'a> { path: &'a [u8], acl: AclList<'a>, version: i32 }
    CheckTxn<'a> { path: &'a [u8], version: i32 }
    /// One operation of a multi.
    SubTxn<'a> { op: i32, body: &'a [u8] }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TxnBody<'a> {
    CreateSession {
        timeout_ms: i32,
    },
    /// Lists the session's ephemeral nodes, or some of them, or has no list.
    CloseSession(Trailing<List<'a, &'a [u8]>>),
    Create(CreateTxn<'a>),
    CreateContainer(CreateContainerTxn<'a>),
    CreateTtl(CreateTtlTxn<'a>),
    Delete(&'a [u8]),
    /// Also a reconfig.
    SetData(SetDataTxn<'a>),
    SetAcl(SetAclTxn<'a>),
    Check(CheckTxn<'a>),
    Error(ErrorCode),
    Multi(List<'a, SubTxn<'a>>),
}

impl<'a> TxnBody<'a> {
    #[inline]
    fn parse(op: i32, input: &'a [u8]) -> Parsed<'a, Self> {
        match op {
            op::CREATE_SESSION => variant(input, |timeout_ms| Self::CreateSession { timeout_ms }),
            // With the list switched off, the digest follows the header. It cannot be mistaken
            // for a list: two paths need more than eight bytes.
            op::CLOSE_SESSION
                if input.len() == DIGEST_LENGTH && i32::decode(input) == Ok(DIGEST_VERSION) =>
            {
                Ok((input, Self::CloseSession(Trailing(None))))
            }
            op::CLOSE_SESSION => variant(input, Self::CloseSession),
            op::CREATE | op::CREATE2 => variant(input, Self::Create),
            op::CREATE_CONTAINER => variant(input, Self::CreateContainer),
            op::CREATE_TTL => variant(input, Self::CreateTtl),
            op::DELETE | op::DELETE_CONTAINER => variant(input, Self::Delete),
            op::SET_DATA | op::RECONFIG => variant(input, Self::SetData),
            op::SET_ACL => variant(input, Self::SetAcl),
            op::CHECK => variant(input, Self::Check),
            op::ERROR => variant(input, Self::Error),
            op::MULTI => variant(input, Self::Multi),
            _ => Err(nom::Err::Error(Malformed)),
        }
    }
}

impl<'a> SubTxn<'a> {
    #[inline]
    pub fn decode_body(&self) -> Result<TxnBody<'a>, Malformed> {
        match self.op {
            op::MULTI | op::CREATE_SESSION | op::CLOSE_SESSION => Err(Malformed),
            op => Ok(TxnBody::parse(op, self.body)?.1),
        }
    }
}

/// A decoded transaction that borrows from its bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TxnView<'a> {
    pub header: TxnHeader,
    pub body: TxnBody<'a>,
    /// Absent if there is none, or if it is of a version that we do not compute.
    pub digest: Option<i64>,
}

impl<'a> TxnView<'a> {
    /// Decodes bytes from a disk or a peer, checking the parts of a multi too.
    pub fn decode(bytes: &'a [u8]) -> Result<Self, Malformed> {
        let view = Self::decode_outer(bytes)?;
        if let TxnBody::Multi(parts) = view.body {
            parts.iter().try_for_each(|part| part.decode_body().map(drop))?;
        }
        Ok(view)
    }

    #[inline]
    fn decode_outer(bytes: &'a [u8]) -> Result<Self, Malformed> {
        let (rest, header) = TxnHeader::parse(bytes)?;
        let (rest, body) = TxnBody::parse(header.op, rest)?;
        let digest = TxnDigest::decode(rest).ok().filter(|digest| digest.version == DIGEST_VERSION);
        Ok(Self { header, body, digest: digest.map(|digest| digest.tree) })
    }
}

/// A well-formed transaction, encoded once and shared by the log, the learners and the window.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Txn {
    header: TxnHeader,
    bytes: Bytes,
}

/// Lays transactions end to end. They are made and dropped in order, so this spares an allocation
/// for each, and later stages read memory in sequence.
#[derive(Default)]
pub struct TxnArena(BytesMut);

impl TxnArena {
    const CHUNK: usize = 32 * 1024;

    pub fn decode(&mut self, bytes: &[u8]) -> Result<Txn, Malformed> {
        TxnView::decode(bytes).map(|view| self.encoded(view.header, bytes))
    }

    /// For bytes that this server has just encoded.
    #[inline]
    pub(crate) fn encoded(&mut self, header: TxnHeader, bytes: &[u8]) -> Txn {
        if bytes.len() > Self::CHUNK / 4 {
            return Txn { header, bytes: Bytes::copy_from_slice(bytes) };
        }
        if self.0.capacity() < bytes.len() {
            self.0 = BytesMut::with_capacity(Self::CHUNK);
        }
        self.0.extend_from_slice(bytes);
        Txn { header, bytes: self.0.split().freeze() }
    }
}

impl Txn {
    pub fn decode(bytes: &[u8]) -> Result<Self, Malformed> {
        TxnView::decode(bytes)
            .map(|view| Self { header: view.header, bytes: Bytes::copy_from_slice(bytes) })
    }

    #[inline]
    pub fn zxid(&self) -> Zxid {
        self.header.zxid
    }

    /// Most transactions begin with a path. What the others have there leads to no node.
    #[inline]
    pub fn likely_path(&self) -> &[u8] {
        TxnHeader::parse(&self.bytes)
            .ok()
            .and_then(|(body, _)| <&[u8]>::decode(body).ok())
            .unwrap_or_default()
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn without_digest(&self) -> &[u8] {
        &self.bytes[..self.bytes.len() - self.view().digest.map_or(0, |_| DIGEST_LENGTH)]
    }

    #[inline]
    pub fn header(&self) -> TxnHeader {
        self.header
    }

    #[inline]
    pub fn view(&self) -> TxnView<'_> {
        TxnView::decode_outer(&self.bytes).expect("checked when it was made")
    }
}

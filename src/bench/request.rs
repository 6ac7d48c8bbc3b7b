//! The requests that the generator sends, and the only replies that it accepts for them.

use std::fmt;

use anyhow::{Result, bail, ensure};

use super::Options;
use crate::jute::take;
use crate::jute::{Jute, List, write_list};
use crate::proto::client::{
    ANY_VERSION, CreateRequest, DataResponse, ReadRequest, SetDataRequest, VersionedPath,
    write_request,
};
use crate::proto::multi::MultiHeader;
use crate::proto::{AclEntry, AclList, ErrorCode, Id, Stat, op, perm};

pub(super) const MULTI_SIZE: u32 = 10;
pub(super) const CHILDREN: u32 = 1000;
/// A node's number, in hex, replaces the last digits.
const FIRST_NAME: &str = "node-00000000000";
const PERSISTENT: i32 = 0;

/// Nodes go by number.
#[derive(Clone, Copy, Debug)]
pub(super) enum Request {
    Get(u32),
    Set(u32),
    /// Sets this node and the ones after it.
    Multi(u32),
    Create(u32),
    Delete(u32),
    DeleteIfPresent(u32),
    Children,
    CreateRoot,
    DeleteRoot,
    Sync,
    Close,
}

impl Request {
    /// The opcode and its name.
    fn op(self) -> (i32, &'static str) {
        match self {
            Self::Get(_) => (op::GET_DATA, "getData"),
            Self::Set(_) => (op::SET_DATA, "setData"),
            Self::Multi(_) => (op::MULTI, "multi"),
            Self::Create(_) | Self::CreateRoot => (op::CREATE, "create"),
            Self::Delete(_) | Self::DeleteIfPresent(_) | Self::DeleteRoot => (op::DELETE, "delete"),
            Self::Children => (op::GET_CHILDREN, "getChildren"),
            Self::Sync => (op::SYNC, "sync"),
            Self::Close => (op::CLOSE_SESSION, "closeSession"),
        }
    }
}

/// Holds the parts of every request ready, so that writing one is a few copies.
pub(super) struct Codec {
    /// The root, a slash and the name last used.
    path: Vec<u8>,
    value: Vec<u8>,
    acl: Vec<u8>,
    nodes: u32,
}

impl Codec {
    pub fn new(options: &Options) -> Self {
        // Every connection has the same value, so any read can be compared with it.
        let mut letters = fastrand::Rng::with_seed(0);
        let mut acl = Vec::new();
        write_list(&mut acl, [AclEntry { perms: perm::ALL, who: Id::ANYONE }]);
        Self {
            path: format!("{}/{FIRST_NAME}", options.root()).into_bytes(),
            value: (0..options.value_size).map(|_| letters.u8(b'a'..=b'z')).collect(),
            acl,
            nodes: options.nodes,
        }
    }

    /// Points `path` at the request's node or the root, and gives the length that counts.
    #[inline]
    fn aim(&mut self, request: Request) -> usize {
        use Request::{Create, Delete, DeleteIfPresent, Get, Multi, Set};
        let (Get(node)
        | Set(node)
        | Multi(node)
        | Create(node)
        | Delete(node)
        | DeleteIfPresent(node)) = request
        else {
            return self.path.len() - FIRST_NAME.len() - 1;
        };
        let digits: &mut [u8; 8] = self.path.last_chunk_mut().expect("a name has eight digits");
        for (place, digit) in digits.iter_mut().rev().enumerate() {
            *digit = b"0123456789abcdef"[(node >> (4 * place)) as usize % 16];
        }
        self.path.len()
    }

    #[inline]
    pub fn write(&mut self, out: &mut Vec<u8>, xid: i32, request: Request) {
        write_request(out, xid, request.op().0, |out| self.write_body(out, request));
    }

    fn write_body(&mut self, out: &mut Vec<u8>, request: Request) {
        let length = self.aim(request);
        let (path, data) = (Some(&self.path[..length]), Some(&self.value[..]));
        match request {
            Request::Get(_) | Request::Children => ReadRequest { path, watch: false }.write(out),
            Request::Set(_) => SetDataRequest { path, data, version: ANY_VERSION }.write(out),
            Request::Multi(first) => {
                for offset in 0..MULTI_SIZE {
                    MultiHeader::of(op::SET_DATA).write(out);
                    self.write_body(out, Request::Set(first.wrapping_add(offset) % self.nodes));
                }
                MultiHeader::END.write(out);
            }
            Request::Create(_) | Request::CreateRoot => {
                let data =
                    if matches!(request, Request::CreateRoot) { Some(&[][..]) } else { data };
                let acl = AclList::from_encoded(&self.acl);
                CreateRequest { path, data, acl, flags: PERSISTENT }.write(out);
            }
            Request::Delete(_) | Request::DeleteIfPresent(_) | Request::DeleteRoot => {
                VersionedPath { path, version: ANY_VERSION }.write(out);
            }
            Request::Sync => path.write(out),
            Request::Close => {}
        }
    }

    pub fn describe(&mut self, request: Request) -> String {
        let length = self.aim(request);
        format!("{} {}", request.op().1, String::from_utf8_lossy(&self.path[..length]))
    }

    #[inline]
    pub fn check(&mut self, request: Request, error: ErrorCode, mut body: &[u8]) -> Result<()> {
        match (request, error) {
            (_, ErrorCode::OK) | (Request::DeleteIfPresent(_), ErrorCode::NO_NODE) => {}
            (Request::CreateRoot, ErrorCode::NODE_EXISTS) => bail!("--root must not exist yet"),
            (Request::CreateRoot, ErrorCode::NO_NODE) => bail!("the parent of --root must exist"),
            _ => bail!(Refusal(error)),
        }
        match request {
            Request::Get(_) => {
                let DataResponse { data, stat } = take(&mut body)?;
                ensure!(data == Some(&self.value), "the data is not what was written");
                self.check_stat(stat)?;
            }
            Request::Set(_) => self.check_stat(take(&mut body)?)?,
            Request::Multi(_) => self.check_multi(&mut body)?,
            Request::Create(_) | Request::CreateRoot | Request::Sync => {
                let (path, length): (&[u8], _) = (take(&mut body)?, self.aim(request));
                ensure!(path == &self.path[..length], "the reply names another path");
            }
            Request::Children => {
                let names: List<&[u8]> = take(&mut body)?;
                let count = i32::decode(names.encoded())?;
                ensure!(count == CHILDREN as i32, "{count} children instead of {CHILDREN}");
                let expected = size_of::<i32>() + CHILDREN as usize * (4 + FIRST_NAME.len());
                ensure!(names.encoded().len() == expected, "the names are not those created");
            }
            Request::Delete(_) | Request::DeleteIfPresent(_) | Request::DeleteRoot => {}
            Request::Close => {}
        }
        ensure!(body.is_empty(), "the reply has {} bytes too many", body.len());
        Ok(())
    }

    #[inline]
    fn check_stat(&self, stat: Stat) -> Result<()> {
        let (told, written) = (stat.data_length, self.value.len());
        ensure!(usize::try_from(told) == Ok(written), "the stat says {told} bytes, not {written}");
        Ok(())
    }

    fn check_multi(&self, body: &mut &[u8]) -> Result<()> {
        let mut results = 0;
        loop {
            match take(body)? {
                MultiHeader { done: true, .. } => break,
                MultiHeader { op: op::SET_DATA, .. } => self.check_stat(take(body)?)?,
                // Operations before the one that failed are rolled back with the code for success.
                MultiHeader { op: op::ERROR, .. } => match take(body)? {
                    ErrorCode::OK => continue,
                    error => bail!(Refusal(error)),
                },
                MultiHeader { op, .. } => bail!("a result has the type {op}"),
            }
            results += 1;
        }
        ensure!(results == MULTI_SIZE, "{results} results instead of {MULTI_SIZE}");
        Ok(())
    }
}

#[derive(Debug)]
struct Refusal(ErrorCode);

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let meaning = match self.0 {
            ErrorCode::NO_NODE => " (no such node)",
            ErrorCode::NO_AUTH => " (not allowed by the ACL)",
            ErrorCode::NODE_EXISTS => " (the node exists)",
            ErrorCode::NOT_EMPTY => " (the node has other children)",
            ErrorCode::SESSION_EXPIRED => " (the session expired)",
            ErrorCode::QUOTA_EXCEEDED => " (over quota)",
            _ => "",
        };
        write!(f, "the server answered with error {}{meaning}", self.0.value)
    }
}

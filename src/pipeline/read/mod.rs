//! Requests that one server answers from its own state, encoded straight into the output.

mod watches;

use std::cell::{Cell, RefCell};

use super::{Shared, State};
use crate::auth::{self, IdList, Verdicts};
use crate::config::Config;
use crate::jute::{Jute, Nullable, write_list};
use crate::metrics::NamespaceRun;
use crate::proto::client::{
    self, DataResponse, PING_XID, ReadRequest, RequestHeader, WatchRequest,
};
use crate::proto::multi::{self, Multi, MultiHeader};
use crate::proto::{ErrorCode, SessionId, op, perm};
use crate::rate_limit::warn_rarely;
use crate::tree::NodeRef;
use crate::watch::{Kinds, WatcherId};

/// The longest reply, unless `jute.maxbuffer` is more.
const REPLY_LIMIT: usize = 64 << 20;

/// The header, length and stat of one result in a multiRead.
const PART: usize = 81;

type Answered<T = ()> = Result<T, ErrorCode>;

pub fn is_read(op: i32) -> bool {
    use op::*;
    matches!(
        op,
        EXISTS
            | GET_DATA
            | GET_ACL
            | GET_CHILDREN
            | GET_CHILDREN2
            | GET_ALL_CHILDREN_NUMBER
            | GET_EPHEMERALS
            | MULTI_READ
            | PING
            | WHO_AM_I
            | SET_WATCHES
            | SET_WATCHES2
            | ADD_WATCH
            | CHECK_WATCHES
            | REMOVE_WATCHES
    )
}

pub fn reply_limit(config: &Config) -> usize {
    REPLY_LIMIT.max(config.data.max_record)
}

/// Whether a read can take long for a short reply.
pub fn is_slow(op: i32) -> bool {
    matches!(op, op::GET_ALL_CHILDREN_NUMBER | op::GET_EPHEMERALS)
}

/// One client's view of the state.
pub struct Reader<'a> {
    pub shared: &'a Shared,
    pub state: &'a State,
    pub ids: IdList<'a>,
    pub session: SessionId,
    pub watcher: WatcherId,
    pub reads: &'a RefCell<NamespaceRun>,
    pub verdicts: &'a Verdicts,
    /// Set once the client has more watches than its share.
    pub has_too_many_watches: &'a Cell<bool>,
}

impl<'a> Reader<'a> {
    /// Writes the reply's frame, after any events that must come before it.
    #[inline]
    pub fn answer(&self, RequestHeader { xid, op }: RequestHeader, body: &[u8], out: &mut Vec<u8>) {
        let restored = if matches!(op, op::SET_WATCHES | op::SET_WATCHES2) {
            self.restore_watches(op, body, out)
        } else {
            Ok(())
        };
        let xid = if op == op::PING { PING_XID } else { xid };
        client::write_reply(out, xid, self.state.database.last_zxid, |out| {
            let start = out.len();
            let answered = restored.and_then(|()| self.write_body(op, body, out));
            self.within_limit(out.len() - start).inspect_err(|_| out.truncate(start)).and(answered)
        });
    }

    /// About the bytes that a read would return now. One that would be refused returns none.
    pub fn estimate(&self, op: i32, body: &[u8]) -> usize {
        let size = match op {
            op::GET_DATA | op::GET_CHILDREN | op::GET_CHILDREN2 => {
                ReadRequest::decode(body).map_or(0, |request| self.size_of(&[(op, request)]))
            }
            op::MULTI_READ => Multi::decode(body)
                .map_or(0, |multi| self.size_of(&multi.reads) + PART * multi.reads.len()),
            op::GET_ACL => Nullable::decode(body)
                .ok()
                .and_then(|path| self.state.database.tree.get(path?))
                .map_or(0, |node| node.acl().list().encoded().len()),
            // Each path may come back in an event.
            op::SET_WATCHES | op::SET_WATCHES2 => 4 * body.len(),
            _ => 0,
        };
        if size > reply_limit(&self.shared.config) { 0 } else { size }
    }

    /// Of the data and names. Counting stops past the limit.
    fn size_of(&self, reads: &[(i32, ReadRequest)]) -> usize {
        let mut size = 0;
        for &(op, request) in reads {
            size += match self.permitted(request.path, perm::READ) {
                _ if size > reply_limit(&self.shared.config) => break,
                Ok(node) if op == op::GET_DATA => node.data_length(),
                Ok(node) => node.listing_bytes(),
                Err(_) => 0,
            };
        }
        size
    }

    #[inline]
    fn write_body(&self, op: i32, body: &[u8], out: &mut Vec<u8>) -> Answered {
        match op {
            op::GET_DATA | op::GET_CHILDREN | op::GET_CHILDREN2 => {
                self.contents(op, ReadRequest::decode(body)?, out)?
            }
            op::EXISTS => self.exists(ReadRequest::decode(body)?)?.stat().write(out),
            op::GET_ACL => self.acl(Nullable::decode(body)?, out)?,
            op::GET_ALL_CHILDREN_NUMBER => {
                let path = Nullable::decode(body)?;
                // ZooKeeper counts the paths that start with this one and a slash, which for the
                // empty path takes in the root.
                let count = self.permitted(path, perm::READ)?.descendant_count()
                    + usize::from(path == Some(b""));
                (count as i32).write(out);
            }
            op::GET_EPHEMERALS => self.ephemerals(<&[u8]>::decode(body)?, out),
            op::MULTI_READ => self.multi(body, out)?,
            op::WHO_AM_I => write_list(out, self.ids.iter().map(|id| self.shared.access.user(id))),
            op::ADD_WATCH => {
                let WatchRequest { path, kind } = WatchRequest::decode(body)?;
                let kinds = [Kinds::PERSISTENT, Kinds::RECURSIVE].get(kind as usize).copied();
                self.watch(path.unwrap_or_default(), kinds.ok_or(ErrorCode::MARSHALLING)?);
                ErrorCode::OK.write(out);
            }
            op::CHECK_WATCHES | op::REMOVE_WATCHES => {
                self.find_watch(op, WatchRequest::decode(body)?)?
            }
            _ => {}
        }
        Ok(())
    }

    #[inline]
    fn contents(&self, op: i32, request: ReadRequest, out: &mut Vec<u8>) -> Answered {
        let node = self.permitted(request.path, perm::READ)?;
        if op == op::GET_DATA {
            DataResponse { data: node.data(), stat: node.stat() }.write(out);
            self.count(request.path, node.data_length());
        } else {
            self.within_limit(node.listing_bytes())?;
            node.write_child_names(out);
            self.count(request.path, node.listing_bytes() - 4 * node.child_count());
            if op == op::GET_CHILDREN2 {
                node.stat().write(out);
            }
        }
        if request.watch {
            self.watch(
                request.path.unwrap_or_default(),
                if op == op::GET_DATA { Kinds::DATA } else { Kinds::CHILDREN },
            );
        }
        Ok(())
    }

    fn exists(&self, request: ReadRequest) -> Answered<NodeRef<'a>> {
        let path = request.path.ok_or(ErrorCode::MARSHALLING)?;
        if path.contains(&0) {
            return Err(ErrorCode::BAD_ARGUMENTS);
        }
        let node = self.permitted(request.path, perm::READ);
        if request.watch && !matches!(node, Err(ErrorCode::NO_AUTH)) {
            self.watch(path, Kinds::DATA);
        }
        node.inspect(|_| self.count(request.path, 0))
    }

    #[inline]
    fn count(&self, path: Nullable, bytes: usize) {
        const STAT_BYTES: usize = 68;
        let path = path.unwrap_or_default();
        self.reads.borrow_mut().add(path, path.len() + bytes + STAT_BYTES);
    }

    fn acl(&self, path: Nullable, out: &mut Vec<u8>) -> Answered {
        let node = self.permitted(path, perm::READ | perm::ADMIN)?;
        match self.check(node, perm::ADMIN) {
            Ok(()) => node.acl().list().write(out),
            Err(_) => auth::write_masked(node.acl().list(), out),
        }
        node.stat().write(out);
        Ok(())
    }

    fn ephemerals(&self, prefix: &[u8], out: &mut Vec<u8>) {
        let mut visible = prefix.iter().filter(|&&byte| byte > b' ');
        let wants_all = matches!((visible.next(), visible.next()), (None | Some(b'/'), None));
        let paths: Vec<_> =
            self.state.database.tree.ephemerals_of(self.session).map(NodeRef::path).collect();
        write_list(
            out,
            paths.iter().map(Vec::as_slice).filter(|path| wants_all || path.starts_with(prefix)),
        );
    }

    /// As in ZooKeeper, the results so far are sent even when the request as a whole fails.
    fn multi(&self, body: &[u8], out: &mut Vec<u8>) -> Answered {
        let multi = Multi::decode(body)?;

        let size = self.size_of(&multi.reads);
        self.within_limit(size)?;
        out.reserve(size + PART * (multi.reads.len() + 1));
        let start = out.len();
        let answered = multi.reads.into_iter().try_for_each(|(op, request)| {
            request.path.ok_or(ErrorCode::MARSHALLING)?;
            let part = out.len();
            MultiHeader::of(op).write(out);
            if let Err(error) = self.contents(op, ReadRequest { watch: false, ..request }, out) {
                out.truncate(part);
                multi::write_failure(out, error);
            }
            self.within_limit(out.len() - start)
        });
        MultiHeader::END.write(out);
        if multi.writes.is_empty() { answered } else { Err(ErrorCode::MARSHALLING) }
    }

    #[inline]
    fn permitted(&self, path: Nullable, perms: i32) -> Answered<NodeRef<'a>> {
        let node = self
            .state
            .database
            .tree
            .get(path.ok_or(ErrorCode::MARSHALLING)?)
            .ok_or(ErrorCode::NO_NODE)?;
        self.check(node, perms).map(|()| node)
    }

    #[inline]
    fn check(&self, node: NodeRef, perms: i32) -> Answered {
        self.shared.access.check(node.acl(), perms, self.ids, self.verdicts)
    }

    #[inline]
    fn within_limit(&self, bytes: usize) -> Answered {
        let limit = reply_limit(&self.shared.config);
        if bytes <= limit {
            return Ok(());
        }
        warn_rarely!("Refused session {:#x} a reply of more than {limit} bytes", self.session);
        Err(ErrorCode::MARSHALLING)
    }
}

//! The rules for each kind of write to a node, in the order in which ZooKeeper checks them.

use std::borrow::Cow;

use super::Standing;
use super::overlay::{Overlay, PendingNode};
use crate::auth::{IdList, Verdicts};
use crate::jute::{Jute, Nullable, Trailing, length};
use crate::metrics::{self, Family, NamespaceRun};
use crate::pipeline::Shared;
use crate::proto::client::{
    ANY_VERSION, Create, CreateMode, Lifetime, NodeWrite, SetAclRequest, SetDataRequest,
    VersionedPath,
};
use crate::proto::path::{self, Quoted};
use crate::proto::txn::{
    CheckTxn, CreateContainerTxn, CreateTtlTxn, CreateTxn, NewNode, SetAclTxn, SetDataTxn,
    TxnHeader,
};
use crate::proto::{AclList, ErrorCode, StoredStat, op, perm};
use crate::rate_limit::warn_rarely;
use crate::tree::{Tree, Usage, digest, owner};

type Checked<T = ()> = Result<T, ErrorCode>;

/// Checks writes. One that passes is entered in the overlay, and its body is written to `out`.
pub struct Checks<'a> {
    pub shared: &'a Shared,
    pub tree: &'a Tree,
    pub overlay: &'a mut Overlay,
    pub header: TxnHeader,
    pub ids: IdList<'a>,
    pub verdicts: &'a Verdicts,
    pub standing: Standing,
    pub acl_scratch: &'a mut Vec<u8>,
}

impl Checks<'_> {
    #[inline]
    pub fn write(&mut self, write: &NodeWrite, out: &mut Vec<u8>) -> Checked {
        match write {
            NodeWrite::Create(create) => self.create(create, out),
            NodeWrite::Delete(request) => self.delete(request, out),
            NodeWrite::SetData(request) => self.set_data(request, out),
            NodeWrite::SetAcl(request) => self.set_acl(request, out),
            NodeWrite::Check(request) => self.check(request, out),
        }
    }

    fn create(&mut self, create: &Create, out: &mut Vec<u8>) -> Checked {
        let Create { op, request, ttl_ms } = *create;
        let mode = self.create_mode(create)?;
        if mode.lifetime == Lifetime::Ephemeral {
            self.standing.as_owner
        } else {
            self.standing.as_writer
        }?;
        let asked_path = request.path.ok_or(ErrorCode::MARSHALLING)?;
        let parent_path = parent_path(asked_path)?;
        self.resolve_acl(request.acl)?;
        let parent = self.permitted(parent_path, perm::CREATE)?;
        let path = match mode.sequential {
            true => Cow::Owned(
                [asked_path, format!("{:010}", parent.stat.cversion).as_bytes()].concat(),
            ),
            false => Cow::Borrowed(asked_path),
        };
        let path = valid(Some(&path))?;
        if self.overlay.get(self.tree, path).is_some() {
            return Err(ErrorCode::NODE_EXISTS);
        }
        if self.tree.owners().lifetime(parent.stat.owner) == Lifetime::Ephemeral {
            return Err(ErrorCode::NO_CHILDREN_FOR_EPHEMERALS);
        }
        let data_length = length(request.data);
        self.within_quota(path, Usage { count: 1, bytes: data_length as i64 })?;

        let node =
            NewNode { path, data: request.data, acl: AclList::from_encoded(self.acl_scratch) };
        let parent_cversion = parent.stat.cversion.wrapping_add(1);
        let owner = match op {
            op::CREATE_CONTAINER => {
                CreateContainerTxn { node, parent_cversion }.write(out);
                owner::CONTAINER
            }
            op::CREATE_TTL => {
                CreateTtlTxn { node, parent_cversion, ttl_ms }.write(out);
                owner::of_ttl(ttl_ms)
            }
            _ => {
                let ephemeral = mode.lifetime == Lifetime::Ephemeral;
                CreateTxn { node, ephemeral, parent_cversion: Trailing(Some(parent_cversion)) }
                    .write(out);
                if ephemeral { self.header.session } else { 0 }
            }
        };
        let TxnHeader { zxid, time, .. } = self.header;
        self.overlay.change(parent_path, parent, |parent| {
            parent.children += 1;
            parent.stat.child_created(parent_cversion, zxid);
        });
        let future = PendingNode {
            stat: StoredStat::created(zxid, time, owner),
            acl: self.tree.intern_acl(node.acl),
            children: 0,
            data_length,
            content_crc: digest::content_crc(path, request.data),
        };
        self.overlay.create(self.tree, path, future);
        Ok(())
    }

    fn create_mode(&self, create: &Create) -> Checked<CreateMode> {
        let mode = CreateMode::from_flags(create.request.flags).ok_or(ErrorCode::BAD_ARGUMENTS)?;
        let is_consistent = match mode.lifetime {
            Lifetime::Ttl if !self.shared.config.data.extended_types => {
                return Err(ErrorCode::UNIMPLEMENTED);
            }
            Lifetime::Ttl => (1..=owner::MAX_TTL_MS).contains(&create.ttl_ms),
            _ => create.op != op::CREATE_TTL,
        };
        if is_consistent { Ok(mode) } else { Err(ErrorCode::BAD_ARGUMENTS) }
    }

    fn delete(&mut self, request: &VersionedPath, out: &mut Vec<u8>) -> Checked {
        self.standing.as_writer?;
        let path = request.path.ok_or(ErrorCode::MARSHALLING)?;
        if path::BUILT_IN.contains(&path) {
            return Err(ErrorCode::BAD_ARGUMENTS);
        }
        self.permitted(parent_path(path)?, perm::DELETE)?;
        let node = self.overlay.get(self.tree, path).ok_or(ErrorCode::NO_NODE)?;
        next_version(node.stat.version, request.version)?;
        if node.children > 0 {
            return Err(ErrorCode::NOT_EMPTY);
        }
        path.write(out);
        self.overlay.delete(self.tree, path, &node);
        Ok(())
    }

    #[inline]
    fn set_data(&mut self, request: &SetDataRequest, out: &mut Vec<u8>) -> Checked {
        self.standing.as_writer?;
        let path = valid(request.path)?;
        let node = self.permitted(path, perm::WRITE)?;
        self.within_quota(
            path,
            Usage { count: 0, bytes: length(request.data) as i64 - node.data_length as i64 },
        )?;
        let version = next_version(node.stat.version, request.version)?;
        self.store_data(SetDataTxn { path, data: request.data, version }, node, out);
        Ok(())
    }

    /// The last check of a reconfig, whose new members are in `text`.
    pub fn set_config(&mut self, text: &[u8], out: &mut Vec<u8>) -> Checked {
        let node = self.permitted(path::CONFIG, perm::WRITE)?;
        self.store_data(
            SetDataTxn { path: path::CONFIG, data: Some(text), version: -1 },
            node,
            out,
        );
        Ok(())
    }

    #[inline]
    fn store_data(&mut self, txn: SetDataTxn, node: PendingNode, out: &mut Vec<u8>) {
        txn.write(out);
        self.overlay.change(txn.path, node, |node| {
            node.stat.data_set(txn.version, self.header.zxid, self.header.time);
            node.data_length = length(txn.data);
            node.content_crc = digest::content_crc(txn.path, txn.data);
        });
    }

    fn set_acl(&mut self, request: &SetAclRequest, out: &mut Vec<u8>) -> Checked {
        self.standing.as_writer?;
        let path = valid(request.path)?;
        self.resolve_acl(request.acl)?;
        let node = self.permitted(path, perm::ADMIN)?;
        let version = next_version(node.stat.aversion, request.version)?;
        let acl = AclList::from_encoded(self.acl_scratch);
        SetAclTxn { path, acl, version }.write(out);
        self.overlay.change(path, node, |node| {
            node.stat.aversion = version;
            node.acl = self.tree.intern_acl(acl);
        });
        Ok(())
    }

    fn check(&mut self, request: &VersionedPath, out: &mut Vec<u8>) -> Checked {
        self.standing.as_writer?;
        let path = valid(request.path)?;
        let version =
            next_version(self.permitted(path, perm::READ)?.stat.version, request.version)?;
        CheckTxn { path, version }.write(out);
        Ok(())
    }

    #[inline]
    fn permitted(&self, path: &[u8], perms: i32) -> Checked<PendingNode> {
        let node = self.overlay.get(self.tree, path).ok_or(ErrorCode::NO_NODE)?;
        self.shared.access.check(&node.acl, perms, self.ids, self.verdicts).map(|()| node)
    }

    fn resolve_acl(&mut self, asked: AclList) -> Checked {
        self.acl_scratch.clear();
        self.shared.access.resolve(
            asked,
            self.ids,
            self.shared.config.data.max_record,
            self.acl_scratch,
        )
    }

    #[inline]
    fn within_quota(&self, path: &[u8], change: Usage) -> Checked {
        if !self.shared.config.data.enforce_quota {
            return Ok(());
        }
        for excess in self.tree.quota_excess(path, change) {
            let kind = if excess.hard { "hard" } else { "soft" };
            warn_rarely!(
                "Quota exceeded: {} has a {kind} {} limit of {}",
                Quoted(excess.quota),
                excess.what,
                excess.limit
            );
            if excess.hard {
                let mut refusals = NamespaceRun::new(Family::QuotaExceeded);
                refusals.add(excess.quota, 1);
                metrics::with(|tally| refusals.flush(tally));
                return Err(ErrorCode::QUOTA_EXCEEDED);
            }
        }
        Ok(())
    }
}

#[inline]
fn valid(path: Nullable<'_>) -> Checked<&[u8]> {
    path.filter(|path| path::is_valid(path)).ok_or(ErrorCode::BAD_ARGUMENTS)
}

/// The light check that create and delete make before they look at the parent.
fn parent_path(path: &[u8]) -> Checked<&[u8]> {
    path::split(path)
        .filter(|_| !path.contains(&0))
        .map(|(parent, _)| parent)
        .ok_or(ErrorCode::BAD_ARGUMENTS)
}

#[inline]
fn next_version(current: i32, expected: i32) -> Checked<i32> {
    if expected != ANY_VERSION && expected != current {
        return Err(ErrorCode::BAD_VERSION);
    }
    // A node at version -1 could not be updated conditionally.
    Ok(Some(current.wrapping_add(1)).filter(|&next| next != ANY_VERSION).unwrap_or(0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_version_wraps_around_and_skips_the_wildcard() {
        let next = |current| next_version(current, current).unwrap();
        assert_eq!([i32::MAX, -3, -2, -1].map(next), [i32::MIN, -2, 0, 0]);
    }
}

//! The tree with its sessions, and the one `apply` behind commits, replay and catching up.
//!
//! Applying is idempotent: a fuzzy snapshot may already hold any part of a transaction's effect.

use std::collections::BTreeMap;

use super::nodes::{NodeId, ROOT_ID};
use super::owner::{self, Owners};
use super::{Acl, NodeRef, Tree, Usage};
use crate::jute::{self, Jute, List};
use crate::proto::client::EventKind;
use crate::proto::txn::{NewNode, SetDataTxn, SubTxn, TxnBody, TxnHeader, TxnView};
use crate::proto::{ErrorCode, SessionId, StoredStat, Zxid, path};

/// What one operation did.
pub enum Outcome<'a> {
    Created { path: &'a [u8], node: NodeRef<'a> },
    Changed(NodeRef<'a>),
    Done,
    Failed(ErrorCode),
}

/// Sees what a transaction does, while it does it.
pub trait Observer {
    /// `acl` guards the knowledge of this change.
    fn changed(&mut self, kind: EventKind, path: &[u8], acl: &Acl);

    /// A node has got this much data, which is none if it was deleted.
    fn wrote(&mut self, _path: &[u8], _bytes: usize) {}

    /// Called once for a transaction, or once for each part of a multi.
    fn finished(&mut self, op: i32, outcome: Outcome);
}

pub struct Unobserved;

impl Observer for Unobserved {
    fn changed(&mut self, _: EventKind, _: &[u8], _: &Acl) {}

    fn finished(&mut self, _: i32, _: Outcome) {}
}

pub struct Database {
    pub tree: Tree,
    /// The timeout with which each session was created.
    pub sessions: BTreeMap<SessionId, i32>,
    pub last_zxid: Zxid,
    /// The tree may hold effects of transactions up to here, so digests compare only from here on.
    pub fuzzy_until: Zxid,
    /// The transaction before the first that named another digest than this tree's.
    pub diverged_after: Option<Zxid>,
}

impl Database {
    pub fn new(owners: Owners) -> Self {
        Self::with(Tree::fresh(owners), BTreeMap::new())
    }

    pub(super) fn with(tree: Tree, sessions: BTreeMap<SessionId, i32>) -> Self {
        Self {
            tree,
            sessions,
            last_zxid: Zxid::ZERO,
            fuzzy_until: Zxid::ZERO,
            diverged_after: None,
        }
    }

    pub fn apply(&mut self, txn: &TxnView, observer: &mut impl Observer) {
        let header = &txn.header;
        match txn.body {
            TxnBody::CreateSession { timeout_ms } => {
                self.sessions.insert(header.session, timeout_ms);
            }
            TxnBody::CloseSession(listed) => {
                self.sessions.remove(&header.session);
                self.tree.delete_ephemerals(header, listed.0.unwrap_or(List::EMPTY), observer);
            }
            TxnBody::Multi(parts) => self.tree.apply_multi(header, parts, observer),
            body => self.tree.apply_one(header, header.op, body, observer),
        }
        self.last_zxid = self.last_zxid.max(header.zxid);
    }

    /// Whether the tree has the digest that the transaction just applied names, if that can be told.
    pub fn digest_agrees(&self, txn: &TxnView) -> Option<bool> {
        let comparable = txn.header.zxid >= self.fuzzy_until;
        txn.digest.filter(|_| comparable).map(|digest| digest == self.tree.digest)
    }

    /// Whether `other` should know of persistent nodes here and has none of them, as with another
    /// ensemble's state. The top level tells, since a node's ancestors last as long as it does.
    pub fn is_stranger_to(&self, other: &Self) -> bool {
        let birth = |node: NodeRef| (node.stat().czxid, node.stat().ctime);
        let mut lasting = (self.tree.nodes.children(ROOT_ID).iter().map(|&id| self.tree.node(id)))
            .filter(|node| node.stored_stat().owner == 0 && node.path() != path::SYSTEM)
            .filter(|node| node.stat().czxid <= other.last_zxid)
            .peekable();
        lasting.peek().is_some()
            && lasting.all(|node| other.tree.get(&node.path()).map(birth) != Some(birth(node)))
    }

    /// Shows the ensemble's members in their node. Each server does this itself, with no transaction.
    pub fn show_config(
        &mut self,
        text: &[u8],
        version: Zxid,
        time: i64,
        observer: &mut impl Observer,
    ) {
        let tree = &mut self.tree;
        let Some(id) = tree.nodes.find(path::CONFIG).or_else(|| tree.add_built_in(path::CONFIG))
        else {
            return;
        };
        if tree.node(id).data() != Some(text) {
            let txn = SetDataTxn { path: path::CONFIG, data: Some(text), version: -1 };
            tree.set_data(id, &txn, version, time, observer);
        }
    }
}

impl Tree {
    fn apply_multi(
        &mut self,
        header: &TxnHeader,
        parts: List<SubTxn>,
        observer: &mut impl Observer,
    ) {
        use crate::proto::op::ERROR;
        // A failed multi is logged with its earlier operations intact, and none may take effect.
        let failed = parts.iter().any(|part| part.op == ERROR);
        self.warm(parts.iter().filter_map(|part| <&[u8]>::decode(part.body).ok()));
        for part in parts.iter() {
            match part.decode_body().expect("checked when the transaction was decoded") {
                _ if failed && part.op != ERROR => {
                    observer.finished(ERROR, Outcome::Failed(ErrorCode::OK))
                }
                body => self.apply_one(header, part.op, body, observer),
            }
        }
    }

    #[inline]
    fn apply_one(
        &mut self,
        header: &TxnHeader,
        op: i32,
        body: TxnBody,
        observer: &mut impl Observer,
    ) {
        let find = |tree: &Self, path| tree.nodes.find(path).ok_or(ErrorCode::NO_NODE);
        let outcome = match body {
            TxnBody::Create(txn) => {
                let owner = if txn.ephemeral { header.session } else { 0 };
                self.create(header, txn.node, owner, txn.parent_cversion.0.unwrap_or(-1), observer)
            }
            TxnBody::CreateContainer(txn) => {
                self.create(header, txn.node, owner::CONTAINER, txn.parent_cversion, observer)
            }
            TxnBody::CreateTtl(txn) => self.create(
                header,
                txn.node,
                owner::of_ttl(txn.ttl_ms),
                txn.parent_cversion,
                observer,
            ),
            TxnBody::Delete(path) => {
                self.delete(path, header.zxid, observer).map(|()| Outcome::Done)
            }
            TxnBody::SetData(txn) => find(self, txn.path).map(|id| {
                self.set_data(id, &txn, header.zxid, header.time, observer);
                Outcome::Changed(self.node(id))
            }),
            TxnBody::SetAcl(txn) => find(self, txn.path).map(|id| {
                self.replace_acl(id, txn.acl);
                self.update(id, txn.path, None, |stat| stat.aversion = txn.version);
                Outcome::Changed(self.node(id))
            }),
            TxnBody::Error(error) => Err(error),
            TxnBody::Check(_) => Ok(Outcome::Done),
            TxnBody::CreateSession { .. } | TxnBody::CloseSession(_) | TxnBody::Multi(_) => {
                unreachable!("never a part of a multi")
            }
        };
        observer.finished(op, outcome.unwrap_or_else(Outcome::Failed));
    }

    fn create<'a>(
        &'a mut self,
        header: &TxnHeader,
        new: NewNode<'a>,
        owner: i64,
        parent_cversion: i32,
        observer: &mut impl Observer,
    ) -> Result<Outcome<'a>, ErrorCode> {
        let (parent, parent_path, name) = self.parent_of(new.path)?;
        self.update(parent, parent_path, None, |stat| {
            let logged = Some(parent_cversion).filter(|&cversion| cversion != -1);
            stat.child_created(logged.unwrap_or(stat.cversion.wrapping_add(1)), header.zxid);
        });
        if let Some(existing) = self.nodes.child(parent, name) {
            // A snapshot's ACL table is older than its nodes, and may have lacked this one.
            self.replace_acl(existing, new.acl);
            return Err(ErrorCode::NODE_EXISTS);
        }
        let stat = StoredStat::created(header.zxid, header.time, owner);
        let id = self.insert(Some(parent), new.path, new.data, new.acl, &stat);
        self.quota_node_created(new.path);
        self.charge_quota(new.path, Usage { count: 1, bytes: jute::length(new.data) as i64 });
        observer.wrote(new.path, self.node(id).data_length());
        observer.changed(EventKind::Created, new.path, self.node(id).acl());
        observer.changed(EventKind::ChildrenChanged, parent_path, self.node(parent).acl());
        Ok(Outcome::Created { path: new.path, node: self.node(id) })
    }

    fn delete(
        &mut self,
        path: &[u8],
        zxid: Zxid,
        observer: &mut impl Observer,
    ) -> Result<(), ErrorCode> {
        let (parent, parent_path, name) = self.parent_of(path)?;
        self.update(parent, parent_path, None, |stat| stat.child_deleted(zxid));
        let id = self.nodes.child(parent, name).ok_or(ErrorCode::NO_NODE)?;
        if self.node(id).child_count() > 0 {
            // Replay met a later node of the same name. Later transactions make these again.
            let below: Vec<_> = self.nodes.subtree(id).skip(1).collect();
            for &id in below.iter().rev() {
                self.remove(id, &self.node(id).path());
            }
        }
        observer.wrote(path, 0);
        observer.changed(EventKind::Deleted, path, self.node(id).acl());
        self.remove(id, path);
        observer.changed(EventKind::ChildrenChanged, parent_path, self.node(parent).acl());
        Ok(())
    }

    #[inline]
    fn set_data(
        &mut self,
        id: NodeId,
        txn: &SetDataTxn,
        zxid: Zxid,
        time: i64,
        observer: &mut impl Observer,
    ) {
        let growth = jute::length(txn.data) as i64 - self.node(id).data_length() as i64;
        self.update(id, txn.path, Some(txn.data), |stat| stat.data_set(txn.version, zxid, time));
        self.charge_quota(txn.path, Usage { count: 0, bytes: growth });
        observer.wrote(txn.path, self.node(id).data_length());
        observer.changed(EventKind::DataChanged, txn.path, self.node(id).acl());
    }

    fn delete_ephemerals(
        &mut self,
        header: &TxnHeader,
        listed: List<&[u8]>,
        observer: &mut impl Observer,
    ) {
        for path in listed.iter() {
            // In replay the node may be gone already. Its parent's pzxid still moves.
            let _ = self.delete(path, header.zxid, observer);
        }
        let unlisted = self.ephemerals_of(header.session).filter(|node| node.id != ROOT_ID);
        for path in unlisted.map(NodeRef::path).collect::<Vec<_>>() {
            let _ = self.delete(&path, header.zxid, observer);
        }
    }

    fn parent_of<'p>(&self, path: &'p [u8]) -> Result<(NodeId, &'p [u8], &'p [u8]), ErrorCode> {
        let (parent_path, name) = path::split(path).ok_or(ErrorCode::NO_NODE)?;
        let parent = self.nodes.find(parent_path).filter(|_| !name.is_empty());
        Ok((parent.ok_or(ErrorCode::NO_NODE)?, parent_path, name))
    }
}

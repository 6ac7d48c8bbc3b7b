//! The replicated state: nodes, ACLs, ephemerals, quotas, sessions and the digest.
//!
//! Nothing here reads a clock, a connection or a file. [`Database::apply`] is the only way in
//! which a transaction changes it.

mod acl;
mod blob;
mod census;
mod database;
pub mod digest;
mod image;
mod listings;
mod nodes;
pub mod owner;
mod quota;
mod slab;
mod walk;

use std::collections::BTreeSet;
use std::ops::Bound;

use hashbrown::HashSet;

pub use acl::Acl;
pub use census::{Census, Subtree};
pub use database::{Database, Observer, Outcome, Unobserved};
pub use image::{ImageError, ImageLoader, ImagePart, ImageReader};
pub use nodes::WARMED_AT_ONCE;
pub use quota::{Figures, LIMITS as QUOTA_LIMITS, QuotaState, STATS as QUOTA_STATS, Usage};
pub use walk::{TreeReplaced, Walk};

use crate::jute::{self, Nullable};
use crate::proto::client::Lifetime;
use crate::proto::{AclList, SessionId, Stat, StoredStat, path, perm};
use acl::AclTable;
use blob::Blob;
use nodes::{NodeId, Nodes};
use owner::Owners;

pub struct Tree {
    nodes: Nodes,
    acls: AclTable,
    owners: Owners,
    ephemerals: BTreeSet<(SessionId, NodeId)>,
    /// Containers and TTL nodes.
    reapable: BTreeSet<NodeId>,
    /// The paths that have a limits node.
    quotas: HashSet<Box<[u8]>>,
    walks: walk::Walks,
    listings: listings::Listings,
    digest: i64,
    content_bytes: usize,
}

/// A node, for reading.
#[derive(Clone, Copy)]
pub struct NodeRef<'a> {
    tree: &'a Tree,
    id: NodeId,
}

impl<'a> NodeRef<'a> {
    #[inline]
    pub fn data(self) -> Nullable<'a> {
        self.tree.nodes.get(self.id).blob.data()
    }

    #[inline]
    pub fn data_length(self) -> usize {
        jute::length(self.data())
    }

    #[inline]
    pub fn acl(self) -> &'a Acl {
        self.tree.acls.get(self.tree.nodes.acl(self.id))
    }

    pub fn content_crc(self) -> u32 {
        self.tree.nodes.get(self.id).blob.crc()
    }

    #[inline]
    pub fn stored_stat(self) -> StoredStat {
        self.tree.nodes.stat(self.id)
    }

    #[inline]
    pub fn stat(self) -> Stat {
        let StoredStat { czxid, mzxid, ctime, mtime, version, cversion, aversion, owner, pzxid } =
            self.stored_stat();
        let num_children = self.child_count() as i32;
        let is_ephemeral = self.tree.owners.lifetime(owner) == Lifetime::Ephemeral;
        Stat {
            czxid,
            mzxid,
            ctime,
            mtime,
            version,
            // Clients count deletions too, and each child that is gone was deleted once.
            cversion: cversion.wrapping_mul(2).wrapping_sub(num_children),
            aversion,
            ephemeral_owner: if is_ephemeral { owner } else { 0 },
            data_length: self.data_length() as i32,
            num_children,
            pzxid,
        }
    }

    #[inline]
    pub fn child_count(self) -> usize {
        self.tree.nodes.children(self.id).len()
    }

    pub fn child_names(self) -> impl Iterator<Item = &'a [u8]> {
        let nodes = &self.tree.nodes;
        nodes.children(self.id).iter().map(|&child| nodes.get(child).blob.name())
    }

    pub fn descendant_count(self) -> usize {
        match self.id {
            nodes::ROOT_ID => self.tree.node_count() - 1,
            id => self.tree.nodes.subtree(id).count() - 1,
        }
    }

    pub fn path(self) -> Vec<u8> {
        let mut path = Vec::new();
        self.tree.nodes.write_path(self.id, &mut path);
        if path.is_empty() { path::ROOT.to_vec() } else { path }
    }
}

impl Tree {
    /// A tree without even a root, for a loader to fill.
    fn bare(owners: Owners) -> Self {
        Self {
            nodes: Nodes::for_loading(),
            acls: AclTable::default(),
            owners,
            ephemerals: BTreeSet::new(),
            reapable: BTreeSet::new(),
            quotas: HashSet::new(),
            walks: walk::Walks::default(),
            listings: listings::Listings::default(),
            digest: 0,
            content_bytes: 0,
        }
    }

    fn fresh(owners: Owners) -> Self {
        let mut tree = Self::bare(owners);
        tree.nodes.index_new(true).expect("there are no nodes");
        for path in path::BUILT_IN {
            tree.add_built_in(path);
        }
        tree
    }

    fn add_built_in(&mut self, node: &[u8]) -> Option<NodeId> {
        let parent = match path::ancestors(node).next() {
            Some(parent) => Some(self.nodes.find(parent)?),
            None => None,
        };
        let (perms, aversion) =
            if node == path::CONFIG { (perm::READ, -1) } else { (perm::ALL, 0) };
        let stat = StoredStat { aversion, ..StoredStat::default() };
        Some(self.insert(parent, node, Some(b""), Acl::for_anyone(perms).list(), &stat))
    }

    #[inline]
    pub fn get(&self, path: &[u8]) -> Option<NodeRef<'_>> {
        self.nodes.find(path).map(|id| self.node(id))
    }

    /// Brings the first of these nodes into the processor's cache. It changes nothing.
    #[inline]
    pub fn warm<'a>(&self, paths: impl Iterator<Item = &'a [u8]>) {
        self.nodes.warm(paths);
    }

    pub fn node_count(&self) -> usize {
        self.nodes.count()
    }

    /// The bytes of all paths and data.
    pub fn content_bytes(&self) -> usize {
        self.content_bytes
    }

    pub fn digest(&self) -> i64 {
        self.digest
    }

    pub fn owners(&self) -> Owners {
        self.owners
    }

    /// A handle to this ACL, shared with the nodes that have it already.
    pub fn intern_acl(&self, list: AclList) -> Acl {
        self.acls.find(list).cloned().unwrap_or_else(|| Acl::new(list))
    }

    pub fn ephemerals_of(&self, session: SessionId) -> impl Iterator<Item = NodeRef<'_>> {
        self.ephemerals.range((session, 0)..=(session, NodeId::MAX)).map(|&(_, id)| self.node(id))
    }

    pub fn ephemeral_count(&self) -> usize {
        self.ephemerals.len()
    }

    /// Ephemeral nodes by session. Each comes with a place after which a later call can go on.
    pub fn ephemerals_after(
        &self,
        place: Option<(SessionId, NodeId)>,
    ) -> impl Iterator<Item = ((SessionId, NodeId), NodeRef<'_>)> {
        let from = place.map_or(Bound::Unbounded, Bound::Excluded);
        self.ephemerals.range((from, Bound::Unbounded)).map(|&place| (place, self.node(place.1)))
    }

    /// Each session that owns a node, once.
    pub fn ephemeral_owners(&self) -> impl Iterator<Item = SessionId> {
        let after = |&session: &SessionId| {
            self.ephemerals.range((session.checked_add(1)?, 0)..).next().map(|entry| entry.0)
        };
        std::iter::successors(self.ephemerals.first().map(|entry| entry.0), after)
    }

    pub fn containers_and_ttl_nodes(&self) -> impl Iterator<Item = NodeRef<'_>> {
        self.reapable.iter().map(|&id| self.node(id))
    }

    #[inline]
    fn node(&self, id: NodeId) -> NodeRef<'_> {
        NodeRef { tree: self, id }
    }

    fn digest_share(&self, id: NodeId, path: &[u8]) -> i64 {
        digest::of_node(path, self.nodes.get(id).blob.crc(), &self.nodes.stat(id))
    }

    fn insert(
        &mut self,
        parent: Option<NodeId>,
        path: &[u8],
        data: Nullable,
        acl: AclList,
        stat: &StoredStat,
    ) -> NodeId {
        let name = path::split(path).map_or(&[][..], |(_, name)| name);
        let crc = digest::content_crc(path, data);
        let id = self.nodes.insert(parent, Blob::new(name, data, crc), self.acls.acquire(acl));
        self.nodes.set_stat(id, stat);
        self.digest = self.digest.wrapping_add(digest::of_node(path, crc, stat));
        self.content_bytes += path.len() + jute::length(data);
        match self.owners.lifetime(stat.owner) {
            Lifetime::Persistent => {}
            Lifetime::Ephemeral => drop(self.ephemerals.insert((stat.owner, id))),
            Lifetime::Container | Lifetime::Ttl => drop(self.reapable.insert(id)),
        }
        self.walks.leave_out(id);
        id
    }

    /// Removes a childless node.
    fn remove(&mut self, id: NodeId, path: &[u8]) {
        self.preserve(id);
        self.digest = self.digest.wrapping_sub(self.digest_share(id, path));
        let bytes = self.node(id).data_length();
        self.content_bytes -= path.len() + bytes;
        let owner = self.nodes.stat(id).owner;
        if owner != 0 {
            self.ephemerals.remove(&(owner, id));
            self.reapable.remove(&id);
        }
        self.acls.release(self.nodes.acl(id));
        self.nodes.remove(id);
        self.quota_node_deleted(path);
        self.charge_quota(path, Usage { count: -1, bytes: -(bytes as i64) });
    }

    /// Changes a node's stat, and its data if that is given, keeping the digest true.
    #[inline]
    fn update(
        &mut self,
        id: NodeId,
        path: &[u8],
        data: Option<Nullable>,
        change: impl FnOnce(&mut StoredStat),
    ) {
        self.preserve(id);
        let mut stat = self.nodes.stat(id);
        let node = self.nodes.get_mut(id);
        let before = digest::of_node(path, node.blob.crc(), &stat);
        if let Some(data) = data {
            self.content_bytes += jute::length(data);
            self.content_bytes -= jute::length(node.blob.data());
            node.blob.set_data(data, digest::content_crc(path, data));
        }
        change(&mut stat);
        let after = digest::of_node(path, node.blob.crc(), &stat);
        self.digest = self.digest.wrapping_add(after - before);
        self.nodes.set_stat(id, &stat);
    }

    fn replace_acl(&mut self, id: NodeId, acl: AclList) {
        self.preserve(id);
        let new = self.acls.acquire(acl);
        self.acls.release(self.nodes.replace_acl(id, new));
    }
}

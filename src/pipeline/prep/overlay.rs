//! The tree as it will be once every prepared transaction is applied.
//!
//! Only the leader's own transactions change the tree, so an entry that has been applied is still
//! true. Entries are therefore dropped in bulk, when there are many, and not one by one.

use std::collections::BTreeSet;

use hashbrown::HashMap;
use smallvec::SmallVec;

use crate::proto::client::Lifetime;
use crate::proto::{SessionId, StoredStat, Zxid, path};
use crate::tree::{Acl, Tree, digest};

const SWEEP_FLOOR: usize = 256;

/// Most paths need no allocation.
pub type Path = SmallVec<u8, 56>;

/// All that checking a write and computing a digest need of a node.
#[derive(Clone)]
pub struct PendingNode {
    pub stat: StoredStat,
    pub acl: Acl,
    pub children: usize,
    pub data_length: usize,
    pub content_crc: u32,
}

struct Entry {
    zxid: Zxid,
    /// None if the node will be gone.
    node: Option<PendingNode>,
}

#[derive(Default)]
pub struct Overlay {
    entries: HashMap<Path, Entry>,
    /// Ephemeral nodes that may not have reached the tree yet.
    ephemerals: HashMap<SessionId, BTreeSet<Path>>,
    /// How to take back the transaction in the making.
    undo: Vec<(Path, Option<Entry>)>,
    zxid: Zxid,
    digest: i64,
    digest_before: i64,
    sweep_at: usize,
}

impl Overlay {
    pub fn new(tree: &Tree) -> Self {
        Self { digest: tree.digest(), ..Self::default() }
    }

    /// Starts the transaction `zxid`, when the tree has reached `applied`.
    #[inline]
    pub fn begin(&mut self, zxid: Zxid, applied: Zxid) {
        self.undo.clear();
        (self.zxid, self.digest_before) = (zxid, self.digest);
        if self.entries.len() > self.sweep_at {
            self.entries.retain(|_, entry| entry.zxid > applied);
            self.ephemerals.retain(|_, paths| {
                paths.retain(|path| self.entries.contains_key(path));
                !paths.is_empty()
            });
            self.sweep_at = SWEEP_FLOOR.max(self.entries.len() * 2);
            self.entries.shrink_to(self.sweep_at * 8);
            self.undo.shrink_to(SWEEP_FLOOR);
        }
    }

    pub fn roll_back(&mut self) {
        self.digest = self.digest_before;
        for (path, entry) in self.undo.drain(..).rev() {
            match entry {
                Some(entry) => drop(self.entries.insert(path, entry)),
                None => {
                    let owner = self
                        .entries
                        .remove(&path)
                        .and_then(|entry| entry.node)
                        .map(|node| node.stat.owner);
                    self.ephemerals.get_mut(&owner.unwrap_or(0)).map(|paths| paths.remove(&path));
                }
            }
        }
    }

    pub fn digest(&self) -> i64 {
        self.digest
    }

    #[inline]
    pub fn get(&self, tree: &Tree, path: &[u8]) -> Option<PendingNode> {
        if let Some(entry) = self.entries.get(path) {
            return entry.node.clone();
        }
        tree.get(path).map(|node| PendingNode {
            stat: node.stored_stat(),
            acl: node.acl().clone(),
            children: node.child_count(),
            data_length: node.data_length(),
            content_crc: node.content_crc(),
        })
    }

    /// Changes a node that [`Overlay::get`] gave.
    #[inline]
    pub fn change(
        &mut self,
        path: &[u8],
        mut node: PendingNode,
        change: impl FnOnce(&mut PendingNode),
    ) {
        self.digest = self.digest.wrapping_sub(digest_of(path, &node));
        change(&mut node);
        self.put(path, Some(node));
    }

    pub fn create(&mut self, tree: &Tree, path: &[u8], node: PendingNode) {
        let owner = node.stat.owner;
        self.put(path, Some(node));
        if tree.owners().lifetime(owner) == Lifetime::Ephemeral {
            self.ephemerals.entry(owner).or_default().insert(path.into());
        }
    }

    /// Removes a node that [`Overlay::get`] gave from its parent.
    pub fn delete(&mut self, tree: &Tree, path: &[u8], node: &PendingNode) {
        self.digest = self.digest.wrapping_sub(digest_of(path, node));
        self.put(path, None);
        let (parent_path, _) = path::split(path).expect("a node's path has a slash");
        let (parent, zxid) = (self.get(tree, parent_path).expect("a node has a parent"), self.zxid);
        self.change(parent_path, parent, |parent| {
            parent.children -= 1;
            parent.stat.child_deleted(zxid);
        });
    }

    /// Every path that the session may own, and some that it does not.
    pub fn take_possible_ephemerals(&mut self, tree: &Tree, session: SessionId) -> Vec<Path> {
        let applied = tree.ephemerals_of(session).map(|node| node.path().into());
        applied.chain(self.ephemerals.remove(&session).unwrap_or_default()).collect()
    }

    #[inline]
    fn put(&mut self, path: &[u8], node: Option<PendingNode>) {
        self.digest =
            self.digest.wrapping_add(node.as_ref().map_or(0, |node| digest_of(path, node)));
        let entry = Entry { zxid: self.zxid, node };
        let old = self.entries.insert(path.into(), entry);
        self.undo.push((path.into(), old));
    }
}

#[inline]
fn digest_of(path: &[u8], node: &PendingNode) -> i64 {
    digest::of_node(path, node.content_crc, &node.stat)
}

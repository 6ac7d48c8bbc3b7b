//! Writing a database's image in slices, while transactions go on between them.
//!
//! A walk covers the nodes that existed at its start, each as it is when the walk gets there.
//! Later nodes are left to the log. Since a node that survives from the start has ancestors that
//! do too, going through the slots in order skips nothing and can always put parents first.
//!
//! An exact walk needs no log: the tree has it write each node before that node first changes.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::image::{AclRecord, NodeRecord};
use super::nodes::{NodeId, ROOT_ID};
use super::{Acl, Database, Tree};
use crate::jute::{Jute, write_list};
use crate::proto::{SessionTimeout, Zxid, path};

/// The slots that a walk has written or must leave out. The lock around the tree orders all
/// access; the words are atomic only so that the tree and the walk can share them.
struct Settled(Box<[AtomicU64]>);

impl Settled {
    fn set(&self, id: NodeId) {
        if let Some(word) = self.0.get(id as usize / 64) {
            word.store(word.load(Relaxed) | 1 << (id % 64), Relaxed);
        }
    }

    fn has(&self, id: NodeId) -> bool {
        // Slots beyond these did not exist at the start.
        self.0.get(id as usize / 64).is_none_or(|word| word.load(Relaxed) & 1 << (id % 64) != 0)
    }
}

/// The walks under way in one tree.
#[derive(Default)]
pub(super) struct Walks {
    all: Mutex<Vec<Weak<Settled>>>,
    exact: Mutex<Vec<Weak<Mutex<Writer>>>>,
}

impl Walks {
    #[inline]
    pub(super) fn leave_out(&mut self, new: NodeId) {
        self.all.get_mut().retain(|walk| walk.upgrade().map(|settled| settled.set(new)).is_some());
    }
}

impl Tree {
    /// Comes before any change to a node.
    #[inline]
    pub(super) fn preserve(&mut self, id: NodeId) {
        if !self.walks.exact.get_mut().is_empty() {
            self.walks.exact.lock().retain(|walk| {
                let Some(writer) = walk.upgrade() else { return false };
                let writer = &mut *writer.lock();
                let mut preserved = std::mem::take(&mut writer.preserved);
                writer.settle(self, id, &mut preserved);
                writer.preserved = preserved;
                true
            });
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("the tree was replaced during the walk")]
pub struct TreeReplaced;

pub struct Walk {
    start: Zxid,
    slots: std::ops::Range<NodeId>,
    writer: Arc<Mutex<Writer>>,
}

struct Writer {
    settled: Arc<Settled>,
    /// The table as written, by key.
    acls: Vec<Option<Acl>>,
    /// Nodes that were written because they were about to change.
    preserved: Vec<u8>,
    path: Vec<u8>,
    unwritten: Vec<NodeId>,
}

impl Walk {
    /// Writes the sessions and the ACL table.
    pub fn begin(database: &Database, out: &mut Vec<u8>) -> Self {
        let sessions = database.sessions.iter();
        write_list(
            out,
            sessions.map(|(&session, &timeout_ms)| SessionTimeout { session, timeout_ms }),
        );

        let tree = &database.tree;
        let mut acls = tree.acls.by_key();
        // For nodes that get a new ACL during the walk: a key that is missing from the table can
        // stop ZooKeeper, and replay sets the real one.
        acls.push(Some(Acl::for_anyone(0)));
        let entries = (1..)
            .zip(&acls)
            .filter_map(|(key, acl)| Some(AclRecord { key, acl: acl.as_ref()?.list() }));
        write_list(out, entries);

        let slots = tree.nodes.slots();
        let settled =
            Arc::new(Settled((0..slots.div_ceil(64)).map(|_| AtomicU64::new(0)).collect()));
        let mut walks = tree.walks.all.lock();
        walks.retain(|walk| walk.strong_count() > 0);
        walks.push(Arc::downgrade(&settled));
        let writer = Writer {
            settled,
            acls,
            preserved: Vec::new(),
            path: Vec::new(),
            unwritten: Vec::new(),
        };
        Self { start: database.last_zxid, slots: 0..slots, writer: Arc::new(Mutex::new(writer)) }
    }

    /// As [`Walk::begin`], for the state exactly as it is now.
    pub fn begin_exact(database: &Database, out: &mut Vec<u8>) -> Self {
        let walk = Self::begin(database, out);
        database.tree.walks.exact.lock().push(Arc::downgrade(&walk.writer));
        walk
    }

    pub fn start(&self) -> Zxid {
        self.start
    }

    /// Writes nodes until `out` has `enough` bytes. Tells whether the image is complete.
    pub fn advance(
        &mut self,
        tree: &Tree,
        out: &mut Vec<u8>,
        enough: usize,
    ) -> Result<bool, TreeReplaced> {
        let writer = &mut *self.writer.lock();
        if !tree.walks.all.lock().iter().any(|walk| walk.as_ptr() == Arc::as_ptr(&writer.settled)) {
            return Err(TreeReplaced);
        }
        out.append(&mut writer.preserved);
        while out.len() < enough {
            let Some(id) = self.slots.next() else {
                path::ROOT.write(out);
                return Ok(true);
            };
            writer.settle(tree, id, out);
        }
        Ok(false)
    }
}

impl Writer {
    /// Writes a node after its ancestors, as far as that has not been done.
    #[inline]
    fn settle(&mut self, tree: &Tree, mut id: NodeId, out: &mut Vec<u8>) {
        while tree.nodes.is_live(id) && !self.settled.has(id) {
            self.settled.set(id);
            self.unwritten.push(id);
            id = if id == ROOT_ID { id } else { tree.nodes.get(id).parent };
        }
        while let Some(id) = self.unwritten.pop() {
            self.write_node(tree, id, out);
        }
    }

    fn write_node(&mut self, tree: &Tree, id: NodeId, out: &mut Vec<u8>) {
        let node = tree.node(id);
        let key = tree.nodes.acl(id) as usize;
        let in_table =
            self.acls.get(key).is_some_and(|written| written.as_ref() == Some(node.acl()));
        let acl_key = if in_table { key + 1 } else { self.acls.len() } as i64;
        self.path.clear();
        tree.nodes.write_path(id, &mut self.path);
        NodeRecord { path: &self.path, data: node.data(), acl_key, stat: node.stored_stat() }
            .write(out);
    }
}

//! The compact store of nodes: their shape and their fields, with no rules of ZooKeeper's.

use std::hash::{BuildHasher, Hasher};
use std::hint::black_box;

use foldhash::quality::RandomState;
use hashbrown::HashTable;
use smallvec::SmallVec;

use super::blob::Blob;
use super::slab::Slab;
use crate::proto::{StoredStat, Zxid, path};

pub type NodeId = u32;

pub const ROOT_ID: NodeId = 0;
const HAS_EXTRA: u32 = 1 << 31;
/// Each shard of the index grows alone, so no rehash touches more than a sliver of the tree.
const SHARDS: usize = 1024;
const PLACES: u64 = 1 << 16;

/// Few enough to stay in the nearest cache.
pub const WARMED_AT_ONCE: usize = 64;

pub struct Node {
    czxid: Zxid,
    mzxid: Zxid,
    ctime: i64,
    mtime: i64,
    version: i32,
    /// The key of its ACL or, with [`HAS_EXTRA`], of the extra that holds it.
    acl_or_extra: u32,
    pub parent: NodeId,
    /// Where the parent lists this node.
    place: u32,

    pub blob: Blob,
}

const _: () = assert!(size_of::<Option<Node>>() <= 56, "the memory goal rests on this");

impl Node {
    #[inline]
    fn extra(&self) -> Option<u32> {
        self.acl_or_extra.checked_sub(HAS_EXTRA)
    }
}

/// What a persistent node that never had a child or a new ACL does not need.
struct Extra {
    owner: i64,
    pzxid: Zxid,
    cversion: i32,
    aversion: i32,
    acl: u32,
    children: Vec<NodeId>,
    /// Of the children's names.
    name_bytes: usize,
}

pub struct Nodes {
    nodes: Slab<Node>,
    extras: Slab<Extra>,
    /// Finds a node by its parent and name.
    index: Box<[HashTable<NodeId>]>,
    hasher: RandomState,
    /// While an image is being loaded, the first node that is not in the index yet.
    unindexed: Option<NodeId>,
    /// For how many nodes the index was last built.
    planned: usize,
}

impl Nodes {
    /// Nodes cannot be found or removed until [`Nodes::index_new`] has run.
    pub fn for_loading() -> Self {
        Self {
            nodes: Slab::default(),
            extras: Slab::default(),
            index: vec![HashTable::new(); SHARDS].into(),
            hasher: RandomState::default(),
            unindexed: Some(ROOT_ID + 1),
            planned: 0,
        }
    }

    /// Going through the nodes in order is several times quicker than letting each shard grow by
    /// itself. Fails with a node whose name is taken.
    pub fn index_new(&mut self, is_last_time: bool) -> Result<(), NodeId> {
        let mut from = self.unindexed.expect("an image is being loaded");
        if self.count() > (self.planned * 3 / 2).max(4 * SHARDS) {
            let mut places = [0; SHARDS];
            (0..PLACES).for_each(|place| places[shard(place << 32)] += 1);
            (self.planned, from) = (self.count(), ROOT_ID + 1);
            let room = |places: usize| places * self.planned / PLACES as usize * 17 / 16;
            self.index = places.map(|places| HashTable::with_capacity(room(places))).into();
        }
        self.unindexed = (!is_last_time).then_some(self.slots());
        (from..self.slots()).try_for_each(|id| self.index_one(id).then_some(()).ok_or(id))
    }

    /// Tells whether its name was free.
    #[inline]
    fn index_one(&mut self, id: NodeId) -> bool {
        let Self { nodes, index, hasher, .. } = self;
        let key = |&id: &NodeId| (nodes[id].parent, nodes[id].blob.name());
        let rehash = |id: &NodeId| hash(hasher, key(id).0, key(id).1);
        let (own, own_hash) = (key(&id), rehash(&id));
        let is_same = |other: &NodeId| nodes[*other].parent == own.0 && key(other) == own;
        *index[shard(own_hash)].entry(own_hash, is_same, rehash).or_insert(id).get() == id
    }
}

#[inline]
fn hash(hasher: &RandomState, parent: NodeId, name: &[u8]) -> u64 {
    let mut hasher = hasher.build_hasher();
    hasher.write_u32(parent);
    hasher.write(name);
    hasher.finish()
}

/// The tables use the lowest and the highest bits of a hash. The last shards get twice as many
/// nodes as the first, so that they do not all double, and stand half empty, at the same time.
#[inline]
fn shard(hash: u64) -> usize {
    let place = (hash >> 32) % PLACES;
    (place * (4 * PLACES - place) * SHARDS as u64 / (3 * PLACES * PLACES)) as usize
}

impl Nodes {
    pub fn count(&self) -> usize {
        self.nodes.count()
    }

    pub fn slots(&self) -> NodeId {
        self.nodes.slots()
    }

    pub fn is_live(&self, id: NodeId) -> bool {
        self.nodes.get(id).is_some()
    }

    #[inline]
    pub fn get(&self, id: NodeId) -> &Node {
        &self.nodes[id]
    }

    #[inline]
    pub fn get_mut(&mut self, id: NodeId) -> &mut Node {
        &mut self.nodes[id]
    }

    #[inline]
    pub fn child(&self, parent: NodeId, name: &[u8]) -> Option<NodeId> {
        let hash = hash(&self.hasher, parent, name);
        let matches = |&id: &NodeId| {
            let node = &self.nodes[id];
            node.parent == parent && node.blob.name() == name
        };
        self.index[shard(hash)].find(hash, matches).copied()
    }

    /// The empty path names the root too, as it does in ZooKeeper.
    #[inline]
    pub fn find(&self, path: &[u8]) -> Option<NodeId> {
        match path {
            b"" | b"/" => Some(ROOT_ID),
            [b'/', names @ ..] => names
                .split(|&byte| byte == b'/')
                .try_fold(ROOT_ID, |parent, name| self.child(parent, name)),
            _ => None,
        }
    }

    /// A look-up waits for memory three times in turn. Taking each step for many nodes together
    /// lets those waits overlap.
    pub fn warm<'a>(&self, paths: impl Iterator<Item = &'a [u8]>) {
        let mut hashes = SmallVec::<u64, WARMED_AT_ONCE>::new();
        let (mut above, mut parent) = (path::ROOT, Some(ROOT_ID));
        for (parent_path, name) in paths.take(WARMED_AT_ONCE).filter_map(path::split) {
            if parent_path != above {
                (above, parent) = (parent_path, self.find(parent_path));
            }
            hashes.extend(parent.map(|parent| hash(&self.hasher, parent, name)));
        }
        let likely = |&hash: &u64| self.index[shard(hash)].find(hash, |_| true).copied();
        let ids: SmallVec<_, WARMED_AT_ONCE> = hashes.iter().filter_map(likely).collect();
        let nodes = || ids.iter().map(|&id| &self.nodes[id]);
        black_box(nodes().fold(0, |sum, node| sum ^ node.czxid.0 ^ i64::from(node.place)));
        black_box(nodes().fold(0, |sum, node| sum ^ node.blob.touch()));
    }

    /// Appends the node's path, which for the root is empty.
    pub fn write_path(&self, id: NodeId, out: &mut Vec<u8>) {
        let names = || {
            std::iter::successors(Some(id), |&id| Some(self.nodes[id].parent))
                .take_while(|&id| id != ROOT_ID)
                .map(|id| self.nodes[id].blob.name())
        };
        let mut end = out.len() + names().map(|name| name.len() + 1).sum::<usize>();
        out.resize(end, b'/');
        for name in names() {
            out[end - name.len()..end].copy_from_slice(name);
            end -= name.len() + 1;
        }
    }

    #[inline]
    pub fn children(&self, id: NodeId) -> &[NodeId] {
        self.extra(&self.nodes[id]).map_or(&[], |extra| &extra.children)
    }

    #[inline]
    pub fn child_name_bytes(&self, id: NodeId) -> usize {
        self.extra(&self.nodes[id]).map_or(0, |extra| extra.name_bytes)
    }

    /// The node and all below it, parents first.
    pub fn subtree(&self, id: NodeId) -> impl Iterator<Item = NodeId> {
        let mut stack = vec![id];
        std::iter::from_fn(move || {
            let id = stack.pop()?;
            stack.extend(self.children(id));
            Some(id)
        })
    }

    #[inline]
    pub fn acl(&self, id: NodeId) -> u32 {
        let node = &self.nodes[id];
        self.extra(node).map_or(node.acl_or_extra, |extra| extra.acl)
    }

    /// Gives the old key.
    pub fn replace_acl(&mut self, id: NodeId, acl: u32) -> u32 {
        std::mem::replace(&mut self.extra_mut(id).acl, acl)
    }

    #[inline]
    pub fn stat(&self, id: NodeId) -> StoredStat {
        let node = &self.nodes[id];
        let mut stat = StoredStat::created(node.czxid, node.ctime, 0);
        stat.data_set(node.version, node.mzxid, node.mtime);
        if let Some(&Extra { owner, pzxid, cversion, aversion, .. }) = self.extra(node) {
            stat = StoredStat { owner, pzxid, cversion, aversion, ..stat };
        }
        stat
    }

    pub fn set_stat(&mut self, id: NodeId, stat: &StoredStat) {
        let node = &mut self.nodes[id];
        (node.czxid, node.mzxid, node.version) = (stat.czxid, stat.mzxid, stat.version);
        (node.ctime, node.mtime) = (stat.ctime, stat.mtime);
        let rare = (stat.owner, stat.pzxid, stat.cversion, stat.aversion);
        if node.extra().is_some() || rare != (0, stat.czxid, 0, 0) {
            let extra = self.extra_mut(id);
            (extra.owner, extra.pzxid, extra.cversion, extra.aversion) = rare;
        }
    }

    /// The first node is the root, and has no parent. The caller knows that the name is free.
    pub fn insert(&mut self, parent: Option<NodeId>, blob: Blob, acl: u32) -> NodeId {
        let name_length = blob.name().len();
        let id = self.nodes.insert(Node {
            czxid: Zxid::ZERO,
            mzxid: Zxid::ZERO,
            ctime: 0,
            mtime: 0,
            version: 0,
            acl_or_extra: acl,
            parent: parent.unwrap_or(ROOT_ID),
            place: 0,
            blob,
        });
        if let Some(parent) = parent {
            let Extra { children, name_bytes, .. } = self.extra_mut(parent);
            *name_bytes += name_length;
            children.push(id);
            self.nodes[id].place = children.len() as u32 - 1;
            assert!(self.unindexed.is_some() || self.index_one(id));
        }
        id
    }

    /// Removes a node that has no children and is not the root.
    pub fn remove(&mut self, id: NodeId) {
        let node = self.nodes.remove(id);
        if let Some(extra) = node.extra() {
            let extra = self.extras.remove(extra);
            assert!(extra.children.is_empty());
        }
        let key = hash(&self.hasher, node.parent, node.blob.name());
        self.index[shard(key)].find_entry(key, |&other| other == id).expect("indexed").remove();
        let Extra { children: siblings, name_bytes, .. } = self.extra_mut(node.parent);
        *name_bytes -= node.blob.name().len();
        siblings.swap_remove(node.place as usize);
        if siblings.len() < siblings.capacity() / 4 {
            siblings.shrink_to(siblings.len() * 2 + 4);
        }
        if let Some(&moved) = siblings.get(node.place as usize) {
            self.nodes[moved].place = node.place;
        }
    }

    #[inline]
    fn extra(&self, node: &Node) -> Option<&Extra> {
        node.extra().map(|extra| &self.extras[extra])
    }

    fn extra_mut(&mut self, id: NodeId) -> &mut Extra {
        let node = &mut self.nodes[id];
        if node.extra().is_none() {
            let (pzxid, acl) = (node.czxid, node.acl_or_extra);
            let extra = Extra {
                owner: 0,
                pzxid,
                cversion: 0,
                aversion: 0,
                acl,
                children: Vec::new(),
                name_bytes: 0,
            };
            node.acl_or_extra = HAS_EXTRA | self.extras.insert(extra);
        }
        &mut self.extras[node.acl_or_extra - HAS_EXTRA]
    }
}

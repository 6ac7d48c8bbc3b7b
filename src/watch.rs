//! Who watches which path.

use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::fast::FixedState;
use hashbrown::{HashMap, HashSet};

use crate::proto::client::EventKind;
use crate::proto::path;

pub type WatcherId = u64;

/// A set of kinds of watch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Kinds(u8);

impl Kinds {
    pub const DATA: Self = Self(1);
    pub const CHILDREN: Self = Self(2);
    pub const PERSISTENT: Self = Self(4);
    pub const RECURSIVE: Self = Self(8);
    pub const ANY: Self = Self(15);
}

/// A table grows, and is listed, one part at a time, so that neither holds up requests.
pub const PARTS: usize = 256;

const ON_DATA: u8 = Kinds::DATA.0 | Kinds::PERSISTENT.0 | Kinds::RECURSIVE.0;
const ON_CHILDREN: u8 = Kinds::CHILDREN.0 | Kinds::PERSISTENT.0;

/// As ZooKeeper counts what one watcher has on one path.
fn weight(kinds: u8) -> usize {
    usize::from(kinds & ON_DATA != 0) + usize::from(kinds & ON_CHILDREN != 0)
}

type Part = HashMap<Arc<[u8]>, BTreeMap<WatcherId, u8>>;

/// The watches on exact paths, or the recursive ones.
struct Table {
    by_path: Box<[Part]>,
    by_watcher: HashMap<WatcherId, HashSet<Arc<[u8]>>>,
    count: usize,
}

impl Default for Table {
    fn default() -> Self {
        Self { by_path: vec![Part::default(); PARTS].into(), by_watcher: HashMap::new(), count: 0 }
    }
}

#[inline]
fn part_of(path: &[u8]) -> usize {
    FixedState::default().hash_one(path) as usize % PARTS
}

impl Table {
    fn add(&mut self, watcher: WatcherId, path: &[u8], kinds: u8) {
        let part = &mut self.by_path[part_of(path)];
        let path = part.get_key_value(path).map_or_else(|| path.into(), |(path, _)| path.clone());
        let held = part.entry(path.clone()).or_default().entry(watcher).or_default();
        self.count += weight(*held | kinds) - weight(*held);
        *held |= kinds;
        self.by_watcher.entry(watcher).or_default().insert(path);
    }

    #[inline]
    fn watchers(&self, path: &[u8]) -> Option<&BTreeMap<WatcherId, u8>> {
        if self.count == 0 { None } else { self.by_path[part_of(path)].get(path) }
    }

    fn kinds(&self, watcher: WatcherId, path: &[u8]) -> u8 {
        self.watchers(path).and_then(|watchers| watchers.get(&watcher)).copied().unwrap_or(0)
    }

    /// Takes `kinds` from one watcher of a path.
    fn clear(&mut self, watcher: WatcherId, path: &[u8], kinds: u8) {
        let part = &mut self.by_path[part_of(path)];
        let Some(watchers) = part.get_mut(path) else { return };
        let Some(held) = watchers.get_mut(&watcher) else { return };
        self.count -= weight(*held) - weight(*held & !kinds);
        *held &= !kinds;
        if *held == 0 {
            watchers.remove(&watcher);
            if watchers.is_empty() {
                part.remove(path);
            }
            self.by_watcher.get_mut(&watcher).map(|paths| paths.remove(path));
        }
    }

    fn forget(&mut self, watcher: WatcherId) {
        for path in self.by_watcher.remove(&watcher).unwrap_or_default() {
            self.clear(watcher, &path, Kinds::ANY.0);
        }
    }

    fn matching(&self, path: &[u8], kinds: u8) -> impl Iterator<Item = WatcherId> + use<'_> {
        let watchers = self.watchers(path).into_iter().flatten();
        watchers.filter(move |(_, held)| *held & kinds != 0).map(|(&watcher, _)| watcher)
    }
}

#[derive(Default)]
pub struct Watches {
    exact: Table,
    /// Apart, so that an event need not sift through the other watchers of each ancestor.
    recursive: Table,
}

impl Watches {
    pub fn add(&mut self, watcher: WatcherId, path: &[u8], kind: Kinds) {
        let table = if kind == Kinds::RECURSIVE { &mut self.recursive } else { &mut self.exact };
        table.add(watcher, path, kind.0);
    }

    pub fn has(&self, watcher: WatcherId, path: &[u8], kinds: Kinds) -> bool {
        (self.exact.kinds(watcher, path) | self.recursive.kinds(watcher, path)) & kinds.0 != 0
    }

    pub fn remove(&mut self, watcher: WatcherId, path: &[u8], kinds: Kinds) {
        self.exact.clear(watcher, path, kinds.0);
        self.recursive.clear(watcher, path, kinds.0);
    }

    pub fn forget(&mut self, watcher: WatcherId) {
        self.exact.forget(watcher);
        self.recursive.forget(watcher);
    }

    pub fn count(&self) -> usize {
        self.exact.count + self.recursive.count
    }

    /// The watches on data in one of the [`PARTS`]. Like ZooKeeper's, listings leave out the rest.
    pub fn list(&self, part: usize) -> impl Iterator<Item = (&Arc<[u8]>, WatcherId)> {
        let paths = self.exact.by_path[part].iter().chain(&self.recursive.by_path[part]);
        paths.flat_map(|(path, watchers)| {
            let on_data = watchers.iter().filter(|(_, held)| *held & ON_DATA != 0);
            on_data.map(move |(&watcher, _)| (path, watcher))
        })
    }

    /// Uses up the one-shot watches that a change matches, and gives each watcher to tell once.
    #[inline]
    pub fn fire(&mut self, kind: EventKind, path: &[u8]) -> Vec<WatcherId> {
        let one_shot = match kind {
            EventKind::Created | EventKind::DataChanged => Kinds::DATA.0,
            EventKind::ChildrenChanged => Kinds::CHILDREN.0,
            EventKind::Deleted => Kinds::DATA.0 | Kinds::CHILDREN.0,
        };
        let mut told: Vec<_> = self.exact.matching(path, one_shot | Kinds::PERSISTENT.0).collect();
        for &watcher in &told {
            self.exact.clear(watcher, path, one_shot);
        }
        if kind != EventKind::ChildrenChanged && self.recursive.count > 0 {
            for above in std::iter::once(path).chain(path::ancestors(path)) {
                told.extend(self.recursive.matching(above, Kinds::RECURSIVE.0));
            }
            told.sort_unstable();
            told.dedup();
        }
        told
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_watcher_hears_of_a_change_once_and_keeps_only_its_lasting_watches() {
        let mut watches = Watches::default();
        for kind in [Kinds::DATA, Kinds::CHILDREN, Kinds::RECURSIVE] {
            watches.add(1, b"/a/b", kind);
        }
        watches.add(1, b"/", Kinds::RECURSIVE);
        watches.add(2, b"/a/b", Kinds::CHILDREN);
        assert_eq!(watches.fire(EventKind::Deleted, b"/a/b"), [1, 2]);
        assert_eq!(watches.fire(EventKind::Created, b"/a/b"), [1]);
        assert!(watches.fire(EventKind::ChildrenChanged, b"/a/b").is_empty());
        assert!(!watches.has(1, b"/a/b", Kinds::DATA) && watches.has(1, b"/a/b", Kinds::ANY));
    }

    #[test]
    fn a_forgotten_watcher_leaves_nothing_behind() {
        let mut watches = Watches::default();
        watches.add(1, b"/a", Kinds::PERSISTENT);
        watches.add(1, b"/b", Kinds::RECURSIVE);
        assert_eq!(watches.count(), 3);
        watches.forget(1);
        assert_eq!(watches.count(), 0);
        for table in [&watches.exact, &watches.recursive] {
            assert!(table.by_path.iter().all(Part::is_empty) && table.by_watcher.is_empty());
        }
    }
}

//! Who watches which path.

use std::collections::BTreeMap;
use std::sync::Arc;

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

/// The watches on exact paths, or the recursive ones.
#[derive(Default)]
struct Table {
    by_path: HashMap<Arc<[u8]>, BTreeMap<WatcherId, u8>>,
    by_watcher: HashMap<WatcherId, HashSet<Arc<[u8]>>>,
}

impl Table {
    fn add(&mut self, watcher: WatcherId, path: &[u8], kinds: u8) {
        let path =
            self.by_path.get_key_value(path).map_or_else(|| path.into(), |(path, _)| path.clone());
        *self.by_path.entry(path.clone()).or_default().entry(watcher).or_default() |= kinds;
        self.by_watcher.entry(watcher).or_default().insert(path);
    }

    fn kinds(&self, watcher: WatcherId, path: &[u8]) -> u8 {
        self.by_path.get(path).and_then(|watchers| watchers.get(&watcher)).copied().unwrap_or(0)
    }

    /// Takes `kinds` from one watcher of a path.
    fn clear(&mut self, watcher: WatcherId, path: &[u8], kinds: u8) {
        let Some(watchers) = self.by_path.get_mut(path) else { return };
        let Some(held) = watchers.get_mut(&watcher) else { return };
        *held &= !kinds;
        if *held == 0 {
            watchers.remove(&watcher);
            if watchers.is_empty() {
                self.by_path.remove(path);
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
        let watchers = self.by_path.get(path).into_iter().flatten();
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
        if kind != EventKind::ChildrenChanged && !self.recursive.by_path.is_empty() {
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
        watches.forget(1);
        for table in [&watches.exact, &watches.recursive] {
            assert!(table.by_path.is_empty() && table.by_watcher.is_empty());
        }
    }
}

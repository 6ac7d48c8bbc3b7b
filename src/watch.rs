//! Who watches which path.

use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::fast::FixedState;
use hashbrown::HashMap;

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

/// About what the tables take for a path, besides its bytes, and for each of its watchers.
const PATH_BYTES: usize = 200;
const WATCH_BYTES: usize = 70;
/// A watcher may always have this much.
const ALWAYS_ALLOWED: usize = 64 * 1024;
/// About half a millisecond of work.
const SWEPT_AT_ONCE: usize = 2048;

/// The watches on exact paths, or the recursive ones.
struct Table {
    by_path: Box<[Part]>,
    /// By the address of the path, so that no string is compared and nothing is ever rehashed.
    by_watcher: BTreeMap<(WatcherId, usize), Arc<[u8]>>,
    count: usize,
    bytes: usize,
    /// What each watcher would take if it shared no path.
    shares: HashMap<WatcherId, usize>,
}

impl Default for Table {
    fn default() -> Self {
        Self {
            by_path: vec![Part::default(); PARTS].into(),
            by_watcher: BTreeMap::new(),
            count: 0,
            bytes: 0,
            shares: HashMap::new(),
        }
    }
}

#[inline]
fn part_of(path: &[u8]) -> usize {
    FixedState::default().hash_one(path) as usize % PARTS
}

impl Table {
    fn add(&mut self, watcher: WatcherId, path: &[u8], kinds: u8) {
        let entry = self.by_path[part_of(path)].raw_entry_mut().from_key(path);
        let (path, watchers) = entry.or_insert_with(|| {
            self.bytes += PATH_BYTES + path.len();
            (path.into(), BTreeMap::new())
        });
        let held = watchers.entry(watcher).or_default();
        if *held == 0 {
            self.by_watcher.insert((watcher, path.as_ptr().addr()), path.clone());
            self.bytes += WATCH_BYTES;
            *self.shares.entry(watcher).or_default() += WATCH_BYTES + PATH_BYTES + path.len();
        }
        self.count += weight(*held | kinds) - weight(*held);
        *held |= kinds;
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
        let Some((key, watchers)) = part.get_key_value_mut(path) else { return };
        let Some(held) = watchers.get_mut(&watcher) else { return };
        self.count -= weight(*held) - weight(*held & !kinds);
        *held &= !kinds;
        if *held != 0 {
            return;
        }
        watchers.remove(&watcher);
        self.by_watcher.remove(&(watcher, key.as_ptr().addr()));
        self.bytes -= WATCH_BYTES;
        if watchers.is_empty() {
            part.remove(path);
            self.bytes -= PATH_BYTES + path.len();
        }
        let share = self.shares.get_mut(&watcher).expect("counted when it was added");
        *share -= WATCH_BYTES + PATH_BYTES + path.len();
        if *share == 0 {
            self.shares.remove(&watcher);
        }
    }

    /// Removes up to `most` of a watcher's watches, and tells how many.
    fn forget(&mut self, watcher: WatcherId, most: usize) -> usize {
        let own = self.by_watcher.range((watcher, 0)..=(watcher, usize::MAX));
        let paths: Vec<_> = own.take(most).map(|(_, path)| path.clone()).collect();
        paths.iter().for_each(|path| self.clear(watcher, path, Kinds::ANY.0));
        paths.len()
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
    /// Watchers that have gone, and whose watches have not all been removed yet.
    departed: Vec<WatcherId>,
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

    /// Whether a watcher has more than is left of `limit`. So a flood stops at half of what the
    /// others had left, and they go on. Hoarders cannot take away a modest share.
    pub fn is_greedy(&self, watcher: WatcherId, limit: usize) -> bool {
        let tables = [&self.exact, &self.recursive];
        let share: usize = tables.iter().filter_map(|table| table.shares.get(&watcher)).sum();
        let watchers = self.exact.shares.len() + self.recursive.shares.len();
        let modest = ALWAYS_ALLOWED.max(limit / 8 / watchers.max(1));
        share > modest && share + self.exact.bytes + self.recursive.bytes > limit
    }

    /// Its watches go with the next calls of [`Watches::sweep`].
    pub fn forget(&mut self, watcher: WatcherId) {
        self.departed.push(watcher);
    }

    /// Removes some of the forgotten watches. Tells whether any may be left.
    pub fn sweep(&mut self) -> bool {
        let mut left = SWEPT_AT_ONCE;
        while let Some(&watcher) = self.departed.last() {
            left -= self.exact.forget(watcher, left);
            left -= self.recursive.forget(watcher, left);
            if left == 0 {
                return true;
            }
            self.departed.pop();
        }
        false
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
    fn hoarders_leave_a_newcomer_a_modest_share() {
        let (mut watches, limit, mut paths) = (Watches::default(), 32 << 20, 0..);
        let mut flood = |watcher| {
            paths.by_ref().position(|n| {
                watches.add(watcher, format!("/{n}").as_bytes(), Kinds::DATA);
                watches.is_greedy(watcher, limit)
            })
        };
        let counts: Vec<_> = (0..15).map(|watcher| flood(watcher).unwrap()).collect();
        assert!(counts[0] > 50_000 && counts[14] > 900, "{counts:?}");
        assert!(watches.exact.bytes < limit * 5 / 4);
    }

    #[test]
    fn a_forgotten_watcher_leaves_nothing_behind() {
        let mut watches = Watches::default();
        watches.add(1, b"/a", Kinds::PERSISTENT);
        watches.add(1, b"/b", Kinds::RECURSIVE);
        (0..SWEPT_AT_ONCE).for_each(|n| watches.add(1, format!("/{n}").as_bytes(), Kinds::DATA));
        assert_eq!(watches.count(), 3 + SWEPT_AT_ONCE);
        watches.forget(1);
        assert_eq!([watches.sweep(), watches.sweep()], [true, false]);
        for table in [&watches.exact, &watches.recursive] {
            assert!(table.by_path.iter().all(Part::is_empty) && table.by_watcher.is_empty());
            assert_eq!((table.count, table.bytes, table.shares.len()), (0, 0, 0));
        }
    }
}

//! The watches that a session holds, by their paths on the server.

use hashbrown::HashSet;

use crate::jute::{Jute, write_list};
use crate::proto::client::{
    EventKind, LastingWatches, Paths, SET_WATCHES_XID, SetWatchesRequest, write_request,
};
use crate::proto::{Zxid, op, path};

/// Far below the default `jute.maxbuffer`.
const RESTORED_AT_ONCE: usize = 128 << 10;

pub use crate::proto::client::WatchKind;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    Node(EventKind),
    ChildWatchRemoved,
    DataWatchRemoved,
    PersistentWatchRemoved,
}

/// The lists of a setWatches2 request, in its order.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum List {
    Data,
    Absence,
    Children,
    Persistent,
    Recursive,
}

#[derive(Default)]
pub(super) struct Watches([HashSet<Vec<u8>>; 5]);

impl Watches {
    pub fn add(&mut self, list: List, path: &[u8]) {
        self.0[list as usize].insert(path.to_vec());
    }

    fn take(&mut self, lists: &[List], path: &[u8]) -> bool {
        lists.iter().filter(|&&list| self.0[list as usize].remove(path)).count() > 0
    }

    /// Spends the watches that an event sets off. Returns whether any watch wanted it.
    pub fn fire(&mut self, kind: EventKind, path: &[u8]) -> bool {
        let spent: &[List] = match kind {
            EventKind::Created | EventKind::DataChanged => &[List::Data, List::Absence],
            EventKind::ChildrenChanged => &[List::Children],
            EventKind::Deleted => &[List::Data, List::Absence, List::Children],
        };
        let mut lineage = std::iter::once(path).chain(path::ancestors(path));
        self.take(spent, path)
            || self.0[List::Persistent as usize].contains(path)
            || kind != EventKind::ChildrenChanged
                && lineage.any(|path| self.0[List::Recursive as usize].contains(path))
    }

    /// Returns an event for each sort of watch that was there.
    pub fn remove(&mut self, kind: WatchKind, path: &[u8]) -> Vec<Change> {
        let sorts: [(_, &[List], _); 4] = [
            (WatchKind::Children, &[List::Children], Change::ChildWatchRemoved),
            (WatchKind::Data, &[List::Data, List::Absence], Change::DataWatchRemoved),
            (WatchKind::Persistent, &[List::Persistent], Change::PersistentWatchRemoved),
            (WatchKind::Recursive, &[List::Recursive], Change::PersistentWatchRemoved),
        ];
        let wanted = sorts.iter().filter(|(sort, ..)| kind == *sort || kind == WatchKind::Any);
        let mut changes: Vec<_> = wanted
            .filter_map(|&(_, lists, change)| self.take(lists, path).then_some(change))
            .collect();
        changes.dedup();
        changes
    }

    /// Writes the requests that set every watch on a new connection.
    pub fn restore(&self, seen: Zxid, out: &mut Vec<u8>) {
        for (list, paths) in self.0.iter().enumerate() {
            let mut paths = paths.iter().map(Vec::as_slice).peekable();
            while paths.peek().is_some() {
                let (mut batch, mut size) = (Vec::new(), 0);
                let next = || {
                    let path = paths.next_if(|_| size < RESTORED_AT_ONCE)?;
                    size += size_of::<i32>() + path.len();
                    Some(path)
                };
                write_list(&mut batch, std::iter::from_fn(next));
                let mut lists = [Paths::EMPTY; 5];
                lists[list] = Paths::from_encoded(&batch);
                write_set_watches(out, seen, lists);
            }
        }
    }
}

/// Servers before 3.6 know only the first form.
fn write_set_watches(out: &mut Vec<u8>, seen: Zxid, lists: [Paths; 5]) {
    let [data, exists, children, persistent, recursive] = lists;
    let lasts = !persistent.is_empty() || !recursive.is_empty();
    write_request(
        out,
        SET_WATCHES_XID,
        if lasts { op::SET_WATCHES2 } else { op::SET_WATCHES },
        |out| {
            SetWatchesRequest { seen, data, exists, children }.write(out);
            if lasts {
                LastingWatches { persistent, recursive }.write(out);
            }
        },
    );
}

//! The requests that set, find and remove watches.

use super::{Answered, Reader};
use crate::jute::Jute;
use crate::proto::client::{
    self, EventKind, LastingWatches, Paths, SetWatchesRequest, WatchKind, WatchRequest,
};
use crate::proto::{ErrorCode, Zxid, op, perm};
use crate::tree::NodeRef;
use crate::watch::Kinds;

impl Reader<'_> {
    pub(super) fn watch(&self, path: &[u8], kinds: Kinds) {
        let watches = &mut self.state.watchers.lock().watches;
        watches.add(self.watcher, path, kinds);
        if watches.is_greedy(self.watcher, self.shared.config.throttles.watch_bytes) {
            self.has_too_many_watches.set(true);
        }
    }

    pub(super) fn find_watch(&self, op: i32, request: WatchRequest) -> Answered {
        let kinds = match WatchKind::from_number(request.kind).ok_or(ErrorCode::MARSHALLING)? {
            WatchKind::Children => Kinds::CHILDREN,
            WatchKind::Data => Kinds::DATA,
            WatchKind::Any => Kinds::ANY,
            WatchKind::Persistent => Kinds::PERSISTENT,
            WatchKind::Recursive => Kinds::RECURSIVE,
        };
        let watches = &mut self.state.watchers.lock().watches;
        let path = request
            .path
            .filter(|path| watches.has(self.watcher, path, kinds))
            .ok_or(ErrorCode::NO_WATCHER)?;
        if op == op::REMOVE_WATCHES {
            watches.remove(self.watcher, path, kinds);
        }
        Ok(())
    }

    /// Sets again the watches of a client that has reconnected, or tells it what they missed.
    pub(super) fn restore_watches(&self, op: i32, body: &[u8], out: &mut Vec<u8>) -> Answered {
        let (rest, request) = SetWatchesRequest::parse(body).map_err(|_| ErrorCode::MARSHALLING)?;
        let none = LastingWatches { persistent: Paths::EMPTY, recursive: Paths::EMPTY };
        let lasting = if op == op::SET_WATCHES2 { LastingWatches::decode(rest)? } else { none };
        let seen = request.seen;
        type Missed<'m> = &'m dyn Fn(Option<NodeRef>) -> Option<EventKind>;
        let changed = |node: Option<NodeRef>, kind, when: fn(NodeRef) -> Zxid| {
            node.map_or(Some(EventKind::Deleted), |node| (when(node) > seen).then_some(kind))
        };
        let lists: [(Paths, Kinds, Missed); 5] = [
            (request.data, Kinds::DATA, &|node| {
                changed(node, EventKind::DataChanged, |node| node.stat().mzxid)
            }),
            (request.exists, Kinds::DATA, &|node| node.map(|_| EventKind::Created)),
            (request.children, Kinds::CHILDREN, &|node| {
                changed(node, EventKind::ChildrenChanged, |node| node.stat().pzxid)
            }),
            (lasting.persistent, Kinds::PERSISTENT, &|_| None),
            (lasting.recursive, Kinds::RECURSIVE, &|_| None),
        ];
        for (paths, kinds, missed) in lists {
            if paths.is_null() {
                return Err(ErrorCode::MARSHALLING);
            }
            for path in paths.iter() {
                let path = path.ok_or(ErrorCode::MARSHALLING)?;
                let node = self.state.database.tree.get(path);
                let may_know = node.is_none_or(|node| self.check(node, perm::READ).is_ok());
                // Whether the watch was set would tell a stranger when the node changed.
                match missed(node).filter(|_| may_know) {
                    Some(kind) => client::write_event(out, kind, path, Zxid::NONE),
                    None => self.watch(path, kinds),
                }
            }
        }
        Ok(())
    }
}

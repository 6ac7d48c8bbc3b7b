//! Listings that grow with the tree. Each is copied in short slices, and written with no lock held.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Write};
use std::sync::Arc;

use hashbrown::{HashMap, HashSet};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use parking_lot::RwLockReadGuard;
use serde_json::{Value, json};

use super::{Call, connections, process};
use crate::metrics;
use crate::pipeline::{Shared, State};
use crate::proto::SessionId;
use crate::tree::{Census, Subtree};
use crate::watch::{self, WatcherId};
use crate::zab::Mode;

/// About a tenth of a millisecond of work.
const SLICE: usize = 1024;

type Path = Arc<[u8]>;

/// Lets a waiting writer in before the next slice.
fn slice<T>(shared: &Shared, read: impl FnOnce(&State) -> T) -> T {
    let state = shared.state.read();
    let result = read(&state);
    RwLockReadGuard::unlock_fair(state);
    result
}

/// A watch may be set on any bytes, and must not start a line of its own.
fn one_line(path: &[u8]) -> String {
    String::from_utf8_lossy(path).replace(char::is_control, "\u{fffd}")
}

fn each_watch(call: &Call, mut visit: impl FnMut(Path, WatcherId)) {
    let mut part = Vec::new();
    for index in 0..watch::PARTS {
        slice(call.server.shared(), |state| {
            let watchers = state.watchers.lock();
            part.extend(
                watchers.watches.list(index).map(|(path, watcher)| (path.clone(), watcher)),
            );
        });
        part.sort_unstable();
        part.dedup();
        part.drain(..).for_each(|(path, watcher)| visit(path, watcher));
    }
}

fn grouped<K: Ord, V>(call: &Call, pair: fn(Path, SessionId) -> (K, V)) -> BTreeMap<K, Vec<V>> {
    let sessions: HashMap<_, _> =
        call.server.connections().iter().map(|open| (open.id, open.session)).collect();
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    each_watch(call, |path, watcher| {
        if let Some(&session) = sessions.get(&watcher) {
            let (key, value) = pair(path, session);
            groups.entry(key).or_default().push(value);
        }
    });
    groups
}

/// Connections, paths and watches.
fn watch_counts(call: &Call) -> [usize; 3] {
    let (mut watchers, mut paths, mut watches, mut last) = (HashSet::new(), 0, 0, None);
    each_watch(call, |path, watcher| {
        watchers.insert(watcher);
        paths += usize::from(last.as_ref() != Some(&path));
        (watches, last) = (watches + 1, Some(path));
    });
    [watchers.len(), paths, watches]
}

pub fn watch_summary(call: &Call) -> Value {
    let [connections, paths, watches] = watch_counts(call);
    json!({"num_connections": connections, "num_paths": paths, "num_total_watches": watches})
}

pub fn wchs(call: &Call, out: &mut String) -> fmt::Result {
    let [connections, paths, watches] = watch_counts(call);
    writeln!(out, "{connections} connections watching {paths} paths\nTotal watches:{watches}")
}

fn paths_by_session(groups: BTreeMap<SessionId, Vec<Path>>) -> Value {
    let texts =
        |paths: Vec<Path>| paths.iter().map(|it| String::from_utf8_lossy(it)).collect::<Value>();
    groups.into_iter().map(|(session, paths)| (session.to_string(), texts(paths))).collect()
}

pub fn watches(call: &Call) -> Value {
    let groups = grouped(call, |path, session| (session, path));
    Value::from_iter([("session_id_to_watched_paths", paths_by_session(groups))])
}

pub fn wchc(call: &Call, out: &mut String) -> fmt::Result {
    for (session, paths) in grouped(call, |path, session| (session, path)) {
        writeln!(out, "{session:#x}")?;
        paths.iter().try_for_each(|path| writeln!(out, "\t{}", one_line(path)))?;
    }
    writeln!(out)
}

pub fn watches_by_path(call: &Call) -> Value {
    let groups = grouped(call, |path, session| (path, session)).into_iter();
    let named = groups.map(|(path, ids)| (String::from_utf8_lossy(&path).into_owned(), ids));
    Value::from_iter([("path_to_session_ids", named.collect::<Value>())])
}

pub fn wchp(call: &Call, out: &mut String) -> fmt::Result {
    for (path, sessions) in grouped(call, |path, session| (path, session)) {
        writeln!(out, "{}", one_line(&path))?;
        sessions.iter().try_for_each(|session| writeln!(out, "\t{session:#x}"))?;
    }
    writeln!(out)
}

fn ephemerals(call: &Call) -> BTreeMap<SessionId, Vec<Path>> {
    let (mut groups, mut after) = (BTreeMap::<_, Vec<_>>::new(), None);
    loop {
        let found: Vec<_> = slice(call.server.shared(), |state| {
            let nodes = state.database.tree.ephemerals_after(after).take(SLICE);
            nodes.map(|(place, node)| (place, node.path())).collect()
        });
        if found.is_empty() {
            return groups;
        }
        for (place @ (session, _), path) in found {
            groups.entry(session).or_default().push(path.into());
            after = Some(place);
        }
    }
}

/// Groups by deadline, in milliseconds on the metrics' clock, rounded up to `step`.
fn by_deadline<T: Ord>(
    items: impl Iterator<Item = (u64, T)>,
    step: u32,
) -> BTreeMap<u64, BTreeSet<T>> {
    let mut sets = BTreeMap::<_, BTreeSet<_>>::new();
    for (deadline, item) in items {
        sets.entry(deadline.next_multiple_of(step.into())).or_default().insert(item);
    }
    sets
}

fn session_sets(call: &Call) -> BTreeMap<u64, BTreeSet<SessionId>> {
    let (now, deadlines) = (metrics::now() / 1000, call.server.session_deadlines());
    let deadlines = deadlines.into_iter().map(|(session, left)| (now + left, session));
    by_deadline(deadlines, call.server.shared().config.tick_ms)
}

pub fn sessions(call: &Call) -> Value {
    let sets = session_sets(call).into_iter().map(|(due, ids)| (due.to_string(), json!(ids)));
    Value::from_iter([
        ("expiry_time_to_session_ids", sets.collect()),
        ("session_id_to_ephemeral_paths", paths_by_session(ephemerals(call))),
    ])
}

pub fn dump(call: &Call, out: &mut String) -> fmt::Result {
    let shared = call.server.shared();
    writeln!(out, "SessionTracker dump:")?;
    if call.is(Mode::Follower) || call.is(Mode::Observer) {
        let sessions = shared.state.read().database.sessions.clone();
        writeln!(out, "Global Sessions({}):", sessions.len())?;
        sessions
            .iter()
            .try_for_each(|(session, timeout)| writeln!(out, "{session:#x}\t{timeout}ms"))?;
    } else {
        write_sets("Session", session_sets(call), |session| format!("{session:#x}"), out)?;
    }
    let owners = ephemerals(call);
    writeln!(out, "ephemeral nodes dump:\nSessions with Ephemerals ({}):", owners.len())?;
    for (session, paths) in owners {
        writeln!(out, "{session:#x}:")?;
        paths.iter().try_for_each(|path| writeln!(out, "\t{}", one_line(path)))?;
    }
    writeln!(out, "Connections dump:")?;
    let patience = shared.config.client.handshake_timeout_ms;
    let open = call.server.connections().into_iter().map(|open| {
        let limit = if open.session == 0 { patience.into() } else { open.timeout_ms.max(0) as u64 };
        (open.traffic.last_answered.max(open.opened) / 1000 + limit, (open.peer, open.session))
    });
    let line =
        |(peer, session)| format!("ip: /{} sessionId: {session:#x}", connections::address(peer));
    write_sets("Connections", by_deadline(open, patience), line, out)
}

fn write_sets<T>(
    title: &str,
    sets: BTreeMap<u64, BTreeSet<T>>,
    line: impl Fn(T) -> String,
    out: &mut String,
) -> fmt::Result {
    let count: usize = sets.values().map(BTreeSet::len).sum();
    writeln!(out, "{title} Sets ({})/({count}):", sets.len())?;
    for (deadline, items) in sets {
        let time =
            Timestamp::from_millisecond(process::wall_ms(deadline * 1000)).unwrap_or_default();
        let time = time.to_zoned_datetime(TimeZone::system());
        writeln!(out, "{} expire at {}:", items.len(), time.strftime("%a %b %d %H:%M:%S %Z %Y"))?;
        items.into_iter().try_for_each(|item| writeln!(out, "\t{}", line(item)))?;
    }
    Ok(())
}

pub fn largest_subtrees(shared: &Shared, count: usize) -> Vec<Subtree> {
    let mut census = Census::default();
    while !slice(shared, |state| census.advance(&state.database.tree, 4 * SLICE)) {}
    census.keep_largest(count);
    census.subtrees(&shared.state.read().database.tree)
}

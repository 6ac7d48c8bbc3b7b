//! Deadlines and owners of sessions. A leader has one table for all global sessions, and every
//! server has one for its local sessions.

use std::collections::BTreeMap;

use super::Millis;
use crate::proto::{ErrorCode, SessionId};

struct Entry<Route> {
    timeout_ms: i32,
    heard: Millis,
    /// The only way by which the session's writes may come.
    owner: Option<Route>,
}

/// A session leaves the table when its closing begins.
pub struct Expiry<Route> {
    sessions: BTreeMap<SessionId, Entry<Route>>,
}

impl<Route> Default for Expiry<Route> {
    fn default() -> Self {
        Self { sessions: BTreeMap::new() }
    }
}

impl<Route: Copy + Eq> Expiry<Route> {
    pub fn track(
        &mut self,
        session: SessionId,
        timeout_ms: i32,
        owner: Option<Route>,
        now: Millis,
    ) {
        self.sessions.insert(session, Entry { timeout_ms, heard: now, owner });
    }

    pub fn forget(&mut self, session: SessionId) -> Option<i32> {
        self.sessions.remove(&session).map(|entry| entry.timeout_ms)
    }

    pub fn contains(&self, session: SessionId) -> bool {
        self.sessions.contains_key(&session)
    }

    pub fn touch(&mut self, session: SessionId, timeout_ms: i32, heard: Millis) {
        if let Some(entry) = self.sessions.get_mut(&session) {
            entry.timeout_ms = timeout_ms;
            entry.heard = entry.heard.max(heard);
        }
    }

    /// Gives a live session a new timeout and owner. Tells whether it was live.
    pub fn resume(
        &mut self,
        session: SessionId,
        timeout_ms: i32,
        owner: Route,
        now: Millis,
    ) -> bool {
        let live = self.contains(session);
        if live {
            self.track(session, timeout_ms, Some(owner), now);
        }
        live
    }

    /// Whether a write may come by `route`. The first one after an election sets the owner.
    #[inline]
    pub fn check(&mut self, session: SessionId, route: Route) -> Result<(), ErrorCode> {
        let entry = self.sessions.get_mut(&session).ok_or(ErrorCode::SESSION_EXPIRED)?;
        if *entry.owner.get_or_insert(route) == route {
            Ok(())
        } else {
            Err(ErrorCode::SESSION_MOVED)
        }
    }

    /// Does not count time in which this server could not have heard anyone.
    pub fn excuse(&mut self, pause: Millis, now: Millis) {
        for entry in self.sessions.values_mut() {
            entry.heard = now.min(entry.heard + pause);
        }
    }

    pub fn deadlines(&self) -> impl Iterator<Item = (SessionId, Millis)> {
        self.sessions
            .iter()
            .map(|(&id, entry)| (id, entry.heard + entry.timeout_ms.max(0) as Millis))
    }

    pub fn overdue(&self, now: Millis) -> Vec<SessionId> {
        self.deadlines().filter(|&(_, due)| now > due).map(|(id, _)| id).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_session_is_overdue_after_its_timeout_less_our_own_pauses() {
        let mut table = Expiry::<u8>::default();
        table.track(7, 100, None, 0);
        table.touch(7, 100, 50);
        assert!(table.overdue(150).is_empty());
        assert_eq!(table.overdue(151), [7]);
        table.excuse(1000, 1100);
        assert!(table.overdue(1150).is_empty());
        assert_eq!(table.overdue(1151), [7]);
    }

    #[test]
    fn writes_come_by_one_route_until_the_session_is_resumed_elsewhere() {
        let mut table = Expiry::default();
        table.track(7, 100, None, 0);
        assert_eq!(table.check(7, 'a'), Ok(()));
        assert_eq!(table.check(7, 'b'), Err(ErrorCode::SESSION_MOVED));
        assert!(table.resume(7, 100, 'b', 0));
        assert_eq!(table.check(7, 'a'), Err(ErrorCode::SESSION_MOVED));
        table.forget(7);
        assert!(!table.resume(7, 100, 'b', 0));
        assert_eq!(table.check(7, 'b'), Err(ErrorCode::SESSION_EXPIRED));
    }
}

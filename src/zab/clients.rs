//! The connections that hold a session on this server.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::core::Core;
use crate::pipeline::Client;
use crate::proto::{SessionId, SessionTimeout};
use crate::session::Millis;
use crate::watch::WatcherId;

pub struct Attached {
    pub client: Arc<dyn Client>,
    pub timeout_ms: i32,
    /// Until it asks for its session to be revalidated.
    pub is_held: bool,
}

/// When a session was last heard from, and with which timeout.
#[derive(Clone, Copy)]
pub struct Touch {
    pub session: SessionId,
    pub timeout_ms: i32,
    pub heard: Millis,
}

#[derive(Default)]
pub struct Clients {
    by_session: BTreeMap<SessionId, Attached>,
    sessions: BTreeMap<WatcherId, SessionId>,
    /// Activity that no connection can report: a resumption, or the last of one that has gone.
    uncollected: BTreeMap<SessionId, Touch>,
}

impl Clients {
    pub fn attach(&mut self, session: SessionId, attached: Attached, now: Millis) {
        self.uncollected
            .insert(session, Touch { session, timeout_ms: attached.timeout_ms, heard: now });
        self.sessions.insert(attached.client.id(), session);
        assert!(self.by_session.insert(session, attached).is_none());
    }

    pub fn session_of(&self, client: WatcherId) -> Option<SessionId> {
        self.sessions.get(&client).copied()
    }

    pub fn sessions(&self) -> Vec<SessionId> {
        self.by_session.keys().copied().collect()
    }

    /// Gives the sessions whose connections cannot be held.
    pub fn hold_all(&mut self) -> Vec<SessionId> {
        let refusing = self.by_session.iter_mut().filter_map(|(&session, attached)| {
            attached.is_held = attached.client.hold();
            (!attached.is_held).then_some(session)
        });
        refusing.collect()
    }

    pub fn held(&self) -> impl Iterator<Item = &Arc<dyn Client>> {
        self.by_session
            .values()
            .filter(|attached| attached.is_held)
            .map(|attached| &attached.client)
    }

    /// None unless the connection was held.
    pub fn release(&mut self, client: WatcherId) -> Option<SessionTimeout> {
        let session = self.session_of(client)?;
        let Attached { is_held, timeout_ms, .. } = self.by_session.get_mut(&session)?;
        std::mem::take(is_held).then_some(SessionTimeout { session, timeout_ms: *timeout_ms })
    }

    pub fn detach(&mut self, session: SessionId) -> Option<Arc<dyn Client>> {
        let attached = self.by_session.remove(&session)?;
        self.sessions.remove(&attached.client.id());
        self.uncollected.extend(attached.take_touch(session).map(|touch| (session, touch)));
        Some(attached.client)
    }

    /// The sessions heard from since the last call. Requests only stamp their connection, so that
    /// reads never need the replica.
    pub fn collect_touches(&mut self) -> Vec<Touch> {
        let attached =
            self.by_session.iter().filter_map(|(&session, attached)| attached.take_touch(session));
        std::mem::take(&mut self.uncollected).into_values().chain(attached).collect()
    }
}

impl Attached {
    fn take_touch(&self, session: SessionId) -> Option<Touch> {
        self.client.take_heard().map(|heard| Touch { session, timeout_ms: self.timeout_ms, heard })
    }
}

impl Core {
    pub fn attach(&mut self, session: SessionId, client: &Arc<dyn Client>, timeout_ms: i32) {
        self.evict(session, "another connection has taken its session");
        self.shared.state.read().watchers.lock().clients.insert(client.id(), client.clone());
        self.clients.attach(
            session,
            Attached { client: client.clone(), timeout_ms, is_held: false },
            self.now.monotonic,
        );
    }

    /// A server that lags may learn of the end while a client waits to resume the session.
    pub fn end_session(&mut self, session: SessionId, why: &str) {
        self.clients.by_session.get(&session).inspect(|attached| attached.client.expire());
        self.evict(session, why);
    }

    /// Closes the session's connection to this server, if it has one. The session lives on.
    pub fn evict(&mut self, session: SessionId, why: &str) {
        if let Some(client) = self.clients.detach(session) {
            self.finish.close(&client, why);
            let state = self.shared.state.read();
            let mut watchers = state.watchers.lock();
            watchers.clients.remove(&client.id());
            watchers.watches.forget(client.id());
            self.sweep_at = Some(self.now.monotonic);
        }
    }

    /// In slices, since one connection can leave millions.
    pub fn sweep_watches(&mut self) {
        if self.sweep_at.is_some_and(|at| at <= self.now.monotonic) {
            let has_more = self.shared.state.read().watchers.lock().watches.sweep();
            self.sweep_at = has_more.then_some(self.now.monotonic + 1);
        }
    }

    /// Keeps alive the local sessions heard from since the last call, and gives the global ones.
    pub fn collect_touches(&mut self) -> Vec<Touch> {
        let mut touches = self.clients.collect_touches();
        touches.retain(|touch| {
            self.local_sessions.touch(touch.session, touch.timeout_ms, touch.heard);
            !self.local_sessions.contains(touch.session)
        });
        touches
    }

    pub fn evict_all(&mut self, why: &str) {
        for session in self.clients.sessions() {
            self.evict(session, why);
        }
        self.writers.clear();
        self.held_until = None;
    }
}

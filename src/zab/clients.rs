//! The connections that hold a session on this server.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::pipeline::Client;
use crate::proto::SessionId;
use crate::session::Millis;
use crate::watch::WatcherId;

pub struct Attached {
    pub client: Arc<dyn Client>,
    pub timeout_ms: i32,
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
    /// The last activity of connections that have gone, until it is collected.
    departed: BTreeMap<SessionId, Touch>,
}

impl Clients {
    pub fn attach(&mut self, session: SessionId, attached: Attached) {
        self.sessions.insert(attached.client.id(), session);
        assert!(self.by_session.insert(session, attached).is_none());
    }

    pub fn session_of(&self, client: WatcherId) -> Option<SessionId> {
        self.sessions.get(&client).copied()
    }

    pub fn sessions(&self) -> Vec<SessionId> {
        self.by_session.keys().copied().collect()
    }

    pub fn detach(&mut self, session: SessionId) -> Option<Arc<dyn Client>> {
        let Attached { client, timeout_ms } = self.by_session.remove(&session)?;
        self.sessions.remove(&client.id());
        self.departed.insert(session, Touch { session, timeout_ms, heard: client.last_heard() });
        Some(client)
    }

    /// The sessions heard from at or after `since`. Requests only stamp their connection, so
    /// that reads never need the replica.
    pub fn collect_touches(&mut self, since: Millis) -> Vec<Touch> {
        let attached = self.by_session.iter().map(|(&session, Attached { client, timeout_ms })| {
            Touch { session, timeout_ms: *timeout_ms, heard: client.last_heard() }
        });
        let departed = std::mem::take(&mut self.departed).into_values();
        departed.chain(attached).filter(|touch| touch.heard >= since).collect()
    }
}

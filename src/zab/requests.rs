//! Requests on their way to the leader, by this server's role.

use std::sync::Arc;

use super::asker::{Asker, Route, Write};
use super::clients::Touch;

use super::{Replica, Role};
use crate::metrics::{self, Count};
use crate::pipeline::{Client, Request};
use crate::proto::{ErrorCode, SessionId, SessionTimeout, op};
use crate::tree::Database;

impl Replica {
    /// Takes a batch of one connection's requests, in order.
    pub fn submit(
        &mut self,
        client: &Arc<dyn Client>,
        requests: impl IntoIterator<Item = Request>,
    ) {
        if self.core.is_stopping {
            return;
        }
        let shared = self.core.shared.clone();
        // Only the replica writes, so holding this while it reads again cannot deadlock.
        let database = &shared.state.read().database;
        let attached = self.core.clients.session_of(client.id());
        for request in requests {
            match (request, attached) {
                (
                    Request::Connect { session, timeout_ms, has_password, seen, accepts_read_only },
                    _,
                ) => {
                    match self.admission(seen, accepts_read_only) {
                        Err(why) => self.core.finish.close(client, &why),
                        Ok(_) if self.is_throttled(session) => {
                            metrics::count(Count::ConnectionsRejected);
                            self.core.finish.close(client, "handshakes are being throttled")
                        }
                        Ok(kind) if session == 0 => {
                            self.open_session(database, client, timeout_ms, kind)
                        }
                        // The password comes first, so that a stranger cannot evict the rightful client.
                        Ok(_) if !has_password => {
                            self.core.answer(client, ErrorCode::SESSION_EXPIRED)
                        }
                        Ok(kind) => self.resume_session(
                            client,
                            SessionTimeout { session, timeout_ms },
                            kind,
                        ),
                    }
                }
                // The connection has been closed meanwhile.
                (_, None) => return,
                (Request::Resume, Some(_)) => self.resume_held(client),
                (Request::Sync, Some(session)) => {
                    self.sync(session, Asker::Client(client.clone(), ErrorCode::OK))
                }
                (Request::Write { op: op::CLOSE_SESSION, .. }, Some(session))
                    if self.core.local_sessions.forget(session).is_some() =>
                {
                    // No transaction, but the reply keeps its place behind the session's writes.
                    self.sync(session, Asker::Client(client.clone(), ErrorCode::OK));
                }
                (Request::Write { xid, op, body, ids, creates_ephemeral }, Some(session)) => {
                    if creates_ephemeral
                        && let Some(timeout_ms) = self.core.local_sessions.forget(session)
                    {
                        self.create_global_session(database, session, timeout_ms, None);
                    }
                    self.write(
                        database,
                        Write { session, cxid: xid, op, body: &body, ids: ids.list() },
                        Some(client.clone()),
                    );
                }
            }
        }
    }

    /// The connection has ended. Its session lives on until it expires.
    pub fn detach(&mut self, client: &dyn Client, why: &str) {
        client.close(why);
        if let Some(session) = self.core.clients.session_of(client.id()) {
            self.core.evict(session, why);
        }
    }

    #[inline]
    pub(super) fn write(
        &mut self,
        database: &Database,
        write: Write,
        writer: Option<Arc<dyn Client>>,
    ) {
        let Self { core, role, learners, .. } = self;
        match role {
            Role::Leading(leader) => {
                if let Some(broadcast) = leader.established() {
                    broadcast.propose(core, learners, database, write, Route::Local, writer);
                }
            }
            Role::Learning(learner) => learner.forwarding.write(core, learner.link, write, writer),
            // A read-only session that has expired, and is closing.
            Role::Looking { .. } | Role::Leaving { .. } => {
                core.evict(write.session, "its session has ended")
            }
        }
    }

    pub(super) fn sync(&mut self, session: SessionId, asker: Asker) {
        match &mut self.role {
            Role::Leading(leader) => leader
                .established()
                .into_iter()
                .zip([asker])
                .for_each(|(broadcast, asker)| broadcast.sync(&self.core, asker)),
            Role::Learning(learner) => {
                learner.forwarding.sync(&mut self.core, learner.link, session, asker)
            }
            Role::Looking { .. } | Role::Leaving { .. } => asker.synced(&mut self.core),
        }
    }

    pub(super) fn revalidate(&mut self, session: SessionTimeout, asker: Asker) {
        match &mut self.role {
            Role::Leading(leader) => {
                if let Some(broadcast) = leader.established() {
                    broadcast.revalidate(&mut self.core, session, asker);
                }
            }
            Role::Learning(learner) => {
                learner.forwarding.revalidate(&mut self.core, learner.link, session, asker)
            }
            Role::Looking { .. } | Role::Leaving { .. } => {}
        }
    }

    pub(super) fn touch(&mut self, touch: Touch) {
        match &mut self.role {
            Role::Leading(leader) => {
                leader.established().into_iter().for_each(|broadcast| broadcast.touch(touch))
            }
            Role::Learning(learner) => learner.forwarding.touch(touch),
            Role::Looking { .. } | Role::Leaving { .. } => {}
        }
    }
}

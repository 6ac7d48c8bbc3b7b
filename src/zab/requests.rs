//! Requests from this server's clients and from its learners, routed by role.

use std::sync::Arc;

use bytes::Buf;

use super::asker::{Asker, Route, Write};
use super::clients::Touch;
use super::core::Step;
use super::effect::{LinkId, Mode};

use super::learners::Ask;
use super::{Replica, Role};
use crate::jute::{Jute, Malformed, take_next};
use crate::metrics::{self, Count};
use crate::pipeline::{Client, Request, SessionKind};
use crate::proto::quorum::Packet;
use crate::proto::{ErrorCode, SessionId, SessionTimeout, Zxid, op};
use crate::session;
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

    /// The kind that a local session would have, if the client may connect at all.
    fn admission(&self, seen: Zxid, accepts_read_only: bool) -> Result<SessionKind, String> {
        let core = &self.core;
        // A Java leader shows its clients the start of its epoch.
        let reached = core.history.applied().max(Zxid::epoch_start(core.epochs.current));
        match self.mode() {
            None => Err("this server is not serving".into()),
            Some(Mode::Leader) if !core.settings.leader_serves => Err("leaderServes is no".into()),
            Some(Mode::ReadOnly) if !accepts_read_only => Err("this server is read-only".into()),
            Some(_) if seen > reached => {
                crate::rate_limit::warn_rarely!(
                    "Refusing a client that has seen {seen}, since this server is only at {reached}"
                );
                Err("it has seen a later state".into())
            }
            Some(Mode::ReadOnly) => Ok(SessionKind::ReadOnly),
            Some(_) if core.settings.local_session_upgrade => Ok(SessionKind::Full),
            Some(_) => Ok(SessionKind::LocalOnly),
        }
    }

    fn is_throttled(&mut self, session: SessionId) -> bool {
        let core = &mut self.core;
        let Some(rules) = &core.shared.config.throttles.connections else { return false };
        let [global, local, resumed] = rules.weights;
        let new = if core.settings.local_sessions { local } else { global };
        let weight = if session == 0 { new } else { resumed };
        !core.handshakes.admit(rules, weight, core.now.monotonic, (core.random)())
    }

    fn open_session(
        &mut self,
        database: &Database,
        client: &Arc<dyn Client>,
        timeout_ms: i32,
        kind: SessionKind,
    ) {
        let core = &mut self.core;
        let server = if core.is_standalone() { 1 } else { core.id };
        let session = std::iter::repeat_with(|| session::new_id(server, (core.random)()))
            .find(|session| !database.sessions.contains_key(session))
            .expect("the iterator is endless");
        core.attach(session, client, timeout_ms);
        if core.settings.local_sessions || kind == SessionKind::ReadOnly {
            core.local_sessions.track(session, timeout_ms, None, core.now.monotonic);
            client.assign(session, kind);
            core.answer(client, ErrorCode::OK);
        } else {
            client.assign(session, SessionKind::Full);
            self.create_global_session(database, session, timeout_ms, Some(client.clone()));
        }
    }

    fn create_global_session(
        &mut self,
        database: &Database,
        session: SessionId,
        timeout_ms: i32,
        writer: Option<Arc<dyn Client>>,
    ) {
        self.write(
            database,
            Write { body: &timeout_ms.to_be_bytes(), ..Write::bare(session, op::CREATE_SESSION) },
            writer,
        );
    }

    fn resume_session(
        &mut self,
        client: &Arc<dyn Client>,
        asked: SessionTimeout,
        kind: SessionKind,
    ) {
        let (core, SessionTimeout { session, timeout_ms }) = (&mut self.core, asked);
        let is_local = core.local_sessions.contains(session);
        if kind == SessionKind::ReadOnly && !is_local {
            return core
                .finish
                .close(client, "a read-only server cannot tell whether a global session is alive");
        }
        core.attach(session, client, timeout_ms);
        client.assign(session, if is_local { kind } else { SessionKind::Full });
        self.confirm_session(client, asked);
    }

    /// Tells the client, once this server has all of its writes, whether its session lives.
    pub(super) fn confirm_session(&mut self, client: &Arc<dyn Client>, asked: SessionTimeout) {
        let (core, SessionTimeout { session, timeout_ms }) = (&mut self.core, asked);
        let is_local = core.local_sessions.resume(session, timeout_ms, (), core.now.monotonic);
        let asker = Asker::Client(client.clone(), ErrorCode::OK);
        if is_local { self.sync(session, asker) } else { self.revalidate(asked, asker) }
    }

    #[inline]
    fn write(&mut self, database: &Database, write: Write, writer: Option<Arc<dyn Client>>) {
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

    fn sync(&mut self, session: SessionId, asker: Asker) {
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

    fn revalidate(&mut self, session: SessionTimeout, asker: Asker) {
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

    /// Handles the whole packets that a learner has sent. Bad bytes cost only its link.
    pub(super) fn read_learner(&mut self, link: LinkId) -> Step {
        let shared = self.core.shared.clone();
        let database = &shared.state.read().database;
        let mut input = self.core.links.take_input(link);
        let mut rest = &input[..];
        let is_sound = loop {
            let packet = take_next::<Packet>(&mut rest, self.core.packet_limit());
            match packet.and_then(|packet| {
                packet.map(|packet| self.learners.receive(&mut self.core, link, packet)).transpose()
            }) {
                Ok(Some(ask)) => self.grant(database, link, ask)?,
                Ok(None) => break true,
                Err(Malformed) => break false,
            }
        };
        input.advance(input.len() - rest.len());
        self.core.links.return_input(link, input);
        if !is_sound {
            self.learners.dismiss(
                &mut self.core,
                link,
                "it sent a packet that is malformed, too long or out of turn",
            );
        }
        Ok(())
    }

    #[inline]
    fn grant(&mut self, database: &Database, link: LinkId, ask: Ask) -> Step {
        match (ask, &mut self.role) {
            (Ask::CountEpoch { id, current_epoch, last }, Role::Leading(leader)) => {
                leader.count_epoch(&self.core, id, current_epoch, last)?
            }
            (Ask::Request(..), _) if self.core.is_stopping => {}
            (Ask::Request(request, _), _) if request.op == op::SYNC => {
                self.sync(request.session, Asker::Learner(link))
            }
            (Ask::Request(request, ids), role) => {
                let write = Write {
                    session: request.session,
                    cxid: request.cxid,
                    op: request.op,
                    body: request.body.0,
                    ids,
                };
                match role {
                    Role::Leading(leader) => {
                        if let Some(broadcast) = leader.established() {
                            broadcast.propose(
                                &mut self.core,
                                &self.learners,
                                database,
                                write,
                                Route::Learner(link),
                                None,
                            );
                        }
                    }
                    Role::Learning(learner) => {
                        let is_relayed =
                            learner.forwarding.relay(&mut self.core, learner.link, write, link);
                        // Only a leader can refuse a write, and the observer must not wait for ever.
                        if !is_relayed {
                            self.learners.dismiss(
                                &mut self.core,
                                link,
                                "it sent a write of a session that has moved",
                            );
                        }
                    }
                    Role::Looking { .. } | Role::Leaving { .. } => {}
                }
            }
            (Ask::Revalidate(session), _) => self.revalidate(session, Asker::Learner(link)),
            (Ask::Touch(sessions), _) => {
                for SessionTimeout { session, timeout_ms } in
                    sessions.chunks_exact(12).flat_map(SessionTimeout::decode)
                {
                    self.touch(Touch { session, timeout_ms, heard: self.core.now.monotonic });
                }
            }
            (Ask::Nothing | Ask::CountEpoch { .. }, _) => {}
        }
        Ok(())
    }
}

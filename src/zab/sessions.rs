//! Admitting this server's clients, and opening or resuming their sessions.

use std::sync::Arc;

use super::asker::{Asker, Write};
use super::effect::Mode;

use super::Replica;
use crate::pipeline::{Client, SessionKind};
use crate::proto::{ErrorCode, SessionId, SessionTimeout, Zxid, op};
use crate::session;
use crate::tree::Database;

impl Replica {
    /// The kind that a local session would have, if the client may connect at all.
    pub(super) fn admission(
        &self,
        seen: Zxid,
        accepts_read_only: bool,
    ) -> Result<SessionKind, String> {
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

    pub(super) fn is_throttled(&mut self, session: SessionId) -> bool {
        let core = &mut self.core;
        let Some(rules) = &core.shared.config.throttles.connections else { return false };
        let [global, local, resumed] = rules.weights;
        let new = if core.settings.local_sessions { local } else { global };
        let weight = if session == 0 { new } else { resumed };
        !core.handshakes.admit(rules, weight, core.now.monotonic, (core.random)())
    }

    pub(super) fn open_session(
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

    pub(super) fn create_global_session(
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

    pub(super) fn resume_session(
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
}

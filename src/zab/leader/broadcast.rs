//! An established leader: it orders writes, answers syncs, and owns the sessions' lifetimes.

use std::sync::Arc;

use super::commit::commit;
use super::syncs::Syncs;
use crate::config::Membership;
use crate::jute::Jute;
use crate::metrics::{self, Count, Run, Sample};
use crate::pipeline::Client;
use crate::pipeline::prep::{Origin, Prep, Standing};
use crate::proto::client::ReconfigRequest;
use crate::proto::quorum::Revalidated;
use crate::proto::txn::{Txn, TxnHeader};
use crate::proto::{ErrorCode, SessionId, SessionTimeout, Zxid, op};
use crate::rate_limit::warn_rarely;
use crate::session::{self, Expiry, Millis};
use crate::tree::Database;
use crate::zab::asker::{Asker, Route, Write};
use crate::zab::clients::Touch;
use crate::zab::core::{Core, Leave, Step};
use crate::zab::effect::Port;
use crate::zab::learners::{self, Learners, Stage};

pub struct Broadcast {
    prep: Prep,
    sessions: Expiry<Route>,
    syncs: Syncs,
    last_zxid: Zxid,
    reap_at: Millis,
    /// What had been proposed at the last check, and when, until our own disk has it.
    awaited: (Zxid, Millis),
    /// Not yet in the metrics.
    proposal_sizes: Run,
}

impl Broadcast {
    pub fn new(core: &mut Core) -> Self {
        let (shared, now) = (core.shared.clone(), core.now.monotonic);
        let database = &shared.state.read().database;
        let mut broadcast = Self {
            prep: Prep::new(shared.clone(), database),
            sessions: Expiry::default(),
            syncs: Syncs::default(),
            last_zxid: core.history.last().max(Zxid::epoch_start(core.epochs.current)),
            reap_at: now + shared.config.data.reap_interval_ms,
            awaited: (Zxid::ZERO, now),
            proposal_sizes: Run::default(),
        };
        // Nobody could reach a leader for a while, so every session starts with its full timeout.
        for (&session, &timeout_ms) in &database.sessions {
            broadcast.sessions.track(session, timeout_ms, None, now);
        }
        for orphan in
            database.tree.ephemeral_owners().filter(|owner| !database.sessions.contains_key(owner))
        {
            tracing::warn!(
                "Deleting the ephemeral nodes of session {orphan:#x}, which does not exist"
            );
            broadcast.sessions.track(orphan, 0, None, now);
            broadcast.close_session(core, database, orphan);
        }
        broadcast
    }

    /// Makes the write's transaction, which may be an error, and sends it on its way.
    #[inline]
    pub fn propose(
        &mut self,
        core: &mut Core,
        learners: &Learners,
        database: &Database,
        write: Write,
        route: Route,
        writer: Option<Arc<dyn Client>>,
    ) {
        let standing = self.standing(core, database, write.session, route);
        let origin = self.origin(core, write, standing);
        let txn = match write.op {
            op::RECONFIG => self.reconfig(core, learners, database, origin, write.body),
            _ => self.prep.write(database, origin, write.body),
        };
        match (write.op, i32::decode(write.body)) {
            (op::CREATE_SESSION, Ok(timeout_ms)) => {
                self.sessions.track(write.session, timeout_ms, Some(route), core.now.monotonic)
            }
            (op::CLOSE_SESSION, _) => drop(self.sessions.forget(write.session)),
            _ => {}
        }
        self.log(core, txn, writer);
    }

    pub fn sync(&mut self, core: &Core, asker: Asker) {
        self.syncs.add(core, asker);
    }

    pub fn revalidate(
        &mut self,
        core: &mut Core,
        SessionTimeout { session, timeout_ms }: SessionTimeout,
        asker: Asker,
    ) {
        let route = asker.route();
        if route != Route::Local {
            metrics::count(Count::Revalidations);
        }
        let valid = self.sessions.resume(session, timeout_ms, route, core.now.monotonic);
        if valid && route != Route::Local {
            core.evict(session, "its session has moved to another server");
        }
        if let Some(asker) = asker.revalidated(core, Revalidated { session, valid }) {
            self.sync(core, asker);
        }
    }

    pub fn touch(&mut self, touch: Touch) {
        self.sessions.touch(touch.session, touch.timeout_ms, touch.heard);
    }

    pub fn is_idle(&self) -> bool {
        self.syncs.count() == 0
    }

    pub fn pending_syncs(&self) -> usize {
        self.syncs.count()
    }

    pub fn sessions(&self) -> &Expiry<Route> {
        &self.sessions
    }

    pub fn reap_at(&self) -> Millis {
        self.reap_at
    }

    pub fn advance(&mut self, core: &mut Core, learners: &mut Learners) -> Step {
        if core.now.monotonic >= self.reap_at {
            self.reap(core);
        }
        if self.proposal_sizes.count > 0 {
            let sizes = std::mem::take(&mut self.proposal_sizes);
            metrics::with(|tally| {
                tally.count(Count::Proposals, sizes.count);
                tally.record(Sample::ProposalSize, sizes);
            });
        }
        commit(core, learners, &mut self.syncs)?;
        let is_ahead = |learner: &&learners::Learner| {
            learner.accepted_epoch > core.epochs.accepted && core.members.is_voter(learner.id)
        };
        if let Some(ahead) = learners.by_link.values().find(is_ahead) {
            // It could never follow this epoch. The next one is chosen above its promise.
            let why = format!("server {} has accepted a later epoch", ahead.id);
            core.accept_epoch(ahead.accepted_epoch);
            return Leave::because(why);
        }
        learners.advance(core, Port::Quorum, Stage::Established);
        self.syncs.answer_confirmed(core, learners);
        if !core.members.is_quorum(|id| id == core.id || learners.synced_follower(id).is_some()) {
            metrics::count(Count::DisloyalVoters);
            return Leave::because("too few followers are left for a quorum");
        }
        if !core.is_standalone() && self.last_zxid.counter() >= core.limits.epoch_length {
            return Leave::because("the epoch's zxids are nearly used up");
        }
        Ok(())
    }

    /// Runs twice a tick. `pause` is how long the process was stalled before it.
    pub fn tick(&mut self, core: &mut Core, learners: &mut Learners, pause: Millis) -> Step {
        learners.ping(core, self.syncs.next_round(), true);
        self.sessions.excuse(pause, core.now.monotonic);
        let shared = core.shared.clone();
        let overdue =
            if core.is_stopping { Vec::new() } else { self.sessions.overdue(core.now.monotonic) };
        for session in overdue {
            tracing::info!("Session {session:#x} has expired");
            metrics::count(Count::SessionsExpired);
            self.close_session(core, &shared.state.read().database, session);
        }
        if core.history.durable >= self.awaited.0 || pause > 0 {
            self.awaited = (core.history.last(), core.now.monotonic);
        }
        if !core.is_standalone() && core.since(self.awaited.1) > core.settings.sync_limit_ms {
            return Leave::because("this server's disk has not finished a write within syncLimit");
        }
        Ok(())
    }

    #[inline]
    fn standing(
        &mut self,
        core: &Core,
        database: &Database,
        session: SessionId,
        route: Route,
    ) -> Standing {
        let as_owner = self.sessions.check(session, route);
        // A local session is known only to its own server, which vouches for it.
        let is_local = || match route {
            Route::Local => core.local_sessions.contains(session),
            Route::Learner(_) => {
                core.settings.local_sessions
                    && !session::was_made_by(session, core.id)
                    && !database.sessions.contains_key(&session)
            }
        };
        let as_writer = if as_owner == Err(ErrorCode::SESSION_EXPIRED) && is_local() {
            Ok(())
        } else {
            as_owner
        };
        Standing { as_writer, as_owner }
    }

    #[inline]
    fn origin<'a>(&mut self, core: &Core, write: Write<'a>, standing: Standing) -> Origin<'a> {
        self.last_zxid = self.last_zxid.next();
        let header = TxnHeader {
            session: write.session,
            cxid: write.cxid,
            zxid: self.last_zxid,
            time: core.now.wall,
            op: write.op,
        };
        Origin { header, ids: write.ids, standing }
    }

    fn own_origin(&mut self, core: &Core, session: SessionId, op: i32) -> Origin<'static> {
        self.origin(
            core,
            Write::bare(session, op),
            Standing { as_writer: Ok(()), as_owner: Ok(()) },
        )
    }

    #[inline]
    fn log(&mut self, core: &mut Core, txn: Txn, writer: Option<Arc<dyn Client>>) {
        self.proposal_sizes.add(txn.bytes().len() as u64);
        core.log(txn, writer);
    }

    fn close_session(&mut self, core: &mut Core, database: &Database, session: SessionId) {
        self.sessions.forget(session);
        let origin = self.own_origin(core, session, op::CLOSE_SESSION);
        let txn = self.prep.write(database, origin, &[]);
        self.log(core, txn, None);
    }

    fn reap(&mut self, core: &mut Core) {
        let shared = core.shared.clone();
        let (data, database) = (&shared.config.data, &shared.state.read().database);
        self.reap_at = core.now.monotonic + data.reap_interval_ms.max(1);
        if core.is_stopping {
            return;
        }
        let allowance = data.reap_per_minute.saturating_mul(data.reap_interval_ms).div_ceil(60_000);
        for path in self.prep.reapable(&database.tree, core.now.wall, allowance as usize) {
            let origin = self.own_origin(core, 0, op::DELETE_CONTAINER);
            let txn = self.prep.reap(database, origin, &path);
            self.log(core, txn, None);
        }
    }

    fn reconfig(
        &mut self,
        core: &mut Core,
        learners: &Learners,
        database: &Database,
        origin: Origin,
        body: &[u8],
    ) -> Txn {
        let members = next_members(core, learners, origin, body);
        let text = members.as_ref().map(Membership::to_string).map_err(|&error| error);
        let txn = self.prep.reconfig(
            database,
            origin,
            text.as_ref().map(String::as_bytes).map_err(|&error| error),
        );
        if txn.header().op == op::RECONFIG {
            core.propose_members(members.ok());
        }
        txn
    }
}

fn next_members(
    core: &Core,
    learners: &Learners,
    origin: Origin,
    body: &[u8],
) -> Result<Membership, ErrorCode> {
    let request = ReconfigRequest::decode(body)?;
    let active = &core.members.active;
    if !core.settings.reconfig {
        return Err(ErrorCode::RECONFIG_DISABLED);
    }
    origin.standing.as_writer?;
    if core.members.pending.is_some() {
        return Err(ErrorCode::RECONFIG_IN_PROGRESS);
    }
    if ![-1, active.version].contains(&request.from_version) {
        return Err(ErrorCode::BAD_VERSION);
    }
    let mut members = active
        .reconfigured(request.joining, request.leaving, request.new_members, &core.settings)
        .map_err(|cause| {
            warn_rarely!("Refused a reconfig: {cause}");
            ErrorCode::BAD_ARGUMENTS
        })?;
    members.version = origin.header.zxid.0;
    // A server that the last reconfig made an observer may not have left its follower's link yet.
    let can_vote = |id| learners.synced_follower(id).is_some() && !core.members.is_observer(id);
    let has_quorum = members.is_quorum(|id| id == core.id || can_vote(id));
    if has_quorum { Ok(members) } else { Err(ErrorCode::NEW_CONFIG_NO_QUORUM) }
}

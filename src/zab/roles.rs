//! Moving a replica on after each event: within its role, from role to role, and through time.

use super::core::{Leave, Step};
use super::effect::{Effect, Mode, Port};
use super::election::Decision;
use super::leader::Leader;
use super::learner::Learner;
use super::learners::Phase;
use super::{Replica, Role};
use crate::metrics::{self, Count, Sample};
use crate::pipeline::background::Task;
use crate::pipeline::sync::Job;
use crate::proto::quorum::PeerState;
use crate::session::Millis;

/// A server looks for a leader at least this long before it turns read-only.
const READ_ONLY_AFTER: Millis = 2000;
/// A learner may decide before its leader does, so its link is kept for this long.
const EARLY_LINK_WAIT: Millis = 1000;

impl Replica {
    /// Does all that the last event and the time allow.
    pub fn advance(&mut self) {
        if self.core.now.monotonic >= self.next_tick() {
            let step = self.tick();
            self.leave_on(step);
        }
        loop {
            match self.advance_role() {
                Ok(true) => {}
                Ok(false) => break,
                Err(leave) => self.leave_on(Err(leave)),
            }
        }
        self.tend_held_clients();
        self.core.sweep_watches();
        self.timeline.note(self.mode());
        self.upkeep();
    }

    /// When [`Replica::advance`] is due if nothing happens first.
    pub fn deadline(&self) -> Millis {
        let of_role = match &self.role {
            Role::Leaving { not_before, .. } => self.core.disk.is_idle().then_some(*not_before),
            Role::Looking { .. } => Some(self.election.deadline()),
            Role::Leading(leader) => leader.broadcast().map(|broadcast| broadcast.reap_at()),
            Role::Learning(learner) => learner.deadline(),
        };
        [of_role, self.core.held_until, self.core.sweep_at]
            .into_iter()
            .flatten()
            .fold(self.next_tick(), Millis::min)
    }

    pub(super) fn leave_on(&mut self, step: Step) {
        let Err(Leave { why, then }) = step else { return };
        let core = &mut self.core;
        let has_served = match &self.role {
            Role::Leading(leader) => leader.broadcast().is_some(),
            Role::Learning(learner) => {
                core.links.close(learner.link);
                learner.is_up_to_date()
            }
            Role::Looking { .. } | Role::Leaving { .. } => true,
        };
        if !core.is_standalone() {
            tracing::info!("Leaving this role: {why}");
        }
        if core.restoring.is_some() || matches!(self.role, Role::Looking { is_read_only: true, .. })
        {
            core.evict_all(&why);
        } else {
            core.hold_clients(&why);
        }
        self.timeline.cause_of_election = why;
        self.timeline.note(None);
        core.history.forget_intentions();
        // A learner that has only just come may be coming for the next leader, which may be us.
        self.learners.dismiss_if(core, |core, _, learner| {
            let is_early =
                matches!(learner.phase, Phase::Connected | Phase::Introduced) && then.is_some();
            (!is_early && core.restoring.is_none()).then_some("this server's role has ended")
        });
        self.election.fall_silent();
        // Without a pause, a leader that refuses us would be tried again at full speed.
        self.failures = if has_served { 0 } else { self.failures + 1 };
        let pause = if self.failures < 2 { 0 } else { 10 << self.failures.min(6) };
        self.role = Role::Leaving { then, not_before: core.now.monotonic + pause };
    }

    /// Tells whether the role changed.
    fn advance_role(&mut self) -> Step<bool> {
        let Self { core, role, election, learners, timeline, .. } = self;
        let now = core.now.monotonic;
        match role {
            &mut Role::Leaving { then, not_before } if core.disk.is_idle() && now >= not_before => {
                match then {
                    Some(vote) => {
                        election.skip();
                        let vouches = !core.epochs.unproven;
                        self.take_role(Decision { vote, vouches });
                    }
                    None => {
                        learners.dismiss_if(core, |core, _, _| {
                            core.restoring.as_ref().map(|_| "this server has restored a snapshot")
                        });
                        tracing::info!(
                            "Looking for a leader, with a history up to {}, because {}",
                            core.history.last(),
                            timeline.cause_of_election
                        );
                        metrics::count(Count::Elections);
                        timeline.role_began = metrics::now();
                        election.begin(core);
                        *role = Role::Looking { since: now, is_read_only: false };
                    }
                }
                return Ok(true);
            }
            Role::Leaving { .. } => {}
            &mut Role::Looking { is_read_only, .. } => {
                if let Some(decision) = election.advance(core) {
                    if is_read_only {
                        core.evict_all("the election has ended");
                    }
                    metrics::record_since(Sample::Election, timeline.role_began);
                    self.take_role(decision);
                    return Ok(true);
                }
            }
            Role::Leading(leader) => {
                learners.dismiss_if(core, |_, _, learner| {
                    (learner.port != Port::Quorum).then_some("a leader is no observer master")
                });
                leader.advance(core, learners, election)?;
            }
            Role::Learning(learner) => {
                let is_master = learner.is_up_to_date() && !learner.is_observer;
                learners.dismiss_if(core, |_, _, other| {
                    // A reconfig can name us as leader before we have read that far.
                    let is_early = other.port == Port::Quorum
                        && matches!(other.phase, Phase::Connected | Phase::Introduced);
                    let is_observer = is_master && other.port == Port::ObserverMaster;
                    (!is_observer && !is_early).then_some("this server does not lead")
                });
                learner.advance(core, learners, election)?;
            }
        }
        Ok(false)
    }

    fn take_role(&mut self, Decision { vote, vouches }: Decision) {
        let Self { core, election, learners, .. } = self;
        let (role, state) = if vote.leader == core.id {
            (Role::Leading(Leader::new(core, learners)), PeerState::Leading)
        } else {
            learners.dismiss_if(core, |_, _, _| Some("this server does not lead"));
            let learner = Learner::new(core, vote.leader, vouches);
            let state =
                if learner.is_observer { PeerState::Observing } else { PeerState::Following };
            (Role::Learning(Box::new(learner)), state)
        };
        if !core.is_standalone() {
            tracing::info!("Server {} is to lead, with a history up to {}", vote.leader, vote.zxid);
            election.settle(core, state, vote);
        }
        self.role = role;
        self.timeline.role_began = metrics::now();
    }

    fn next_tick(&self) -> Millis {
        self.last_tick + (self.core.tick_ms() / 2).max(1)
    }

    fn tick(&mut self) -> Step {
        let (now, due) = (self.core.now.monotonic, self.next_tick());
        // A process that was stalled has not heard its clients, through no fault of theirs.
        let pause = Some(now - due).filter(|&late| late > self.core.tick_ms() / 2).unwrap_or(0);
        self.last_tick = now;
        for touch in self.core.collect_touches() {
            self.touch(touch);
        }
        let Self { core, role, learners, .. } = self;
        core.local_sessions.excuse(pause, now);
        for session in core.local_sessions.overdue(now) {
            core.local_sessions.forget(session);
            metrics::count(Count::SessionsExpired);
            core.end_session(session, "its session has expired");
        }
        learners.excuse(pause, now);
        learners.dismiss_silent(core);
        if !matches!(role, Role::Leading(_)) {
            learners.dismiss_if(core, |core, _, learner| {
                (learner.port == Port::Quorum && core.since(learner.heard) > EARLY_LINK_WAIT)
                    .then_some("this server does not lead")
            });
        }
        match role {
            Role::Leading(leader) => leader
                .established()
                .map_or(Ok(()), |broadcast| broadcast.tick(core, learners, pause)),
            Role::Learning(learner) => learner.tick(core, learners, pause),
            Role::Looking { since, is_read_only } => {
                let is_due = core.settings.read_only_mode
                    && core.since(*since) >= READ_ONLY_AFTER.max(core.tick_ms());
                // An unproven member would show an empty tree as if it were the ensemble's.
                if is_due && !core.epochs.unproven && !std::mem::replace(is_read_only, true) {
                    tracing::warn!(
                        "There is no quorum: serving read-only clients from {}",
                        core.history.applied()
                    );
                }
                Ok(())
            }
            Role::Leaving { .. } => Ok(()),
        }
    }

    fn upkeep(&mut self) {
        // Only then is all that is applied known to be committed.
        let may_snapshot =
            self.mode().is_some_and(|mode| mode != Mode::ReadOnly) && !self.core.is_stopping;
        let core = &mut self.core;
        let storage = &core.shared.config.storage;
        if may_snapshot && core.upkeep.is_snapshot_due() {
            let is_exact = core.upkeep.snapshot_started(storage, (core.random)());
            core.disk.push(Job::Roll);
            core.effects.push(Effect::Run(Task::Snapshot { is_exact, writer: None }));
        }
        if core.upkeep.start_purge(storage, core.now.monotonic) {
            let cursors =
                self.learners.by_link.values().filter_map(|learner| match &learner.phase {
                    Phase::CatchingUp(catch_up) => Some(catch_up.cursor()),
                    _ => None,
                });
            core.effects.push(Effect::Run(Task::Purge { needed_after: cursors.min() }));
        }
        core.history.trim(if core.is_standalone() { 0 } else { core.limits.window });
    }
}

//! Replication by ZAB, as state machines: events and time in, effects out.
//!
//! A driver owns one [`Replica`]. For each event it calls [`Replica::set_time`], the event's
//! method and [`Replica::advance`], and then carries out the effects. A standalone server is a
//! leader with a quorum of one.

mod asker;
mod catch_up;
mod clients;
mod core;
mod effect;
mod election;
mod feed;
mod from_learners;
mod history;
mod holding;
mod leader;
mod learner;
mod learners;
mod links;
mod members;
mod report;
mod requests;
mod restore;
mod roles;
mod sessions;
mod upkeep;

use std::path::PathBuf;
use std::sync::Arc;

pub use effect::{Effect, LinkId, Mode, Now, Port, Reply, ServerId};
pub use report::{LearnerReport, Report};
pub use restore::Restored;

use self::core::{Core, Leave};
use crate::config::Membership;
use crate::pipeline::background::TaskResult;
use crate::pipeline::sync::{Job, Synced};
use crate::pipeline::{Client, Shared};

use crate::proto::quorum::{Notification, Vote};
use crate::rate_limit::warn_rarely;
use crate::session::Millis;
use crate::storage::{Epochs, Logged, Past};
use election::Election;
use leader::Leader;
use learner::Learner;
use learners::{Learners, Phase};
use report::Timeline;

/// Bounds that are not settings. Tests shrink them to reach each case quickly.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// Applied transactions kept in memory for learners that reconnect.
    pub window: usize,
    /// The most that is read from the log at once. A learner further behind gets a SNAP.
    pub log_diff: usize,
    /// How much of an image is made at a time.
    pub sync_chunk: usize,
    /// A learner with more unsent bytes than this is dropped, and synchronises again. It must
    /// leave room for a whole DIFF.
    pub learner_backlog: usize,
    /// With more than this waiting for the disk or for a quorum, nothing more is read.
    pub in_flight: usize,
    /// A leader starts a new epoch at this counter, with room left for any one batch.
    pub epoch_length: u32,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            window: 4 << 20,
            log_diff: 32 << 20,
            sync_chunk: 256 << 10,
            learner_backlog: 128 << 20,
            in_flight: 32 << 20,
            epoch_length: 0xf000_0000,
        }
    }
}

pub struct Start {
    pub shared: Arc<Shared>,
    pub epochs: Epochs,
    pub since_snapshot: Logged,
    pub past: Past,
    pub limits: Limits,
    /// Session ids come from here, so it must be unpredictable.
    pub random: Box<dyn FnMut() -> u64 + Send>,
}

enum Role {
    /// Until the disk has finished the last role's work, so that a vote names the log's true end.
    Leaving {
        then: Option<Vote>,
        not_before: Millis,
    },
    Looking {
        since: Millis,
        is_read_only: bool,
    },
    Leading(Leader),
    Learning(Box<Learner>),
}

pub struct Replica {
    core: Core,
    role: Role,
    election: Election,
    learners: Learners,
    /// Roles that ended before they served, since the last one that did.
    failures: u32,
    last_tick: Millis,

    timeline: Timeline,
}

impl Replica {
    pub fn new(start: Start, now: Now) -> Self {
        let mut core = Core::new(start, now);
        let alone = Vote { epoch: 0, zxid: core.history.last(), leader: core.id };
        if !core.is_standalone() {
            core.report_members();
            core.show_members();
        }
        Self {
            role: Role::Leaving { then: core.is_standalone().then_some(alone), not_before: 0 },
            core,
            election: Election::default(),
            learners: Learners::default(),
            failures: 0,
            last_tick: now.monotonic,

            timeline: Timeline::default(),
        }
    }

    pub fn set_time(&mut self, now: Now) {
        self.core.now = Now { monotonic: now.monotonic.max(self.core.now.monotonic), ..now };
    }

    pub fn take_effects(&mut self, effects: &mut Vec<Effect>, to_wake: &mut Vec<Arc<dyn Client>>) {
        let core = &mut self.core;
        if !core.disk.jobs.is_empty() && !std::mem::replace(&mut core.disk.is_woken, true) {
            effects.push(Effect::WakeDisk);
        }
        effects.append(&mut core.effects);
        core.links.report(effects);
        to_wake.append(&mut core.finish.to_wake);
    }

    /// Swaps the waiting jobs for `jobs`, an empty list. Taking none asks for [`Effect::WakeDisk`].
    pub fn take_jobs(&mut self, jobs: &mut Vec<Job>) {
        self.core.note_commits();
        std::mem::swap(&mut self.core.disk.jobs, jobs);
        self.core.disk.is_woken = !jobs.is_empty();
    }

    /// Asks for [`Effect::WakeDisk`] if there are jobs, or when there next are.
    pub fn leave_jobs(&mut self) {
        self.core.disk.is_woken = false;
    }

    /// Whether the disk is idle, and has one transaction waiting for it.
    pub fn has_lone_write(&self) -> bool {
        self.core.disk.unfinished == 1 && matches!(self.core.disk.jobs[..], [Job::Append(_)])
    }

    pub fn disk_done(&mut self, synced: Synced) {
        self.core.disk_done(synced);
    }

    pub fn task_done(&mut self, result: TaskResult) {
        let core = &mut self.core;
        match result {
            TaskResult::Snapshot(snapshot) => {
                // Behind all that it holds in the disk's queue, so the log is durable through its end.
                if let (true, Some(snapshot)) = (core.upkeep.snapshot_ended(), snapshot) {
                    core.upkeep.publishing();
                    core.disk.push(Job::Publish(Box::new(snapshot)));
                } else {
                    core.upkeep.snapshot_lost();
                    // It may have failed for want of room.
                    core.upkeep.consider_purge(&core.shared.config.storage);
                }
            }
            TaskResult::History { token, txns } => {
                if let Some(Phase::CatchingUp(catch_up)) =
                    self.learners.by_link.get_mut(&token).map(|learner| &mut learner.phase)
                {
                    catch_up.log_read(core, token, txns);
                }
            }
            TaskResult::Purged => core.upkeep.purge_ended(),
        }
    }

    pub fn link_accepted(&mut self, port: Port) -> LinkId {
        self.learners.accept(&mut self.core, port)
    }

    /// A link that [`Effect::Dial`] asked for is connected.
    pub fn link_opened(&mut self, link: LinkId) {
        if let Role::Learning(learner) = &mut self.role
            && learner.link == link
        {
            learner.link_opened(&mut self.core);
        }
    }

    pub fn link_received(&mut self, link: LinkId, bytes: &[u8]) {
        let is_heard = !self.is_storing_restored_state();
        let Some(input) = self.core.links.input(link).filter(|_| is_heard) else { return };
        input.extend_from_slice(bytes);
        match &mut self.role {
            Role::Learning(learner) if learner.link == link => {
                learner.heard_from_leader(&self.core)
            }
            _ => {
                let step = self.read_learner(link);
                self.leave_on(step);
            }
        }
    }

    /// Also for a dial that failed.
    pub fn link_closed(&mut self, link: LinkId, why: &str) {
        self.learners.dismiss(&mut self.core, link, why);
        if let Role::Learning(learner) = &mut self.role
            && learner.link == link
        {
            let step = learner.link_closed(&mut self.core, why);
            self.leave_on(step);
        }
    }

    /// Swaps the link's output for `sent`, an empty buffer.
    pub fn take_output(&mut self, link: LinkId, sent: &mut Vec<u8>) {
        self.core.links.take_output(link, sent);
    }

    pub fn election_link_up(&mut self, server: ServerId) {
        self.election.link_up(&mut self.core, server);
    }

    /// The link has closed, or a dial has failed.
    pub fn election_link_down(&mut self, server: ServerId) {
        self.election.link_down(server);
    }

    pub fn notified(&mut self, server: ServerId, bytes: &[u8]) {
        let Ok((said, [config, proposed])) = Notification::decode(bytes) else {
            return warn_rarely!("Ignoring a malformed vote from server {server}");
        };
        // A server at work hears of reconfigs from its leader, in their place among the commits.
        let is_between_leaders = !matches!(self.role, Role::Learning(_))
            && self.mode().is_none_or(|mode| mode == Mode::ReadOnly);
        let is_of_use = is_between_leaders && self.core.settings.reconfig;
        let [config, proposed] =
            [config, proposed].map(|text| Membership::parse(text.filter(|_| is_of_use)?).ok());
        self.core.members.hear_rumour(proposed);
        if let Some(members) = config {
            let is_same = members.same_members(&self.core.members.active);
            if self.core.activate_members(members) {
                self.core.show_members();
                if !is_same {
                    self.leave_on(Leave::because(format!(
                        "server {server} has a later configuration"
                    )));
                }
            }
        }
        self.election.hear(&mut self.core, server, said);
    }

    /// Takes no more requests. [`Replica::is_drained`] tells when those taken are answered.
    pub fn begin_stop(&mut self) {
        self.core.is_stopping = true;
    }

    pub fn is_drained(&self) -> bool {
        self.core.writers.is_empty()
            && match &self.role {
                Role::Leading(leader) => leader.broadcast().is_none_or(|broadcast| {
                    broadcast.is_idle() && self.core.history.unapplied_bytes() == 0
                }),
                Role::Learning(learner) => learner.forwarding.is_idle(),
                Role::Looking { .. } | Role::Leaving { .. } => true,
            }
    }

    /// Closes every connection and link, for good.
    pub fn stop(&mut self) {
        self.core.evict_all("the server is stopping");
        self.leave_on(Leave::because("the server is stopping"));
        self.role = Role::Leaving { then: None, not_before: Millis::MAX };
    }

    /// Whether writers must wait before they submit more.
    pub fn is_congested(&self) -> bool {
        let (forwarded, bytes) = match &self.role {
            Role::Learning(learner) => (learner.forwarding.count(), learner.forwarding.bytes),
            _ => (0, 0),
        };
        let max_writes = self.core.shared.config.throttles.max_writes;
        self.is_backlogged()
            || max_writes.is_some_and(|most| forwarded + self.core.writers.len() >= most)
            || bytes + self.core.history.unapplied_bytes() > self.core.limits.in_flight
    }

    /// Whether links must wait before they are read. The disk alone clears this.
    pub fn is_backlogged(&self) -> bool {
        let core = &self.core;
        !core.disk.is_idle()
            && core.disk.unsynced_bytes + core.links.unread() > 2 * core.limits.in_flight
    }

    pub fn mode(&self) -> Option<Mode> {
        match &self.role {
            Role::Leading(leader) => leader
                .broadcast()
                .map(|_| if self.core.is_standalone() { Mode::Standalone } else { Mode::Leader }),
            Role::Learning(learner) => learner.is_up_to_date().then_some(if learner.is_observer {
                Mode::Observer
            } else {
                Mode::Follower
            }),
            Role::Looking { is_read_only, .. } => is_read_only.then_some(Mode::ReadOnly),
            Role::Leaving { .. } => None,
        }
    }

    /// Takes a snapshot that needs no log, and gives its file. If it cannot, it drops `reply`.
    pub fn take_exact_snapshot(&mut self, reply: Reply<PathBuf>) {
        if self.mode().is_some_and(|mode| mode != Mode::ReadOnly) {
            self.core.upkeep.ask_for_snapshot(reply);
        }
    }
}

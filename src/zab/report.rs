//! What a replica tells an operator.

use super::effect::{LinkId, Mode, ServerId};
use super::leader::Leader;
use super::learners::Phase;
use super::links::LinkTraffic;
use super::{Replica, Role};
use crate::config::{CERTAIN, Membership};
use crate::metrics::{self, Micros, Sample};
use crate::proto::{SessionId, Zxid};
use crate::session::Millis;

#[derive(Clone, Debug)]
pub struct Report {
    /// None while the server takes no clients.
    pub mode: Option<Mode>,
    pub is_stopping: bool,
    pub epoch: i64,
    pub members: Option<Membership>,
    pub leader: Option<ServerId>,
    /// Whom a learner learns from.
    pub source: Option<ServerId>,
    /// How long it has been in this mode.
    pub uptime: Micros,
    pub cause_of_election: String,
    pub learners: Vec<LearnerReport>,
    pub pending_syncs: usize,
    pub local_sessions: usize,
    pub drop_probability: f64,
    /// How many transactions are left before a new epoch begins.
    pub zxid_headroom: u32,
}

#[derive(Clone, Debug)]
pub struct LearnerReport {
    pub id: ServerId,
    pub link: LinkId,
    pub is_observer: bool,
    pub is_up_to_date: bool,
    pub connected: Micros,
    pub received: u64,
    pub requests: u64,
    pub sent: LinkTraffic,
    /// The last transaction that it was sent.
    pub last_zxid: Zxid,
}

/// When the steps from one role to the next began.
pub(super) struct Timeline {
    pub cause_of_election: String,
    pub role_began: Micros,
    mode: Option<Mode>,
    mode_began: Micros,
}

impl Default for Timeline {
    fn default() -> Self {
        let (cause_of_election, now) = ("this server has started".into(), metrics::now());
        Self { cause_of_election, role_began: now, mode: None, mode_began: now }
    }
}

impl Timeline {
    #[inline]
    pub fn note(&mut self, mode: Option<Mode>) {
        if std::mem::replace(&mut self.mode, mode) == mode {
            return;
        }
        let outage_began = std::mem::replace(&mut self.mode_began, metrics::now());
        let (sample, since) = match mode {
            Some(Mode::Leader) => (Sample::LeaderUnavailable, outage_began),
            Some(Mode::Follower) => (Sample::FollowerSync, self.role_began),
            Some(Mode::Observer) => (Sample::ObserverSync, self.role_began),
            Some(Mode::Standalone | Mode::ReadOnly) | None => return,
        };
        metrics::record_since(sample, since);
        metrics::record_since(Sample::Unavailable, outage_began);
    }
}

impl Replica {
    pub fn report(&self) -> Report {
        let core = &self.core;
        let introduced = self
            .learners
            .by_link
            .iter()
            .filter(|(_, learner)| !matches!(learner.phase, Phase::Connected));
        let learners = introduced.map(|(&link, learner)| LearnerReport {
            id: learner.id,
            link,
            is_observer: learner.is_observer,
            is_up_to_date: matches!(learner.phase, Phase::UpToDate),
            connected: learner.connected,
            received: learner.received,
            requests: learner.requests,
            sent: core.links.traffic(link),
            last_zxid: if learner.is_observer {
                self.learners.committed
            } else {
                self.learners.proposed
            },
        });
        let last = core.history.last().max(Zxid::epoch_start(core.epochs.current));
        Report {
            mode: self.mode(),
            is_stopping: self.core.is_stopping,
            epoch: core.epochs.current,
            members: (!core.is_standalone()).then(|| core.members.active.clone()),
            leader: match &self.role {
                Role::Leading(_) => Some(core.id),
                Role::Learning(learner) => Some(learner.leader),
                Role::Looking { .. } | Role::Leaving { .. } => None,
            },
            source: if let Role::Learning(learner) = &self.role {
                Some(learner.source)
            } else {
                None
            },
            uptime: metrics::now() - self.timeline.mode_began,
            cause_of_election: self.timeline.cause_of_election.clone(),
            learners: learners.collect(),
            pending_syncs: self
                .leader()
                .and_then(Leader::broadcast)
                .map_or(0, |it| it.pending_syncs()),
            local_sessions: core.local_sessions.deadlines().count(),
            drop_probability: core.handshakes.drop_chance as f64 / CERTAIN as f64,
            zxid_headroom: core.limits.epoch_length.saturating_sub(last.counter()),
        }
    }

    /// The sessions whose end this server decides, with the time that each has left.
    pub fn session_deadlines(&self) -> Vec<(SessionId, Millis)> {
        let global = self.leader().and_then(Leader::broadcast).map(|it| it.sessions().deadlines());
        let all = global.into_iter().flatten().chain(self.core.local_sessions.deadlines());
        all.map(|(session, due)| (session, due.saturating_sub(self.core.now.monotonic))).collect()
    }

    pub fn reset_observer_traffic(&mut self) {
        for (&link, learner) in self.learners.by_link.iter_mut().filter(|(_, it)| it.is_observer) {
            (learner.received, learner.requests) = (0, 0);
            self.core.links.reset_traffic(link);
        }
    }

    fn leader(&self) -> Option<&Leader> {
        if let Role::Leading(leader) = &self.role { Some(leader) } else { None }
    }
}

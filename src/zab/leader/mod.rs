//! The leader's role: a new epoch, a quorum with its history, then broadcast.

mod broadcast;
mod commit;
mod syncs;

use std::collections::BTreeSet;

pub use broadcast::Broadcast;

use super::core::{Core, Leave, Step};
use super::effect::{Port, ServerId};
use super::election::Election;
use super::learners::{self, Learners, Stage};
use crate::config::Membership;
use crate::proto::Zxid;
use crate::session::Millis;

enum Phase {
    /// Until a quorum has said which epochs it has accepted.
    Gathering,
    StoringAccepted,
    /// Until a quorum has promised the new epoch, with no history ahead of ours.
    Offering,
    StoringCurrent,
    /// Until a quorum has our history on disk.
    Syncing,
    Established(Box<Broadcast>),
}

pub struct Leader {
    phase: Phase,
    phase_began: Millis,
    promised: BTreeSet<ServerId>,
    /// Those whose answer cannot count, now or on another link.
    refused: BTreeSet<ServerId>,
}

impl Leader {
    pub fn new(core: &mut Core, learners: &mut Learners) -> Self {
        // A leader commits its whole log, once a quorum has it.
        core.history.commit_through(core.history.last());
        (learners.proposed, learners.committed) = (core.history.last(), core.history.last());
        let phase = if core.is_standalone() { Phase::Syncing } else { Phase::Gathering };
        Self {
            phase,
            phase_began: core.now.monotonic,
            promised: BTreeSet::from([core.id]),
            refused: BTreeSet::new(),
        }
    }

    pub fn established(&mut self) -> Option<&mut Broadcast> {
        match &mut self.phase {
            Phase::Established(broadcast) => Some(broadcast),
            _ => None,
        }
    }

    pub fn broadcast(&self) -> Option<&Broadcast> {
        match &self.phase {
            Phase::Established(broadcast) => Some(broadcast),
            _ => None,
        }
    }

    pub fn count_epoch(
        &mut self,
        core: &Core,
        id: ServerId,
        current_epoch: i64,
        last: Zxid,
    ) -> Step {
        if !matches!(self.phase, Phase::Offering) {
            return Ok(());
        }
        let ours = (core.history_epoch(), core.history.last());
        // An epoch of -1 means that it had promised this epoch before, perhaps to another leader.
        if current_epoch < 0 || last < Zxid::ZERO {
            self.refused.insert(id);
        } else if (current_epoch, last) > ours && core.members.is_voter(id) {
            return Leave::because(format!("server {id} has a later history"));
        } else {
            self.promised.insert(id);
        }
        Ok(())
    }

    pub fn advance(
        &mut self,
        core: &mut Core,
        learners: &mut Learners,
        election: &mut Election,
    ) -> Step {
        while let Some(next) = self.next_phase(core, learners, election)? {
            (self.phase, self.phase_began) = (next, core.now.monotonic);
        }
        let stage = match &mut self.phase {
            Phase::Established(broadcast) => return broadcast.advance(core, learners),
            Phase::Gathering | Phase::StoringAccepted => None,
            Phase::Offering | Phase::StoringCurrent => Some(Stage::Offering),
            Phase::Syncing => Some(Stage::Syncing),
        };
        if let Some(stage) = stage {
            learners.advance(core, Port::Quorum, stage);
        }
        self.check_prospects(core, learners, election)
    }

    fn next_phase(
        &mut self,
        core: &mut Core,
        learners: &mut Learners,
        election: &mut Election,
    ) -> Step<Option<Phase>> {
        let introduced = || {
            let is_introduced =
                |learner: &&learners::Learner| matches!(learner.phase, learners::Phase::Introduced);
            learners
                .by_link
                .values()
                .filter(is_introduced)
                .filter(|learner| core.members.member(learner.id).is_some())
        };
        let is_quorum =
            |has: &dyn Fn(ServerId) -> bool| core.members.is_quorum(|id| id == core.id || has(id));
        Ok(Some(match self.phase {
            Phase::Gathering
                if is_quorum(&|id| {
                    introduced().any(|learner| learner.id == id && !learner.is_observer)
                }) =>
            {
                let highest = introduced()
                    .map(|learner| learner.accepted_epoch)
                    .fold(core.epochs.accepted, i64::max);
                core.accept_epoch(highest + 1);
                Phase::StoringAccepted
            }
            Phase::StoringAccepted if core.disk.is_idle() => Phase::Offering,
            Phase::Offering if is_quorum(&|id| self.promised.contains(&id)) => {
                let epoch = core.epochs.accepted;
                // The first leader that may reconfigure gives the static configuration a version.
                if core.members.newest().version == 0 {
                    let mut versioned = core.members.active.clone();
                    versioned.version = Zxid::epoch_start(epoch).0;
                    core.propose_members(Some(versioned));
                }
                core.enter_epoch(epoch);
                Phase::StoringCurrent
            }
            Phase::StoringCurrent if core.disk.is_idle() => Phase::Syncing,
            Phase::Syncing if is_quorum(&|id| learners.synced_follower(id).is_some()) => {
                Phase::Established(Box::new(establish(core, learners, election)?))
            }
            _ => return Ok(None),
        }))
    }

    /// Gives up as soon as no quorum can come, and not only when `initLimit` has passed.
    fn check_prospects(&self, core: &Core, learners: &Learners, election: &Election) -> Step {
        let is_linked = |id| learners.by_link.values().any(|learner| learner.id == id);
        let may_come = |id| match self.phase {
            Phase::Offering if self.promised.contains(&id) => true,
            Phase::Offering if self.refused.contains(&id) => false,
            _ => id == core.id || is_linked(id) || !election.is_lost(id),
        };
        if !core.members.is_quorum(may_come) {
            return Leave::because("too few voters are left to follow this server");
        }
        // A long SNAP is progress: its own link has a limit on silence.
        let is_sending = learners.by_link.values().any(|learner| {
            core.members.is_voter(learner.id)
                && matches!(learner.phase, learners::Phase::CatchingUp(_))
        });
        if core.since(self.phase_began) > core.settings.init_limit_ms && !is_sending {
            return Leave::because("no quorum of followers came within initLimit");
        }
        Ok(())
    }
}

fn establish(core: &mut Core, learners: &mut Learners, election: &mut Election) -> Step<Broadcast> {
    let before = core.members.active.clone();
    // A quorum of both configurations has stored the pending one, which completes its reconfig.
    if let Some(pending) = core.members.pending.clone() {
        core.activate_members(pending);
    }
    core.start_serving();
    core.show_members();
    if !core.is_standalone() {
        tracing::info!("Leading epoch {} from {}", core.epochs.current, core.history.last());
        election.enter_epoch(core, core.epochs.current);
    }
    if !keeps_its_place(&before, &core.members.active, core.id) {
        learners.advance(core, Port::Quorum, Stage::Established);
        return Leave::because("the new configuration has no place for this leader");
    }
    Ok(Broadcast::new(core))
}

/// Whether a leader is still a voter at the same address. Addresses compare as written, so that
/// it does not matter how a name resolves.
pub fn keeps_its_place(before: &Membership, after: &Membership, leader: ServerId) -> bool {
    let addresses =
        |members: &Membership| members.member(leader).map(|member| member.quorum_endpoints());
    after.is_voter(leader) && addresses(before) == addresses(after)
}

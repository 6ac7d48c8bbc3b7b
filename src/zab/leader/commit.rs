//! Deciding how far a quorum has the history on disk.

use smallvec::SmallVec;

use super::keeps_its_place;
use super::syncs::Syncs;
use crate::config::Membership;
use crate::metrics::Sample;
use crate::proto::Zxid;
use crate::proto::quorum::Vote;
use crate::zab::core::{Core, Leave, Step};
use crate::zab::effect::ServerId;
use crate::zab::learners::Learners;

/// Commits, broadcasts and applies all that it can.
pub fn commit(core: &mut Core, learners: &mut Learners, syncs: &mut Syncs) -> Step {
    loop {
        let reached = quorum_zxid(core, learners, &core.members.active);
        let Some(pending) =
            core.members.pending.clone().filter(|pending| reached.0 >= pending.version)
        else {
            publish(core, learners, syncs, reached, core.id);
            return Ok(());
        };
        // From a reconfig on, the new members must have it too.
        let reconfig = Zxid(pending.version);
        if quorum_zxid(core, learners, &pending) < reconfig {
            publish(core, learners, syncs, Zxid(reconfig.0 - 1), core.id);
            return Ok(());
        }
        let stays = keeps_its_place(&core.members.active, &pending, core.id);
        let leader = if stays { core.id } else { successor(core, learners, &pending) };
        core.activate_members(pending);
        publish(core, learners, syncs, reconfig, leader);
        if !stays {
            let then = Some(Vote { epoch: core.epochs.current, zxid: reconfig, leader });
            return Err(Leave {
                why: format!("a reconfig hands leadership to server {leader}"),
                then,
            });
        }
    }
}

fn publish(
    core: &mut Core,
    learners: &mut Learners,
    syncs: &mut Syncs,
    through: Zxid,
    leader: ServerId,
) {
    loop {
        let overtaken = syncs.take_overtaken(core, through);
        let before = core.history.committed();
        core.history.commit_through(overtaken.as_ref().map_or(through, |&(after, _)| after));
        core.record_ages(Sample::AgeAtQuorum, before, core.history.committed());
        learners.broadcast(core, leader);
        core.apply_committed();
        let Some((_, asker)) = overtaken else { return };
        asker.synced(core);
    }
}

/// The leader counts itself only for what its own disk has.
fn stored_by(core: &Core, learners: &Learners, id: ServerId) -> Zxid {
    if id == core.id {
        return core.history.durable;
    }
    learners.synced_follower(id).map_or(Zxid::NONE, |follower| follower.acked)
}

fn quorum_zxid(core: &Core, learners: &Learners, members: &Membership) -> Zxid {
    let stored: SmallVec<_, 8> =
        members.voters().map(|id| (id, stored_by(core, learners, id))).collect();
    let has_quorum = |&zxid: &Zxid| {
        members.is_quorum(|id| stored.iter().any(|&(voter, has)| voter == id && has >= zxid))
    };
    stored.iter().map(|&(_, zxid)| zxid).filter(has_quorum).max().unwrap_or(Zxid::NONE)
}

/// The new voter that has most of the history.
fn successor(core: &Core, learners: &Learners, members: &Membership) -> ServerId {
    let followers = members.voters().filter(|&id| learners.synced_follower(id).is_some());
    followers.max_by_key(|&id| stored_by(core, learners, id)).unwrap_or(core.id)
}

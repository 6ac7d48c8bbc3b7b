//! A learner's side of discovery and synchronisation, from LEADERINFO to UPTODATE.

use super::incoming::IncomingImage;
use super::{Learner, Phase, commit, txn_in};
use crate::config::Membership;
use crate::pipeline::sync::Job;
use crate::proto::Zxid;
use crate::proto::quorum::{Packet, kind};
use crate::storage::OldFiles;
use crate::tree::Database;
use crate::zab::core::{Core, Leave, Resync, Step};
use crate::zab::leader::keeps_its_place;
use crate::zab::learners::Learners;

impl Learner {
    pub(super) fn synchronise(&mut self, core: &mut Core, packet: Packet) -> Step {
        match (&self.phase, packet.kind) {
            (Phase::Introduced, kind::LEADER_INFO) => self.accept_epoch(core, packet.zxid.epoch()),
            (Phase::Agreed, kind::DIFF | kind::TRUNC | kind::SNAP) => {
                tracing::info!(
                    "Leader {} sends a {} at {}",
                    self.leader,
                    kind::sync_name(packet.kind),
                    packet.zxid
                );
                check_cut(core, &packet)?;
                if packet.kind != kind::DIFF {
                    // Watches could not fire for what changes.
                    core.evict_all("this server's history is being replaced");
                }
                self.begin(core, packet.kind, packet.zxid)
            }
            (Phase::Diffing | Phase::Imaging(_), kind::NEW_LEADER) => {
                self.enter_epoch(core, packet)
            }
            (Phase::Diffing | Phase::Imaging(_), _) => self.take_history(core, packet),
            _ => Leave::because(format!(
                "the leader sent a packet of type {} out of turn",
                packet.kind
            )),
        }
    }

    /// Goes on from a phase that waited for the disk.
    pub(super) fn resume_after_disk(&mut self, core: &mut Core) -> Step {
        match &mut self.phase {
            &mut Phase::Accepting { reported_epoch } => {
                self.acknowledge_epoch(core, reported_epoch)
            }
            &mut Phase::Rewinding { to } if core.history.last() <= to => self.start_diff(core),
            Phase::Rewinding { .. } => {
                tracing::warn!(
                    "The snapshots here do not reach back as far as the leader asks; asking for a SNAP"
                );
                self.needs_image_in = Some(core.epochs.accepted);
                self.dial(core);
            }
            Phase::Entering { later } => {
                let later = std::mem::take(later);
                core.links.send(
                    self.link,
                    Packet::bare(kind::ACK, Zxid::epoch_start(core.epochs.current)),
                );
                (self.phase, self.acked) = (Phase::Synced, core.history.committed());
                later.into_iter().try_for_each(|txn| self.log(core, txn))?;
            }
            _ => return Ok(()),
        }
        self.heard = core.now.monotonic;
        Ok(())
    }

    pub(super) fn become_up_to_date(&mut self, core: &mut Core, observers: &mut Learners) -> Step {
        let epoch_start = Zxid::epoch_start(core.epochs.current);
        let before = core.members.active.clone();
        // A Java leader also offers a reconfig that it has only proposed.
        let is_committed =
            |offered: &Membership| offered.version <= core.history.committed().max(epoch_start).0;
        let is_news = self
            .offered
            .take()
            .filter(is_committed)
            .is_some_and(|offered| core.activate_members(offered));
        core.start_serving();
        core.show_members();
        if is_news
            && (self.has_new_role(core)
                || !keeps_its_place(&before, &core.members.active, self.leader))
        {
            return Leave::because(
                "the leader's configuration changes the leader or this server's role",
            );
        }
        core.links.send(self.link, Packet::bare(kind::ACK, epoch_start));
        (observers.proposed, observers.committed) = (core.history.last(), core.history.committed());
        self.phase = Phase::UpToDate;
        let verb = if self.is_observer { "Observing" } else { "Following" };
        tracing::info!(
            "{verb} server {} in epoch {} from {}",
            self.leader,
            core.epochs.current,
            core.history.applied()
        );
        Ok(())
    }

    fn accept_epoch(&mut self, core: &mut Core, epoch: i64) -> Step {
        if epoch < core.epochs.accepted || epoch > i32::MAX.into() {
            return Leave::because(format!(
                "the leader offers epoch {epoch}, and we have accepted {}",
                core.epochs.accepted
            ));
        }
        // An epoch is promised once: a second answer must not count for a second leader.
        let is_new = epoch > core.epochs.accepted;
        if is_new {
            core.accept_epoch(epoch);
        }
        let current = core.history_epoch();
        self.phase = Phase::Accepting { reported_epoch: if is_new { current } else { -1 } };
        if is_new { Ok(()) } else { self.resume_after_disk(core) }
    }

    fn acknowledge_epoch(&mut self, core: &mut Core, reported_epoch: i64) {
        let wants_image = !self.vouches || self.needs_image_in == Some(core.epochs.accepted);
        let last = if wants_image { Zxid::NONE } else { core.history.last() };
        core.links.send(
            self.link,
            Packet::with_data(kind::ACK_EPOCH, last, &(reported_epoch as i32).to_be_bytes()),
        );
        self.phase = Phase::Agreed;
    }

    fn begin(&mut self, core: &mut Core, kind: i32, zxid: Zxid) -> Step {
        match kind {
            kind::SNAP if (0..=core.epochs.accepted).contains(&zxid.epoch()) => {
                self.phase = Phase::Imaging(Box::new(IncomingImage::new(core, zxid)));
            }
            kind::TRUNC if zxid < core.history.last() => self.truncate(core, zxid),
            kind::TRUNC if zxid == core.history.last() => self.start_diff(core),
            kind::DIFF => self.start_diff(core),
            _ => {
                return Leave::because(format!(
                    "the leader's {} at {zxid} does not fit our history",
                    kind::sync_name(kind)
                ));
            }
        }
        Ok(())
    }

    fn truncate(&mut self, core: &mut Core, last: Zxid) {
        let applied = core.history.applied().max(core.shared.state.read().database.fuzzy_until);
        if last >= applied && (core.history.contains(last) || last.counter() == 0) {
            core.history.truncate(last);
            core.disk.push(Job::CutLog(core.history.last()));
        } else {
            core.upkeep.spoil_snapshot();
            core.disk.push(Job::Rewind(last));
        }
        self.phase = Phase::Rewinding { to: last };
    }

    /// All that we hold is now part of the leader's history.
    fn start_diff(&mut self, core: &mut Core) {
        core.history.commit_through(core.history.last());
        self.phase = Phase::Diffing;
    }

    fn take_history(&mut self, core: &mut Core, packet: Packet) -> Step {
        let has_txn =
            matches!(packet.kind, kind::PROPOSAL | kind::INFORM | kind::INFORM_AND_ACTIVATE);
        let commits = matches!(
            packet.kind,
            kind::COMMIT | kind::COMMIT_AND_ACTIVATE | kind::INFORM | kind::INFORM_AND_ACTIVATE
        );
        let txn = if has_txn { Some(txn_in(core, &packet)?) } else { None };
        // A Java leader may repeat what we have, or what its image holds.
        if let Phase::Imaging(image) = &mut self.phase {
            return image.take(core.epochs.accepted, txn, commits.then_some(packet.zxid));
        }
        if let Some(txn) = txn.filter(|txn| txn.zxid() > core.history.committed()) {
            self.log(core, txn)?;
        }
        if commits && packet.zxid > core.history.committed() {
            commit(core, packet.zxid)
        } else {
            Ok(())
        }
    }

    /// Queues the configuration, the history and the epoch, in that order.
    fn enter_epoch(&mut self, core: &mut Core, packet: Packet) -> Step {
        if packet.zxid != Zxid::epoch_start(core.epochs.accepted) {
            return Leave::because(format!(
                "NEWLEADER names {}, which is not the agreed epoch",
                packet.zxid
            ));
        }
        self.offered = packet.data.and_then(|text| Membership::parse(text).ok());
        if self.offered.is_some() {
            core.propose_members(self.offered.clone());
        }
        if let Phase::Imaging(image) =
            std::mem::replace(&mut self.phase, Phase::Entering { later: Vec::new() })
        {
            let (database, later) = image.finish();
            let old_files = fate_of_old_files(core, &database)?;
            core.upkeep.spoil_snapshot();
            core.disk.push(Job::Install { database: Box::new(database), old_files });
            self.phase = Phase::Entering { later };
        }
        core.enter_epoch(core.epochs.accepted);
        Ok(())
    }
}

/// Refuses to lose transactions that no rightful leader can lack.
fn check_cut(core: &Core, sync: &Packet) -> Step {
    let (last, to) = (core.history.last(), sync.zxid);
    // It has yet to commit what we have, and soon will. Or it is not the one who made it.
    let cuts_own_epoch = to < last && last.epoch() == core.epochs.accepted && last.counter() > 0;
    let cuts_commits = sync.kind == kind::TRUNC && to < core.known_committed;
    if sync.kind != kind::DIFF && (cuts_own_epoch || cuts_commits) {
        refuse_cut(last, to)
    } else {
        Ok(())
    }
}

fn refuse_cut<T>(last: Zxid, to: Zxid) -> Step<T> {
    Leave::because(format!(
        "the leader would cut this server's history back from {last} to {to}. If that goes on, \
         the others have begun a new ensemble: stop and empty them, and start them again one at a time"
    ))
}

/// The old files may be the only copy of something, unless the image carries their history on.
fn fate_of_old_files(core: &mut Core, image: &Database) -> Step<OldFiles> {
    let is_stranger = core.shared.state.read().database.is_stranger_to(image);
    if is_stranger && image.last_zxid < core.history.last() {
        refuse_cut(core.history.last(), image.last_zxid)
    } else if core.wants_new_tree() {
        core.resync = Resync::Done;
        Ok(OldFiles::SetAsideAsDiverged)
    } else if is_stranger {
        tracing::warn!("The leader has none of this server's nodes, as if it led another ensemble");
        Ok(OldFiles::SetAside)
    } else {
        Ok(OldFiles::Delete)
    }
}

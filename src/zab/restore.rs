//! Putting an operator's snapshot in place of the history.
//!
//! In an ensemble, the restored state takes a zxid at the far end of the present epoch, which no
//! transaction has. To the protocol it is then a long tail that was never committed: it wins the
//! election that follows and goes to everyone as a SNAP, or loses and is dropped as a whole.

use super::core::Leave;
use super::effect::{Mode, Reply};
use super::{Replica, Role};
use crate::pipeline::sync::Job;
use crate::proto::Zxid;
use crate::proto::quorum::Vote;
use crate::storage::Restoration;

/// Beyond the counter at which a leader begins a new epoch.
const RESTORED_COUNTERS: std::ops::Range<u32> = 0xf800_0000..0xffff_0000;

pub type Restored = Result<(), &'static str>;

impl Replica {
    /// Where a snapshot that reaches `reached` will go on from.
    pub fn zxid_for_restore(&mut self, reached: Zxid) -> Zxid {
        let core = &mut self.core;
        let highest = reached.max(core.history.last());
        if core.is_standalone() {
            // With room for the writes that come while the snapshot is being stored.
            return Zxid::epoch_start(highest.epoch() + 1).next();
        }
        let span = u64::from(RESTORED_COUNTERS.end - RESTORED_COUNTERS.start);
        let counter = u64::from(RESTORED_COUNTERS.start) + (core.random)() % span;
        // A snapshot, or this server, may itself be at the end of an epoch.
        let is_taken = highest.counter() >= RESTORED_COUNTERS.start;
        let epoch = core.epochs.current.max(highest.epoch() + i64::from(is_taken));
        Zxid(Zxid::epoch_start(epoch).0 + counter as i64)
    }

    /// Replies once a quorum has the restored state on disk, or it has been dropped.
    pub fn restore(&mut self, restoration: Restoration, reply: Reply<Restored>) {
        let (zxid, mode) = (restoration.zxid(), self.mode());
        let core = &self.core;
        let is_ahead = zxid > core.history.last() && zxid.epoch() >= core.epochs.accepted;
        if !matches!(mode, Some(Mode::Standalone | Mode::Leader | Mode::Follower)) || !is_ahead {
            return reply(Err("the leader changed during the upload; nothing was restored"));
        }
        let then = core.is_standalone().then_some(Vote { epoch: 0, zxid, leader: core.id });
        self.core.restoring = Some((zxid, reply));
        self.leave_on(Err(Leave { why: "an operator is restoring a snapshot".into(), then }));
        let core = &mut self.core;
        core.upkeep.spoil_snapshot();
        if !core.is_standalone() {
            // A leader gives way to a voter that has promised a later epoch.
            core.accept_epoch(zxid.epoch() + 1);
        }
        core.disk.push(Job::Restore(Box::new(restoration)));
        if !core.is_standalone() {
            core.enter_epoch(zxid.epoch());
        }
    }

    /// A leader keeps its links, unread, until the restored state is stored. Its followers would
    /// otherwise hold the election without it.
    pub(super) fn is_storing_restored_state(&self) -> bool {
        self.core.restoring.is_some() && matches!(self.role, Role::Leaving { .. })
    }
}

//! Syncs that wait. One is answered when all before it is committed, and a quorum has shown that
//! this server still led after the sync came: by echoing a ping, or by storing a later write.

use std::collections::VecDeque;

use crate::proto::Zxid;
use crate::zab::asker::Asker;
use crate::zab::core::Core;
use crate::zab::learners::Learners;

struct Waiting {
    /// What had been proposed when it came.
    after: Zxid,
    /// The first round of pings after it came.
    round: i64,
    asker: Asker,
}

#[derive(Default)]
pub struct Syncs {
    waiting: VecDeque<Waiting>,
    round: i64,
}

impl Syncs {
    pub fn count(&self) -> usize {
        self.waiting.len()
    }

    pub fn add(&mut self, core: &Core, asker: Asker) {
        self.waiting.push_back(Waiting {
            after: core.history.last(),
            round: self.round + 1,
            asker,
        });
    }

    pub fn next_round(&mut self) -> i64 {
        self.round += 1;
        self.round
    }

    /// The oldest sync and its place, if committing `through` would pass it. It must be answered
    /// exactly there: a Java learner hangs if a later write's commit reaches it first.
    pub fn take_overtaken(&mut self, core: &Core, through: Zxid) -> Option<(Zxid, Asker)> {
        let is_overtaken =
            |sync: &mut Waiting| core.history.span(sync.after, through).next().is_some();
        self.waiting.pop_front_if(is_overtaken).map(|sync| (sync.after, sync.asker))
    }

    pub fn answer_confirmed(&mut self, core: &mut Core, learners: &Learners) {
        if self.waiting.back().is_some_and(|sync| sync.round > self.round) {
            learners.ping(core, self.next_round(), false);
        }
        let is_confirmed = |core: &Core, sync: &Waiting| {
            let has_echoed = |id| {
                learners
                    .synced_follower(id)
                    .is_some_and(|follower| follower.ping_round >= sync.round)
            };
            core.history.committed() >= sync.after
                && core.members.is_quorum(|id| id == core.id || has_echoed(id))
        };
        while let Some(sync) = self.waiting.pop_front_if(|sync| is_confirmed(core, sync)) {
            sync.asker.synced(core);
        }
    }
}

//! Proposals and commits on their way to the learners, encoded once for all.

use super::core::Core;
use super::effect::ServerId;
use super::learners::Learners;
use crate::jute::{Jute, Rest};
use crate::proto::quorum::{Activation, Packet, kind};
use crate::proto::txn::Txn;
use crate::proto::{Zxid, op};

impl Learners {
    /// Sends what has been proposed and committed since the last call. `leader` is who leads
    /// after a reconfig among those commits.
    pub fn broadcast(&mut self, core: &mut Core, leader: ServerId) {
        self.send_news(core, leader);
        self.dismiss_if(core, |core, link, learner| {
            (learner.is_streaming() && core.links.backlog(link) > core.limits.learner_backlog)
                .then_some("it does not keep up")
        });
    }

    fn send_news(&mut self, core: &mut Core, leader: ServerId) {
        let history = &core.history;
        let proposals =
            history.span(std::mem::replace(&mut self.proposed, history.last()), history.last());
        let commits = history
            .span(std::mem::replace(&mut self.committed, history.committed()), history.committed());
        let streaming = || self.by_link.iter().filter(|(_, learner)| learner.is_streaming());
        self.for_followers.clear();
        self.for_observers.clear();
        let (mut to_followers, mut to_observers) = (0, 0);
        if streaming().any(|(_, learner)| !learner.is_observer) {
            for txn in proposals {
                to_followers += 1;
                proposal(txn).write(&mut self.for_followers);
            }
            for txn in commits.clone() {
                to_followers += 1;
                match txn.header().op {
                    op::RECONFIG => write_activation(
                        kind::COMMIT_AND_ACTIVATE,
                        txn.zxid(),
                        leader,
                        &[],
                        &mut self.for_followers,
                    ),
                    _ => Packet::bare(kind::COMMIT, txn.zxid()).write(&mut self.for_followers),
                }
            }
        }
        if streaming().any(|(_, learner)| learner.is_observer) {
            for txn in commits {
                to_observers += 1;
                match txn.header().op {
                    op::RECONFIG => write_activation(
                        kind::INFORM_AND_ACTIVATE,
                        txn.zxid(),
                        leader,
                        txn.bytes(),
                        &mut self.for_observers,
                    ),
                    _ => Packet::with_data(kind::INFORM, txn.zxid(), txn.bytes())
                        .write(&mut self.for_observers),
                }
            }
        }
        for (&link, learner) in streaming() {
            let (packets, count) = if learner.is_observer {
                (&self.for_observers, to_observers)
            } else {
                (&self.for_followers, to_followers)
            };
            core.links.write_packets(link, count, |out| out.extend_from_slice(packets));
        }
    }
}

pub(super) fn proposal(txn: &Txn) -> Packet<'_> {
    Packet::with_data(kind::PROPOSAL, txn.zxid(), txn.bytes())
}

fn write_activation(kind: i32, zxid: Zxid, leader: ServerId, txn: &[u8], out: &mut Vec<u8>) {
    Packet::with_data(kind, zxid, &Activation { leader, txn: Rest(txn) }.to_bytes()).write(out);
}

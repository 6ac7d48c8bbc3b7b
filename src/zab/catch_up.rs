//! Bringing one learner up to the committed history, by DIFF, TRUNC or SNAP.
//!
//! The learner has only a cursor here. Bytes are made as its link drains, from the tree, the log
//! or the window, so a slow learner costs a bounded amount of memory however far it is behind.

use super::core::Core;
use super::effect::{Effect, LinkId, ServerId};
use super::learners::Stage;
use crate::jute::Jute;
use crate::metrics::{self, Count};
use crate::pipeline::background::Task;
use crate::proto::Zxid;
use crate::proto::quorum::{Packet, SNAP_SIGNATURE, kind};
use crate::proto::txn::Txn;
use crate::session::Millis;
use crate::tree::Walk;

pub struct CatchUp {
    learner: ServerId,
    /// All up to here has been sent, or is in the image.
    cursor: Zxid,
    step: Source,
    /// Java keeps all of these in its heap until NEWLEADER.
    bytes_from_log: usize,
    /// How far the tree had got when the image was complete.
    fuzzy_until: Zxid,
}

enum Source {
    /// Waiting to hear whether the log can make a DIFF that reaches `through`.
    Probing {
        through: Zxid,
    },
    Image(Walk),
    /// Waiting for the next stretch of the log.
    Log,
    Ready,
    Failed,
}

impl CatchUp {
    /// Whether a learner that is ahead of the commits had better wait than be truncated.
    pub fn should_wait(core: &Core, last: Zxid, stage: Stage, waited: Millis) -> bool {
        let history = &core.history;
        last > history.committed()
            && match stage {
                // It has proposals of ours, which are about to be committed.
                Stage::Established => history.contains(last),
                // Unless the quorum needs it, it will get an image.
                _ => is_risky_cut(history.committed(), last) && waited < core.tick_ms(),
            }
    }

    /// `last` is the end of the learner's history.
    pub fn plan(
        core: &mut Core,
        link: LinkId,
        learner: ServerId,
        last: Zxid,
        stage: Stage,
    ) -> Self {
        let (history, committed) = (&core.history, core.history.committed());
        let mut plan = Self {
            learner,
            cursor: last,
            step: Source::Ready,
            bytes_from_log: 0,
            fuzzy_until: Zxid::ZERO,
        };
        // The start of an epoch stands for all that was committed before it.
        let is_label = last.counter() == 0;
        if last <= Zxid::ZERO {
            // Two servers at zxid 0 need not hold the same tree: snapshots get restored by hand.
            plan.send_image(core, link, None);
        } else if is_risky_cut(committed, last)
            && stage == Stage::Established
            && last.epoch() < core.epochs.current
        {
            // Java must not get an image that is named lower than the end of its log.
            plan.send_image(core, link, Some(Zxid::epoch_start(core.epochs.current)));
        } else if last > committed && !is_label {
            plan.cursor = committed;
            plan.open_with(core, link, kind::TRUNC, committed);
        } else if history.contains(last) || (is_label && last >= history.base()) {
            plan.open_with(core, link, kind::DIFF, committed);
        } else if last < history.base() {
            plan.step = Source::Probing { through: history.base() };
            plan.read_log(core, link);
        } else {
            plan.send_image(core, link, None);
        }
        plan
    }

    pub fn is_image(&self) -> bool {
        matches!(self.step, Source::Image(_))
    }

    /// The logs after this must stay.
    pub fn cursor(&self) -> Zxid {
        self.cursor
    }

    /// Once all that is committed has been sent, gives its last zxid.
    pub fn advance(
        &mut self,
        core: &mut Core,
        link: LinkId,
        progress: &mut Millis,
    ) -> Result<Option<Zxid>, &'static str> {
        while core.links.backlog(link) < core.limits.sync_chunk {
            match &mut self.step {
                Source::Probing { .. } | Source::Log => break,
                Source::Failed => return Err("the log that it needs cannot be read"),
                Source::Image(walk) => {
                    let state = core.shared.state.read();
                    let mut is_complete = Ok(false);
                    core.links.write(link, |out| {
                        is_complete =
                            walk.advance(&state.database.tree, out, core.limits.sync_chunk)
                    });
                    if is_complete.map_err(|_| "the tree was replaced")? {
                        core.links.write(link, |out| SNAP_SIGNATURE.write(out));
                        (self.step, self.fuzzy_until) = (Source::Ready, state.database.last_zxid);
                    }
                }
                // It comes back for a newer image.
                Source::Ready if self.bytes_from_log > core.limits.learner_backlog => {
                    return Err("it does not keep up");
                }
                Source::Ready if self.cursor < core.history.base() => {
                    self.step = Source::Log;
                    self.read_log(core, link);
                }
                Source::Ready => {
                    let committed = core.history.committed();
                    core.links.write(link, |out| {
                        write_committed(
                            core.history.span(self.cursor, committed),
                            self.fuzzy_until,
                            out,
                        )
                    });
                    return Ok(Some(committed));
                }
            }
            *progress = core.now.monotonic;
        }
        Ok(None)
    }

    pub fn log_read(&mut self, core: &mut Core, link: LinkId, txns: Option<Vec<Txn>>) {
        let end = txns.as_ref().and_then(|txns| txns.last()).map(Txn::zxid);
        match (&self.step, end) {
            (&Source::Probing { through }, _) if end != Some(through) => {
                return self.send_image(core, link, None);
            }
            (Source::Probing { .. }, _) => {
                self.open_with(core, link, kind::DIFF, core.history.committed())
            }
            _ => {}
        }
        self.bytes_from_log += txns.iter().flatten().map(|txn| txn.bytes().len()).sum::<usize>();
        core.links.write(link, |out| write_committed(txns.iter().flatten(), self.fuzzy_until, out));
        (self.cursor, self.step) =
            end.map_or((self.cursor, Source::Failed), |end| (end, Source::Ready));
    }

    fn read_log(&self, core: &mut Core, link: LinkId) {
        let span = self.cursor..=core.history.base();
        core.effects.push(Effect::Run(Task::ReadHistory {
            token: link,
            span,
            budget: core.limits.log_diff,
        }));
    }

    fn send_image(&mut self, core: &mut Core, link: LinkId, label: Option<Zxid>) {
        self.cursor = core.history.applied();
        self.open_with(core, link, kind::SNAP, label.unwrap_or(self.cursor));
        let state = core.shared.state.read();
        core.links.write(link, |out| self.step = Source::Image(Walk::begin(&state.database, out)));
    }

    fn open_with(&self, core: &mut Core, link: LinkId, kind: i32, zxid: Zxid) {
        tracing::info!("Sending server {} a {} at {zxid}", self.learner, kind::sync_name(kind));
        metrics::count(if kind == kind::SNAP { Count::Snaps } else { Count::Diffs });
        core.links.send(link, Packet::bare(kind, zxid));
    }
}

/// Whether a learner at `last` may lack the record `to`. Java then keeps one transaction too many.
fn is_risky_cut(to: Zxid, last: Zxid) -> bool {
    last > to && last.counter() != 0 && (to.counter() == 0 || to.epoch() < last.epoch())
}

/// Up to `fuzzy_until` the digests are left out: Java would compare them with a tree that is
/// not yet exact, and report a mismatch.
fn write_committed<'a>(txns: impl Iterator<Item = &'a Txn>, fuzzy_until: Zxid, out: &mut Vec<u8>) {
    for txn in txns {
        let bytes = if txn.zxid() < fuzzy_until { txn.without_digest() } else { txn.bytes() };
        Packet::with_data(kind::PROPOSAL, txn.zxid(), bytes).write(out);
        Packet::bare(kind::COMMIT, txn.zxid()).write(out);
    }
}

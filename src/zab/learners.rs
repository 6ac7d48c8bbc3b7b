//! The servers that learn from this one: a leader's followers and observers, or the observers of
//! a follower. This is their handshake; `catch_up` and then `feed` follow it.

use std::collections::BTreeMap;

use super::catch_up::CatchUp;
use super::core::Core;
use super::effect::{LinkId, Port, ServerId};
use super::feed::proposal;
use crate::auth::IdList;
use crate::jute::{Jute, Malformed};
use crate::metrics::{self, Micros};
use crate::proto::quorum::{ForwardedRequest, LearnerInfo, PROTOCOL_VERSION, Packet, kind};
use crate::proto::{SessionTimeout, Zxid};
use crate::rate_limit::warn_rarely;
use crate::session::Millis;

/// Links that have not yet said who they are. A new one pushes out the oldest.
const MAX_STRANGERS: usize = 64;

/// Epochs rise by one, so a promise this far ahead of ours is corrupt. Going above it could use
/// them up for good.
const MAX_EPOCH_LEAD: i64 = 1 << 16;

pub enum Phase {
    Connected,
    Introduced,
    /// It has been told the epoch.
    Offered,
    Agreed {
        last: Zxid,
    },
    CatchingUp(CatchUp),
    /// NEWLEADER is on its way, and so is all that is proposed from here on.
    Streaming,
    /// It has the history on disk.
    Synced,
    UpToDate,
}

pub struct Learner {
    pub id: ServerId,
    pub port: Port,
    pub is_observer: bool,
    pub accepted_epoch: i64,
    pub config_version: i64,
    pub phase: Phase,
    pub heard: Millis,
    /// Only this link's acknowledgements count: on a new one the learner may truncate.
    pub acked: Zxid,
    /// What was proposed at the last check, and when, until it is acknowledged.
    awaited: (Zxid, Millis),
    pub ping_round: i64,
    pub connected: Micros,
    pub received: u64,
    pub requests: u64,
}

impl Learner {
    pub fn is_streaming(&self) -> bool {
        matches!(self.phase, Phase::Streaming | Phase::Synced | Phase::UpToDate)
    }

    pub fn is_synced_follower(&self) -> bool {
        !self.is_observer && matches!(self.phase, Phase::Synced | Phase::UpToDate)
    }
}

/// What a learner's packet asks of the role.
pub enum Ask<'a> {
    Nothing,
    /// A follower has promised the epoch, and says how far its history goes.
    CountEpoch {
        id: ServerId,
        current_epoch: i64,
        last: Zxid,
    },
    Request(ForwardedRequest<'a>, IdList<'a>),
    Revalidate(SessionTimeout),
    /// Encoded sessions with their timeouts.
    Touch(&'a [u8]),
}

/// How far the role has come, and so how far learners may.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    Offering,
    Syncing,
    Established,
}

#[derive(Default)]
pub struct Learners {
    pub by_link: BTreeMap<LinkId, Learner>,
    /// How far the broadcast has gone.
    pub(super) proposed: Zxid,
    pub(super) committed: Zxid,
    pub(super) for_followers: Vec<u8>,
    pub(super) for_observers: Vec<u8>,
}

impl Learners {
    pub fn accept(&mut self, core: &mut Core, port: Port) -> LinkId {
        let strangers =
            || self.by_link.iter().filter(|(_, learner)| matches!(learner.phase, Phase::Connected));
        if let Some((&oldest, _)) =
            strangers().next().filter(|_| strangers().count() >= MAX_STRANGERS)
        {
            self.dismiss(core, oldest, "too many links have not said who they are");
        }
        let link = core.links.open();
        let learner = Learner {
            id: -1,
            port,
            is_observer: false,
            accepted_epoch: 0,
            config_version: 0,
            phase: Phase::Connected,
            heard: core.now.monotonic,
            acked: Zxid::ZERO,
            awaited: (Zxid::ZERO, 0),
            ping_round: 0,
            connected: metrics::now(),
            received: 0,
            requests: 0,
        };
        self.by_link.insert(link, learner);
        link
    }

    pub fn dismiss(&mut self, core: &mut Core, link: LinkId, why: &str) {
        core.links.close(link);
        match self.by_link.remove(&link) {
            Some(Learner { phase: Phase::Connected, .. }) => {
                warn_rarely!("Closed a link from an unknown peer: {why}")
            }
            Some(learner) => tracing::info!("Closed the link from server {}: {why}", learner.id),
            None => {}
        }
    }

    pub fn dismiss_if(
        &mut self,
        core: &mut Core,
        fault: impl Fn(&Core, LinkId, &Learner) -> Option<&'static str>,
    ) {
        let faulty: Vec<_> = self
            .by_link
            .iter()
            .filter_map(|(&link, learner)| Some((link, fault(core, link, learner)?)))
            .collect();
        for (link, why) in faulty {
            self.dismiss(core, link, why);
        }
    }

    pub fn synced_follower(&self, id: ServerId) -> Option<&Learner> {
        self.by_link.values().find(|learner| learner.id == id && learner.is_synced_follower())
    }

    #[inline]
    pub fn receive<'a>(
        &mut self,
        core: &mut Core,
        link: LinkId,
        packet: Packet<'a>,
    ) -> Result<Ask<'a>, Malformed> {
        let learner = self.by_link.get_mut(&link).ok_or(Malformed)?;
        learner.heard = core.now.monotonic;
        learner.received += 1;
        match (&learner.phase, packet.kind) {
            (Phase::Connected, kind::FOLLOWER_INFO | kind::OBSERVER_INFO) => {
                self.introduce(core, link, packet)?
            }
            (Phase::Offered, kind::ACK_EPOCH) => {
                let current_epoch = packet.payload::<i32>()?.into();
                learner.phase = Phase::Agreed { last: packet.zxid };
                if !learner.is_observer {
                    return Ok(Ask::CountEpoch {
                        id: learner.id,
                        current_epoch,
                        last: packet.zxid,
                    });
                }
            }
            (Phase::Streaming, kind::ACK)
                if packet.zxid == Zxid::epoch_start(core.epochs.current) =>
            {
                learner.phase = Phase::Synced
            }
            // Older releases can acknowledge a proposal before they acknowledge NEWLEADER.
            (_, kind::ACK) if learner.is_streaming() && packet.zxid.counter() != 0 => {
                learner.acked = learner
                    .acked
                    .max(Some(packet.zxid).filter(|&zxid| zxid <= self.proposed).ok_or(Malformed)?);
            }
            (Phase::UpToDate, kind::PING) => {
                learner.ping_round = learner.ping_round.max(packet.zxid.0);
                return Ok(Ask::Touch(packet.data.unwrap_or_default()));
            }
            (Phase::UpToDate, kind::REQUEST) => {
                learner.requests += 1;
                return Ok(Ask::Request(packet.payload()?, packet.identities));
            }
            (Phase::UpToDate, kind::REVALIDATE) => return Ok(Ask::Revalidate(packet.payload()?)),
            (Phase::Synced | Phase::UpToDate, _) => {}
            _ => return Err(Malformed),
        }
        Ok(Ask::Nothing)
    }

    fn introduce(
        &mut self,
        core: &mut Core,
        link: LinkId,
        packet: Packet,
    ) -> Result<(), Malformed> {
        let info: LearnerInfo = packet.payload()?;
        let is_observer = packet.kind == kind::OBSERVER_INFO;
        let is_welcome = info.protocol_version >= PROTOCOL_VERSION
            && info.id != core.id
            && (0..core.epochs.accepted + MAX_EPOCH_LEAD).contains(&packet.zxid.epoch())
            && (is_observer || self.by_link[&link].port == Port::Quorum);
        if !is_welcome {
            return Err(Malformed);
        }
        // Observers may all share the id that stands for none.
        let is_same = |other: &Learner| {
            other.id == info.id && info.id != i64::MAX && !matches!(other.phase, Phase::Connected)
        };
        self.dismiss_if(core, |_, _, other| is_same(other).then_some("it has connected again"));
        let learner = self.by_link.get_mut(&link).expect("not among those dismissed");
        (learner.id, learner.is_observer, learner.phase) =
            (info.id, is_observer, Phase::Introduced);
        (learner.accepted_epoch, learner.config_version) =
            (packet.zxid.epoch(), info.config_version.0.unwrap_or(0));
        Ok(())
    }

    /// DIFFs, then SNAPs.
    fn syncs_under_way(&self) -> [usize; 2] {
        let mut counts = [0; 2];
        for learner in self.by_link.values() {
            if let Phase::CatchingUp(catch_up) = &learner.phase {
                counts[usize::from(catch_up.is_image())] += 1;
            }
        }
        counts
    }

    /// Takes each learner on `port` as far as `stage` allows.
    pub fn advance(&mut self, core: &mut Core, port: Port, stage: Stage) {
        let (mut failed, mut under_way) = (Vec::new(), self.syncs_under_way());
        let throttles = &core.shared.config.throttles;
        let (most_snaps, most_diffs) = (throttles.snap_syncs, throttles.diff_syncs);
        for (&link, learner) in self.by_link.iter_mut().filter(|(_, learner)| learner.port == port)
        {
            match learner.phase {
                Phase::Introduced if learner.config_version > core.members.newest().version => {
                    failed.push((link, "it has a later configuration"));
                }
                Phase::Introduced => {
                    let epoch = Zxid::epoch_start(core.epochs.accepted);
                    core.links.send(
                        link,
                        Packet::with_data(
                            kind::LEADER_INFO,
                            epoch,
                            &PROTOCOL_VERSION.to_be_bytes(),
                        ),
                    );
                    learner.phase = Phase::Offered;
                }
                // Its silence while it waits is our doing.
                Phase::Agreed { .. }
                    if learner.is_observer
                        && (under_way[1] >= most_snaps || under_way[0] >= most_diffs) =>
                {
                    learner.heard = core.now.monotonic
                }
                Phase::Agreed { last }
                    if stage >= Stage::Syncing
                        && !CatchUp::should_wait(core, last, stage, core.since(learner.heard)) =>
                {
                    let plan = CatchUp::plan(core, link, learner.id, last, stage);
                    under_way[usize::from(plan.is_image())] += 1;
                    learner.phase = Phase::CatchingUp(plan);
                }
                Phase::Synced if stage == Stage::Established => {
                    core.links.send(link, Packet::bare(kind::UP_TO_DATE, Zxid::NONE));
                    ping(core, link, 0);
                    learner.phase = Phase::UpToDate;
                    tracing::info!("Server {} is up to date", learner.id);
                }
                _ => {}
            }
            if let Phase::CatchingUp(catch_up) = &mut learner.phase {
                match catch_up.advance(core, link, &mut learner.heard) {
                    Ok(Some(sent)) => start_streaming(core, link, learner, sent, stage),
                    Ok(None) => {}
                    Err(why) => failed.push((link, why)),
                }
            }
        }
        for (link, why) in failed {
            self.dismiss(core, link, why);
        }
    }

    pub fn ping(&self, core: &mut Core, round: i64, with_observers: bool) {
        for (&link, learner) in &self.by_link {
            if matches!(learner.phase, Phase::UpToDate) && (with_observers || !learner.is_observer)
            {
                ping(core, link, round);
            }
        }
    }

    /// Does not count time in which this server could not have heard anyone.
    pub fn excuse(&mut self, pause: Millis, now: Millis) {
        for learner in self.by_link.values_mut() {
            learner.heard = now.min(learner.heard + pause);
            learner.awaited.1 = now.min(learner.awaited.1 + pause);
        }
    }

    pub fn dismiss_silent(&mut self, core: &mut Core) {
        for learner in self.by_link.values_mut() {
            if !learner.is_synced_follower() || learner.acked >= learner.awaited.0 {
                learner.awaited = (self.proposed, core.now.monotonic);
            }
        }
        self.dismiss_if(core, |core, _, learner| {
            let settings = &core.settings;
            let limit = if matches!(learner.phase, Phase::UpToDate) {
                settings.sync_limit_ms
            } else {
                settings.init_limit_ms
            };
            if core.since(learner.heard) > limit {
                Some("it has been silent for too long")
            } else {
                (core.since(learner.awaited.1) > limit)
                    .then_some("it has left a proposal unacknowledged for too long")
            }
        });
    }
}

/// Learners echo the zxid field, so it can carry the number of a round.
fn ping(core: &mut Core, link: LinkId, round: i64) {
    core.links.send(link, Packet::bare(kind::PING, Zxid(round)));
}

/// Uncommitted proposals go after NEWLEADER: some Java releases abandon the sync otherwise.
fn start_streaming(
    core: &mut Core,
    link: LinkId,
    learner: &mut Learner,
    committed: Zxid,
    stage: Stage,
) {
    // A learner activates this configuration at UPTODATE, so it must be committed by then.
    let members =
        if stage == Stage::Established { &core.members.active } else { core.members.newest() };
    let epoch = Zxid::epoch_start(core.epochs.current);
    core.links
        .send(link, Packet::with_data(kind::NEW_LEADER, epoch, members.to_string().as_bytes()));
    if !learner.is_observer {
        let uncommitted = core.history.span(committed, core.history.last());
        core.links.write(link, |out| uncommitted.for_each(|txn| proposal(txn).write(out)));
    }
    (learner.phase, learner.acked, learner.heard) =
        (Phase::Streaming, committed, core.now.monotonic);
    learner.awaited = (committed, core.now.monotonic);
}

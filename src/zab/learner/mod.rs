//! The role of a follower or an observer: find the leader, take its history, then stay in step.

mod forward;
mod incoming;
mod synchronise;

use bytes::Buf;

pub use forward::Forwarding;

use super::core::{Core, Leave, Resync, Step};
use super::effect::{Effect, LinkId, Port, ServerId};
use super::election::Election;
use super::learners::{Learners, Stage};
use crate::config::{Endpoint, Membership};
use crate::jute::{Jute, Trailing, take_next};
use crate::metrics::Sample;
use crate::proto::quorum::{Activation, LearnerInfo, PROTOCOL_VERSION, Packet, Vote, kind};
use crate::proto::txn::{Txn, TxnBody};
use crate::proto::{Zxid, op};
use crate::session::Millis;
use incoming::IncomingImage;

/// A Java leader opens its port only after its own election has ended.
const REDIAL_WAIT: Millis = 20;
const REDIAL_FOR: Millis = 1500;

enum Phase {
    Dialling {
        redial_at: Option<Millis>,
    },
    /// Until the leader names its epoch.
    Introduced,
    /// Until the disk has the promise.
    Accepting {
        reported_epoch: i64,
    },
    /// Until DIFF, TRUNC or SNAP.
    Agreed,
    /// Until the disk has gone back to `to`.
    Rewinding {
        to: Zxid,
    },
    /// Until NEWLEADER, building a new state on the side.
    Imaging(Box<IncomingImage>),
    /// Until NEWLEADER, adding to the log.
    Diffing,
    /// Until the disk has the history and the epoch. `later` are proposals that came with an image.
    Entering {
        later: Vec<Txn>,
    },
    /// Until UPTODATE.
    Synced,
    UpToDate,
}

pub struct Learner {
    pub leader: ServerId,
    /// The server that it dialled: the leader, or an observer master.
    pub source: ServerId,
    pub is_observer: bool,
    pub link: LinkId,
    pub forwarding: Forwarding,
    phase: Phase,
    /// Whether our history may count towards the leader's quorum.
    vouches: bool,
    /// Set when a TRUNC cannot be carried out: in this epoch we ask for a SNAP.
    needs_image_in: Option<i64>,
    /// The configuration in NEWLEADER.
    offered: Option<Membership>,
    acked: Zxid,
    began: Millis,
    heard: Millis,
    dials: usize,
}

impl Learner {
    pub fn new(core: &mut Core, leader: ServerId, vouches: bool) -> Self {
        let mut learner = Self {
            leader,
            source: leader,
            is_observer: core.members.is_observer(core.id),
            link: 0,
            forwarding: Forwarding::new(core),
            phase: Phase::Dialling { redial_at: None },
            vouches,
            needs_image_in: None,
            offered: None,
            acked: Zxid::ZERO,
            began: core.now.monotonic,
            heard: core.now.monotonic,
            dials: (core.random)() as u8 as usize,
        };
        learner.dial(core);
        learner
    }

    pub fn is_up_to_date(&self) -> bool {
        matches!(self.phase, Phase::UpToDate)
    }

    pub fn deadline(&self) -> Option<Millis> {
        match self.phase {
            Phase::Dialling { redial_at } => redial_at,
            _ => None,
        }
    }

    fn dial(&mut self, core: &mut Core) {
        self.dials += 1;
        let masters: Vec<_> =
            core.members.active.voters().filter(|&voter| voter != self.leader).collect();
        let master_port =
            core.settings.observer_master_port.filter(|_| self.is_observer && !masters.is_empty());
        let server =
            if master_port.is_some() { masters[self.dials % masters.len()] } else { self.leader };
        let listed =
            core.members.member(server).map(|member| member.quorum_endpoints()).unwrap_or_default();
        let addresses = listed
            .into_iter()
            .map(|address| Endpoint { port: master_port.unwrap_or(address.port), ..address })
            .collect();
        core.links.close(self.link);
        self.source = server;
        (self.link, self.phase) = (core.links.open(), Phase::Dialling { redial_at: None });
        core.effects.push(Effect::Dial { link: self.link, server, addresses });
    }

    pub fn link_opened(&mut self, core: &mut Core) {
        let info = LearnerInfo {
            id: core.id,
            protocol_version: PROTOCOL_VERSION,
            config_version: Trailing(Some(core.members.active.version)),
        };
        let kind = if self.is_observer { kind::OBSERVER_INFO } else { kind::FOLLOWER_INFO };
        core.links.send(
            self.link,
            Packet::with_data(kind, Zxid::epoch_start(core.epochs.accepted), &info.to_bytes()),
        );
        (self.phase, self.heard) = (Phase::Introduced, core.now.monotonic);
    }

    pub fn link_closed(&mut self, core: &mut Core, why: &str) -> Step {
        let is_early = matches!(self.phase, Phase::Dialling { .. } | Phase::Introduced);
        if is_early && core.since(self.began) < REDIAL_FOR.min(core.settings.connect_limit_ms) {
            self.phase = Phase::Dialling { redial_at: Some(core.now.monotonic + REDIAL_WAIT) };
            return Ok(());
        }
        Leave::because(format!("the link to leader {} ended: {why}", self.leader))
    }

    pub fn heard_from_leader(&mut self, core: &Core) {
        self.heard = core.now.monotonic;
    }

    pub fn advance(
        &mut self,
        core: &mut Core,
        learners: &mut Learners,
        election: &mut Election,
    ) -> Step {
        if matches!(self.phase, Phase::Dialling { .. } | Phase::Introduced)
            && election.is_lost(self.leader)
        {
            return Leave::because(format!("server {} is not going to lead", self.leader));
        }
        if self.deadline().is_some_and(|at| core.now.monotonic >= at) {
            self.dial(core);
        }
        if core.disk.is_idle() {
            self.resume_after_disk(core)?;
        }
        let (link, was_up_to_date) = (self.link, self.is_up_to_date());
        let mut input = core.links.take_input(link);
        let mut rest = &input[..];
        let (last, committed) = (core.history.last(), core.history.committed());
        let outcome = self.consume(core, learners, &mut rest);
        if was_up_to_date {
            core.record_ages(Sample::AgeWhenReceived, last, core.history.last());
            core.record_ages(Sample::AgeAtCommit, committed, core.history.committed());
        }
        input.advance(input.len() - rest.len());
        core.links.return_input(link, input);
        if self.is_up_to_date() {
            // Also when the role ends here: these commits are as good as any.
            self.publish(core, learners, self.leader);
        }
        outcome?;
        if self.is_up_to_date() {
            learners.advance(core, Port::ObserverMaster, Stage::Established);
            if !was_up_to_date {
                election.enter_epoch(core, core.epochs.current);
            }
        }
        self.acknowledge(core);
        Ok(())
    }

    /// Runs twice a tick.
    pub fn tick(&mut self, core: &mut Core, learners: &Learners, pause: Millis) -> Step {
        learners.ping(core, 0, true);
        self.forwarding.forget_ended_sessions(core);
        self.heard = (self.heard + pause).min(core.now.monotonic);
        let limit = if self.is_up_to_date() {
            core.settings.sync_limit_ms
        } else {
            core.settings.init_limit_ms
        };
        if core.since(self.heard) > limit {
            return Leave::because(format!(
                "leader {} has been silent for {limit} ms",
                self.leader
            ));
        }
        if self.is_up_to_date() && core.resync == Resync::Untried && core.wants_new_tree() {
            core.resync = Resync::LeftTheLeader;
            return Leave::because(
                "this server's tree differs from the leader's, so it needs a SNAP",
            );
        }
        Ok(())
    }

    /// Handles packets until they run out or the disk must be waited for.
    fn consume(&mut self, core: &mut Core, learners: &mut Learners, input: &mut &[u8]) -> Step {
        loop {
            match &mut self.phase {
                Phase::Dialling { .. }
                | Phase::Accepting { .. }
                | Phase::Rewinding { .. }
                | Phase::Entering { .. } => return Ok(()),
                Phase::Imaging(image) => match image.is_loaded() || image.load(input)? {
                    true => {}
                    false => return Ok(()),
                },
                _ => {}
            }
            let Some(packet) = take_next::<Packet>(input, core.packet_limit())? else {
                return Ok(());
            };
            match self.phase {
                Phase::Synced | Phase::UpToDate => self.follow(core, learners, packet)?,
                _ => self.synchronise(core, packet)?,
            }
        }
    }

    #[inline]
    fn follow(&mut self, core: &mut Core, learners: &mut Learners, packet: Packet) -> Step {
        match packet.kind {
            kind::PROPOSAL => self.log_packet(core, &packet)?,
            kind::COMMIT => commit(core, packet.zxid)?,
            kind::INFORM => {
                self.log_packet(core, &packet)?;
                commit(core, packet.zxid)?;
            }
            kind::COMMIT_AND_ACTIVATE | kind::INFORM_AND_ACTIVATE => {
                if packet.kind == kind::INFORM_AND_ACTIVATE {
                    self.log_packet(core, &packet)?;
                }
                let members = core.history.first_uncommitted().and_then(members_in);
                commit(core, packet.zxid)?;
                let leader = packet.payload::<Activation>()?.leader;
                if self.is_up_to_date() {
                    self.publish(core, learners, leader);
                }
                if members.is_some_and(|members| core.activate_members(members))
                    && (leader != self.leader || self.has_new_role(core))
                {
                    let then = Some(Vote { epoch: core.epochs.current, zxid: packet.zxid, leader });
                    return Err(Leave {
                        why: "a reconfig has changed the leader or this server's role".into(),
                        then,
                    });
                }
            }
            kind::UP_TO_DATE if !self.is_up_to_date() => self.become_up_to_date(core, learners)?,
            kind::PING if self.is_up_to_date() => {
                self.forwarding.answer_ping(core, self.link, packet.zxid)
            }
            kind::REVALIDATE => self.forwarding.revalidated(core, self.link, packet.payload()?)?,
            kind::SYNC if self.is_up_to_date() => {
                self.publish(core, learners, self.leader);
                self.forwarding.synced(core)?;
            }
            _ => {}
        }
        Ok(())
    }

    #[inline]
    fn log_packet(&mut self, core: &mut Core, packet: &Packet) -> Step {
        let txn = txn_in(core, packet)?;
        self.log(core, txn)
    }

    #[inline]
    fn log(&mut self, core: &mut Core, txn: Txn) -> Step {
        let (zxid, last) = (txn.zxid(), core.history.last());
        if !zxid.follows(last) || zxid.epoch() > core.epochs.accepted {
            return Leave::because(format!("the leader sent {zxid} after {last}"));
        }
        if let Some(members) = members_in(&txn) {
            core.propose_members(Some(members));
        }
        let writer = self.forwarding.writer_of(core, &txn.header());
        core.log(txn, writer);
        Ok(())
    }

    fn publish(&self, core: &mut Core, observers: &mut Learners, leader: ServerId) {
        observers.broadcast(core, leader);
        core.apply_committed();
    }

    /// Only what the disk has, and each zxid by itself, as a Java leader needs.
    fn acknowledge(&mut self, core: &mut Core) {
        if matches!(self.phase, Phase::Synced | Phase::UpToDate)
            && core.history.durable > self.acked
        {
            let stored = core.history.span(
                std::mem::replace(&mut self.acked, core.history.durable),
                core.history.durable,
            );
            if !self.is_observer {
                core.links.write(self.link, |out| {
                    stored.for_each(|txn| Packet::bare(kind::ACK, txn.zxid()).write(out))
                });
            }
        }
    }

    fn has_new_role(&self, core: &Core) -> bool {
        core.members.is_observer(core.id) != self.is_observer
    }
}

#[inline]
fn commit(core: &mut Core, zxid: Zxid) -> Step {
    if core.history.first_uncommitted().map(Txn::zxid) != Some(zxid) {
        return Leave::because(format!("the leader committed {zxid} out of turn"));
    }
    core.history.commit_through(zxid);
    Ok(())
}

#[inline]
fn txn_in(core: &mut Core, packet: &Packet) -> Step<Txn> {
    let bytes = match packet.kind {
        kind::INFORM_AND_ACTIVATE => packet.payload::<Activation>()?.txn.0,
        _ => packet.data.unwrap_or_default(),
    };
    Ok(core.arena.decode(bytes)?)
}

/// The configuration that a reconfig transaction proposes.
#[inline]
fn members_in(txn: &Txn) -> Option<Membership> {
    match (txn.header().op == op::RECONFIG).then(|| txn.view().body)? {
        TxnBody::SetData(config) => Membership::parse(config.data?).ok(),
        _ => None,
    }
}

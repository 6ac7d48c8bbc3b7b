//! Fast leader election. Each server votes for the best history that it has heard of, and decides
//! when a quorum votes as it does, or when a quorum already follows a leader.
//!
//! An election only picks a likely leader. Safety comes from discovery, with one exception: the
//! rule for when an unproven member may count.

use std::collections::{BTreeMap, BTreeSet};

use super::core::Core;
use super::effect::{Effect, ServerId};
use crate::proto::Zxid;
use crate::proto::quorum::{Notification, PeerState, Vote};
use crate::rate_limit::warn_rarely;
use crate::session::Millis;

/// How long a quorum waits for a better vote from a voter that may be up. Java waits as long.
const FINALIZE_WAIT: Millis = 200;
/// Java decides only after [`FINALIZE_WAIT`] of silence, which resending must leave room for.
const RESEND_WAIT: std::ops::RangeInclusive<Millis> = 400..=1600;
/// A vote that came this shortly before our election began is taken as part of it.
const RECENT: Millis = 500;
/// The same question is not answered twice in this time, which ends any exchange of answers.
const ECHO_WAIT: Millis = 50;

const NO_VOTE: Vote = Vote { epoch: i64::MIN, zxid: Zxid(i64::MIN), leader: i64::MIN };

#[derive(Clone, Copy)]
struct Heard {
    said: Notification,
    at: Millis,
}

pub struct Decision {
    pub vote: Vote,
    /// Whether this server's history may count towards the leader's quorum.
    pub vouches: bool,
}

#[derive(Default)]
pub struct Election {
    /// Our state, vote and round. None between roles, when we have nothing to say.
    ours: Option<Notification>,
    round: i64,
    /// The last word of each server to which there is a link.
    latest: BTreeMap<ServerId, Heard>,
    answered: BTreeMap<ServerId, Heard>,
    linked: BTreeSet<ServerId>,
    down: BTreeSet<ServerId>,
    announced: Option<Notification>,
    is_skipped: bool,
    resend_at: Millis,
    resend_wait: Millis,
    decide_at: Option<Millis>,
    /// The vote and round in which we last helped to elect a leader.
    backed: Option<(Vote, i64)>,
}

fn own_vote(core: &Core) -> Vote {
    Vote { epoch: core.history_epoch(), zxid: core.history.last(), leader: core.id }
}

fn first_vote(core: &Core) -> Vote {
    if core.members.active.is_voter(core.id) { own_vote(core) } else { NO_VOTE }
}

fn counts(said: &Notification) -> bool {
    said.vote.zxid >= Zxid::ZERO
}

impl Election {
    /// The log must be at rest, so that the vote names its true end.
    pub fn begin(&mut self, core: &mut Core) {
        assert!(core.disk.is_idle());
        (self.round, self.is_skipped) = (self.round.saturating_add(1), false);
        self.ours = Some(Notification {
            state: PeerState::Looking,
            vote: first_vote(core),
            round: self.round,
        });
        self.latest.retain(|_, heard| {
            heard.said.state == PeerState::Looking && core.since(heard.at) <= RECENT
        });
        (self.announced, self.decide_at, self.resend_wait) = (None, None, *RESEND_WAIT.start());
    }

    /// Tells those who ask, and those who are listening, which leader we have.
    pub fn settle(&mut self, core: &mut Core, state: PeerState, vote: Vote) {
        let ours = Notification { state, vote, round: self.round };
        if self.ours.replace(ours) != Some(ours) && state != PeerState::Observing {
            for server in self.linked.clone() {
                self.tell(core, server);
            }
        }
    }

    /// Once a leader is established, votes for it carry its epoch.
    pub fn enter_epoch(&mut self, core: &mut Core, epoch: i64) {
        if let Some(ours) = self.ours {
            self.settle(core, ours.state, Vote { epoch, ..ours.vote });
        }
    }

    pub fn fall_silent(&mut self) {
        self.ours = None;
    }

    /// For a leader that a reconfig named, with no election.
    pub fn skip(&mut self) {
        self.is_skipped = true;
    }

    pub fn link_up(&mut self, core: &mut Core, server: ServerId) {
        self.linked.insert(server);
        self.down.remove(&server);
        self.tell(core, server);
    }

    pub fn link_down(&mut self, server: ServerId) {
        self.linked.remove(&server);
        self.latest.remove(&server);
        self.answered.remove(&server);
        // Only members are waited for, and strangers must not make the set grow.
        if server >= 0 {
            self.down.insert(server);
        }
    }

    fn is_down(&self, server: ServerId) -> bool {
        self.down.contains(&server)
    }

    pub fn hear(&mut self, core: &mut Core, server: ServerId, said: Notification) {
        tracing::debug!("Server {server} says {said:?}");
        let heard = Heard { said, at: core.now.monotonic };
        self.latest.insert(server, heard);
        self.down.retain(|&down| core.members.member(down).is_some());
        let Some(ours) = self.ours else { return };
        let is_behind = said.round < ours.round
            || (said.round == ours.round && said.vote < ours.vote)
            || !counts(&said);
        let needs_answer = said.state == PeerState::Looking
            && (ours.state != PeerState::Looking || is_behind || !core.members.is_voter(server));
        let is_echo = self
            .answered
            .get(&server)
            .is_some_and(|last| last.said == said && core.since(last.at) < ECHO_WAIT);
        if needs_answer && !is_echo {
            self.answered.insert(server, heard);
            self.tell(core, server);
        }
    }

    /// Whether a server cannot be expected to join the leader whom we settled on. After a reconfig
    /// there is no telling: Java drops its election links, and sends old votes on the new ones.
    pub fn is_lost(&self, server: ServerId) -> bool {
        !self.is_skipped && (self.is_down(server) || self.has_moved_on(server))
    }

    fn has_moved_on(&self, server: ServerId) -> bool {
        let (Some(ours), Some(Heard { said, .. })) = (self.ours, self.latest.get(&server)) else {
            return false;
        };
        match said.state {
            // It abstains, and a leader that has already settled cannot change its mind.
            PeerState::Looking if ours.state == PeerState::Leading && !counts(said) => true,
            PeerState::Looking => {
                said.round > ours.round
                    || (counts(said) && (said.round < ours.round || said.vote > ours.vote))
            }
            _ => said.vote.leader != ours.vote.leader,
        }
    }

    pub fn deadline(&self) -> Millis {
        self.decide_at.unwrap_or(self.resend_at)
    }

    /// Draws the consequences of all that has been heard.
    pub fn advance(&mut self, core: &mut Core) -> Option<Decision> {
        let awaited = self.leader_that_awaits_us();
        if let Some(said) = awaited.or_else(|| self.established_leader(core)) {
            (self.round, self.backed) = (said.round.max(0), None);
            let vouches = awaited.is_some() || !(core.epochs.unproven || core.wants_new_tree());
            return Some(Decision { vote: said.vote, vouches });
        }
        let ours = self.reconsider(core);
        let now = core.now.monotonic;
        let outward = self.outward(core, ours);
        let is_news = self.announced.replace(outward) != Some(outward);
        if is_news {
            self.decide_at = None;
        }
        let agrees = |server| server == core.id || self.agrees(server, ours);
        let has_quorum = counts(&outward) && core.members.is_quorum(agrees);
        let is_complete = core
            .members
            .possible_voters()
            .all(|voter| agrees(voter) || self.is_down(voter))
            || self.said_by(ours.vote.leader).is_some_and(|said| said.state == PeerState::Leading);
        self.decide_at = has_quorum.then(|| self.decide_at.unwrap_or(now + FINALIZE_WAIT));
        if is_news || (!has_quorum && now >= self.resend_at) {
            self.announce(core, is_news);
        }
        self.decide_at.filter(|&at| is_complete || now >= at)?;
        self.backed = Some((ours.vote, ours.round));
        Some(Decision { vote: ours.vote, vouches: true })
    }

    /// One that we elected and gave up on too soon, as when Java replaces its election link. Java
    /// would wait for us until `initLimit`. Its vote changes once it is established.
    fn leader_that_awaits_us(&self) -> Option<Notification> {
        let (vote, round) = self.backed?;
        let claim = Notification { state: PeerState::Leading, vote, round };
        (self.said_by(vote.leader) == Some(&claim)).then_some(claim)
    }

    fn said_by(&self, server: ServerId) -> Option<&Notification> {
        self.latest.get(&server).map(|heard| &heard.said)
    }

    fn established_leader(&self, core: &Core) -> Option<Notification> {
        let claims = self.latest.iter().filter(|(server, heard)| {
            heard.said.state == PeerState::Leading && heard.said.vote.leader == **server
        });
        let is_backed = |claim: &Notification| {
            let backs = |said: &Notification| {
                matches!(said.state, PeerState::Following | PeerState::Leading)
                    && (said.vote.leader, said.vote.epoch) == (claim.vote.leader, claim.vote.epoch)
            };
            core.members.is_voter(claim.vote.leader)
                && core.members.active.is_quorum(|server| self.said_by(server).is_some_and(backs))
        };
        claims.map(|(_, heard)| heard.said).find(is_backed)
    }

    /// Moves to the latest round, and to the best vote in it.
    fn reconsider(&mut self, core: &Core) -> Notification {
        let mut ours = self.ours.expect("an election is under way");
        let is_valid = |(server, heard): &(&ServerId, &Heard)| {
            counts(&heard.said)
                && core.members.is_voter(**server)
                && core.members.may_lead(heard.said.vote.leader)
        };
        let valid = self.latest.iter().filter(is_valid).map(|(_, heard)| heard.said);
        let looking = valid.filter(|said| said.state == PeerState::Looking);
        // A server that is not a member backs the best too: a reconfig that it has not heard of
        // may have made it a voter whom the others need.
        if core.members.is_observer(core.id) && !core.members.is_voter(core.id) {
            return ours;
        }
        self.round = looking.clone().map(|said| said.round).fold(self.round, i64::max);
        // Nobody takes up the round of a vote that does not count, so its sender goes by any round.
        let takes_any_round = core.epochs.unproven || ours.vote == NO_VOTE;
        let is_afresh = self.round > ours.round || takes_any_round;
        let candidates = looking
            .filter(|said| said.round == self.round || takes_any_round)
            .map(|said| said.vote);

        let standing =
            if is_afresh && !self.has_company(ours) { first_vote(core) } else { ours.vote };
        (ours.vote, ours.round) = (candidates.fold(standing, Vote::max), self.round);
        // A voter of the pending configuration alone stands only if the others' choice could not
        // lead it, since not all of them may know it yet. It must never back such a choice first.
        let own = own_vote(core);
        if core.members.is_voter(core.id)
            && (own.epoch, own.zxid) > (ours.vote.epoch, ours.vote.zxid)
            && !core.members.active.is_voter(core.id)
            && ours.vote != NO_VOTE
        {
            ours.vote = own;
        }
        *self.ours.insert(ours)
    }

    fn agrees(&self, server: ServerId, ours: Notification) -> bool {
        self.said_by(server).is_some_and(|said| (said.vote, said.round) == (ours.vote, ours.round))
    }

    /// Whether someone has settled on our vote in the present round.
    fn has_company(&self, ours: Notification) -> bool {
        self.latest
            .values()
            .any(|Heard { said, .. }| (said.vote, said.round) == (ours.vote, self.round))
    }

    /// An unproven member may have acknowledged writes that it has lost. It counts only if it has
    /// heard every voter and backs the best, or if it sees a quorum of a brand-new ensemble.
    fn may_count(&self, core: &Core, ours: Notification) -> bool {
        let others = || core.members.voters().into_iter().filter(|&voter| voter != core.id);
        // A settled voter's vote says nothing of its log, unless it settled just now, with us.
        let is_telling = |said: &&Notification| {
            said.state == PeerState::Looking || (said.vote, said.round) == (ours.vote, ours.round)
        };
        let backs_best_of_all = others().all(|voter| {
            self.said_by(voter)
                .filter(is_telling)
                .is_some_and(|said| !counts(said) || said.vote <= ours.vote)
        });
        let is_brand_new = others()
            .filter_map(|voter| self.said_by(voter))
            .all(|said| is_telling(&said) && said.vote.zxid <= Zxid::ZERO)
            && core
                .members
                .is_quorum(|server| server == core.id || self.latest.contains_key(&server));
        let someone_counts = || others().any(|voter| self.said_by(voter).is_some_and(counts));
        if core.epochs.has_lost_history {
            // Every committed write is with someone who counts, unless the rest make a quorum.
            let is_blank = |server| server == core.id || !self.said_by(server).is_some_and(counts);
            backs_best_of_all && !core.members.is_quorum(is_blank)
        } else if core.shared.config.storage.create_database || core.epochs.may_found {
            backs_best_of_all || is_brand_new
        } else {
            backs_best_of_all && someone_counts()
        }
    }

    fn outward(&self, core: &Core, ours: Notification) -> Notification {
        let abstains = ours.state == PeerState::Looking
            && ours.vote != NO_VOTE
            && core.epochs.unproven
            && !self.may_count(core, ours);
        if abstains {
            Notification { vote: Vote { epoch: 0, zxid: Zxid::NONE, leader: core.id }, ..ours }
        } else {
            ours
        }
    }

    fn announce(&mut self, core: &mut Core, is_news: bool) {
        if !is_news {
            self.resend_wait = (self.resend_wait * 2).min(*RESEND_WAIT.end());
            let sees_history = self.latest.values().any(|heard| heard.said.vote.zxid > Zxid::ZERO);
            let abstains = self.announced.is_some_and(|said| said.vote.zxid == Zxid::NONE);
            if abstains && core.epochs.has_lost_history {
                warn_rarely!(
                    "This server has lost its history, so it helps to elect a leader only once every voter is up and most have theirs. \
                     If that cannot be, stop it: `rookery repair` shows what can be saved"
                );
            } else if abstains && (sees_history || !core.shared.config.storage.create_database) {
                warn_rarely!(
                    "This server started with no history, so it helps to elect a leader only once every voter is up. \
                     To override that, at the risk of losing writes, put a file named initialize in dataDir, empty, and restart"
                );
            }
        }
        self.resend_at = core.now.monotonic + self.resend_wait;
        for voter in
            core.members.voters().into_iter().filter(|&voter| voter != core.id).collect::<Vec<_>>()
        {
            self.tell(core, voter);
        }
    }

    fn tell(&self, core: &mut Core, server: ServerId) {
        if let Some(ours) = self.ours {
            let (active, pending) = (
                core.members.active.to_string(),
                core.members.pending.as_ref().map(ToString::to_string),
            );
            let notification = self
                .outward(core, ours)
                .encode(active.as_bytes(), pending.as_deref().map(str::as_bytes));
            core.effects.push(Effect::Notify { server, notification });
        }
    }
}

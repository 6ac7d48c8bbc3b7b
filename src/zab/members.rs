//! The configuration in force, and the one that a reconfig has proposed.

use std::collections::BTreeSet;

use super::core::Core;
use super::effect::{Effect, ServerId};
use crate::config::{Config, Member, Membership};
use crate::pipeline::sync::Job;
use crate::proto::Zxid;

pub struct Members {
    pub active: Membership,
    /// From its proposal to its commit, decisions need a quorum of this one too.
    pub pending: Option<Membership>,
    /// One that only others have had proposed. It binds nothing, but it says where to find a new
    /// voter who is so far ahead that it must lead.
    rumoured: Option<Membership>,
}

impl Members {
    /// A standalone server is the one voter of an ensemble that nobody can reach.
    pub fn new(config: &Config) -> Self {
        match &config.ensemble {
            Some(ensemble) => Self {
                active: ensemble.membership.clone(),
                pending: ensemble.pending.clone(),
                rumoured: None,
            },
            None => {
                let alone = format!("server.{}=localhost:1:2", config.server_id);
                Self {
                    active: Membership::parse(alone.as_bytes()).expect("a valid line"),
                    pending: None,
                    rumoured: None,
                }
            }
        }
    }

    fn both(&self) -> impl Iterator<Item = &Membership> {
        std::iter::once(&self.active).chain(&self.pending)
    }

    fn all_known(&self) -> impl Iterator<Item = &Membership> {
        self.both()
            .chain(self.rumoured.iter().filter(|rumoured| rumoured.version > self.active.version))
    }

    pub fn hear_rumour(&mut self, proposed: Option<Membership>) {
        let version =
            |members: &Option<Membership>| members.as_ref().map(|members| members.version);
        if version(&proposed) > version(&self.rumoured) {
            self.rumoured = proposed;
        }
    }

    /// Those whose votes are worth waiting for.
    pub fn possible_voters(&self) -> impl Iterator<Item = ServerId> {
        self.all_known().flat_map(Membership::voters)
    }

    pub fn newest(&self) -> &Membership {
        self.pending.as_ref().unwrap_or(&self.active)
    }

    pub fn is_quorum(&self, has: impl Fn(ServerId) -> bool) -> bool {
        self.both().all(|members| members.is_quorum(&has))
    }

    pub fn is_voter(&self, id: ServerId) -> bool {
        self.both().any(|members| members.is_voter(id))
    }

    pub fn may_lead(&self, id: ServerId) -> bool {
        self.all_known().any(|members| members.is_voter(id) && members.weight(id) > 0)
    }

    pub fn voters(&self) -> BTreeSet<ServerId> {
        self.both().flat_map(Membership::voters).collect()
    }

    pub fn member(&self, id: ServerId) -> Option<&Member> {
        self.all_known().find_map(|members| members.member(id))
    }

    /// A server that is not a member follows without a vote, ready to be added.
    pub fn is_observer(&self, id: ServerId) -> bool {
        self.active.member(id).is_some_and(|member| member.observer)
    }
}

impl Core {
    /// Records a proposed configuration, or that there is none. Without `reconfigEnabled`, a
    /// server keeps to its own files.
    pub fn propose_members(&mut self, pending: Option<Membership>) {
        let pending = pending.filter(|pending| pending.version > self.members.active.version);
        if self.settings.reconfig && pending != self.members.pending {
            tracing::debug!(
                "The proposed members are {:?}",
                pending.as_ref().map(Membership::to_string)
            );
            self.disk.push(Job::ProposeMembers(pending.clone().map(Box::new)));
            self.members.pending = pending;
            self.report_members();
        }
    }

    /// Puts a committed configuration in force, if it is news. Tells whether it was.
    pub fn activate_members(&mut self, active: Membership) -> bool {
        let is_news = self.settings.reconfig && active.version > self.members.active.version;
        if is_news {
            tracing::info!("The members are now those of configuration {:x}", active.version);
            self.disk.push(Job::ActivateMembers(Box::new(active.clone())));
            self.members.active = active;
            let pending = self.members.pending.take();
            self.propose_members(pending);
            self.report_members();
        }
        is_news
    }

    pub fn report_members(&mut self) {
        let Members { active, pending, .. } = &self.members;
        self.effects.push(Effect::Members { active: active.clone(), pending: pending.clone() });
    }

    pub fn show_members(&mut self) {
        if !self.is_standalone() {
            let active = &self.members.active;
            self.finish.show_config(
                &mut self.shared.state.write(),
                active.to_string().as_bytes(),
                Zxid(active.version),
                self.now.wall,
            );
        }
    }
}

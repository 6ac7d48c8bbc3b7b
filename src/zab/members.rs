//! The configuration in force, and the one that a reconfig has proposed.

use std::collections::BTreeSet;

use super::effect::ServerId;
use crate::config::{Config, Member, Membership};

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

//! Who is in the ensemble, and which sets of them are a quorum.

mod files;
mod member;
mod reconfig;
mod text;

use std::collections::BTreeMap;
use std::fmt;

pub(super) use files::version_in_name;
pub use files::{FileChange, MembershipFiles};
pub use member::{Member, PeerAddress};
pub(super) use text::is_member_key;

use super::entry::printable;

/// The members of an ensemble, at least one of them a voter.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Membership {
    /// The zxid that made it current; 0 for members listed in a static file.
    pub version: i64,
    members: BTreeMap<i64, Member>,
    /// Server ids by group id. Empty unless quorums are hierarchical, like `weights`.
    groups: BTreeMap<i64, Vec<i64>>,
    /// Has every id that is in a group.
    weights: BTreeMap<i64, u64>,
}

impl Membership {
    pub fn member(&self, id: i64) -> Option<&Member> {
        self.members.get(&id)
    }

    /// Voters and observers, by rising id.
    pub fn members(&self) -> impl Iterator<Item = (i64, &Member)> {
        self.members.iter().map(|(&id, member)| (id, member))
    }

    pub fn voters(&self) -> impl Iterator<Item = i64> {
        self.members().filter(|(_, member)| !member.observer).map(|(id, _)| id)
    }

    pub fn is_voter(&self, id: i64) -> bool {
        self.member(id).is_some_and(|member| !member.observer)
    }

    /// A server of weight 0 cannot be elected.
    ///
    /// Without groups it is 1 for any id, as in ZooKeeper, where a candidate may be known only
    /// from a pending membership.
    pub fn weight(&self, id: i64) -> u64 {
        if self.is_hierarchical() { self.weights.get(&id).copied().unwrap_or(0) } else { 1 }
    }

    /// Whether the voters for which `has` is true are a quorum.
    pub fn is_quorum(&self, has: impl Fn(i64) -> bool) -> bool {
        if !self.is_hierarchical() {
            return is_majority(self.voters().map(|id| (1, has(id))));
        }
        is_majority(self.groups.values().map(|ids| {
            let counts = ids.iter().any(|&id| self.weight(id) > 0);
            let votes = ids.iter().map(|&id| (self.weight(id), self.is_voter(id) && has(id)));
            (u64::from(counts), is_majority(votes))
        }))
    }

    /// Equal but for the version.
    pub fn same_members(&self, other: &Self) -> bool {
        self.members == other.members
            && self.groups == other.groups
            && self.weights == other.weights
    }

    fn is_hierarchical(&self) -> bool {
        !self.groups.is_empty()
    }

    pub(super) fn check_address_counts(&self, multi_address: bool) -> Result<(), MembershipError> {
        match self.members().find(|(_, member)| !multi_address && member.addresses.len() > 1) {
            Some((id, _)) => Err(MembershipError::of_server(
                id,
                "has several addresses, which needs multiAddress.enabled=true",
            )),
            None => Ok(()),
        }
    }
}

/// Whether the votes in favour hold more than half of all the weight.
fn is_majority(votes: impl Iterator<Item = (u64, bool)>) -> bool {
    let signed = |(weight, in_favour)| i128::from(weight) * if in_favour { 1 } else { -1 };
    votes.map(signed).sum::<i128>() > 0
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct MembershipError {
    key: Option<String>,
    cause: String,
}

impl MembershipError {
    pub(super) fn new(cause: impl fmt::Display) -> Self {
        Self { key: None, cause: cause.to_string() }
    }

    fn of_key(key: &str, cause: impl fmt::Display) -> Self {
        Self { key: Some(key.to_owned()), cause: cause.to_string() }
    }

    fn of_server(id: i64, cause: impl fmt::Display) -> Self {
        Self::of_key(&format!("server.{id}"), cause)
    }

    pub(super) fn key(&self) -> Option<&str> {
        self.key.as_deref()
    }

    pub(super) fn cause(&self) -> &str {
        &self.cause
    }
}

impl fmt::Display for MembershipError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.key {
            Some(key) => write!(f, "{}: {}", printable(key), self.cause),
            None => f.write_str(&self.cause),
        }
    }
}

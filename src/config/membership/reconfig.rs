//! The membership that a `reconfig` request asks for.

use std::collections::{HashMap, HashSet};

use super::text::parse_id;
use super::{Member, Membership, MembershipError};
use crate::config::entry::quoted;
use crate::config::{Endpoint, EnsembleConfig, syntax};

impl Membership {
    /// Applies a request's lists, each separated by commas. `new_members` overrides the other two.
    ///
    /// The result has this membership's version, for the caller to replace.
    pub fn reconfigured(
        &self,
        joining: Option<&[u8]>,
        leaving: Option<&[u8]>,
        new_members: Option<&[u8]>,
        rules: &EnsembleConfig,
    ) -> Result<Self, MembershipError> {
        let text = |list: Option<&[u8]>| syntax::decode(list.unwrap_or_default());
        let next = match new_members {
            Some(_) => Self::parse(text(new_members).replace(',', "\n").as_bytes())?,
            None => self.changed(&text(joining), &text(leaving))?,
        };
        next.check_address_counts(rules.multi_address)?;
        match next.voters().count() {
            0 => Err(MembershipError::new("no voter would be left")),
            // A lone voter would come back from a restart as a standalone server.
            1 if rules.standalone_enabled => Err(MembershipError::new(
                "only one voter would be left, which needs standaloneEnabled=false",
            )),
            _ => Ok(Self { version: self.version, ..next }),
        }
    }

    fn changed(&self, joining: &str, leaving: &str) -> Result<Self, MembershipError> {
        if self.is_hierarchical() {
            let cause = "hierarchical quorums can be changed only by a full list of members";
            return Err(MembershipError::new(cause));
        }
        let mut next = self.clone();
        for id in items(leaving, ',') {
            next.members.remove(&parse_id(id).map_err(MembershipError::new)?);
        }
        let addresses = |(id, member)| exclusive_endpoints(member).map(move |at| (at, id));
        // Members that were never checked against each other may share an address.
        let mut taken = HashMap::<Endpoint, HashSet<i64>>::new();
        for (at, id) in next.members().flat_map(addresses) {
            taken.entry(at).or_default().insert(id);
        }
        for line in items(joining, ',') {
            let (id, member) = parse_joiner(line)?;
            for at in next.members.get(&id).into_iter().flat_map(exclusive_endpoints) {
                taken.entry(at).or_default().remove(&id);
            }
            for at in exclusive_endpoints(&member) {
                let owners = taken.entry(at.clone()).or_default();
                if let Some(other) = owners.iter().filter(|&&other| other != id).min() {
                    let cause = format!("{at} belongs to server.{other}");
                    return Err(MembershipError::of_server(id, cause));
                }
                owners.insert(id);
            }
            next.members.insert(id, member);
        }
        Ok(next)
    }
}

fn items(list: &str, separator: char) -> impl Iterator<Item = &str> {
    list.split(separator).map(str::trim).filter(|item| !item.is_empty())
}

/// `server.N=line`, or just `N=line`.
fn parse_joiner(text: &str) -> Result<(i64, Member), MembershipError> {
    let [key, line] = items(text, '=').collect::<Vec<_>>()[..] else {
        let cause = format!("{} does not have the form server.N=address", quoted(text));
        return Err(MembershipError::new(cause));
    };
    let id = key.rsplit_once('.').map_or(key, |(_, id)| id);
    let id = parse_id(id).map_err(|cause| MembershipError::of_key(key, cause))?;
    let member = Member::parse(line).map_err(|cause| MembershipError::of_server(id, cause))?;
    if member.client.is_none() {
        return Err(MembershipError::of_server(id, "a joining server needs ;clientPort"));
    }
    Ok((id, member))
}

/// Wildcard and loopback addresses mean something else on each machine, so members may share them.
fn exclusive_endpoints(member: &Member) -> impl Iterator<Item = Endpoint> + use<> {
    let peers = member.quorum_endpoints().into_iter().chain(member.election_endpoints());
    peers
        .chain(member.client.clone())
        .filter(|at| !at.is_wildcard() && !at.is_loopback())
        .map(|at| Endpoint::new(at.host.to_ascii_lowercase(), at.port))
}

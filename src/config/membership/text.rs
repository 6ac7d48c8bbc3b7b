//! The config string: what peers exchange and `/zookeeper/config` holds.

use std::collections::BTreeMap;
use std::fmt;

use super::{Member, Membership, MembershipError};
use crate::config::entry::quoted;
use crate::config::syntax;

/// ZooKeeper takes any key that merely starts with `group` or `weight` for one of these.
pub(in crate::config) fn is_member_key(key: &str) -> bool {
    ["server.", "group", "weight"].iter().any(|stem| key.starts_with(stem))
}

pub(super) fn parse_version(hex: &str) -> Option<i64> {
    u64::from_str_radix(hex, 16).ok().map(u64::cast_signed)
}

pub(super) fn parse_id(text: &str) -> Result<i64, String> {
    text.trim().parse().map_err(|_| format!("the id {} is not a number", quoted(text)))
}

impl Membership {
    pub fn parse(text: &[u8]) -> Result<Self, MembershipError> {
        let properties =
            syntax::parse_properties(&syntax::decode(text)).map_err(MembershipError::new)?;
        Self::from_pairs(properties.iter().map(|p| (p.key.trim(), p.value.trim())))
    }

    pub(in crate::config) fn from_pairs<'a>(
        pairs: impl Iterator<Item = (&'a str, &'a str)>,
    ) -> Result<Self, MembershipError> {
        let mut membership = Self {
            version: 0,
            members: BTreeMap::new(),
            groups: BTreeMap::new(),
            weights: BTreeMap::new(),
        };
        let last_of_each_key: BTreeMap<&str, &str> = pairs.collect();
        for (key, value) in last_of_each_key {
            membership.set(key, value).map_err(|cause| MembershipError::of_key(key, cause))?;
        }
        if membership.voters().next().is_none() {
            return Err(MembershipError::new("no server.N line names a voter"));
        }
        if !membership.groups.is_empty() || !membership.weights.is_empty() {
            membership.complete_hierarchy()?;
        }
        Ok(membership)
    }

    fn set(&mut self, key: &str, value: &str) -> Result<(), String> {
        if key == "version" {
            let version = parse_version(value);
            self.version = version.ok_or_else(|| format!("{} is not hex", quoted(value)))?;
            return Ok(());
        }
        let Some((_, id)) = key.split_once('.').filter(|_| is_member_key(key)) else {
            return Err("is not server.N, group.N or weight.N".to_owned());
        };
        let id = parse_id(id)?;
        if key.starts_with("server") {
            self.members.insert(id, Member::parse(value).map_err(|cause| cause.to_string())?);
        } else if key.starts_with("group") {
            let ids = value.trim_end_matches(':').split(':').map(parse_id);
            let mut ids = ids.collect::<Result<Vec<_>, _>>()?;
            ids.sort_unstable();
            self.groups.insert(id, ids);
        } else {
            let weight = value.parse::<i64>().ok().and_then(|weight| weight.try_into().ok());
            let not_a_weight = || format!("{} is not a whole number of 0 or more", quoted(value));
            self.weights.insert(id, weight.ok_or_else(not_a_weight)?);
        }
        Ok(())
    }

    /// Checks that each voter is in exactly one group, and gives each a weight.
    fn complete_hierarchy(&mut self) -> Result<(), MembershipError> {
        let voters: Vec<i64> = self.voters().collect();
        for &id in &voters {
            self.weights.entry(id).or_insert(1);
        }
        let mut group_of = BTreeMap::new();
        for (group, ids) in &self.groups {
            let error = |cause| Err(MembershipError::of_key(&format!("group.{group}"), cause));
            for id in ids {
                if let Some(other) = group_of.insert(*id, group) {
                    return error(format!("server {id} is already in group.{other}"));
                }
                // Given a weight, ZooKeeper counts such an id in its group, so peers must too.
                if !self.weights.contains_key(id) {
                    return error(format!("server {id} is not a voter"));
                }
            }
        }
        match voters.iter().find(|id| !group_of.contains_key(id)) {
            Some(&id) => Err(MembershipError::of_server(id, "is a voter, but in no group")),
            None => Ok(()),
        }
    }

    /// The lines of the config string, without the version.
    pub(super) fn lines(&self) -> Vec<String> {
        let servers = in_java_order(self.members.keys().copied().collect());
        let mut lines: Vec<String> =
            servers.iter().map(|id| format!("server.{id}={}", self.members[id])).collect();
        let grouped = in_java_order(self.groups.values().flatten().copied().collect());
        let rank: BTreeMap<i64, usize> = grouped.into_iter().zip(0..).collect();
        for group in in_java_order(self.groups.keys().copied().collect()) {
            let mut ids = self.groups[&group].clone();
            ids.sort_by_key(|id| rank[id]);
            let ids: Vec<String> = ids.iter().map(i64::to_string).collect();
            lines.push(format!("group.{group}={}", ids.join(":")));
        }
        let weighted = in_java_order(self.weights.keys().copied().collect());
        lines.extend(weighted.iter().map(|id| format!("weight.{id}={}", self.weights[id])));
        lines
    }

    pub(super) fn version_line(&self) -> String {
        format!("version={:x}", self.version)
    }
}

/// Clients see the order of a Java `HashMap<Long, _>`. Within one bucket, that depends on the JVM.
fn in_java_order(mut ids: Vec<i64>) -> Vec<i64> {
    let buckets = (ids.len() * 4).div_ceil(3).next_power_of_two().max(16);
    ids.sort_by_key(|&id| {
        let hash = (id ^ (id >> 32)) as u32;
        ((hash ^ (hash >> 16)) as usize % buckets, id)
    });
    ids
}

impl fmt::Display for Membership {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}\n{}", self.lines().join("\n"), self.version_line())
    }
}

//! Quotas. Clients set them by creating nodes with special names, and the tree keeps the counts.

use std::collections::BTreeMap;
use std::fmt::Write;

use super::Tree;
use crate::jute::Nullable;
use crate::proto::path;

pub const LIMITS: &[u8] = b"zookeeper_limits";
pub const STATS: &[u8] = b"zookeeper_stats";

/// An amount of nodes and of data, or a change in them.
#[derive(Clone, Copy, Debug)]
pub struct Usage {
    pub count: i64,
    pub bytes: i64,
}

/// A limit of -1 is none.
pub struct QuotaState<'a> {
    pub path: &'a [u8],
    pub limit: Usage,
    pub used: Usage,
}

/// A limit that a write would pass.
#[derive(Debug)]
pub struct Excess<'a> {
    pub quota: &'a [u8],
    pub what: &'static str,
    pub limit: i64,
    pub hard: bool,
}

/// The text of a limits or stats node. What is absent or unreadable counts as -1, for unset.
#[derive(Default)]
pub struct Figures(BTreeMap<String, i64>);

impl Figures {
    pub fn parse(data: Nullable) -> Self {
        let figure = |pair: &str| {
            let mut parts = pair.split('=');
            Some((parts.next()?.to_owned(), parts.next()?.parse().ok()?))
        };
        let text = String::from_utf8_lossy(data.unwrap_or_default());
        Self(text.split([',', ';']).filter_map(figure).collect())
    }

    pub fn get(&self, name: &str) -> i64 {
        self.0.get(name).copied().unwrap_or(-1)
    }

    /// The limit on "count" or "bytes", and whether it is a hard one, which beats a soft one.
    fn limit(&self, what: &str) -> (i64, bool) {
        let hard = self.get(if what == "count" { "countHardLimit" } else { "byteHardLimit" });
        if hard > -1 { (hard, true) } else { (self.get(what), false) }
    }

    pub fn set(&mut self, name: &str, value: i64) {
        self.0.insert(name.to_owned(), value);
    }

    pub fn text(&self) -> String {
        self.text_with(Usage { count: self.get("count"), bytes: self.get("bytes") })
    }

    fn text_with(&self, Usage { count, bytes }: Usage) -> String {
        let mut text = format!("count={count},bytes={bytes}");
        let others = self.0.iter().filter(|(name, _)| !matches!(name.as_str(), "count" | "bytes"));
        for (position, (name, value)) in others.enumerate() {
            // The stray sign lets clients from before hard limits read the first two figures.
            let _ = write!(text, "{};{name}={value}", if position == 0 { "=" } else { "" });
        }
        text
    }
}

fn quota_node(target: &[u8], name: &[u8]) -> Vec<u8> {
    [path::QUOTA, target, b"/", name].concat()
}

/// For a node below the quota directory: the path that it concerns, and its name.
fn target_and_name(node: &[u8]) -> Option<(&[u8], &[u8])> {
    path::split(node.strip_prefix(path::QUOTA)?).filter(|&(target, _)| target != path::ROOT)
}

impl Tree {
    /// The limits that a change at `node` would pass, going by the applied totals.
    pub fn quota_excess<'a>(&self, node: &'a [u8], change: Usage) -> Vec<Excess<'a>> {
        let Some(quota) = self.nearest_quota(node) else {
            return Vec::new();
        };
        let (Some(limits), Some(stats)) = (self.figures(quota, LIMITS), self.figures(quota, STATS))
        else {
            return Vec::new();
        };
        let excess = |(what, change): (&'static str, i64)| {
            let (limit, hard) = limits.limit(what);
            let passed =
                change != 0 && limit > -1 && stats.get(what).saturating_add(change) > limit;
            passed.then_some(Excess { quota, what, limit, hard })
        };
        [("count", change.count), ("bytes", change.bytes)].into_iter().filter_map(excess).collect()
    }

    pub fn quota_states(&self) -> impl Iterator<Item = QuotaState<'_>> {
        self.quotas.iter().filter_map(|path| {
            let (limits, stats) = (self.figures(path, LIMITS)?, self.figures(path, STATS)?);
            Some(QuotaState {
                path,
                limit: Usage { count: limits.limit("count").0, bytes: limits.limit("bytes").0 },
                used: Usage { count: stats.get("count"), bytes: stats.get("bytes") },
            })
        })
    }

    fn figures(&self, quota: &[u8], name: &[u8]) -> Option<Figures> {
        self.get(&quota_node(quota, name)).map(|node| Figures::parse(node.data()))
    }

    fn nearest_quota<'a>(&self, node: &'a [u8]) -> Option<&'a [u8]> {
        if self.quotas.is_empty() {
            return None;
        }
        std::iter::once(node).chain(path::ancestors(node)).find(|path| self.quotas.contains(*path))
    }

    pub(super) fn quota_node_created(&mut self, node: &[u8]) {
        match target_and_name(node) {
            Some((target, LIMITS)) => drop(self.quotas.insert(target.into())),
            Some((target, STATS)) => self.recount(target),
            _ => {}
        }
    }

    pub(super) fn quota_node_deleted(&mut self, node: &[u8]) {
        if let Some((target, LIMITS)) = target_and_name(node) {
            self.quotas.remove(target);
        }
    }

    pub(super) fn charge_quota(&mut self, node: &[u8], change: Usage) {
        if let Some(quota) = self.nearest_quota(node) {
            self.rewrite_stats(quota, |old| {
                let count = old.get("count").wrapping_add(change.count);
                let bytes = old.get("bytes").wrapping_add(change.bytes);
                old.text_with(Usage { count, bytes })
            });
        }
    }

    /// Counts are not transactions, so a loaded tree works them out again.
    pub(super) fn restore_quotas(&mut self) {
        let ids = self.nodes.find(path::QUOTA).into_iter().flat_map(|id| self.nodes.subtree(id));
        let nodes: Vec<_> = ids.map(|id| self.node(id).path()).collect();
        for node in &nodes {
            if let Some((target, LIMITS)) = target_and_name(node) {
                self.quotas.insert(target.into());
                self.recount(target);
            }
        }
    }

    fn recount(&mut self, target: &[u8]) {
        let mut usage = Usage { count: 0, bytes: 0 };
        for id in self.nodes.find(target).into_iter().flat_map(|id| self.nodes.subtree(id)) {
            usage.count += 1;
            usage.bytes += self.node(id).data_length() as i64;
        }
        self.rewrite_stats(target, |_| Figures::default().text_with(usage));
    }

    /// Changes no version and fires no watch.
    fn rewrite_stats(&mut self, target: &[u8], text: impl FnOnce(Figures) -> String) {
        let stats = quota_node(target, STATS);
        if let Some(id) = self.nodes.find(&stats) {
            let text = text(Figures::parse(self.node(id).data()));
            self.update(id, &stats, Some(Some(text.as_bytes())), |_| {});
        }
    }
}

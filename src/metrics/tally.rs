//! One value of every metric.

use std::collections::BTreeMap;

use super::{Count, Family, Run, Sample, Summary};

/// Clients choose these names, so there is a limit. Later ones share one entry.
const MAX_NAMESPACES: usize = 256;
const MAX_NAME: usize = 128;
const OTHERS: &[u8] = b"_others";

pub struct Tally {
    counts: [u64; Count::ALL.len()],
    samples: [Summary; Sample::ALL.len()],
    families: [BTreeMap<Box<[u8]>, Summary>; Family::ALL.len()],
}

impl Default for Tally {
    fn default() -> Self {
        Self { counts: [0; _], samples: Default::default(), families: Default::default() }
    }
}

impl Tally {
    #[inline]
    pub fn count(&mut self, count: Count, by: u64) {
        self.counts[count as usize] += by;
    }

    #[inline]
    pub fn record(&mut self, sample: Sample, run: Run) {
        self.samples[sample as usize].add(run);
    }

    pub fn counted(&self, count: Count) -> u64 {
        self.counts[count as usize]
    }

    pub fn summary(&self, sample: Sample) -> &Summary {
        &self.samples[sample as usize]
    }

    pub fn family(&self, family: Family) -> impl Iterator<Item = (&[u8], &Summary)> {
        self.families[family as usize].iter().map(|(name, summary)| (&**name, summary))
    }

    /// Of reads and writes together.
    pub fn latency(&self) -> Run {
        let mut both = self.summary(Sample::ReadLatency).all;
        both.merge(self.summary(Sample::UpdateLatency).all);
        both
    }

    pub(super) fn merge(&mut self, other: &Self) {
        self.counts.iter_mut().zip(other.counts).for_each(|(ours, theirs)| *ours += theirs);
        self.samples.iter_mut().zip(&other.samples).for_each(|(ours, theirs)| ours.merge(theirs));
        for &family in Family::ALL {
            for (name, theirs) in other.family(family) {
                self.change(family, name, |ours| ours.merge(theirs));
            }
        }
    }

    pub(super) fn begin_window(&mut self) {
        let of_families = self.families.iter_mut().flat_map(BTreeMap::values_mut);
        self.samples.iter_mut().chain(of_families).for_each(Summary::begin_window);
    }

    #[inline]
    fn change(&mut self, family: Family, name: &[u8], change: impl FnOnce(&mut Summary)) {
        let members = &mut self.families[family as usize];
        if let Some(summary) = members.get_mut(name) {
            return change(summary);
        }
        let name = if members.len() < MAX_NAMESPACES { name } else { OTHERS };
        change(members.entry(name.into()).or_default());
    }
}

/// Values for one family, gathered for as long as they concern the same name below the root.
pub struct NamespaceRun {
    family: Family,
    name: Vec<u8>,
    run: Run,
}

impl NamespaceRun {
    pub fn new(family: Family) -> Self {
        Self { family, name: Vec::new(), run: Run::default() }
    }

    #[inline]
    pub fn add(&mut self, path: &[u8], value: usize) {
        let Some(below @ [_, ..]) = path.get(1..) else { return };
        let rest = below.strip_prefix(&self.name[..]);
        if !matches!(rest, Some([] | [b'/', ..])) {
            super::with(|tally| self.flush(tally));
            self.name.clear();
            self.name.extend(below.iter().take_while(|&&byte| byte != b'/').take(MAX_NAME));
        }
        self.run.add(value as u64);
    }

    #[inline]
    pub fn flush(&mut self, tally: &mut Tally) {
        if self.run.count > 0 {
            let run = std::mem::take(&mut self.run);
            tally.change(self.family, &self.name, |summary| summary.add(run));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_beyond_the_limit_share_one_entry() {
        let mut tally = Tally::default();
        for name in 0..1000 {
            let name = format!("{name}").into_bytes();
            NamespaceRun { family: Family::Reads, name, run: Run::from_iter([1]) }
                .flush(&mut tally);
        }
        let counts: BTreeMap<_, _> =
            tally.family(Family::Reads).map(|(name, summary)| (name, summary.all.count)).collect();
        assert_eq!((counts.len(), counts[OTHERS]), (MAX_NAMESPACES + 1, 1000 - 256));
    }
}

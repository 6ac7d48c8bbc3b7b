//! The spread of some values.

use hdrhistogram::Histogram;

/// Cheap enough to add to for each request.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Run {
    pub count: u64,
    pub sum: u64,
    pub min: u64,
    pub max: u64,
    pub last: u64,
}

impl Run {
    #[inline]
    pub fn add(&mut self, value: u64) {
        self.merge(Self { count: 1, sum: value, min: value, max: value, last: value });
    }

    #[inline]
    pub fn merge(&mut self, later: Self) {
        if later.count > 0 {
            self.min = if self.count == 0 { later.min } else { self.min.min(later.min) };
            (self.max, self.last) = (self.max.max(later.max), later.last);
            (self.count, self.sum) = (self.count + later.count, self.sum.saturating_add(later.sum));
        }
    }

    pub fn mean(&self) -> f64 {
        self.sum as f64 / self.count.max(1) as f64
    }
}

impl FromIterator<u64> for Run {
    #[inline]
    fn from_iter<T: IntoIterator<Item = u64>>(values: T) -> Self {
        let mut run = Self::default();
        values.into_iter().for_each(|value| run.add(value));
        run
    }
}

/// Exact totals, and quantiles of recent values to within 7%.
#[derive(Clone, Default)]
pub struct Summary {
    pub all: Run,
    /// The present window, then the one before. Most summaries never need either.
    windows: [Option<Box<Histogram<u64>>>; 2],
}

impl Summary {
    /// For the quantiles, a run counts as its extremes and so many times the mean of the rest.
    #[inline]
    pub(super) fn add(&mut self, run: Run) {
        if run.count == 0 {
            return;
        }
        self.all.merge(run);
        let window = self.window();
        let rest = run.count.saturating_sub(2);
        let mean = run.sum.saturating_sub(run.min.saturating_add(run.max)) / rest.max(1);
        for (value, count) in [(run.max, 1), (run.min, u64::from(run.count > 1)), (mean, rest)] {
            if count > 0 {
                window.record_n(value.min(u64::MAX >> 8), count).expect("it grows as needed");
            }
        }
    }

    pub(super) fn merge(&mut self, other: &Self) {
        self.all.merge(other.all);
        if let Some(theirs) = &other.windows[0] {
            self.window().add(&**theirs).expect("it grows as needed");
        }
    }

    pub(super) fn begin_window(&mut self) {
        self.windows[1] = self.windows[0].take();
    }

    /// None if there has been no value of late.
    pub fn quantile(&self, quantile: f64) -> Option<u64> {
        let recent = self.windows.iter().flatten().map(|window| (**window).clone());
        let recent = recent.reduce(|mut both, other| {
            both.add(other).expect("it grows as needed");
            both
        })?;
        Some(recent.value_at_quantile(quantile).clamp(self.all.min, self.all.max))
    }

    #[inline]
    fn window(&mut self) -> &mut Histogram<u64> {
        self.windows[0]
            .get_or_insert_with(|| Box::new(Histogram::new(1).expect("a valid precision")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn totals_are_exact_and_quantiles_forget_old_windows() {
        let mut summary = Summary::default();
        (1..=1000).for_each(|value| summary.add(Run::from_iter([value])));
        assert_eq!(summary.all, Run { count: 1000, sum: 500_500, min: 1, max: 1000, last: 1000 });
        assert!((500..535).contains(&summary.quantile(0.5).unwrap()));
        summary.begin_window();
        summary.add(Run::from_iter([7, 7, 7, 9000]));
        assert_eq!(summary.quantile(1.0), Some(9000));
        summary.begin_window();
        assert_eq!(summary.quantile(0.5), Some(7));
        summary.begin_window();
        assert_eq!((summary.quantile(0.5), summary.all.count), (None, 1004));
    }
}

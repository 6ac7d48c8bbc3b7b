//! Counters. Each connection keeps its own [`Traffic`], and they are added up on request.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

#[derive(Clone, Copy, Debug, Default)]
pub struct Traffic {
    pub received: u64,
    pub sent: u64,
    pub answered: u64,
    latency_total_ms: u64,
    latency_min_ms: u64,
    latency_max_ms: u64,
}

impl Traffic {
    #[inline]
    pub fn answer(&mut self, latency_ms: u64) {
        let (latency_total_ms, latency_min_ms, latency_max_ms) =
            (latency_ms, latency_ms, latency_ms);
        self.add(&Self {
            received: 0,
            sent: 1,
            answered: 1,
            latency_total_ms,
            latency_min_ms,
            latency_max_ms,
        });
    }

    #[inline]
    pub fn add(&mut self, other: &Self) {
        if other.answered > 0 && (self.answered == 0 || other.latency_min_ms < self.latency_min_ms)
        {
            self.latency_min_ms = other.latency_min_ms;
        }
        self.latency_max_ms = self.latency_max_ms.max(other.latency_max_ms);
        self.latency_total_ms += other.latency_total_ms;
        self.answered += other.answered;
        self.received += other.received;
        self.sent += other.sent;
    }

    /// The least, the mean and the greatest.
    pub fn latency_ms(&self) -> (u64, f64, u64) {
        let mean = self.latency_total_ms as f64 / self.answered.max(1) as f64;
        (self.latency_min_ms, mean, self.latency_max_ms)
    }
}

#[derive(Debug, Default)]
pub struct Counter(AtomicU64);

impl Counter {
    pub fn increment(&self) {
        self.0.fetch_add(1, Relaxed);
    }

    pub fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

/// The last, least and greatest of some sizes.
#[derive(Clone, Copy, Debug, Default)]
pub struct Sizes(pub Option<(usize, usize, usize)>);

impl Sizes {
    #[inline]
    pub fn record(&mut self, size: usize) {
        let (_, least, greatest) = self.0.unwrap_or((size, size, size));
        self.0 = Some((size, least.min(size), greatest.max(size)));
    }
}

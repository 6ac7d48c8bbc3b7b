//! Counters and summaries of the whole process.
//!
//! Each thread adds to a shard of its own, and the request path adds once for each batch: it
//! gathers a [`Run`] first. [`collect`] drains the shards into the totals.

mod names;
mod summary;
mod tally;

use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Instant;

use parking_lot::{Mutex, MutexGuard};

pub use names::{Count, Family, Sample, Unit};
pub use summary::{Run, Summary};
pub use tally::{NamespaceRun, Tally};

/// Microseconds on a clock that only metrics read.
pub type Micros = u64;

/// Quantiles cover the present window and the one before it.
const WINDOW: Micros = 60_000_000;
const SHARD_COUNT: usize = 32;

static SHARDS: [Mutex<Option<Box<Tally>>>; SHARD_COUNT] = [const { Mutex::new(None) }; SHARD_COUNT];
static TOTALS: LazyLock<Mutex<Tally>> = LazyLock::new(Mutex::default);
static WINDOW_BEGAN: Mutex<Micros> = Mutex::new(0);

#[inline]
pub fn now() -> Micros {
    static BEGAN: LazyLock<Instant> = LazyLock::new(Instant::now);
    let elapsed = BEGAN.elapsed();
    elapsed.as_secs() * 1_000_000 + Micros::from(elapsed.subsec_micros())
}

/// `add` must not come back into this module.
#[inline]
pub fn with(add: impl FnOnce(&mut Tally)) {
    static NEXT: AtomicUsize = AtomicUsize::new(0);
    thread_local!(static SHARD: usize = NEXT.fetch_add(1, Relaxed) % SHARD_COUNT);
    add(SHARDS[SHARD.with(|&shard| shard)].lock().get_or_insert_default());
}

pub fn count(count: Count) {
    with(|tally| tally.count(count, 1));
}

pub fn record(sample: Sample, value: u64) {
    record_run(sample, Run::from_iter([value]));
}

pub fn record_since(sample: Sample, began: Micros) {
    record(sample, now().saturating_sub(began));
}

#[inline]
pub fn record_run(sample: Sample, run: Run) {
    if run.count > 0 {
        with(|tally| tally.record(sample, run));
    }
}

/// All that has been counted since the start or the last [`reset`].
pub fn collect() -> MutexGuard<'static, Tally> {
    let mut totals = TOTALS.lock();
    let mut window_began = WINDOW_BEGAN.lock();
    if now() - *window_began >= WINDOW {
        *window_began = now();
        totals.begin_window();
    }
    for shard in &SHARDS {
        let taken = shard.lock().take();
        taken.into_iter().for_each(|tally| totals.merge(&tally));
    }
    totals
}

pub fn reset() {
    *collect() = Tally::default();
}

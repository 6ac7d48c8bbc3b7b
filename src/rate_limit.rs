//! Log lines that outsiders can provoke, held to one a second from each place in the code.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

#[derive(Default)]
pub struct RateLimit(Mutex<(Option<Instant>, u64)>);

impl RateLimit {
    pub const fn new() -> Self {
        Self(Mutex::new((None, 0)))
    }

    /// If a line may go out now: how many were held back since the last one.
    pub fn admit(&self) -> Option<u64> {
        let (last, held_back) = &mut *self.0.lock();
        if last.is_some_and(|last| last.elapsed() < Duration::from_secs(1)) {
            *held_back += 1;
            return None;
        }
        *last = Some(Instant::now());
        Some(std::mem::take(held_back))
    }
}

macro_rules! warn_rarely {
    ($($message:tt)*) => {{
        static LIMIT: $crate::rate_limit::RateLimit = $crate::rate_limit::RateLimit::new();
        match LIMIT.admit() {
            Some(0) => tracing::warn!($($message)*),
            Some(more) => tracing::warn!("{} ({more} more like this were not logged)", format_args!($($message)*)),
            None => {}
        }
    }};
}

pub(crate) use warn_rarely;

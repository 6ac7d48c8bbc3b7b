//! The server's allowance for large writes.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::pipeline::Shared;

/// Gives its bytes back when it is dropped.
pub struct Reservation(Arc<AtomicUsize>, usize);

pub struct TooManyLarge;

impl Reservation {
    #[inline]
    pub fn if_large(shared: &Shared, bytes: usize) -> Result<Option<Box<Self>>, TooManyLarge> {
        let throttles = &shared.config.throttles;
        if throttles.large_request.is_none_or(|threshold| bytes <= threshold) {
            return Ok(None);
        }
        let total = shared.large_writes.fetch_add(bytes, Relaxed) + bytes;
        let reservation = Box::new(Self(shared.large_writes.clone(), bytes));
        if total <= throttles.large_request_bytes {
            Ok(Some(reservation))
        } else {
            Err(TooManyLarge)
        }
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.0.fetch_sub(self.1, Relaxed);
    }
}

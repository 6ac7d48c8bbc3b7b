//! A limit on bytes that all connections draw on together.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// Buffers up to this size are not counted, so that ordinary traffic touches no shared counter.
pub const UNCOUNTED: usize = 64 * 1024;

/// For when a client has been cut off for its buffers. The allocator would keep them for seconds,
/// with every size that they grew through, and the process could take twice its allowance.
#[cold]
pub fn return_freed_memory() {
    mimalloc::collect(true);
}

pub struct Allowance {
    used: AtomicUsize,
    limit: usize,
}

impl Allowance {
    pub fn new(limit: usize) -> Arc<Self> {
        Arc::new(Self { used: AtomicUsize::new(0), limit })
    }

    /// The most that one may take now: half of what is free, so that the greedy leave some over.
    pub fn room(&self) -> usize {
        self.limit.saturating_sub(self.used.load(Relaxed)) / 2
    }

    /// While it is tight, the most that a connection may add. Small requests always fit.
    #[inline]
    pub fn ration(&self) -> Option<usize> {
        self.is_tight().then(|| self.room().max(UNCOUNTED / 4))
    }

    #[inline]
    pub fn is_tight(&self) -> bool {
        self.used.load(Relaxed) > self.limit / 2
    }

    #[inline]
    pub fn is_overdrawn(&self) -> bool {
        self.used.load(Relaxed) > self.limit
    }
}

/// Gives its bytes back when it is dropped.
pub struct Share {
    pub allowance: Arc<Allowance>,
    bytes: usize,
}

impl Share {
    pub fn new(allowance: &Arc<Allowance>) -> Self {
        Self { allowance: allowance.clone(), bytes: 0 }
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    #[inline]
    pub fn set(&mut self, bytes: usize) {
        if bytes != self.bytes {
            let change = bytes.wrapping_sub(std::mem::replace(&mut self.bytes, bytes));
            self.allowance.used.fetch_add(change, Relaxed);
        }
    }

    /// Counts buffers of this size, in whole steps.
    #[inline]
    pub fn cover(&mut self, buffers: usize) {
        self.set(buffers.saturating_sub(1) / UNCOUNTED * UNCOUNTED);
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.set(0);
    }
}

//! When to take a snapshot, and when to purge.

use std::collections::VecDeque;
use std::path::PathBuf;

use super::effect::Reply;
use crate::config::{Purge, StorageConfig};
use crate::session::Millis;
use crate::storage::Logged;

const HOUR: Millis = 3_600_000;

pub struct Upkeep {
    logged: Logged,
    due_at: Logged,
    snapshot: Snapshot,
    /// Operators who wait for the next snapshot, for the running one, and for each that is with the disk.
    asking: Vec<Reply<PathBuf>>,
    served: Vec<Reply<PathBuf>>,
    publishing: VecDeque<Vec<Reply<PathBuf>>>,
    is_purging: bool,
    purge_at: Option<Millis>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Snapshot {
    Idle,
    Running,
    /// The state may be replaced under it, so its result is of no use.
    Spoiled,
}

impl Upkeep {
    pub fn new(config: &StorageConfig, logged: Logged, random: u64) -> Self {
        Self {
            logged,
            due_at: threshold(config, random),
            snapshot: Snapshot::Idle,
            asking: Vec::new(),
            served: Vec::new(),
            publishing: VecDeque::new(),
            is_purging: false,
            purge_at: Some(0),
        }
    }

    #[inline]
    pub fn count(&mut self, bytes: usize) {
        self.logged.txns += 1;
        self.logged.bytes += bytes as u64;
    }

    pub fn is_snapshot_due(&self) -> bool {
        self.snapshot == Snapshot::Idle
            && (!self.asking.is_empty()
                || self.logged.txns > self.due_at.txns
                || self.logged.bytes > self.due_at.bytes)
    }

    pub fn ask_for_snapshot(&mut self, reply: Reply<PathBuf>) {
        self.asking.push(reply);
    }

    /// Tells whether an operator has asked for it.
    pub fn snapshot_started(&mut self, config: &StorageConfig, random: u64) -> bool {
        (self.logged, self.due_at, self.snapshot) =
            (Logged::default(), threshold(config, random), Snapshot::Running);
        self.served = std::mem::take(&mut self.asking);
        !self.served.is_empty()
    }

    pub fn snapshot_lost(&mut self) {
        self.served.clear();
    }

    pub fn publishing(&mut self) {
        self.publishing.push_back(std::mem::take(&mut self.served));
    }

    /// With no file if the disk found the snapshot outdated.
    pub fn published(&mut self, file: Option<PathBuf>) {
        for reply in self.publishing.pop_front().into_iter().flatten() {
            if let Some(file) = &file {
                reply(file.clone());
            }
        }
    }

    pub fn spoil_snapshot(&mut self) {
        if self.snapshot == Snapshot::Running {
            self.snapshot = Snapshot::Spoiled;
        }
    }

    /// Tells whether the snapshot may be published.
    pub fn snapshot_ended(&mut self) -> bool {
        std::mem::replace(&mut self.snapshot, Snapshot::Idle) == Snapshot::Running
    }

    pub fn consider_purge(&mut self, config: &StorageConfig) {
        if !matches!(config.purge, Purge::Every { .. }) {
            self.purge_at = Some(0);
        }
    }

    /// Tells whether a purge is to start now.
    pub fn start_purge(&mut self, config: &StorageConfig, now: Millis) -> bool {
        let is_due = !self.is_purging && self.purge_at.is_some_and(|at| at <= now);
        if is_due {
            self.is_purging = true;
            self.purge_at = match config.purge {
                Purge::Every { hours } => Some(now + Millis::from(hours) * HOUR),
                Purge::WhenLarge | Purge::Never => None,
            };
        }
        is_due
    }

    pub fn purge_ended(&mut self) {
        self.is_purging = false;
    }
}

/// Between half of each limit and all of it, so that an ensemble's servers do not snapshot together.
fn threshold(config: &StorageConfig, random: u64) -> Logged {
    let part_of = |limit: u64| limit / 2 + random % (limit / 2).max(1);
    Logged { txns: part_of(config.snap_count), bytes: config.snap_bytes.map_or(u64::MAX, part_of) }
}

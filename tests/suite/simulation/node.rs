//! One simulated machine: its disk, and the server process if that is running.

use std::collections::BTreeMap;
use std::sync::Arc;

use fastrand::Rng;
use parking_lot::Mutex;
use rookery::config::{Config, Membership};
use rookery::connection::Connection;
use rookery::pipeline::Shared;
use rookery::pipeline::sync::{Job, MembershipStore, SyncStage, Synced};
use rookery::proto::frame::Frames;
use rookery::storage::{Directory, Disk, Epochs, Result, Storage, StorageError};
use rookery::zab::{Limits, Now, Replica, Start};

use crate::support::disk::SimDisk;

/// Faults planted around the real code, to show that the checks can fail.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Bug {
    AckBeforeSync,
    EpochBeforeHistory,
    EmptyMemberVotes,
}

/// The dynamic configuration files: the active members and the proposed ones.
#[derive(Clone, Default)]
struct MemberFiles(Arc<Mutex<(Option<Membership>, Option<Membership>)>>, SimDisk);

impl MemberFiles {
    fn write(
        &self,
        change: impl FnOnce(&mut (Option<Membership>, Option<Membership>)),
    ) -> Result<()> {
        self.1.sync_directory("/conf".as_ref()).map_err(|cause| StorageError::Io {
            action: "write",
            path: "/conf".into(),
            cause,
        })?;
        change(&mut self.0.lock());
        Ok(())
    }
}

impl MembershipStore for MemberFiles {
    fn propose(&mut self, pending: Option<&Membership>) -> Result<()> {
        self.write(|files| files.1 = pending.cloned())
    }

    fn activate(&mut self, active: &Membership) -> Result<()> {
        self.write(|files| files.0 = Some(active.clone()))?;
        self.write(|files| files.1 = None)
    }
}

pub struct Socket {
    pub connection: Arc<Connection>,
    pub input: bytes::BytesMut,
    pub frames: Frames,
}

pub struct Process {
    pub replica: Replica,
    pub shared: Arc<Shared>,
    pub stage: SyncStage,
    pub sockets: BTreeMap<u64, Socket>,
    pub armed: u64,
    /// Jobs that the planted bug has reported done.
    deferred: Vec<Job>,
}

pub struct Node {
    pub config: Config,
    pub disk: SimDisk,
    pub process: Option<Process>,
    /// Events for an earlier process are dropped.
    pub boot: u64,
    pub paused_until: u64,
    pub disk_hangs_until: u64,
    pub clock_skew: i64,
    members: MemberFiles,
}

impl Node {
    pub fn new(config: Config) -> Self {
        Self {
            config,
            disk: SimDisk::default(),
            process: None,
            boot: 0,
            paused_until: 0,
            disk_hangs_until: 0,
            clock_skew: 0,
            members: MemberFiles::default(),
        }
    }

    /// Gives the epochs that were found on disk.
    pub fn start(
        &mut self,
        limits: Limits,
        now: Now,
        mut rng: Rng,
        bug: Option<Bug>,
    ) -> Result<Epochs> {
        let mut config = self.config.clone();
        self.members.1 = self.disk.clone();
        if let Some(ensemble) = &mut config.ensemble {
            let (active, pending) = self.members.0.lock().clone();
            ensemble.membership = active.unwrap_or(ensemble.membership.clone());
            ensemble.pending =
                pending.filter(|pending| pending.version > ensemble.membership.version);
        }
        let (storage, mut recovered) =
            Storage::open(Directory::new(Arc::new(self.disk.clone()), &config))?;
        recovered.epochs.unproven &= bug != Some(Bug::EmptyMemberVotes);
        let shared = Shared::new(config, recovered.database);
        let random = Box::new(move || rng.u64(..));
        let start = Start {
            shared: shared.clone(),
            epochs: recovered.epochs,
            since_snapshot: recovered.since_snapshot,
            past: recovered.past,
            limits,
            random,
        };
        self.process = Some(Process {
            replica: Replica::new(start, now),
            shared,
            stage: SyncStage { storage, members: Box::new(self.members.clone()) },
            sockets: BTreeMap::new(),
            armed: u64::MAX,
            deferred: Vec::new(),
        });
        Ok(recovered.epochs)
    }

    pub fn stop(&mut self) {
        // A dying process runs no destructors that reach the disk.
        self.disk.fail_after(0);
        if let Some(mut process) = self.process.take() {
            // Connections and watches refer to each other.
            process.replica.stop();
        }
        (self.boot, self.paused_until) = (self.boot + 1, 0);
    }
}

impl Process {
    pub fn run_jobs(&mut self, mut jobs: Vec<Job>, bug: Option<Bug>) -> Result<Synced> {
        let appended =
            |job: &Job| if let Job::Append(txn) = job { Some(txn.clone()) } else { None };
        let writes = jobs.iter().filter(|job| !matches!(job, Job::NoteCommitted(_)));
        match (bug, writes.map(appended).collect::<Option<Vec<_>>>()) {
            (Some(Bug::AckBeforeSync), Some(txns)) => {
                self.stage.run(&mut std::mem::replace(&mut self.deferred, jobs))?;
                let bytes = txns.iter().map(|txn| txn.bytes().len()).sum();
                return Ok(Synced {
                    jobs: self.deferred.len(),
                    bytes,
                    log_end: txns.last().map(|txn| txn.zxid()),
                    ..Synced::default()
                });
            }
            (Some(Bug::EpochBeforeHistory), _) => {
                jobs.sort_by_key(|job| !matches!(job, Job::EnterEpoch(_)))
            }
            _ => {}
        }
        if !self.deferred.is_empty() {
            self.stage.run(&mut self.deferred)?;
        }
        self.stage.run(&mut jobs)
    }
}

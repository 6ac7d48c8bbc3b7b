//! Who runs the sync stage. As a rule its own thread does. But waking that thread, and being woken
//! by it, takes as long as a fast disk's fsync, so the task that brings a lone write runs it itself.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed, Ordering::SeqCst};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::hub::Hub;
use crate::pipeline::sync::{Job, SyncStage};
use crate::storage::{Result, StorageError};

/// Beyond this, the hand-over hardly shows, and a task should not be kept from its socket.
const FAST: Duration = Duration::from_millis(1);

#[derive(Default)]
pub(super) struct Syncing {
    thread: OnceLock<Thread>,
    /// Held from taking a batch until the replica has its result, which keeps batches in order.
    desk: Mutex<Desk>,
    was_fast: AtomicBool,
}

#[derive(Default)]
struct Desk {
    /// None before the thread starts, and once the disk has failed or the log is closed.
    stage: Option<SyncStage>,
    jobs: Vec<Job>,
    failure: Option<StorageError>,
}

impl Syncing {
    pub fn wake_thread(&self) {
        self.thread.get().inspect(|thread| thread.unpark());
    }

    pub fn is_fast(&self) -> bool {
        self.was_fast.load(Relaxed)
    }
}

/// The duty to run the waiting jobs. Dropping it passes that to the thread.
pub struct SyncDuty<'a>(pub(super) &'a Hub);

impl SyncDuty<'_> {
    pub fn carry_out(self) {
        // Another thread takes over this one's other tasks, in case the disk stalls.
        let is_done = tokio::task::block_in_place(|| self.0.run_batches(1));
        if is_done {
            std::mem::forget(self);
        }
    }
}

impl Drop for SyncDuty<'_> {
    fn drop(&mut self) {
        self.0.syncing.wake_thread();
    }
}

impl Hub {
    /// The sync stage's thread. It ends when the disk fails, or when it is unparked while stopping.
    pub fn serve_disk(&self, stage: SyncStage, is_stopping: &AtomicBool) -> Result<()> {
        let syncing = &self.syncing;
        syncing.thread.set(thread::current()).expect("there is one disk thread");
        syncing.desk.lock().stage = Some(stage);
        loop {
            let is_last = is_stopping.load(SeqCst);
            self.run_batches(usize::MAX);
            let mut desk = syncing.desk.lock();
            if let Some(failure) = desk.failure.take() {
                return Err(failure);
            } else if is_last {
                return desk.stage.take().expect("it has not failed").storage.close();
            }
            drop(desk);
            thread::park();
        }
    }

    /// Tells whether all went well. If jobs are left, the thread has been woken for them.
    fn run_batches(&self, most: usize) -> bool {
        let Desk { stage: slot, jobs, failure } = &mut *self.syncing.desk.lock();
        let Some(stage) = slot else { return false };
        self.turn().take_jobs(jobs);
        for batch in 1.. {
            if jobs.is_empty() {
                break;
            }
            let began = Instant::now();
            let synced = match stage.run(jobs) {
                Ok(synced) => synced,
                Err(error) => {
                    (*slot, *failure) = (None, Some(error));
                    return false;
                }
            };
            self.syncing.was_fast.store(began.elapsed() < FAST, Relaxed);
            let mut turn = self.turn();
            turn.disk_done(synced);
            turn.advance();
            if batch < most { turn.take_jobs(jobs) } else { turn.leave_jobs() }
        }
        true
    }
}

//! The sync stage: carries out, in order, all that must be durable before the server goes on.
//!
//! There is no timer. What arrives during one batch is the next batch.

use std::path::PathBuf;

use crate::config::Membership;
use crate::proto::Zxid;
use crate::proto::txn::Txn;
use crate::storage::{OldFiles, Restoration, Result, Storage, UnpublishedSnapshot};
use crate::tree::Database;

pub enum Job {
    Append(Txn),
    Roll,
    Publish(Box<UnpublishedSnapshot>),
    AcceptEpoch(i64),
    EnterEpoch(i64),
    /// Drops logged transactions that were never applied.
    CutLog(Zxid),
    /// Drops transactions that were applied, by loading the state again.
    Rewind(Zxid),
    /// Replaces the history with a leader's state.
    Install {
        database: Box<Database>,
        old_files: OldFiles,
    },
    /// Has the mark say, some time soon, that no leader may cut this transaction.
    NoteCommitted(Zxid),
    /// Replaces the history with an operator's snapshot.
    Restore(Box<Restoration>),
    ProposeMembers(Option<Box<Membership>>),
    ActivateMembers(Box<Membership>),
}

/// What a batch of jobs brought about. All of it is durable.
#[derive(Default)]
pub struct Synced {
    pub jobs: usize,
    pub bytes: usize,
    /// Where the log ends, if that changed.
    pub log_end: Option<Zxid>,
    /// The state after a rewind that succeeded, or an install.
    pub database: Option<Box<Database>>,
    /// The file of each snapshot that was to be published, unless it was outdated.
    pub published: Vec<Option<PathBuf>>,
}

/// Where an ensemble's members are recorded.
pub trait MembershipStore: Send {
    fn propose(&mut self, pending: Option<&Membership>) -> Result<()>;
    /// Also clears what was proposed.
    fn activate(&mut self, active: &Membership) -> Result<()>;
}

pub struct SyncStage {
    pub storage: Storage,
    pub members: Box<dyn MembershipStore>,
}

impl SyncStage {
    /// After an error nothing is known of the disk, and the server must stop.
    pub fn run(&mut self, jobs: &mut Vec<Job>) -> Result<Synced> {
        let mut synced = Synced { jobs: jobs.len(), ..Synced::default() };
        let storage = &mut self.storage;
        for job in jobs.drain(..) {
            match job {
                Job::Append(txn) => {
                    storage.append(&txn)?;
                    synced.bytes += txn.bytes().len();
                    synced.log_end = Some(txn.zxid());
                }
                Job::Roll => storage.roll()?,
                Job::Publish(snapshot) => synced.published.push(storage.publish(*snapshot)?),
                Job::Restore(restoration) => {
                    synced.database = Some(Box::new(storage.restore(*restoration)?))
                }
                Job::AcceptEpoch(epoch) => storage.store_accepted_epoch(epoch)?,
                Job::EnterEpoch(epoch) => storage.store_current_epoch(epoch)?,
                Job::CutLog(last) => {
                    storage.cut_logs(last)?;
                    synced.log_end = Some(last);
                }
                Job::Rewind(last) => synced.database = storage.rewind(last)?.map(Box::new),
                Job::NoteCommitted(zxid) => storage.note_committed(zxid),
                Job::Install { database, old_files } => {
                    storage.install(&database, old_files)?;
                    synced.database = Some(database);
                }
                Job::ProposeMembers(pending) => self.members.propose(pending.as_deref())?,
                Job::ActivateMembers(active) => self.members.activate(&active)?,
            }
        }
        storage.sync()?;
        Ok(synced)
    }
}

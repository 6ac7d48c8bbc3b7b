//! The data directory, in ZooKeeper's own format: log, snapshots, epochs, recovery and purge.
//!
//! Every method that changes files leaves, if it is cut short at any point, a directory that
//! recovery accepts and that holds all that was acknowledged.

mod aside;
mod backup;
mod compression;
mod directory;
mod disk;
mod epochs;
mod error;
mod finding;
mod frozen;
mod history;
mod input;
mod log_format;
mod log_reader;
mod log_scan;
mod log_writer;
mod mark;
mod purge;
mod rebuild;
mod recovery;
mod rehearsal;
mod replay;
mod restore;
mod salvage;
mod snapshot_reader;
mod snapshot_writer;
mod verify;

use std::path::PathBuf;
use std::sync::Arc;

pub use directory::{DataFile, Directory, FILES, LOG, SNAPSHOT};
pub use disk::{Disk, File, OsDisk};
pub use epochs::Epochs;
pub use error::{Result, StorageError};
pub use finding::Finding;
pub use log_scan::LogItem;
pub use mark::Marker;
pub use purge::PurgePlan;
pub use rebuild::Rebuild;
pub use rehearsal::Rights;
pub use replay::Logged;
pub use restore::{Restoration, Upload};
pub use salvage::Salvage;
pub use snapshot_reader::Snapshot;
pub use snapshot_writer::{SLICE_BYTES, SnapshotWriter, UnpublishedSnapshot};
pub use verify::Verification;

use crate::metrics::{self, Sample};
use crate::proto::Zxid;
use crate::proto::txn::Txn;
use crate::tree::Database;
use log_reader::LogReader;
use log_writer::LogWriter;
use mark::{Links, Mark};
use replay::Replay;

/// What a directory held at start-up.
pub struct Recovered {
    pub database: Database,
    pub epochs: Epochs,
    pub since_snapshot: Logged,
    pub past: Past,
}

/// What a member remembers beyond its history.
#[derive(Clone, Copy, Default)]
pub struct Past {
    /// A quorum is known to have had the history up to here.
    pub committed: Zxid,
    /// The files of a tree that differed from its leader's are still there.
    pub has_replaced_tree: bool,
}

/// What becomes of a history that another replaces.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OldFiles {
    Delete,
    SetAside,
    /// Under a name of their own, by which later starts know that this has been tried.
    SetAsideAsDiverged,
}

/// The one writer of a data directory.
pub struct Storage {
    directory: Arc<Directory>,
    marker: Arc<Marker>,
    log: LogWriter,
    last: Zxid,
    /// The latest epoch whose transactions ZooKeeper would accept in this directory.
    announced_epoch: i64,
    _locks: Vec<Box<dyn File>>,
}

impl Storage {
    pub fn open(directory: Directory) -> Result<(Self, Recovered)> {
        let directory = Arc::new(directory);
        let locks = directory.claim()?;
        let began = metrics::now();
        let (database, since_snapshot, mut mark) = recovery::recover_or_start_afresh(&directory)?;
        metrics::record_since(Sample::Recovery, began);
        metrics::record(Sample::TxnsReplayed, since_snapshot.txns);
        let (epochs, announced_epoch) = if directory.in_ensemble {
            let epochs = directory.recover_epochs(database.last_zxid)?;
            (mark.accepted_epoch, mark.current_epoch) = (epochs.accepted, epochs.current);
            (epochs, epochs.current)
        } else {
            directory.end_first_start()?;
            (Epochs::default(), i64::MAX)
        };
        let marker = Marker::create(&directory, mark)?;
        if locks.len() > 1 {
            Mark::leave_sign(&directory)?;
        }
        let past =
            Past { committed: mark.committed, has_replaced_tree: directory.has_diverged_files()? };
        let log = LogWriter::new(directory.clone(), marker.clone());
        Ok((
            Self {
                directory,
                marker,
                log,
                last: database.last_zxid,
                announced_epoch,
                _locks: locks,
            },
            Recovered { database, epochs, since_snapshot, past },
        ))
    }

    pub fn directory(&self) -> &Arc<Directory> {
        &self.directory
    }

    pub fn marker(&self) -> &Arc<Marker> {
        &self.marker
    }

    /// The transaction is durable after the next [`Storage::sync`].
    #[inline]
    pub fn append(&mut self, txn: &Txn) -> Result<()> {
        self.announce(txn.zxid())?;
        self.directory.note_succession(std::mem::replace(&mut self.last, txn.zxid()), txn.zxid());
        self.log.append(txn)
    }

    pub fn sync(&mut self) -> Result<()> {
        self.log.sync()
    }

    pub fn note_committed(&self, zxid: Zxid) {
        self.marker.note(|mark| mark.committed = zxid);
    }

    /// Makes the next transaction start a new log.
    pub fn roll(&mut self) -> Result<()> {
        self.log.roll()
    }

    pub fn close(mut self) -> Result<()> {
        self.log.roll()?;
        self.marker.store()
    }

    pub fn store_accepted_epoch(&mut self, epoch: i64) -> Result<()> {
        self.directory.store_accepted_epoch(epoch)?;
        self.marker.set(|mark| mark.accepted_epoch = epoch)
    }

    /// Makes the history durable first: the epoch vouches for it.
    pub fn store_current_epoch(&mut self, epoch: i64) -> Result<()> {
        self.log.sync_regardless()?;
        self.directory.store_current_epoch(epoch)?;
        self.announced_epoch = epoch;
        self.marker.set(|mark| mark.current_epoch = epoch)
    }

    /// Names a finished snapshot. All that it holds must have been appended.
    pub fn publish(&mut self, snapshot: UnpublishedSnapshot) -> Result<Option<PathBuf>> {
        self.log.sync_regardless()?;
        // A leader's snapshot may have retired the logs that this one needs.
        if snapshot.start < *self.directory.unbroken_from.lock() {
            return Ok(None);
        }
        let path = snapshot.publish()?;
        tracing::info!("Wrote {}", path.display());
        Ok(Some(path))
    }

    /// Removes from the logs all that follows `last`, which no snapshot may hold.
    pub fn cut_logs(&mut self, last: Zxid) -> Result<()> {
        self.log.roll()?;
        self.last = self.last.min(last);
        let logs = self.directory.logs_after(last)?;
        // The mark drops first. While newer logs remain, recovery takes it for stale.
        self.marker
            .set(|mark| (mark.log, mark.offset, mark.zxid) = (last, 0, mark.zxid.min(last)))?;
        for log in logs.iter().rev() {
            if log.zxid > last {
                self.directory.remove(&log.path)?;
                continue;
            }
            let mut reader = LogReader::open(&self.directory, log)?;
            let mut end = reader.offset();
            while let Some((txn, _)) = reader.next()? {
                if txn.header.zxid > last {
                    return self.directory.cut(&log.path, end);
                }
                end = reader.offset();
            }
        }
        Ok(())
    }

    /// Goes back to the state at `last`. Gives none, with no file changed, if that cannot be rebuilt.
    pub fn rewind(&mut self, last: Zxid) -> Result<Option<Database>> {
        self.log.roll()?;
        let directory = self.directory.clone();
        let mut unbroken_from = directory.unbroken_from.lock();
        let snapshots = directory.snapshot_files()?;
        let load = |file| {
            snapshot_reader::load(&directory, file).ok().map(|snapshot| (file, snapshot.database))
        };
        let mut candidates =
            snapshots.iter().rev().filter(|file| file.zxid <= last).filter_map(load);
        let Some((base, mut database)) =
            candidates.find(|(_, database)| database.fuzzy_until <= last)
        else {
            return Ok(None);
        };
        let replayed = Replay::new(&directory, &mut database, true).run(last, None);
        let reached =
            database.last_zxid == last || (last.counter() == 0 && base.zxid >= *unbroken_from);
        if replayed.is_err() || !reached {
            return Ok(None);
        }
        // What the newer snapshots vouch for must not outlast them in the mark.
        self.marker.set(|mark| mark.zxid = mark.zxid.min(database.last_zxid))?;
        for newer in snapshots.iter().rev().take_while(|file| *file != base) {
            directory.remove(&newer.path)?;
        }
        self.cut_logs(last)?;
        (*unbroken_from, self.last) = (base.zxid.min(*unbroken_from), database.last_zxid);
        Ok(Some(database))
    }

    /// Replaces the whole history with a state that a leader sent.
    pub fn install(&mut self, database: &Database, old_files: OldFiles) -> Result<()> {
        let snapshot = SnapshotWriter::write_all(&self.directory, database)?;
        self.replace_history(snapshot, old_files)
    }

    fn replace_history(
        &mut self,
        snapshot: UnpublishedSnapshot,
        old_files: OldFiles,
    ) -> Result<()> {
        let (directory, zxid) = (self.directory.clone(), snapshot.start);
        let mut unbroken_from = directory.unbroken_from.lock();
        // Recovery would replay anything later over the new snapshot.
        self.cut_logs(zxid)?;
        self.announce(zxid)?;
        let installed = snapshot.publish()?;
        (*unbroken_from, self.last) = (zxid, zxid);
        let old_snapshots =
            directory.snapshot_files()?.into_iter().rev().filter(|file| file.path != installed);
        let (snapshots, logs) = (old_snapshots.collect::<Vec<_>>(), directory.log_files()?);
        let aside = match old_files {
            OldFiles::Delete => None,
            OldFiles::SetAside => Some(directory.free_aside_name()?),
            OldFiles::SetAsideAsDiverged => Some(aside::DIVERGED.to_owned()),
        };
        match &aside {
            // Logs first: snapshots alone would pass for a whole history after a crash.
            Some(aside) => logs
                .iter()
                .chain(&snapshots)
                .try_for_each(|old| directory.set_aside(&old.path, aside))?,
            None => {
                snapshots.iter().chain(&logs).try_for_each(|old| directory.remove(&old.path))?
            }
        }
        aside.inspect(|aside| tracing::warn!("The files from before {zxid} are in {aside}"));
        directory.epoch_links.lock().clear();
        self.marker.set(|mark| {
            (mark.zxid, mark.committed, mark.links) = (zxid, Zxid::ZERO, Links::default())
        })
    }

    #[inline]
    fn announce(&mut self, zxid: Zxid) -> Result<()> {
        if zxid.epoch() > self.announced_epoch {
            self.log.sync_regardless()?;
            self.directory.announce_epoch(zxid.epoch())?;
            self.announced_epoch = zxid.epoch();
        }
        Ok(())
    }
}

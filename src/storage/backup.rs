//! Copying a history: one snapshot, one log with all that follows it, and a mark that vouches for both.

use std::sync::Arc;

use super::directory::{DataFile, Directory};
use super::error::{Doing, Result, StorageError};
use super::input::Input;
use super::log_reader::LogReader;
use super::log_writer::LogWriter;
use super::mark::{Mark, Marker};
use super::restore::Upload;
use super::snapshot_writer::SnapshotWriter;
use crate::proto::Zxid;
use crate::proto::txn::TxnArena;
use crate::tree::Database;

impl Directory {
    /// Copies the history that leads to `latest`, from up to `depth` snapshots back, into an empty
    /// directory. Gives the earliest zxid that the copy can be restored to.
    pub fn copy_history(&self, latest: &Database, depth: usize, copy: &Arc<Self>) -> Result<Zxid> {
        let last = latest.last_zxid;
        if latest.fuzzy_until > last {
            let cause = "its newest snapshot is ahead of its log; try again, or use another member";
            return Err(StorageError::unusable(&self.snapshots, cause));
        }
        let snapshots = self.snapshot_files()?;
        for base in &snapshots[snapshots.len().saturating_sub(depth)..] {
            if let Some(found) = self.replayed(Some(base), last)?
                && (found.last_zxid, found.tree.digest()) == (last, latest.tree.digest())
            {
                // The snapshot comes last, since nothing starts from an unfinished copy without it.
                self.copy_logs(base.zxid, last, copy)?;
                self.copy_snapshot(base, copy)?;
                return Ok(found.fuzzy_until.max(base.zxid));
            }
        }
        copy.store_alone(latest).map(|()| last)
    }

    /// Makes a backup of one state in this empty directory.
    pub fn store_alone(self: &Arc<Self>, database: &Database) -> Result<()> {
        Marker::create(self, Mark::at(database.last_zxid, (0, 0)))?;
        SnapshotWriter::write_all(self, database)?.publish().map(drop)
    }

    fn copy_logs(&self, mut copied: Zxid, last: Zxid, copy: &Arc<Self>) -> Result<()> {
        let marker = Marker::create(copy, Mark::at(copied, (0, 0)))?;
        let mut writer = LogWriter::new(copy.clone(), marker.clone());
        let mut arena = TxnArena::default();
        for log in self.logs_after(copied)? {
            let mut reader = LogReader::open(self, &log)?;
            while let Some((txn, bytes)) = reader.next()? {
                if txn.header.zxid <= last && txn.header.zxid.follows(copied) {
                    copied = txn.header.zxid;
                    writer.append(&arena.encoded(txn.header, bytes))?;
                }
            }
        }
        writer.roll()?;
        marker.store()
    }

    fn copy_snapshot(&self, file: &DataFile, copy: &Arc<Self>) -> Result<()> {
        let (mut input, mut upload) = (Input::new(self.read(file)?), Upload::create(copy)?);
        while input.more().doing("read", &file.path)? {
            upload.append(input.consume(input.window().len()))?;
        }
        upload.keep_as(file.path.file_name().unwrap_or_default())
    }
}

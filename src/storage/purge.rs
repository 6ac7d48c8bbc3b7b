//! Deleting the snapshots and logs that recovery no longer needs.

use super::directory::{DataFile, Directory, SNAPSHOT, first_needed, refuse_strays};
use super::error::{Doing, Result, StorageError};
use super::snapshot_reader;
use crate::config::Purge;
use crate::proto::Zxid;
use crate::rate_limit::warn_rarely;

/// With no purge setting, old files may take this much, or the room of ten snapshots if that is more.
const OLD_FILES_ALLOWANCE: u64 = 2 << 30;

/// What a purge from outside the server keeps, and what it may remove.
pub struct PurgePlan {
    /// Snapshots whose checksums hold, newest first.
    pub kept: Vec<DataFile>,
    /// Why newer snapshots did not count.
    pub skipped: Vec<StorageError>,
    /// To be removed in this order.
    pub old: Vec<DataFile>,
}

impl Directory {
    /// Finds what the newest `count` whole snapshots do not need. A server may be running.
    pub fn plan_purge(&self, count: usize) -> Result<PurgePlan> {
        let (snapshots, logs) = (self.snapshot_files()?, self.log_files()?);
        if snapshots.is_empty() {
            refuse_strays(self.files(&self.logs, SNAPSHOT)?)?;
        }
        let (kept, mut skipped) = self.newest_whole(&snapshots, count);
        skipped.retain(|error| !error.is_not_found());
        let mut old = Vec::new();
        if let Some(oldest) = kept.last().filter(|_| kept.len() == count)
            && self.still_has(&kept)?
        {
            old.extend(files_before(&snapshots, &logs, oldest.zxid).cloned());
        }
        Ok(PurgePlan { kept, skipped, old })
    }

    /// Up to `count` snapshots whose checksums hold, newest first, and the faults of those between.
    fn newest_whole(
        &self,
        snapshots: &[DataFile],
        count: usize,
    ) -> (Vec<DataFile>, Vec<StorageError>) {
        let mut faults = Vec::new();
        let is_whole = |file: &&DataFile| {
            snapshot_reader::verify(self, file).map_err(|fault| faults.push(fault)).is_ok()
        };
        (snapshots.iter().rev().filter(is_whole).take(count).cloned().collect(), faults)
    }

    /// A leader's TRUNC or SNAP may have removed snapshots while they were being verified.
    fn still_has(&self, snapshots: &[DataFile]) -> Result<bool> {
        let present = self.snapshot_files()?;
        Ok(snapshots.iter().all(|file| present.contains(file)))
    }

    /// Purges as the settings say. `needed_after` keeps the logs that a learner is being sent.
    pub fn purge(&self, needed_after: Option<Zxid>) -> Result<()> {
        let (snapshots, logs) = (self.snapshot_files()?, self.log_files()?);
        let bytes_before =
            |horizon| files_before(&snapshots, &logs, horizon).map(|file| file.length).sum::<u64>();
        let Some(oldest_retained) = snapshots.iter().rev().nth(self.config.retain_snapshots - 1)
        else {
            return Ok(());
        };
        let old_bytes = bytes_before(oldest_retained.zxid);
        let snapshot_bytes = snapshots.last().map_or(0, |newest| newest.length);
        let allowance = OLD_FILES_ALLOWANCE.max(10 * snapshot_bytes);
        let to_free = match self.config.purge {
            Purge::Never if self.is_nearly_full(snapshot_bytes)? => {
                warn_rarely!(
                    "The data disk is nearly full, and autopurge.purgeInterval=0 forbids purging"
                );
                0
            }
            Purge::Every { .. } => old_bytes,
            Purge::WhenLarge if self.is_nearly_full(snapshot_bytes)? => old_bytes,
            // Going well below the allowance spreads the cost of verifying over many snapshots.
            Purge::WhenLarge if old_bytes > allowance => old_bytes - allowance * 3 / 4,
            Purge::Never | Purge::WhenLarge => 0,
        };
        if to_free == 0 {
            return Ok(());
        }

        let (kept, _) = self.newest_whole(&snapshots, self.config.retain_snapshots);
        let Some(oldest_kept) = kept.get(self.config.retain_snapshots - 1) else {
            return Ok(());
        };
        let enough =
            &snapshots[snapshots.partition_point(|file| bytes_before(file.zxid) < to_free)];
        let horizon = enough.zxid.min(oldest_kept.zxid).min(needed_after.unwrap_or(enough.zxid));

        let mut unbroken_from = self.unbroken_from.lock();
        if self.still_has(&kept)? {
            *unbroken_from = horizon.max(*unbroken_from);
            drop(unbroken_from);
            let old: Vec<_> = files_before(&snapshots, &logs, horizon).collect();
            old.iter().try_for_each(|file| self.remove(&file.path))?;
            tracing::info!("Purged {} files from before {horizon}", old.len());
        }
        Ok(())
    }

    /// Under a tenth is free, or too little for the next snapshots.
    fn is_nearly_full(&self, snapshot_bytes: u64) -> Result<bool> {
        let is_nearly_full = |directory, needed: u64| {
            self.disk
                .space(directory)
                .doing("measure", directory)
                .map(|(free, all)| free < needed.max(all / 10))
        };
        Ok(is_nearly_full(&self.snapshots, 2 * snapshot_bytes)? || is_nearly_full(&self.logs, 0)?)
    }
}

/// What a snapshot at `horizon` does not need. Snapshots come first, so that none outlives its logs.
fn files_before<'a>(
    snapshots: &'a [DataFile],
    logs: &'a [DataFile],
    horizon: Zxid,
) -> impl Iterator<Item = &'a DataFile> {
    let needed_from = first_needed(logs, horizon);
    snapshots.iter().take_while(move |file| file.zxid < horizon).chain(&logs[..needed_from])
}

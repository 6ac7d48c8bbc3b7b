//! Checking every file of a data directory, also those that recovery would not read.

use std::path::Path;

use super::directory::{DataFile, Directory};
use super::error::{Result, StorageError};
use super::finding::Finding;
use super::log_format::FILE_HEADER;
use super::log_reader::BadTail;
use super::log_scan::LogItem;
use super::mark::Mark;
use super::replay::Replay;
use super::snapshot_reader::{self, Snapshot};
use crate::proto::Zxid;

#[derive(Default, serde::Serialize)]
pub struct Verification {
    pub snapshots: usize,
    pub logs: usize,
    pub transactions: u64,
    pub digests_compared: u64,
    /// Damage, and history that is missing.
    pub faults: Vec<Finding>,
    /// What a kill, a purge or a leader's snapshot can leave behind too.
    pub warnings: Vec<Finding>,
}

impl Directory {
    /// Changes nothing. Beside a running server, the directory must be [frozen](Self::frozen).
    pub fn verify(&self) -> Result<Verification> {
        let (snapshots, logs) = (self.snapshot_files()?, self.log_files()?);
        let found =
            Verification { snapshots: snapshots.len(), logs: logs.len(), ..Default::default() };
        let mut verifier = Verifier { directory: self, found, whole: Vec::new(), last: None };
        snapshots.iter().rev().for_each(|file| verifier.check_snapshot(file));

        let epochs = self.stored_epochs().unwrap_or_default();
        let mark = Mark::read(self).ok().flatten().filter(|mark| mark.is_current(epochs, &logs));
        for log in &logs {
            verifier.check_log(log, logs.last() == Some(log), mark.filter(|m| m.log == log.zxid));
        }
        let last = verifier.last.max(verifier.whole.first().copied()).unwrap_or_default();
        if logs.is_empty() && last > Zxid::ZERO {
            verifier.warn(&self.logs, "there are no logs; is dataLogDir elsewhere?");
        }
        if self.in_ensemble {
            verifier.found.faults.extend(self.check_epochs(last).err().map(Finding::from));
        }
        Ok(verifier.found)
    }

    /// About how much [`Directory::verify`] reads, and how much recovery does.
    pub fn reading_estimates(&self) -> Result<(u64, u64)> {
        let size = |files: &[DataFile]| files.iter().map(|file| file.length).sum::<u64>();
        let snapshots = self.snapshot_files()?;
        let (newest, length) = snapshots.last().map_or((Zxid::ZERO, 0), |f| (f.zxid, f.length));
        Ok((
            size(&snapshots) + 2 * size(&self.log_files()?),
            length + size(&self.logs_after(newest)?),
        ))
    }
}

struct Verifier<'a> {
    directory: &'a Directory,
    found: Verification,
    /// Where the whole snapshots begin, newest first.
    whole: Vec<Zxid>,
    /// The transaction that the next must follow, unless a fault hides it.
    last: Option<Zxid>,
}

impl Verifier<'_> {
    /// Loads a snapshot, and replays the logs as far as the next one.
    fn check_snapshot(&mut self, file: &DataFile) {
        let Snapshot { mut database, has_other_digest, .. } =
            match snapshot_reader::load(self.directory, file) {
                Ok(snapshot) => snapshot,
                Err(error) => return self.note(error),
            };
        if has_other_digest {
            self.warn(&file.path, "a digest mismatch: its writer computed another one");
        }
        let next = self.whole.last().copied();
        self.whole.push(file.zxid);
        let mut replay = Replay::new(self.directory, &mut database, false);
        let failure = replay.run(next.unwrap_or(Zxid::MAX), None).err();
        self.found.digests_compared += replay.digests_compared;
        self.found.faults.extend(replay.first_mismatch.map(Finding::from));
        // What follows the newest is for recovery to judge.
        let Some(next) = next else { return };
        let reached = database.last_zxid;
        if reached < next && (failure.is_some() || next.counter() > 0) {
            let cause = format!(
                "it cannot stand in for the snapshot at {next}, since the logs lead only to {reached}"
            );
            self.warn(&file.path, cause);
        }
    }

    fn check_log(&mut self, log: &DataFile, is_newest: bool, mark: Option<Mark>) {
        let is_torn_write = |tail: &BadTail, offset| {
            tail.is_torn_write(is_newest, mark.is_some())
                && mark.is_none_or(|mark| offset >= mark.offset as u64)
        };
        let scanned = self.directory.scan_log(log, is_torn_write, |item| {
            match item {
                LogItem::Txn { offset, txn } => self.check_order(log, offset, txn.header.zxid),
                LogItem::Torn(finding) => self.found.warnings.push(finding),
                LogItem::Fault(finding) => {
                    self.found.faults.push(finding);
                    self.last = None;
                }
            }
            Ok(())
        });
        if let Err(error) = scanned {
            self.note(error);
            self.last = None;
        }
    }

    fn check_order(&mut self, log: &DataFile, offset: u64, zxid: Zxid) {
        self.found.transactions += 1;
        let finding = |cause: String| Finding::new(&log.path, Some(offset), cause);
        if offset == FILE_HEADER.len() as u64 && zxid != log.zxid {
            self.found.faults.push(finding(format!("it starts at {zxid}, not as its name says")));
        }
        // ZooKeeper logs a truncated request under the zxid before it.
        let before = self.last.replace(zxid);
        let Some(last) = before.filter(|&last| last != zxid && !zxid.follows(last)) else { return };
        if zxid < last {
            return self
                .found
                .warnings
                .push(finding(format!("zxids go back from {last} to {zxid}")));
        }
        let cause = format!("transactions between {last} and {zxid} are missing");
        let covers = |&start: &Zxid| start > last && (zxid <= start || zxid.follows(start));
        if self.directory.in_ensemble && self.whole.iter().any(covers) {
            self.found.warnings.push(finding(cause + ", as when a leader has sent a snapshot"));
        } else {
            self.found.faults.push(finding(cause));
        }
    }

    fn note(&mut self, error: StorageError) {
        match error {
            _ if error.is_not_found() => {}
            StorageError::Unfinished { .. } => self.found.warnings.push(error.into()),
            _ => self.found.faults.push(error.into()),
        }
    }

    fn warn(&mut self, path: &Path, cause: impl ToString) {
        self.found.warnings.push(Finding::new(path, None, cause));
    }
}

//! Appending to the log, one write and one fsync for each batch.

use std::path::PathBuf;
use std::sync::Arc;

use super::directory::Directory;
use super::disk::File;
use super::error::{Doing, Result};
use super::log_format::{self, FILE_HEADER, MAX_UNSYNCED};
use super::mark::{Mark, Marker};
use crate::metrics::{self, Count, Sample};
use crate::proto::Zxid;
use crate::proto::txn::Txn;

/// Syncing written blocks costs half of syncing new ones, so small batches get zeros ahead of them.
/// For larger ones, writing every byte twice would cost more than it saves.
const SMALL_BATCH: usize = 32 * 1024;
const ZEROS_AHEAD: std::ops::RangeInclusive<usize> = 64 * 1024..=512 * 1024;

struct OpenLog {
    name: Zxid,
    path: PathBuf,
    file: Box<dyn File>,
    end: u64,
    zeroed_to: u64,
}

pub struct LogWriter {
    directory: Arc<Directory>,
    marker: Arc<Marker>,
    open: Option<OpenLog>,
    batch: Vec<u8>,
    last: Zxid,
}

impl LogWriter {
    pub fn new(directory: Arc<Directory>, marker: Arc<Marker>) -> Self {
        Self { directory, marker, open: None, batch: Vec::new(), last: Zxid::ZERO }
    }

    pub fn append(&mut self, txn: &Txn) -> Result<()> {
        if self.open.is_none() {
            self.start(txn.zxid())?;
        } else {
            assert!(txn.zxid().follows(self.last), "{} cannot follow {}", txn.zxid(), self.last);
        }
        log_format::write_record(&mut self.batch, txn.bytes());
        self.last = txn.zxid();
        if self.batch.len() >= MAX_UNSYNCED { self.sync() } else { Ok(()) }
    }

    /// A log is never reopened: the first transaction after a start or a roll begins a new one.
    fn start(&mut self, name: Zxid) -> Result<()> {
        // The mark goes first, so that a torn first batch is known to be ours.
        self.marker.set(|mark| {
            (mark.log, mark.offset) = (name, 0);
            if name != mark.zxid.next() {
                mark.links.add(name, mark.zxid);
            }
        })?;
        let path = self.directory.log_path(name);
        let file = self.directory.create(&path)?;
        self.open = Some(OpenLog { name, path, file, end: 0, zeroed_to: 0 });
        self.batch.extend_from_slice(FILE_HEADER);
        Ok(())
    }

    /// Makes all that was appended durable.
    pub fn sync(&mut self) -> Result<()> {
        let Some(log) = self.open.as_mut().filter(|_| !self.batch.is_empty()) else {
            return Ok(());
        };
        let config = &self.directory.config;
        let (start, length) = (log.end, self.batch.len());
        log.end += length as u64;
        if log.end > log.zeroed_to && length <= SMALL_BATCH && config.force_sync {
            // Each extension costs a commit of the file system's journal, so they grow with the log.
            let zeros = (length * 64)
                .max(start as usize * 4)
                .clamp(*ZEROS_AHEAD.start(), *ZEROS_AHEAD.end());
            self.batch.resize(length + zeros.min(config.prealloc_bytes as usize), 0);
            log.zeroed_to = start + self.batch.len() as u64;
        }
        log.file.write_at(start, &self.batch).doing("write", &log.path)?;
        self.batch.clear();
        self.batch.shrink_to(*ZEROS_AHEAD.end() * 2);
        let is_full = config.log_bytes.is_some_and(|limit| log.end > limit);
        // The first batch is always synced, since the mark then says that the file exists.
        if config.force_sync || start == 0 {
            self.make_durable(start == 0)?;
        }
        if is_full { self.roll() } else { Ok(()) }
    }

    /// Syncs even with `forceSync=no`, for when another file is about to depend on the log.
    pub fn sync_regardless(&mut self) -> Result<()> {
        self.sync()?;
        if self.directory.config.force_sync { Ok(()) } else { self.make_durable(false) }
    }

    /// Ends the open log, if there is one.
    pub fn roll(&mut self) -> Result<()> {
        self.sync_regardless()?;
        self.open = None;
        Ok(())
    }

    fn make_durable(&mut self, is_new: bool) -> Result<()> {
        let Some(log) = &self.open else { return Ok(()) };
        let began = metrics::now();
        log.file.sync().doing("sync", &log.path)?;
        let micros = metrics::now() - began;
        metrics::record(Sample::Fsync, micros);
        let took = micros / 1000;
        if took > self.directory.config.fsync_warning_ms {
            metrics::count(Count::SlowFsyncs);
            tracing::warn!(
                "Syncing {} took {took} ms, and writes waited for it",
                log.path.display()
            );
        }
        let advance = |mark: &mut Mark| {
            (mark.log, mark.offset, mark.zxid) = (log.name, log.end as i64, self.last)
        };
        if is_new {
            self.directory.sync_parent(&log.path)?;
            self.marker.set(advance)
        } else {
            self.marker.note(advance);
            Ok(())
        }
    }
}

//! Writing a snapshot in slices, under a temporary name.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use simd_adler32::Adler32;

use super::compression::{self, Encoder};
use super::directory::{Directory, PARTIAL};
use super::disk::File;
use super::error::{Doing, Result};
use super::snapshot_reader::{DigestTrailer, FILE_HEADER, Seal};
use crate::config::Compression;
use crate::jute::Jute;
use crate::metrics::{self, Micros, Sample};
use crate::proto::Zxid;
use crate::proto::txn::DIGEST_VERSION;
use crate::tree::{Database, TreeReplaced, Walk};

/// About a tenth of a millisecond of walking, which is how long a write may wait for the tree.
pub const SLICE_BYTES: usize = 128 * 1024;
/// Syncing as it goes keeps the log's own fsync from queueing behind a whole snapshot.
const SYNC_EVERY: u64 = 2 << 20;

/// Alternates between [`gather`](Self::gather), which needs the database and does no I/O, and
/// [`write`](Self::write), which does I/O alone.
pub struct SnapshotWriter {
    file: Box<dyn File>,
    snapshot: UnpublishedSnapshot,
    walk: Option<Walk>,
    is_exact: bool,
    /// The state that the image will show at most.
    end: DigestTrailer,
    is_gathered: bool,
    began: Micros,
    gathered: Vec<u8>,
    sum: Adler32,
    encoder: Encoder,
    written: u64,
}

/// A snapshot under its temporary name. Dropping it removes the file.
pub struct UnpublishedSnapshot {
    directory: Arc<Directory>,
    pub(super) path: PathBuf,
    compression: Compression,
    pub start: Zxid,
}

impl SnapshotWriter {
    pub fn create(directory: &Arc<Directory>) -> Result<Self> {
        Self::with(directory, directory.config.compression, false)
    }

    /// For a backup: it needs no log, and is uncompressed, as a restore expects.
    pub fn create_exact(directory: &Arc<Directory>) -> Result<Self> {
        Self::with(directory, Compression::None, true)
    }

    fn with(directory: &Arc<Directory>, compression: Compression, is_exact: bool) -> Result<Self> {
        let snapshot = UnpublishedSnapshot::new(directory, compression);
        Ok(Self {
            file: directory.create(&snapshot.path)?,
            snapshot,
            walk: None,
            is_exact,
            end: DigestTrailer { zxid: Zxid::ZERO, version: DIGEST_VERSION, digest: 0 },
            is_gathered: false,
            began: metrics::now(),
            gathered: FILE_HEADER.to_vec(),
            sum: Adler32::new(),
            encoder: Encoder::new(compression),
            written: 0,
        })
    }

    /// A whole snapshot of a database that nothing else can change.
    pub fn write_all(
        directory: &Arc<Directory>,
        database: &Database,
    ) -> Result<UnpublishedSnapshot> {
        let mut writer = Self::create(directory)?;
        loop {
            writer.gather(database, SLICE_BYTES).expect("the database is borrowed throughout");
            if writer.write()? {
                return Ok(writer.into_snapshot());
            }
        }
    }

    pub fn gather(
        &mut self,
        database: &Database,
        bytes: usize,
    ) -> std::result::Result<(), TreeReplaced> {
        if self.walk.is_none() || !self.is_exact {
            (self.end.zxid, self.end.digest) = (database.last_zxid, database.tree.digest());
        }
        let begin = if self.is_exact { Walk::begin_exact } else { Walk::begin };
        let walk = self.walk.get_or_insert_with(|| begin(database, &mut self.gathered));
        self.snapshot.start = walk.start();
        self.is_gathered = walk.advance(&database.tree, &mut self.gathered, bytes)?;
        Ok(())
    }

    /// Tells whether the file is complete and synced.
    pub fn write(&mut self) -> Result<bool> {
        self.sum.write(&self.gathered);
        if self.is_gathered {
            let directory = self.snapshot.directory.clone();
            self.seal(&[]);
            if directory.data.digest {
                self.seal(&self.end.to_bytes());
            }
            if directory.config.snapshot_last_zxid {
                self.seal(&self.snapshot.start.to_bytes());
            }
        }
        let (path, is_last) = (&self.snapshot.path, self.is_gathered);
        self.encoder.encode(&mut self.gathered, is_last).doing("compress", path)?;
        self.file.write_at(self.written, &self.gathered).doing("write", path)?;
        let before = self.written;
        self.written += self.gathered.len() as u64;
        self.gathered.clear();
        if is_last || before / SYNC_EVERY != self.written / SYNC_EVERY {
            self.file.sync().doing("sync", path)?;
        }
        Ok(is_last)
    }

    pub fn into_snapshot(self) -> UnpublishedSnapshot {
        metrics::record_since(Sample::Snapshot, self.began);
        self.snapshot
    }

    fn seal(&mut self, trailer: &[u8]) {
        self.sum.write(trailer);
        let seal = Seal::after(&self.sum).to_bytes();
        self.sum.write(&seal);
        self.gathered.extend([trailer, &seal].concat());
    }
}

impl UnpublishedSnapshot {
    /// A free temporary name.
    pub(super) fn new(directory: &Arc<Directory>, compression: Compression) -> Self {
        static SERIAL: AtomicU64 = AtomicU64::new(0);
        let path = directory.snapshots.join(format!("{PARTIAL}{}", SERIAL.fetch_add(1, Relaxed)));
        Self { directory: directory.clone(), path, compression, start: Zxid::ZERO }
    }

    /// Gives the file its real name, which is returned.
    pub(super) fn publish(self) -> Result<PathBuf> {
        let directory = &self.directory;
        let name = format!("snapshot.{:x}{}", self.start.0, compression::suffix(self.compression));
        let path = directory.snapshots.join(name);
        directory.rename(&self.path, &path)?;
        Ok(path)
    }
}

impl Drop for UnpublishedSnapshot {
    fn drop(&mut self) {
        // Gone already if it was published. What cannot be removed now goes at the next start.
        let _ = self.directory.disk.remove(&self.path);
    }
}

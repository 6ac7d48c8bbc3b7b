//! The durable mark: a side file that says how much of the log is known to be on disk.
//!
//! The log alone cannot tell a torn tail from damage, or show that its newest file is missing.

use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;

use super::directory::{DataFile, Directory};
use super::disk::File;
use super::error::{Doing, Result};
use crate::jute::{Jute, records};
use crate::proto::Zxid;

const MAGIC: &[u8] = b"RKMARK01";

records! {
    Mark {
        /// The newest log. It need not exist while the offset is 0.
        log: Zxid,
        offset: i64,
        /// Recovery must reach this transaction.
        zxid: Zxid,
        /// If the directory has other epochs, ZooKeeper has been there and the mark is stale.
        accepted_epoch: i64,
        current_epoch: i64,
    }
}

impl Mark {
    pub(super) fn path(directory: &Directory) -> PathBuf {
        directory.logs.join("rookery.mark")
    }

    pub(super) fn read(directory: &Directory) -> Result<Option<Self>> {
        let path = Self::path(directory);
        let Some(bytes) = directory.read_small(&path)? else {
            return Ok(None);
        };
        let mark = bytes.get(MAGIC.len()..).and_then(|fields| Self::decode(fields).ok());
        let mark = mark.filter(|mark| mark.encode() == bytes);
        if mark.is_none() {
            tracing::warn!("{} is damaged; the logs are checked without it", path.display());
        }
        Ok(mark)
    }

    /// ZooKeeper never appends to a log that it did not start, and shortens one only for
    /// a new leader.
    pub(super) fn is_current(&self, epochs: (i64, i64), logs: &[DataFile]) -> bool {
        (self.accepted_epoch, self.current_epoch) == epochs
            && logs.last().is_none_or(|log| log.zxid <= self.log)
    }

    fn encode(&self) -> Vec<u8> {
        let mut bytes = MAGIC.to_vec();
        self.write(&mut bytes);
        bytes.extend(crc32fast::hash(&bytes).to_be_bytes());
        bytes
    }
}

/// The log's writer reports its progress here, and another thread stores it now and then.
pub struct Marker {
    path: PathBuf,
    file: Box<dyn File>,
    reached: Mutex<Mark>,
    stored: Mutex<Mark>,
}

impl Marker {
    pub(super) fn create(directory: &Directory, mark: Mark) -> Result<Arc<Self>> {
        let path = Mark::path(directory);
        directory.replace(&path, &mark.encode())?;
        let file = directory.disk.open(&path).doing("open", &path)?;
        Ok(Arc::new(Self { path, file, reached: Mutex::new(mark), stored: Mutex::new(mark) }))
    }

    pub(super) fn note(&self, change: impl FnOnce(&mut Mark)) {
        change(&mut self.reached.lock());
    }

    pub(super) fn set(&self, change: impl FnOnce(&mut Mark)) -> Result<()> {
        self.note(change);
        self.store()
    }

    pub fn store(&self) -> Result<()> {
        let mut stored = self.stored.lock();
        let reached = *self.reached.lock();
        if *stored != reached {
            // In place: it fits one sector, which a disk writes whole or not at all.
            self.file
                .write_at(0, &reached.encode())
                .and_then(|()| self.file.sync())
                .doing("write", &self.path)?;
            *stored = reached;
        }
        Ok(())
    }
}

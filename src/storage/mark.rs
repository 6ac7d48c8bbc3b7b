//! The durable mark: a side file that says how much of the log is known to be on disk.
//!
//! The log alone cannot tell a torn tail from damage, or show that its newest file is missing.

use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::sync::Arc;

use nom::Parser;
use parking_lot::Mutex;

use super::directory::{DataFile, Directory};
use super::disk::File;
use super::error::{Doing, Result, StorageError};
use crate::jute::{Jute, Parsed, records};
use crate::proto::Zxid;

const MAGIC: &[u8] = b"RKMARK03";

records! {
    Mark {
        /// The newest log. It need not exist while the offset is 0.
        log: Zxid,
        offset: i64,
        /// Recovery must reach this transaction.
        zxid: Zxid,
        /// No leader of this ensemble can lack this transaction.
        committed: Zxid,
        /// If the directory has other epochs, ZooKeeper has been there and the mark is stale.
        accepted_epoch: i64,
        current_epoch: i64,
        links: Links,
    }
}

/// For the latest logs that began an epoch: their first transaction, and the one before it.
/// Nothing in the logs shows that the end of an epoch is missing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Links([[Zxid; 2]; 24]);

impl Links {
    pub(super) fn add(&mut self, first: Zxid, before: Zxid) {
        if !self.0.contains(&[first, before]) {
            self.0.rotate_left(1);
            self.0[self.0.len() - 1] = [first, before];
        }
    }

    pub(super) fn teach(&self, directory: &Directory) {
        self.0.iter().for_each(|&[first, before]| directory.note_succession(before, first));
    }
}

impl<'a> Jute<'a> for Links {
    fn parse(input: &'a [u8]) -> Parsed<'a, Self> {
        let mut links = Self::default();
        let (rest, ()) = nom::multi::fill(Zxid::parse, links.0.as_flattened_mut()).parse(input)?;
        Ok((rest, links))
    }

    fn write(&self, out: &mut Vec<u8>) {
        self.0.as_flattened().iter().for_each(|zxid| zxid.write(out));
    }
}

impl Mark {
    /// For a history that reaches `zxid`, before any new log.
    pub(super) fn at(zxid: Zxid, (accepted_epoch, current_epoch): (i64, i64)) -> Self {
        let (committed, links) = (Zxid::ZERO, Links::default());
        Self { log: zxid, offset: 0, zxid, committed, accepted_epoch, current_epoch, links }
    }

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

    /// The mark goes missing together with a whole `dataLogDir`, so `dataDir` says that there was one.
    pub(super) fn sign_path(directory: &Directory) -> PathBuf {
        directory.snapshots.join("rookery.logdir")
    }

    pub(super) fn leave_sign(directory: &Directory) -> Result<()> {
        let (sign, place) = (Self::sign_path(directory), place_of_logs(directory));
        let is_there = directory.read_small(&sign)?.is_some_and(|found| found == place);
        if is_there { Ok(()) } else { directory.replace(&sign, &place) }
    }

    pub(super) fn check_never_elsewhere(directory: &Directory) -> Result<()> {
        match directory.read_small(&Self::sign_path(directory))? {
            _ if directory.has_initialize_file()? => Ok(()),
            Some(place) if place == place_of_logs(directory) => {
                Err(StorageError::lost(&directory.logs, "it is empty, and it held the logs"))
            }
            Some(place) => {
                let place = String::from_utf8_lossy(&place);
                let cause = format!(
                    "it has no logs, which were in {place:?}; correct dataLogDir, or move them"
                );
                Err(StorageError::unusable(&directory.logs, cause))
            }
            None => Ok(()),
        }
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

fn place_of_logs(directory: &Directory) -> Vec<u8> {
    std::path::absolute(&directory.logs).unwrap_or_default().into_os_string().into_vec()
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

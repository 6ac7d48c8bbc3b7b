//! Replacing the history with a snapshot that an operator sends. The old files are kept.

use std::ffi::OsStr;
use std::sync::Arc;

use super::directory::{DataFile, Directory};
use super::disk::File;
use super::error::{Doing, Result};
use super::snapshot_reader::Snapshot;
use super::snapshot_writer::{SnapshotWriter, UnpublishedSnapshot};
use super::{OldFiles, Storage};
use crate::config::Compression;
use crate::proto::Zxid;
use crate::tree::Database;

/// A snapshot on its way in. Dropping it removes the file.
pub struct Upload {
    directory: Arc<Directory>,
    name: UnpublishedSnapshot,
    file: Box<dyn File>,
    length: u64,
}

impl Upload {
    pub fn create(directory: &Arc<Directory>) -> Result<Self> {
        let name = UnpublishedSnapshot::new(directory, Compression::None);
        Ok(Self {
            directory: directory.clone(),
            file: directory.create(&name.path)?,
            name,
            length: 0,
        })
    }

    pub fn append(&mut self, bytes: &[u8]) -> Result<()> {
        self.file.write_at(self.length, bytes).doing("write", &self.name.path)?;
        self.length += bytes.len() as u64;
        Ok(())
    }

    pub fn load(self) -> Result<Snapshot> {
        let file = DataFile { zxid: Zxid::ZERO, path: self.name.path.clone(), length: self.length };
        self.directory.load_alone(&file)
    }

    pub(super) fn keep_as(self, name: &OsStr) -> Result<()> {
        self.file.sync().doing("sync", &self.name.path)?;
        self.directory.rename(&self.name.path, &self.directory.snapshots.join(name))
    }
}

/// A state that is on disk under a temporary name, so that putting it in force is quick.
pub struct Restoration {
    database: Database,
    snapshot: UnpublishedSnapshot,
}

impl Restoration {
    /// `zxid` is where the history will go on from.
    pub fn prepare(directory: &Arc<Directory>, mut database: Database, zxid: Zxid) -> Result<Self> {
        (database.last_zxid, database.fuzzy_until) = (zxid, zxid);
        Ok(Self { snapshot: SnapshotWriter::write_all(directory, &database)?, database })
    }

    pub fn zxid(&self) -> Zxid {
        self.database.last_zxid
    }
}

impl Storage {
    /// The restoration must lie beyond the whole history.
    pub fn restore(&mut self, Restoration { database, snapshot }: Restoration) -> Result<Database> {
        self.replace_history(snapshot, OldFiles::SetAside)?;
        let nodes = database.tree.node_count();
        tracing::warn!("Restored a snapshot of {nodes} nodes as {}", database.last_zxid);
        Ok(database)
    }
}

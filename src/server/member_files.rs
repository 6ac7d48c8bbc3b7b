//! Rewriting the configuration files when an ensemble's members change.

use std::path::PathBuf;
use std::sync::Arc;

use crate::config::{Config, FileChange, Membership, MembershipFiles};
use crate::pipeline::sync::MembershipStore;
use crate::storage::{Directory, Result, StorageError};

/// The configuration files in which ZooKeeper records an ensemble's members.
pub struct MemberFiles {
    files: MembershipFiles,
    static_file: PathBuf,
    id: i64,
    directory: Arc<Directory>,
}

impl MemberFiles {
    /// Also makes the changes that a start calls for.
    pub fn open(config: &Config, directory: Arc<Directory>) -> Result<Self> {
        let files = config.ensemble.as_ref().map(|ensemble| ensemble.files.clone());
        let opened = Self {
            files: files.unwrap_or_default(),
            static_file: config.file.clone().unwrap_or_default(),
            id: config.server_id,
            directory,
        };
        opened.apply(opened.files.at_start())?;
        Ok(opened)
    }

    fn apply(&self, changes: std::io::Result<Vec<FileChange>>) -> Result<()> {
        let Self { static_file, directory, .. } = self;
        let failed =
            |cause| StorageError::Io { action: "rewrite", path: static_file.clone(), cause };
        changes.map_err(failed)?.iter().try_for_each(|change| match change {
            // The static file may hold secrets, or be read by probes: its mode is the operator's.
            FileChange::Write(path, bytes) => directory.replace_like(path, bytes, static_file),
            FileChange::Remove(path) => directory.remove(path),
        })
    }
}

impl MembershipStore for MemberFiles {
    fn propose(&mut self, pending: Option<&Membership>) -> Result<()> {
        self.apply(Ok(self.files.propose(pending)))
    }

    fn activate(&mut self, active: &Membership) -> Result<()> {
        self.apply(self.files.activate(active, self.id))
    }
}

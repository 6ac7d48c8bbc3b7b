//! Rewriting the configuration files when an ensemble's members change.

use std::path::PathBuf;
use std::sync::Arc;

use crate::config::{FileChange, Membership, MembershipFiles};
use crate::pipeline::sync::MembershipStore;
use crate::storage::{Directory, Result, StorageError};

/// The configuration files in which ZooKeeper records an ensemble's members.
pub struct MemberFiles {
    pub files: MembershipFiles,
    pub static_file: PathBuf,
    pub id: i64,
    pub directory: Arc<Directory>,
}

impl MemberFiles {
    pub fn apply(&self, changes: std::io::Result<Vec<FileChange>>) -> Result<()> {
        let failed =
            |cause| StorageError::Io { action: "rewrite", path: self.static_file.clone(), cause };
        for change in changes.map_err(failed)? {
            match change {
                FileChange::Write(path, bytes) => {
                    // The static file may hold secrets, or be read by probes: its mode is the operator's.
                    let permissions =
                        std::fs::metadata(&self.static_file).map_err(failed)?.permissions();
                    self.directory.replace(&path, &bytes)?;
                    std::fs::set_permissions(&path, permissions).map_err(failed)?;
                }
                FileChange::Remove(path) => self.directory.remove(&path)?,
            }
        }
        Ok(())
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

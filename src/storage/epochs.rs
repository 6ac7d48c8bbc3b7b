//! What a member of an ensemble has promised, in ZooKeeper's files, and whether it has a history.

use std::path::PathBuf;

use super::directory::Directory;
use super::error::{Result, StorageError};
use crate::proto::Zxid;

const ACCEPTED: &str = "acceptedEpoch";
const CURRENT: &str = "currentEpoch";
const ANNOUNCED: &str = "currentEpoch.tmp";
const UNPROVEN: &str = "rookery.unproven";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Epochs {
    /// No leader of an earlier epoch will be followed.
    pub accepted: i64,
    /// The log holds the whole history with which this epoch began.
    pub current: i64,
    /// This member started empty, and may have forgotten writes that it acknowledged.
    pub unproven: bool,
}

impl Directory {
    /// The accepted and the current epoch as their files have them, or 0.
    pub(super) fn stored_epochs(&self) -> Result<(i64, i64)> {
        Ok((self.read_epoch(ACCEPTED)?, self.read_epoch(CURRENT)?))
    }

    /// With no settings to go by, takes a directory that has epoch files for a member's.
    pub fn with_role_from_files(mut self) -> Self {
        let has = |name| !matches!(self.read_small(&self.snapshots.join(name)), Ok(None));
        self.in_ensemble = has(ACCEPTED) || has(CURRENT);
        self
    }

    /// What [`Directory::recover_epochs`] would put right, and ZooKeeper would not.
    pub(super) fn check_epochs(&self, last: Zxid) -> Result<()> {
        let (accepted, current) = self.stored_epochs()?;
        let is_announced = self.read_epoch(ANNOUNCED).is_ok_and(|epoch| epoch == last.epoch());
        let (name, cause) = if accepted < current {
            (ACCEPTED, format!("it is missing or behind {CURRENT}, which is {current}"))
        } else if accepted > 0 && current < last.epoch() && !is_announced {
            (CURRENT, format!("it is missing or behind the history, which reaches {last}"))
        } else {
            return Ok(());
        };
        Err(StorageError::unusable(&self.snapshots.join(name), cause))
    }

    /// Reads the epochs, and brings their files into line with a history that ends at `last`.
    pub(super) fn recover_epochs(&self, last: Zxid) -> Result<Epochs> {
        let stored = self.stored_epochs()?;
        let marker = self.snapshots.join(UNPROVEN);
        let is_empty = stored.1 == 0 && (last == Zxid::ZERO || self.read_small(&marker)?.is_some());
        let overridden = self.has_initialize_file()?;
        if is_empty && !overridden {
            self.replace(&marker, b"")?;
            return Ok(Epochs { accepted: stored.0, current: 0, unproven: true });
        }
        // A transaction of an epoch comes after all of that epoch's initial history, so holding
        // one is as good as having synchronised with its leader.
        let current = stored.1.max(last.epoch());
        let epochs = Epochs { accepted: stored.0.max(current), current, unproven: false };
        if epochs.accepted != stored.0 {
            self.store_accepted_epoch(epochs.accepted)?;
        }
        if current != stored.1 {
            self.store_current_epoch(current)?;
        } else if current > 0 {
            self.end_first_start()?;
        }
        Ok(epochs)
    }

    pub(super) fn store_accepted_epoch(&self, epoch: i64) -> Result<()> {
        self.replace(&self.snapshots.join(ACCEPTED), epoch.to_string().as_bytes())
    }

    pub(super) fn store_current_epoch(&self, epoch: i64) -> Result<()> {
        // The temporary file may be what explains the history, so it must never be found empty.
        self.announce_epoch(epoch)?;
        self.rename(&self.snapshots.join(ANNOUNCED), &self.snapshots.join(CURRENT))?;
        self.end_first_start()
    }

    /// ZooKeeper refuses a history that is ahead of `currentEpoch`, unless the temporary file
    /// explains it. So that file is written before such a history is.
    pub(super) fn announce_epoch(&self, epoch: i64) -> Result<()> {
        self.replace(&self.snapshots.join(ANNOUNCED), epoch.to_string().as_bytes())
    }

    pub(super) fn has_initialize_file(&self) -> Result<bool> {
        let [first, second] = self.initialize_files();
        Ok(self.read_small(&first)?.or(self.read_small(&second)?).is_some())
    }

    /// Removes what speaks only of the time before this server had a history.
    pub(super) fn end_first_start(&self) -> Result<()> {
        self.remove(&self.snapshots.join(UNPROVEN))?;
        self.initialize_files().iter().try_for_each(|path| self.remove(path))
    }

    /// ZooKeeper looks beside the logs, and its script writes beside the snapshots.
    fn initialize_files(&self) -> [PathBuf; 2] {
        [&self.config.log_dir, &self.config.data_dir].map(|directory| directory.join("initialize"))
    }

    fn read_epoch(&self, name: &str) -> Result<i64> {
        let path = self.snapshots.join(name);
        let Some(bytes) = self.read_small(&path)? else { return Ok(0) };
        let epoch =
            String::from_utf8_lossy(&bytes).trim().parse::<i32>().ok().filter(|&epoch| epoch >= 0);
        epoch
            .map(i64::from)
            .ok_or_else(|| StorageError::damaged(&path, 0, "it does not hold an epoch number"))
    }
}

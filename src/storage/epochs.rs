//! What a member of an ensemble has promised, in ZooKeeper's files, and whether it has a history.

use std::path::PathBuf;

use super::directory::Directory;
use super::error::{Result, StorageError};
use super::mark::Mark;
use crate::proto::Zxid;

const ACCEPTED: &str = "acceptedEpoch";
const CURRENT: &str = "currentEpoch";
const ANNOUNCED: &str = "currentEpoch.tmp";
pub(super) const UNPROVEN: &str = "rookery.unproven";
/// What `zkServer-initialize.sh` puts in the `initialize` file. It does not let an emptied member vote.
const NEW_ENSEMBLE: &[u8] = b"new\n";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Epochs {
    /// No leader of an earlier epoch will be followed.
    pub accepted: i64,
    /// The log holds the whole history with which this epoch began.
    pub current: i64,
    /// This member started empty, and may have forgotten writes that it acknowledged.
    pub unproven: bool,
    /// It is unproven because it had a history and lost it, so its ensemble is not new.
    pub has_lost_history: bool,
    /// It may start a new ensemble even if `db.autocreate` is false.
    pub may_found: bool,
}

impl Directory {
    /// The accepted and the current epoch as their files have them, or 0.
    pub(super) fn stored_epochs(&self) -> Result<(i64, i64)> {
        Ok((self.read_epoch(ACCEPTED)?, self.read_epoch(CURRENT)?))
    }

    /// With no settings to go by, takes a directory that has epoch files for a member's.
    pub fn with_role_from_files(mut self) -> Self {
        let has = |name| !matches!(self.read_small(&self.snapshots.join(name)), Ok(None));
        self.in_ensemble = has(ACCEPTED) || has(CURRENT) || has(UNPROVEN);
        self.has_peers = self.in_ensemble;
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

    /// Epochs only rise, so a file that is behind the mark, or behind the other, has been harmed.
    pub(super) fn check_promises(&self, mark: Option<Mark>, last: Zxid) -> Result<()> {
        let (accepted, current) = self.stored_epochs()?;
        let is_missing = |name| self.read_small(&self.snapshots.join(name)).map(|it| it.is_none());
        // If both are behind and whole, ZooKeeper has begun another ensemble beside an old mark.
        let is_foreign = |mark: &Mark| {
            (1..mark.accepted_epoch).contains(&accepted)
                && (1..mark.current_epoch).contains(&current)
        };
        let (least_accepted, least_current) = match mark.filter(|mark| !is_foreign(mark)) {
            Some(mark) => (mark.accepted_epoch, mark.current_epoch),
            // The history may not show an epoch that was entered.
            None if accepted > last.epoch() && is_missing(CURRENT)? && is_missing(UNPROVEN)? => {
                (0, 1)
            }
            None => (0, 0),
        };
        for (name, found, least) in
            [(ACCEPTED, accepted, least_accepted.max(current)), (CURRENT, current, least_current)]
        {
            if found < least {
                let cause = format!("it is missing or has gone back: it was at least {least}");
                return Err(StorageError::lost(&self.snapshots.join(name), cause));
            }
        }
        Ok(())
    }

    /// The latest epoch that any readable file shows to have been promised.
    pub(super) fn known_promise(&self) -> i64 {
        let marked = Mark::read(self).ok().flatten().map(|mark| mark.accepted_epoch);
        self.read_epoch(ACCEPTED).unwrap_or(0).max(marked.unwrap_or(0))
    }

    /// Leaves no current epoch, and `promise` as the accepted one.
    pub(super) fn set_epochs_aside(&self, promise: i64, aside: &str) -> Result<()> {
        if self.read_epoch(ACCEPTED).ok() != Some(promise) {
            self.set_aside(&self.snapshots.join(ACCEPTED), aside)?;
            self.store_accepted_epoch(promise)?;
        }
        [ANNOUNCED, CURRENT]
            .iter()
            .try_for_each(|it| self.set_aside(&self.snapshots.join(it), aside))
    }

    /// Reads the epochs, and brings their files into line with a history that ends at `last`.
    pub(super) fn recover_epochs(&self, last: Zxid) -> Result<Epochs> {
        let stored = self.stored_epochs()?;
        let marker = self.snapshots.join(UNPROVEN);
        let note = self.read_small(&marker)?;
        let is_empty = stored.1 == 0 && (last == Zxid::ZERO || note.is_some());
        let initialize = self.read_initialize_file()?;
        let may_found = initialize.as_deref() == Some(NEW_ENSEMBLE);
        let overridden = initialize.is_some() && !may_found;
        if is_empty && !overridden {
            let note = note.unwrap_or_default();
            self.replace(&marker, &note)?;
            let has_lost_history = !note.is_empty();
            return Ok(Epochs {
                accepted: stored.0,
                current: 0,
                unproven: true,
                has_lost_history,
                may_found,
            });
        }
        // A transaction of an epoch comes after all of that epoch's initial history, so holding
        // one is as good as having synchronised with its leader.
        let current = stored.1.max(last.epoch());
        let epochs = Epochs { accepted: stored.0.max(current), current, ..Epochs::default() };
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
        Ok(self.read_initialize_file()?.is_some())
    }

    fn read_initialize_file(&self) -> Result<Option<Vec<u8>>> {
        let [first, second] = self.initialize_files();
        Ok(self.read_small(&first)?.or(self.read_small(&second)?))
    }

    /// Removes what speaks only of the time before this server had a history.
    pub(super) fn end_first_start(&self) -> Result<()> {
        self.remove(&self.snapshots.join(UNPROVEN))?;
        self.remove_initialize_files()
    }

    pub(super) fn remove_initialize_files(&self) -> Result<()> {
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

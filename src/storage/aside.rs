//! Moving files out of the way, into a directory beside them. Nothing here deletes data.
//!
//! A member that has lost history first writes into `rookery.unproven` where its files go, so
//! that a crash cannot leave it a part of them to vote with.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;

use super::directory::{Directory, parent};
use super::disk::OsDisk;
use super::epochs::UNPROVEN;
use super::error::{Result, StorageError};
use super::mark::Mark;
use super::rehearsal::Rights;
use crate::config::Config;

const PREFIX: &str = "rookery.aside.";
pub(super) const DIVERGED: &str = "rookery.aside.0";

/// The words of `rookery.unproven`.
struct Note {
    /// Where the lost history is. Later damage, to a half-made copy, does not change this.
    history: String,
    moving_to: Option<String>,
}

impl Directory {
    /// Makes this member unproven and empty, but for its promise. Tells where the files went.
    pub(super) fn set_history_aside(&self) -> Result<String> {
        let aside = self.free_aside_name()?;
        let history = self.note()?.map_or(aside.clone(), |note| note.history);
        self.write_note(&format!("{history} {aside}"))?;
        self.finish_setting_aside()?;
        Ok(aside)
    }

    pub(super) fn finish_setting_aside(&self) -> Result<()> {
        let Some(Note { history, moving_to: Some(aside) }) = self.note()? else { return Ok(()) };
        for directory in [&self.snapshots, &self.logs] {
            self.create_directory(&directory.join(&aside))?;
        }
        self.remove_initialize_files()?;
        self.set_epochs_aside(self.known_promise(), &aside)?;
        self.set_files_aside(None, &aside)?;
        self.write_note(&history)
    }

    /// Where the files are of a member that has lost history, until a leader has replaced it.
    pub(super) fn history_aside(&self) -> Result<Option<String>> {
        match self.note()? {
            Some(Note { moving_to: Some(aside), history }) if aside == history => {
                let cause = "the server stopped while it set its files aside; start it once more";
                Err(StorageError::unusable(&self.snapshots, cause))
            }
            Some(note) if self.stored_epochs().is_ok_and(|(_, current)| current == 0) => {
                Ok(Some(note.history))
            }
            _ => Ok(None),
        }
    }

    /// A log disk that was not mounted at the time has had its files set aside later.
    pub(super) fn files_aside(&self, history: &str) -> Result<Self> {
        let first = history[PREFIX.len()..].parse::<u64>().expect("checked when the note was read");
        for name in (first..).map(|number| format!("{PREFIX}{number}")) {
            if self.exists(&self.logs.join(&name))? || !self.exists(&self.snapshots.join(&name))? {
                return Ok(self.within(history, &name));
            }
        }
        unreachable!("the numbers have no end")
    }

    pub(super) fn has_diverged_files(&self) -> Result<bool> {
        self.exists(&self.snapshots.join(DIVERGED))
    }

    pub fn is_aside(path: &Path) -> bool {
        path.file_name().is_some_and(|name| name.as_bytes().starts_with(PREFIX.as_bytes()))
    }

    /// A still picture of the files that were set aside in `path`. Their logs may be under the
    /// same name in `dataLogDir`.
    pub fn frozen_aside(path: &Path, config: &Config) -> Result<Self> {
        let mut files = Self::new(Arc::new(OsDisk), config);
        files.logs = path.to_owned();
        for snapshots in [parent(path), path] {
            files.snapshots = snapshots.to_owned();
            if let Some(logs) = files.read_small(&Mark::sign_path(&files))? {
                files.logs =
                    Path::new(OsStr::from_bytes(&logs)).join(path.file_name().unwrap_or_default());
            }
        }
        // Those without a mark may be a Java follower's, whose snapshots can be ahead of its logs.
        files.in_ensemble = Mark::read(&files)?.is_none();
        Ok(files.freeze(Rights::Assumed))
    }

    /// Whether this is a member that waits for its first history.
    pub fn is_unproven(&self) -> Result<bool> {
        Ok(self.read_small(&self.snapshots.join(UNPROVEN))?.is_some()
            && self.stored_epochs()?.1 == 0)
    }

    /// With no peers, nobody would ever fill the directory again.
    pub(super) fn check_nothing_is_aside(&self) -> Result<()> {
        let Some(aside) = self.history_aside()? else { return Ok(()) };
        let cause =
            "this member's history was damaged and set aside here; no leader has replaced it";
        Err(StorageError::lost(&self.snapshots.join(aside), cause))
    }

    /// Every snapshot but `spared`, every log, and what vouches for them.
    pub(super) fn set_files_aside(&self, spared: Option<&Path>, aside: &str) -> Result<()> {
        let data = self.snapshot_files()?.into_iter().chain(self.log_files()?).map(|it| it.path);
        data.chain([Mark::sign_path(self), Mark::path(self)])
            .filter(|path| Some(path.as_path()) != spared)
            .try_for_each(|path| self.set_aside(&path, aside))
    }

    /// Durably moves a file, if it is there.
    pub(super) fn set_aside(&self, file: &Path, aside: &str) -> Result<()> {
        // A damaged file may not be readable, but it opens.
        if self.disk.read(file).is_err_and(|error| error.kind() == std::io::ErrorKind::NotFound) {
            return Ok(());
        }
        let aside = file.with_file_name(aside);
        self.create_directory(&aside)?;
        self.rename(file, &aside.join(file.file_name().unwrap_or_default()))?;
        self.sync_parent(file)
    }

    pub(super) fn free_aside_name(&self) -> Result<String> {
        let mut number = 0;
        loop {
            number += 1;
            let name = format!("{PREFIX}{number}");
            if !self.exists(&self.snapshots.join(&name))? && !self.exists(&self.logs.join(&name))? {
                return Ok(name);
            }
        }
    }

    fn note(&self) -> Result<Option<Note>> {
        let bytes = self.read_small(&self.snapshots.join(UNPROVEN))?.unwrap_or_default();
        let text = String::from_utf8_lossy(&bytes);
        let is_name =
            |word: &&str| word.strip_prefix(PREFIX).is_some_and(|n| n.parse::<u32>().is_ok());
        let mut names = text.split(' ').filter(is_name).map(String::from);
        Ok(names.next().map(|history| Note { history, moving_to: names.next() }))
    }

    fn write_note(&self, text: &str) -> Result<()> {
        self.replace(&self.snapshots.join(UNPROVEN), text.as_bytes())
    }
}

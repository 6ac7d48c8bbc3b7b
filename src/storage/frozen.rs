//! A still picture of a data directory whose server may be writing, rolling and purging.
//!
//! Files are taken in the opposite order to that in which they vouch for each other: the mark and
//! the epochs, then the snapshots, then the logs. So the logs hold all that the others speak of.

use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;
use std::{fs, io};

use super::directory::{DataFile, Directory, parent};
use super::disk::OsDisk;
use super::log_reader::is_zero;
use super::rehearsal::{Contents, Rehearsal, Rights, SMALL_FILE};
use crate::config::Config;

/// Of the snapshots and of the logs, this many are held open. Older ones may be found purged.
const MOST_HELD: usize = 200;
const MOST_TRIES: usize = 10;

impl Directory {
    /// The directory as it is now. Nothing that is done to the result reaches the disk.
    pub fn frozen(config: &Config, rights: Rights) -> Self {
        Self::new(Arc::new(OsDisk), config).freeze(rights)
    }

    pub(super) fn freeze(mut self, rights: Rights) -> Self {
        let mut tries = 0;
        loop {
            let picture = Rehearsal::new(rights);
            tries += 1;
            if self.freeze_into(&picture) || tries == MOST_TRIES {
                self.disk = Arc::new(picture);
                return self;
            }
        }
    }

    /// Shows one log, which may be anywhere, as it is now.
    pub fn frozen_log(config: &Config, log: &DataFile) -> Self {
        let picture = Rehearsal::new(Rights::Assumed);
        // A pipe has no length, and is read as it comes.
        if log.path.is_file() {
            picture.take_over(parent(&log.path));
            hold_newest(&picture, std::slice::from_ref(log), true);
        }
        Self::new(Arc::new(picture), config)
    }

    /// Tells whether no purge came between. What cannot be read fails later, when it is needed.
    fn freeze_into(&self, picture: &Rehearsal) -> bool {
        let mut listed = Vec::new();
        for directory in [&self.snapshots, &self.logs] {
            let Ok(files) = self.disk.list(directory) else { continue };
            picture.take_over(directory);
            listed.extend(files.into_iter().map(|(name, length)| (directory.join(name), length)));
        }
        for (path, length) in &listed {
            let head =
                if *length <= SMALL_FILE { self.read_small(path) } else { Ok(Some(Vec::new())) };
            match head {
                Ok(None) => {}
                Ok(Some(head)) if !head.is_empty() => {
                    let length = head.len() as u64;
                    picture.put(path, Contents { head, ..unheld(path, length) });
                }
                _ => picture.put(path, unheld(path, *length)),
            }
        }
        let snapshots = self.snapshot_files().unwrap_or_default();
        hold_newest(picture, &snapshots, false);
        let logs = self.log_files().unwrap_or_default();
        hold_newest(picture, &logs, true);
        let first_seen = listed.iter().map(|(path, _)| path);
        first_seen.chain(snapshots.iter().map(|file| &file.path)).all(|path| path.exists())
    }
}

fn unheld(path: &Path, length: u64) -> Contents {
    Contents {
        real_path: Some(path.to_owned()),
        real_length: length,
        length,
        ..Contents::default()
    }
}

fn hold_newest(picture: &Rehearsal, files: &[DataFile], are_padded: bool) {
    for (age, file) in files.iter().rev().enumerate() {
        let held = (age < MOST_HELD).then(|| hold(&file.path, are_padded && age == 0).ok());
        picture.put(&file.path, held.flatten().unwrap_or_else(|| unheld(&file.path, file.length)));
    }
}

fn hold(path: &Path, is_filling: bool) -> io::Result<Contents> {
    let file = fs::File::open(path)?;
    let length = file.metadata()?.len();
    let real_length = if is_filling { end_of_writing(&file, length)? } else { length };
    Ok(Contents { held: Some(file.into()), real_length, ..unheld(path, length) })
}

/// A log is written from front to back over zeros, so all before its last other byte is final.
/// Reading further could find zeros and then later records, which looks like damage.
fn end_of_writing(file: &fs::File, mut end: u64) -> io::Result<u64> {
    let mut buffer = vec![0; 256 << 10];
    while end > 0 {
        let start = end.saturating_sub(buffer.len() as u64);
        let chunk = &mut buffer[..(end - start) as usize];
        file.read_exact_at(chunk, start)?;
        if !is_zero(chunk) {
            return Ok(end - chunk.iter().rev().take_while(|&&byte| byte == 0).count() as u64);
        }
        end = start;
    }
    Ok(0)
}

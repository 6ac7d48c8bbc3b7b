//! A value read from files, and read again when their contents change.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use sha2::{Digest, Sha256};

use super::{FileProblem, Settings, TlsError};

pub(super) type Loader<T> = fn(&Settings) -> Result<T, TlsError>;

pub(super) struct Watched<T> {
    pub value: Arc<T>,
    files: Vec<PathBuf>,
    load: Loader<T>,
    seen: Vec<Option<[u8; 32]>>,
    /// The files as last seen were refused only because their time has not come.
    early: bool,
}

impl<T> Watched<T> {
    pub fn load(
        settings: &Settings,
        files: &[&Option<PathBuf>],
        load: Loader<T>,
    ) -> Result<Self, TlsError> {
        let files: Vec<PathBuf> = files.iter().copied().flatten().cloned().collect();
        // Taken first, so that a change during the load is noticed next time.
        let seen = fingerprints(&files);
        Ok(Self { value: Arc::new(load(settings)?), files, load, seen, early: false })
    }

    /// Whether the value was replaced.
    pub fn refresh(&mut self, settings: &Settings) -> bool {
        let current = fingerprints(&self.files);
        let changed = current != self.seen;
        if !changed && !self.early {
            return false;
        }
        self.seen = current;
        let loaded = (self.load)(settings);
        self.early =
            matches!(loaded, Err(TlsError::File { problem: FileProblem::NotYetValid { .. }, .. }));
        match loaded {
            Ok(value) => {
                tracing::info!("reloaded {:?}", self.files);
                self.value = Arc::new(value);
                return true;
            }
            Err(error) if changed => tracing::error!("{error}; the old contents stay in use"),
            Err(_) => {}
        }
        false
    }
}

/// Contents rather than times: the files are small, and neither a swapped link nor a copy that
/// keeps its times can then go unnoticed.
fn fingerprints(files: &[PathBuf]) -> Vec<Option<[u8; 32]>> {
    files.iter().map(|file| Some(Sha256::digest(fs::read(file).ok()?).into())).collect()
}

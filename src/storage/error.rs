//! Why a data directory cannot be used.

use std::io;
use std::path::{Path, PathBuf};

use rustix::io::Errno;

pub type Result<T> = std::result::Result<T, StorageError>;

#[derive(Debug, thiserror::Error)]
pub enum StorageError {
    #[error("cannot {action} {}: {cause}", path.display())]
    Io { action: &'static str, path: PathBuf, cause: io::Error },
    #[error("{} is damaged at offset {offset}: {cause}", path.display())]
    Damaged { path: PathBuf, offset: u64, cause: String },
    /// A snapshot whose writer did not finish.
    #[error("{} ends early, at offset {offset}", path.display())]
    Unfinished { path: PathBuf, offset: u64 },
    /// Something that was stored is gone.
    #[error("{}: {cause}", path.display())]
    Lost { path: PathBuf, cause: String },
    #[error("{}: {cause}", path.display())]
    Unusable { path: PathBuf, cause: String },
}

impl StorageError {
    /// The fault is in the data, and not in settings, rights or room. A bad sector reads as EIO.
    pub fn is_damage(&self) -> bool {
        match self {
            Self::Damaged { .. } | Self::Unfinished { .. } | Self::Lost { .. } => true,
            Self::Io { action, cause, .. } => {
                *action == "read" && Errno::from_io_error(cause) == Some(Errno::IO)
            }
            Self::Unusable { .. } => false,
        }
    }

    pub(super) fn lost(path: &Path, cause: impl ToString) -> Self {
        Self::Lost { path: path.to_owned(), cause: cause.to_string() }
    }

    /// The file is not there, which beside a running server means that it was purged or renamed.
    pub(super) fn is_not_found(&self) -> bool {
        matches!(self, Self::Io { cause, .. } if cause.kind() == io::ErrorKind::NotFound)
    }

    pub(super) fn damaged(path: &Path, offset: u64, cause: impl ToString) -> Self {
        Self::Damaged { path: path.to_owned(), offset, cause: cause.to_string() }
    }

    pub(super) fn unusable(path: &Path, cause: impl ToString) -> Self {
        Self::Unusable { path: path.to_owned(), cause: cause.to_string() }
    }
}

pub(super) trait Doing<T> {
    fn doing(self, action: &'static str, path: &Path) -> Result<T>;
}

impl<T> Doing<T> for io::Result<T> {
    fn doing(self, action: &'static str, path: &Path) -> Result<T> {
        self.map_err(|cause| StorageError::Io { action, path: path.to_owned(), cause })
    }
}

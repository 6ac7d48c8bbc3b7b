//! A remark on a place in a file, for the commands that look at files.

use std::fmt;
use std::path::Path;

use serde::Serialize;

use super::error::StorageError;

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Finding {
    pub file: String,
    /// In a compressed snapshot, it counts the bytes after decompression.
    pub offset: Option<u64>,
    pub cause: String,
}

impl Finding {
    pub(super) fn new(path: &Path, offset: Option<u64>, cause: impl ToString) -> Self {
        Self { file: path.display().to_string(), offset, cause: cause.to_string() }
    }
}

impl From<StorageError> for Finding {
    fn from(error: StorageError) -> Self {
        Self::from(&error)
    }
}

impl From<&StorageError> for Finding {
    fn from(error: &StorageError) -> Self {
        match error {
            StorageError::Io { action, path, cause } => {
                Self::new(path, None, format_args!("cannot {action} it: {cause}"))
            }
            StorageError::Damaged { path, offset, cause } => Self::new(path, Some(*offset), cause),
            StorageError::Unfinished { path, offset } => {
                Self::new(path, Some(*offset), "it ends early: cut short, or still being written")
            }
            StorageError::Lost { path, cause } | StorageError::Unusable { path, cause } => {
                Self::new(path, None, cause)
            }
        }
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.offset {
            Some(offset) => write!(f, "{} at offset {offset}: {}", self.file, self.cause),
            None => write!(f, "{}: {}", self.file, self.cause),
        }
    }
}

//! A setting as it was written, and the messages that point back at it.

use std::fmt;
use std::path::{Path, PathBuf};

/// Why the server cannot start: the place, the key where there is one, and the cause.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{place}: {cause}")]
pub struct ConfigError {
    place: String,
    cause: String,
}

impl ConfigError {
    pub(super) fn new(place: impl fmt::Display, cause: impl fmt::Display) -> Self {
        Self { place: place.to_string(), cause: cause.to_string() }
    }

    pub(super) fn in_file(file: &Path, cause: impl fmt::Display) -> Self {
        Self::new(file.display(), cause)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Origin {
    Properties { file: PathBuf, line: usize },
    Toml { file: PathBuf, line: usize },
    Variable(&'static str),
    CommandLine,
    Arguments,
}

impl Origin {
    pub fn is_flag(&self) -> bool {
        matches!(self, Self::Variable(_) | Self::CommandLine)
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Properties { file, line } | Self::Toml { file, line } => {
                write!(f, "{}:{line}", file.display())
            }

            Self::Variable(name) => f.write_str(name),
            Self::CommandLine | Self::Arguments => f.write_str("command line"),
        }
    }
}

#[derive(Clone)]
pub(super) struct Entry {
    pub key: String,
    pub value: String,
    pub origin: Origin,
}

impl Entry {
    pub fn new(key: &str, value: &str, origin: Origin) -> Self {
        Self { key: key.trim().to_owned(), value: value.trim().to_owned(), origin }
    }

    pub fn error(&self, cause: impl fmt::Display) -> ConfigError {
        ConfigError::new(self, cause)
    }

    pub fn warning(&self, text: impl fmt::Display) -> String {
        format!("{self}: {text}")
    }
}

/// The place and the key. The value may be a secret, so neither this nor `Debug` shows it.
impl fmt::Display for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let dash = if self.origin.is_flag() { "-D" } else { "" };
        write!(f, "{}: {dash}{}", self.origin, printable(&self.key))
    }
}

impl fmt::Debug for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Users' text, made fit for one line of a log.
///
/// It stops at `=`: a stray line continuation joins the next setting, which may be a secret.
pub(super) fn printable(text: &str) -> String {
    const LONGEST: usize = 100;
    let shown: String = text.chars().take_while(|&c| c != '=').take(LONGEST).collect();
    let more = if shown.len() < text.len() { "..." } else { "" };
    format!("{}{more}", shown.escape_debug())
}

pub(super) fn quoted(text: &str) -> String {
    format!("\"{}\"", printable(text))
}

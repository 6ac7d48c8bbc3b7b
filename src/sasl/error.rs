//! Why a set-up cannot be used or a login failed. Text from the other side is always quoted.

use std::path::{Path, PathBuf};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SaslError {
    #[error("{}: {cause}", file.display())]
    File { file: PathBuf, cause: String },
    #[error("{}:{line}: {cause}", file.display())]
    Line { file: PathBuf, line: usize, cause: String },
    #[error("{key}: {cause}")]
    Setting { key: &'static str, cause: String },
    #[error(
        "Kerberos needs MIT's GSSAPI library: install libgssapi-krb5-2 (Debian, Ubuntu) or \
         krb5-libs (RHEL, Fedora, Alpine): {0}"
    )]
    NoLibrary(String),
    /// The library's words, which may repeat names from the other side's ticket.
    #[error("Kerberos could not {action}: {cause:?}")]
    Kerberos { action: String, cause: String },
    #[error("bad SASL message: {0}")]
    Protocol(&'static str),
    #[error("wrong password or unknown user {0:?}")]
    WrongPassword(String),
    #[error("{name:?} may not act as {wanted:?}")]
    OtherIdentity { name: String, wanted: String },
    #[error("{0:?} is not a valid SASL id")]
    InvalidName(String),
    #[error("the principal {0:?} does not name the host of a member of the ensemble")]
    NotAMember(String),
    #[error("the peer refused this server's login; its log says why")]
    RefusedByPeer,
    #[error("the peer did not prove who it is")]
    UnprovenPeer,
}

impl SaslError {
    pub(super) fn unreadable(file: &Path, error: std::io::Error) -> Self {
        Self::File { file: file.to_owned(), cause: format!("cannot be read: {error}") }
    }
}

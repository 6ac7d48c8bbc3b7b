//! Why a request failed, in the Java client's words, which scripts match.

use std::fmt;

use crate::proto::ErrorCode;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Error {
    /// Nothing was sent.
    BadPath(String),
    /// The path is empty if the request has none.
    Failed { code: ErrorCode, path: String },
}

impl Error {
    pub fn failed(code: ErrorCode, path: &str) -> Self {
        Self::Failed { code, path: path.to_owned() }
    }

    pub fn is(&self, wanted: ErrorCode) -> bool {
        matches!(self, Self::Failed { code, .. } if *code == wanted)
    }
}

impl std::error::Error for Error {}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (code, path) = match self {
            Self::BadPath(reason) => return f.write_str(reason),
            Self::Failed { code, path } => (*code, path),
        };
        match name(code) {
            Some(name) => write!(f, "KeeperErrorCode = {name}")?,
            None => write!(f, "KeeperErrorCode = Unknown error {}", code.value)?,
        }
        if path.is_empty() { Ok(()) } else { write!(f, " for {path}") }
    }
}

fn name(code: ErrorCode) -> Option<&'static str> {
    Some(match code {
        ErrorCode::RUNTIME_INCONSISTENCY => "RuntimeInconsistency",
        ErrorCode::CONNECTION_LOSS => "ConnectionLoss",
        ErrorCode::MARSHALLING => "MarshallingError",
        ErrorCode::UNIMPLEMENTED => "Unimplemented",
        ErrorCode::BAD_ARGUMENTS => "BadArguments",
        ErrorCode::NEW_CONFIG_NO_QUORUM => "NewConfigNoQuorum",
        ErrorCode::RECONFIG_IN_PROGRESS => "ReconfigInProgress",
        ErrorCode::NO_NODE => "NoNode",
        ErrorCode::NO_AUTH => "NoAuth",
        ErrorCode::BAD_VERSION => "BadVersion",
        ErrorCode::NO_CHILDREN_FOR_EPHEMERALS => "NoChildrenForEphemerals",
        ErrorCode::NODE_EXISTS => "NodeExists",
        ErrorCode::NOT_EMPTY => "Directory not empty",
        ErrorCode::SESSION_EXPIRED => "Session expired",
        ErrorCode::INVALID_ACL => "InvalidACL",
        ErrorCode::AUTH_FAILED => "AuthFailed",
        ErrorCode::SESSION_MOVED => "Session moved",
        ErrorCode::NOT_READ_ONLY => "Not a read-only call",
        ErrorCode::EPHEMERAL_ON_LOCAL_SESSION => "Ephemeral node on local session",
        ErrorCode::NO_WATCHER => "No such watcher",
        ErrorCode::REQUEST_TIMEOUT => "Request timed out",
        ErrorCode::RECONFIG_DISABLED => "Reconfig is disabled",
        ErrorCode::LOGIN_REQUIRED => "Session closed because client failed to authenticate",
        ErrorCode::QUOTA_EXCEEDED => "Quota has exceeded",
        ErrorCode::THROTTLED => "Op throttled due to high load",
        _ => return None,
    })
}

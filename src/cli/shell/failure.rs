//! A command that failed, in zkCli's words.

use crate::client::Error;
use crate::proto::ErrorCode;

pub type Outcome<T = ()> = Result<T, Failure>;

#[derive(Debug, PartialEq, Eq)]
pub struct Failure {
    pub message: String,
    pub status: u8,
}

impl Failure {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), status: 1 }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let Error::Failed { code, path } = &error else { return Self::new(error.to_string()) };
        let before_path = match *code {
            ErrorCode::NO_NODE => "Node does not exist:",
            ErrorCode::NO_CHILDREN_FOR_EPHEMERALS => "Ephemerals cannot have children:",
            ErrorCode::NODE_EXISTS => "Node already exists:",
            ErrorCode::NOT_EMPTY => "Node not empty:",
            ErrorCode::NOT_READ_ONLY => "Not a read-only call:",
            ErrorCode::INVALID_ACL if path.is_empty() => {
                return Self::new("Acl is not valid : null");
            }
            ErrorCode::INVALID_ACL => "Acl is not valid :",
            ErrorCode::NO_AUTH => "Insufficient permission :",
            ErrorCode::BAD_ARGUMENTS => "Arguments are not valid :",
            ErrorCode::BAD_VERSION => "version No is not valid :",
            ErrorCode::QUOTA_EXCEEDED => "Quota has exceeded :",
            ErrorCode::RECONFIG_IN_PROGRESS => {
                return Self::new(
                    "Another reconfiguration is in progress -- concurrent reconfigs not supported \
                     (yet)",
                );
            }
            ErrorCode::NEW_CONFIG_NO_QUORUM => {
                return Self::new(
                    "No quorum of new config is connected and up-to-date with the leader of last \
                     commmitted config - try invoking reconfiguration after new servers are \
                     connected and synced",
                );
            }
            _ => return Self::new(error.to_string()),
        };
        Self::new(format!("{before_path} {path}"))
    }
}

/// Turns a missing node into nothing.
pub fn if_present<T>(reply: Result<T, Error>) -> Result<Option<T>, Error> {
    match reply {
        Err(error) if error.is(ErrorCode::NO_NODE) => Ok(None),
        other => other.map(Some),
    }
}

//! Opcodes, permission bits and error codes.

/// Request types, which are also transaction types.
pub mod op {
    pub const CLOSE_SESSION: i32 = -11;
    pub const CREATE_SESSION: i32 = -10;
    pub const ERROR: i32 = -1;
    pub const CREATE: i32 = 1;
    pub const DELETE: i32 = 2;
    pub const EXISTS: i32 = 3;
    pub const GET_DATA: i32 = 4;
    pub const SET_DATA: i32 = 5;
    pub const GET_ACL: i32 = 6;
    pub const SET_ACL: i32 = 7;
    pub const GET_CHILDREN: i32 = 8;
    pub const SYNC: i32 = 9;
    pub const PING: i32 = 11;
    pub const GET_CHILDREN2: i32 = 12;
    pub const CHECK: i32 = 13;
    pub const MULTI: i32 = 14;
    pub const CREATE2: i32 = 15;
    pub const RECONFIG: i32 = 16;
    pub const CHECK_WATCHES: i32 = 17;
    pub const REMOVE_WATCHES: i32 = 18;
    pub const CREATE_CONTAINER: i32 = 19;
    pub const DELETE_CONTAINER: i32 = 20;
    pub const CREATE_TTL: i32 = 21;
    pub const MULTI_READ: i32 = 22;
    pub const AUTH: i32 = 100;
    pub const SET_WATCHES: i32 = 101;
    pub const SASL: i32 = 102;
    pub const GET_EPHEMERALS: i32 = 103;
    pub const GET_ALL_CHILDREN_NUMBER: i32 = 104;
    pub const SET_WATCHES2: i32 = 105;
    pub const ADD_WATCH: i32 = 106;
    pub const WHO_AM_I: i32 = 107;
}

pub mod perm {
    pub const READ: i32 = 1;
    pub const WRITE: i32 = 2;
    pub const CREATE: i32 = 4;
    pub const DELETE: i32 = 8;
    pub const ADMIN: i32 = 16;
    pub const ALL: i32 = 31;
    /// In the order of printing.
    pub const LETTERS: [(char, i32); 5] =
        [('c', CREATE), ('d', DELETE), ('r', READ), ('w', WRITE), ('a', ADMIN)];

    pub fn letters(perms: i32) -> String {
        LETTERS.iter().filter(|(_, bit)| perms & bit != 0).map(|(letter, _)| letter).collect()
    }
}

crate::jute::records! {
    /// The outcome of a request. Not an enum: a Java leader's codes pass through unchanged.
    ErrorCode { value: i32 }
}

impl ErrorCode {
    pub const OK: Self = Self { value: 0 };
    pub const RUNTIME_INCONSISTENCY: Self = Self { value: -2 };
    pub const CONNECTION_LOSS: Self = Self { value: -4 };
    pub const MARSHALLING: Self = Self { value: -5 };
    pub const UNIMPLEMENTED: Self = Self { value: -6 };
    pub const BAD_ARGUMENTS: Self = Self { value: -8 };
    pub const NEW_CONFIG_NO_QUORUM: Self = Self { value: -13 };
    pub const RECONFIG_IN_PROGRESS: Self = Self { value: -14 };
    pub const NO_NODE: Self = Self { value: -101 };
    pub const NO_AUTH: Self = Self { value: -102 };
    pub const BAD_VERSION: Self = Self { value: -103 };
    pub const NO_CHILDREN_FOR_EPHEMERALS: Self = Self { value: -108 };
    pub const NODE_EXISTS: Self = Self { value: -110 };
    pub const NOT_EMPTY: Self = Self { value: -111 };
    pub const SESSION_EXPIRED: Self = Self { value: -112 };
    pub const INVALID_ACL: Self = Self { value: -114 };
    pub const AUTH_FAILED: Self = Self { value: -115 };
    pub const SESSION_MOVED: Self = Self { value: -118 };
    pub const NOT_READ_ONLY: Self = Self { value: -119 };
    pub const EPHEMERAL_ON_LOCAL_SESSION: Self = Self { value: -120 };
    pub const NO_WATCHER: Self = Self { value: -121 };
    pub const REQUEST_TIMEOUT: Self = Self { value: -122 };
    pub const RECONFIG_DISABLED: Self = Self { value: -123 };
    pub const LOGIN_REQUIRED: Self = Self { value: -124 };
    pub const QUOTA_EXCEEDED: Self = Self { value: -125 };
    pub const THROTTLED: Self = Self { value: -127 };
}

impl From<crate::jute::Malformed> for ErrorCode {
    fn from(_: crate::jute::Malformed) -> Self {
        Self::MARSHALLING
    }
}

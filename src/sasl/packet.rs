//! The packet that carries SASL tokens between servers.

use std::fmt;

use super::MAX_TOKEN;
use crate::jute::{Jute, Malformed, Nullable, Parsed, records, take_next};

pub const CONTINUE: i32 = 0;
pub const SUCCESS: i32 = 1;
pub const ERROR: i32 = -1;

const HEADER_LENGTH: usize = 16;

records! {
    /// What both sides exchange first on the election and quorum ports, if the dialler logs in.
    AuthPacket<'a> { magic: i64, status: i32, token: Token<'a> }
}

impl<'a> AuthPacket<'a> {
    /// A connection whose first eight bytes are not these is not logging in.
    pub const MAGIC: i64 = 0x5f24_3501_3501_edcc;

    /// Takes one packet off the front of a stream, or nothing if more bytes must come first.
    pub fn take(input: &mut &'a [u8]) -> Result<Option<Self>, Malformed> {
        take_next(input, HEADER_LENGTH + MAX_TOKEN)
    }

    pub(super) fn encode(status: i32, token: Nullable) -> Vec<u8> {
        AuthPacket { magic: Self::MAGIC, status, token: Token(token) }.to_bytes()
    }
}

/// A buffer that stays out of `Debug` output, since passwords could be guessed against it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Token<'a>(pub Nullable<'a>);

impl<'a> Jute<'a> for Token<'a> {
    fn parse(input: &'a [u8]) -> Parsed<'a, Self> {
        Nullable::parse(input).map(|(rest, bytes)| (rest, Self(bytes)))
    }

    fn write(&self, out: &mut Vec<u8>) {
        self.0.write(out);
    }
}

impl fmt::Debug for Token<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Token(..)")
    }
}

//! Framing on the client port.

use std::io;

use bytes::BytesMut;
use tokio_util::codec::Decoder;

use crate::admin::Command;
use crate::metrics::{self, Count};
use crate::proto::frame::Frames;

/// A handshake is some 50 bytes, and a stranger need not be allowed a megabyte.
const HANDSHAKE_LIMIT: usize = 4096;

pub enum Incoming {
    /// With the eight bytes after it, if they have come.
    Command(&'static Command, Option<i64>),
    Frames(Frames),
}

/// Unlike a plain length-delimited codec, this gives all whole frames at once, and reserves
/// nothing for a length that is only announced.
pub struct ClientCodec {
    limit: usize,
    is_fresh: bool,
}

impl ClientCodec {
    pub fn new(limit: usize) -> Self {
        Self { limit, is_fresh: true }
    }
}

impl Decoder for ClientCodec {
    type Item = Incoming;
    type Error = io::Error;

    fn decode(&mut self, input: &mut BytesMut) -> io::Result<Option<Incoming>> {
        if let Some(command) = input.get(..4).filter(|_| self.is_fresh).and_then(Command::by_word) {
            let argument = input[4..].first_chunk().map(|bytes| i64::from_be_bytes(*bytes));
            return Ok(Some(Incoming::Command(command, argument)));
        }
        let limit = if self.is_fresh { self.limit.min(HANDSHAKE_LIMIT) } else { self.limit };
        let frames = Frames::cut(input, limit).map_err(|bad| {
            if !self.is_fresh {
                metrics::count(Count::LargeRequestsRejected);
            }
            io::Error::new(io::ErrorKind::InvalidData, bad)
        })?;
        self.is_fresh &= frames.is_none();
        Ok(frames.map(Incoming::Frames))
    }
}

//! One client socket's buffers, and their share of the server's allowance.
//!
//! While the allowance is tight, small requests go on as ever, large ones wait for room, and
//! connections that sit on their share are closed.

use std::sync::Arc;
use std::time::Duration;

use bytes::BytesMut;

use super::outgoing::{Moved, Outgoing};
use crate::pipeline::allowance::{Allowance, Share, UNCOUNTED};
use crate::proto::frame::{self, Frames};
use crate::session::Millis;

/// The read buffer follows what the client has been sending, between these sizes.
const READ_SIZE: std::ops::RangeInclusive<usize> = 1024..=256 * 1024;
/// So much of a frame is read before there must be room for all of it.
const UNRESERVED: usize = UNCOUNTED / 4;
/// A connection must move a quarter of what it holds in this time.
const GRACE: Millis = 1000;
/// One that only waits for room outlasts those who take it.
const STARVED_GRACE: Millis = 10_000;
const REVIEW: Duration = Duration::from_millis(250);
const RETRY: Duration = Duration::from_millis(50);

pub struct Buffers {
    pub input: BytesMut,
    pub outgoing: Outgoing,
    read_size: usize,
    share: Share,
    /// The length of the frame that is coming in, if it is a large one that has got its room.
    reserved: usize,
    /// Some buffer may have grown since the last review.
    is_untidy: bool,
    /// Since when it has held up the others, and the bytes that it has moved since.
    suspect: Option<(Millis, usize)>,
}

impl Buffers {
    pub fn new(allowance: &Arc<Allowance>) -> Self {
        Self {
            input: BytesMut::new(),
            outgoing: Outgoing::default(),
            read_size: *READ_SIZE.start(),
            share: Share::new(allowance),
            reserved: 0,
            is_untidy: false,
            suspect: None,
        }
    }

    /// The output buffer, once all of it has been sent.
    #[inline]
    pub fn spare(&mut self) -> Option<&mut Vec<u8>> {
        if self.share.bytes() > 0 && self.share.allowance.is_tight() {
            self.outgoing.release();
        }
        self.outgoing.spare()
    }

    /// Tells whether more may be read. Memory follows the bytes that have come.
    #[inline]
    pub fn make_room(&mut self) -> bool {
        let (input, allowance) = (&mut self.input, &self.share.allowance);
        if input.len() < UNRESERVED {
            self.reserved = 0;
        } else if self.reserved == 0 {
            let length = frame::announced(input).map_or(0, |length| length.max(0) as usize);
            if length > allowance.room().max(UNRESERVED) {
                return false;
            }
            self.reserved = length;
        }
        if self.reserved == 0 && allowance.is_tight() {
            self.read_size = self.read_size.min(UNRESERVED);
        }
        let size = self.read_size;
        if input.is_empty()
            && (input.try_reclaim(size * 8)
                || input.capacity() < size / 2 && !input.try_reclaim(size))
        {
            *input = BytesMut::with_capacity(size);
        } else if input.capacity() - input.len() < size / 2 {
            input.reserve(size);
        }
        true
    }

    /// Whole frames have been cut off the input, and what follows needs room of its own.
    pub fn frames_cut(&mut self) {
        self.reserved = 0;
    }

    /// `room` is what the input had free before the transfer.
    #[inline]
    pub fn note(&mut self, moved: Moved, room: usize) {
        match moved {
            Moved::In(count) if count == room => {
                self.read_size = (self.read_size * 2).min(*READ_SIZE.end())
            }
            Moved::In(count) if count < self.read_size / 8 => {
                self.read_size = (self.read_size / 2).max(*READ_SIZE.start())
            }
            Moved::In(_) | Moved::Out(_) => {}
        }
        if let (Some((_, total)), Moved::In(count) | Moved::Out(count)) = (&mut self.suspect, moved)
        {
            *total += count;
        }
    }

    #[inline]
    pub fn count(&mut self, frames: &Frames) {
        let input = self.input.capacity().max(self.reserved) + frames.bytes();
        self.share.cover(input + self.outgoing.capacity());
        self.is_untidy |= self.share.bytes() > 0;
    }

    #[inline]
    pub fn needs_review(&self) -> bool {
        self.is_untidy || self.outgoing.is_pending()
    }

    /// Frees what is idle. Gives the time until the next review, or none if the connection must go.
    /// `queued` is what its state machine holds, and `is_reading` whether we wait for its bytes.
    pub fn review(
        &mut self,
        now: Millis,
        queued: usize,
        is_reading: bool,
        is_starved: bool,
    ) -> Option<Duration> {
        let held = self.share.bytes() + queued;
        let is_in_the_way = held > 0
            && self.share.allowance.is_tight()
            && (self.outgoing.is_pending() || is_starved || (is_reading && !self.input.is_empty()));
        let grace = if is_starved && !self.outgoing.is_pending() { STARVED_GRACE } else { GRACE };
        self.suspect = match self.suspect {
            _ if !is_in_the_way => None,
            Some((since, moved)) if moved < held / 4 && now - since >= grace => return None,
            Some((_, moved)) if moved < held / 4 => self.suspect,
            _ => Some((now, 0)),
        };
        self.outgoing.release();
        // The start of a frame may pin the whole buffer of the one before.
        if self.input.len() < UNRESERVED {
            self.input = BytesMut::from(&self.input[..]);
            self.read_size = self.read_size.min(UNRESERVED);
        }
        self.is_untidy = queued > 0;
        Some(if is_starved { RETRY } else { REVIEW })
    }

    /// The last bytes to send, with their share.
    pub fn into_farewell(mut self, mut more: Vec<u8>) -> (Vec<u8>, Share) {
        let mut last = self.outgoing.into_unsent();
        if last.is_empty() {
            last = more
        } else {
            last.append(&mut more)
        }
        self.share.cover(last.capacity());
        (last, self.share)
    }
}

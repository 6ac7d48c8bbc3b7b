//! Transaction ids.

use std::fmt;

use crate::jute::{Jute, Parsed};

/// A place in the history: a leader's epoch in the high half, its counter in the low half.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Zxid(pub i64);

impl Zxid {
    pub const ZERO: Zxid = Zxid(0);
    /// No history at all, or a field that is not used.
    pub const NONE: Zxid = Zxid(-1);

    pub const MAX: Zxid = Zxid(i64::MAX);

    /// The start of an epoch. No transaction has this id, but servers use it as a label.
    pub fn epoch_start(epoch: i64) -> Self {
        Zxid(epoch << 32)
    }

    pub fn epoch(self) -> i64 {
        self.0 >> 32
    }

    pub fn counter(self) -> u32 {
        self.0 as u32
    }

    pub fn next(self) -> Self {
        Zxid(self.0.wrapping_add(1))
    }

    /// Whether this can come right after `previous` in one history.
    pub fn follows(self, previous: Zxid) -> bool {
        self == previous.next() || (self.epoch() > previous.epoch() && self.counter() == 1)
    }
}

impl fmt::Display for Zxid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#x}", self.0)
    }
}

impl fmt::Debug for Zxid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl<'a> Jute<'a> for Zxid {
    #[inline]
    fn parse(input: &'a [u8]) -> Parsed<'a, Self> {
        i64::parse(input).map(|(rest, value)| (rest, Zxid(value)))
    }

    #[inline]
    fn write(&self, out: &mut Vec<u8>) {
        self.0.write(out);
    }
}

/// As text, since many readers of JSON would round a number of 64 bits.
impl serde::Serialize for Zxid {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

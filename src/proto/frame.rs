//! Length-prefixed frames.

use bytes::{Buf, Bytes, BytesMut};

const PREFIX: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a frame announces {length} bytes, and the limit is {limit}")]
pub struct BadLength {
    pub length: i32,
    pub limit: usize,
}

/// A run of whole frames: one socket read yields many requests, and they travel together.
#[derive(Debug, Default)]
pub struct Frames(Bytes);

impl Frames {
    /// Takes every whole frame off the front of `input`. Frames before a bad length come first.
    pub fn cut(input: &mut BytesMut, limit: usize) -> Result<Option<Self>, BadLength> {
        let mut end = 0;
        while let Some(length) = announced(&input[end..]) {
            match usize::try_from(length).ok().filter(|&size| size <= limit) {
                Some(size) if end + PREFIX + size <= input.len() => end += PREFIX + size,
                None if end == 0 => return Err(BadLength { length, limit }),
                _ => break,
            }
        }
        Ok((end > 0).then(|| Self(input.split_to(end).freeze())))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn bytes(&self) -> usize {
        self.0.len()
    }

    /// The payload of the first frame.
    #[inline]
    pub fn peek(&self) -> Option<&[u8]> {
        announced(&self.0).map(|length| &self.0[PREFIX..][..length as usize])
    }

    /// The payloads, in order.
    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = &[u8]> {
        let mut rest = &self.0[..];
        std::iter::from_fn(move || {
            let (frame, after) = rest.split_at(PREFIX + announced(rest)? as usize);
            rest = after;
            Some(&frame[PREFIX..])
        })
    }

    /// Drops the first frame.
    #[inline]
    pub fn skip(&mut self) {
        if let Some(length) = announced(&self.0) {
            self.0.advance(PREFIX + length as usize);
        }
    }

    /// A handle to a part of what [`Frames::peek`] gave, without a copy.
    #[inline]
    pub fn keep(&self, part: &[u8]) -> Bytes {
        self.0.slice_ref(part)
    }
}

#[inline]
pub fn announced(input: &[u8]) -> Option<i32> {
    input.first_chunk().map(|prefix| i32::from_be_bytes(*prefix))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn whole_frames_come_before_a_bad_length_is_reported() {
        let mut input = BytesMut::from(&b"\0\0\0\x02ab\0\0\0\0\0\0\0\x03"[..]);
        let mut frames = Frames::cut(&mut input, 2).unwrap().unwrap();
        assert_eq!(frames.peek(), Some(&b"ab"[..]));
        frames.skip();
        assert_eq!(frames.peek(), Some(&b""[..]));
        frames.skip();
        assert!(frames.is_empty());
        assert_eq!(Frames::cut(&mut input, 2).unwrap_err(), BadLength { length: 3, limit: 2 });
    }

    #[test]
    fn an_announced_length_reserves_no_memory() {
        let mut input = BytesMut::from(&1_000_000i32.to_be_bytes()[..]);
        assert!(Frames::cut(&mut input, 1 << 20).unwrap().is_none());
        assert!(input.capacity() < 100);
    }
}

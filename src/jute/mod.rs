//! Jute, ZooKeeper's encoding: `nom` parsers that borrow from their input, and writers.
//!
//! Strings stay bytes. The server compares and echoes them, and checks them as text only where a
//! rule (such as the one for paths) asks for it.

mod list;

use nom::error::{ErrorKind, ParseError};
use nom::number::streaming::{be_i32, be_i64, be_u8};
use nom::{IResult, Needed};

pub use list::{List, write_list};

/// The input is not what the layout says, or ends too soon.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("malformed record")]
pub struct Malformed;

impl<I> ParseError<I> for Malformed {
    fn from_error_kind(_: I, _: ErrorKind) -> Self {
        Malformed
    }

    fn append(_: I, _: ErrorKind, other: Self) -> Self {
        other
    }
}

impl From<nom::Err<Malformed>> for Malformed {
    fn from(_: nom::Err<Malformed>) -> Self {
        Malformed
    }
}

pub type Parsed<'a, T> = IResult<&'a [u8], T, Malformed>;

/// A string or buffer that may be null.
pub type Nullable<'a> = Option<&'a [u8]>;

#[inline]
pub fn length(bytes: Nullable) -> usize {
    bytes.map_or(0, <[u8]>::len)
}

/// A value with a jute layout.
pub trait Jute<'a>: Sized {
    fn parse(input: &'a [u8]) -> Parsed<'a, Self>;

    fn write(&self, out: &mut Vec<u8>);

    /// Parses a value that has arrived whole. Bytes after it are ignored, as ZooKeeper does.
    #[inline]
    fn decode(input: &'a [u8]) -> Result<Self, Malformed> {
        Ok(Self::parse(input)?.1)
    }

    fn to_bytes(&self) -> Vec<u8> {
        let mut out = Vec::new();
        self.write(&mut out);
        out
    }
}

/// Takes one value off the front of a stream, or nothing if more bytes must come first.
///
/// A value longer than `limit` is refused as soon as a length announces it.
#[inline]
pub fn take_next<'a, T: Jute<'a>>(
    input: &mut &'a [u8],
    limit: usize,
) -> Result<Option<T>, Malformed> {
    match T::parse(input) {
        Ok((rest, value)) if input.len() - rest.len() <= limit => {
            *input = rest;
            Ok(Some(value))
        }
        Err(nom::Err::Incomplete(Needed::Size(more))) if input.len() + more.get() <= limit => {
            Ok(None)
        }
        _ => Err(Malformed),
    }
}

/// Takes a value from the front of input that is all there.
#[inline]
pub fn take<'a, T: Jute<'a>>(input: &mut &'a [u8]) -> Result<T, Malformed> {
    let (rest, value) = T::parse(input)?;
    *input = rest;
    Ok(value)
}

/// Writes what `body` writes, after its length.
#[inline]
pub fn write_sized<T>(out: &mut Vec<u8>, body: impl FnOnce(&mut Vec<u8>) -> T) -> T {
    let start = out.len();
    0i32.write(out);
    let result = body(out);
    let length = out.len() - start - 4;
    patch_length(out, start, length);
    result
}

#[inline]
fn patch_length(out: &mut [u8], at: usize, length: usize) {
    out[at..at + 4].copy_from_slice(&wire_length(length).to_be_bytes());
}

#[inline]
fn wire_length(length: usize) -> i32 {
    i32::try_from(length).expect("limits keep every field below 2 GiB")
}

macro_rules! integer {
    ($type:ty, $parser:ident) => {
        impl<'a> Jute<'a> for $type {
            #[inline]
            fn parse(input: &'a [u8]) -> Parsed<'a, Self> {
                $parser(input)
            }

            #[inline]
            fn write(&self, out: &mut Vec<u8>) {
                out.extend_from_slice(&self.to_be_bytes());
            }
        }
    };
}

integer!(i32, be_i32);
integer!(i64, be_i64);

impl<'a> Jute<'a> for bool {
    #[inline]
    fn parse(input: &'a [u8]) -> Parsed<'a, Self> {
        be_u8(input).map(|(rest, byte)| (rest, byte != 0))
    }

    #[inline]
    fn write(&self, out: &mut Vec<u8>) {
        out.push(u8::from(*self));
    }
}

impl<'a> Jute<'a> for Nullable<'a> {
    #[inline]
    fn parse(input: &'a [u8]) -> Parsed<'a, Self> {
        match i32::parse(input)? {
            (rest, -1) => Ok((rest, None)),
            (_, ..-1) => Err(nom::Err::Error(Malformed)),
            (rest, length) => nom::bytes::streaming::take(length as usize)(rest)
                .map(|(rest, bytes)| (rest, Some(bytes))),
        }
    }

    #[inline]
    fn write(&self, out: &mut Vec<u8>) {
        match self {
            Some(bytes) => bytes.write(out),
            None => (-1i32).write(out),
        }
    }
}

/// A string or buffer for which null means the same as empty.
impl<'a> Jute<'a> for &'a [u8] {
    #[inline]
    fn parse(input: &'a [u8]) -> Parsed<'a, Self> {
        Nullable::parse(input).map(|(rest, bytes)| (rest, bytes.unwrap_or_default()))
    }

    #[inline]
    fn write(&self, out: &mut Vec<u8>) {
        wire_length(self.len()).write(out);
        out.extend_from_slice(self);
    }
}

/// A last field that older writers leave out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Trailing<T>(pub Option<T>);

impl<'a, T: Jute<'a>> Jute<'a> for Trailing<T> {
    #[inline]
    fn parse(input: &'a [u8]) -> Parsed<'a, Self> {
        if input.is_empty() {
            return Ok((input, Trailing(None)));
        }
        T::parse(input).map(|(rest, value)| (rest, Trailing(Some(value))))
    }

    #[inline]
    fn write(&self, out: &mut Vec<u8>) {
        if let Some(value) = &self.0 {
            value.write(out);
        }
    }
}

/// All the bytes that are left, with no length before them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rest<'a>(pub &'a [u8]);

impl<'a> Jute<'a> for Rest<'a> {
    #[inline]
    fn parse(input: &'a [u8]) -> Parsed<'a, Self> {
        Ok((&[], Rest(input)))
    }

    #[inline]
    fn write(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(self.0);
    }
}

/// Declares structs whose fields, in order, are their layout in both directions.
macro_rules! records {
    ($($(#[$meta:meta])* $name:ident $(<$life:lifetime>)? {
        $($(#[$field_meta:meta])* $field:ident: $type:ty),* $(,)?
    })*) => {$(
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub struct $name $(<$life>)? {
            $($(#[$field_meta])* pub $field: $type),*
        }

        impl<'a> $crate::jute::Jute<'a> for $name $(<$life>)? {
            #[inline]
            fn parse(input: &'a [u8]) -> $crate::jute::Parsed<'a, Self> {
                $(let (input, $field) = $crate::jute::Jute::parse(input)?;)*
                Ok((input, Self { $($field),* }))
            }

            #[inline]
            fn write(&self, out: &mut Vec<u8>) {
                $($crate::jute::Jute::write(&self.$field, out);)*
            }
        }
    )*};
}

pub(crate) use records;

#[cfg(test)]
mod tests {
    use super::*;

    records! {
        Sample<'a> { number: i32, flag: bool, text: Nullable<'a>, last: Trailing<i64> }
    }

    #[test]
    fn a_record_round_trips_with_null_and_empty_kept_apart() {
        for text in [None, Some(&b""[..]), Some(b"abc")] {
            for last in [None, Some(-7)] {
                let sample = Sample { number: -2, flag: true, text, last: Trailing(last) };
                assert_eq!(Sample::decode(&sample.to_bytes()), Ok(sample));
            }
        }
    }

    #[test]
    fn a_length_below_minus_one_is_malformed() {
        assert_eq!(Nullable::decode(&(-2i32).to_be_bytes()), Err(Malformed));
    }

    #[test]
    fn a_stream_waits_for_a_cut_value_and_refuses_an_announced_giant() {
        let bytes = (&b"hello"[..]).to_bytes();
        for cut in 0..bytes.len() {
            assert_eq!(take_next::<Nullable>(&mut &bytes[..cut], 9), Ok(None));
        }
        assert_eq!(take_next(&mut &bytes[..], 9), Ok(Some(&b"hello"[..])));
        assert_eq!(take_next::<Nullable>(&mut &bytes[..4], 8), Err(Malformed));
        assert_eq!(take_next::<Nullable>(&mut &bytes[..], 8), Err(Malformed));
    }
}

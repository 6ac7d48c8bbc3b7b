//! Vectors, kept encoded so that parsing one allocates nothing.

use std::marker::PhantomData;

use super::{Jute, Parsed, patch_length};

/// A vector whose items were checked once and are decoded again on each walk.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct List<'a, T> {
    /// The count, then the items.
    encoded: &'a [u8],
    item: PhantomData<T>,
}

impl<'a, T: Jute<'a>> List<'a, T> {
    pub const NULL: Self = Self::from_encoded(&[0xff; 4]);
    pub const EMPTY: Self = Self::from_encoded(&[0; 4]);

    /// Wraps bytes that came from [`write_list`] or [`List::encoded`].
    pub const fn from_encoded(encoded: &'a [u8]) -> Self {
        Self { encoded, item: PhantomData }
    }

    pub fn encoded(&self) -> &'a [u8] {
        self.encoded
    }

    pub fn is_null(&self) -> bool {
        self.encoded == Self::NULL.encoded
    }

    pub fn is_empty(&self) -> bool {
        self.encoded.len() == 4
    }

    pub fn iter(&self) -> impl Iterator<Item = T> + Clone + use<'a, T> {
        let mut rest = &self.encoded[4..];
        std::iter::from_fn(move || {
            let (after, item) = T::parse(rest).ok()?;
            rest = after;
            Some(item)
        })
    }
}

impl<'a, T: Jute<'a>> Jute<'a> for List<'a, T> {
    #[inline]
    fn parse(input: &'a [u8]) -> Parsed<'a, Self> {
        // Any negative count reads as no items.
        let (mut rest, count) = i32::parse(input)?;
        for _ in 0..count {
            rest = T::parse(rest)?.0;
        }
        Ok((rest, Self::from_encoded(&input[..input.len() - rest.len()])))
    }

    #[inline]
    fn write(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(self.encoded);
    }
}

#[inline]
pub fn write_list<'a, T: Jute<'a>>(out: &mut Vec<u8>, items: impl IntoIterator<Item = T>) {
    let start = out.len();
    0i32.write(out);
    let count = items.into_iter().map(|item| item.write(out)).count();
    patch_length(out, start, count);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::jute::Malformed;

    #[test]
    fn a_list_round_trips_and_stops_at_its_count() {
        let mut bytes = Vec::new();
        write_list(&mut bytes, [1i64, 2, 3]);
        9i64.write(&mut bytes);
        let list = List::<i64>::decode(&bytes).unwrap();
        assert_eq!(list.iter().collect::<Vec<_>>(), [1, 2, 3]);
    }

    #[test]
    fn only_minus_one_is_null_and_a_huge_count_is_malformed() {
        let decode = |count: i32| List::<i64>::decode(&count.to_be_bytes()).map(|l| l.is_null());
        assert_eq!(decode(-1), Ok(true));
        assert_eq!(decode(-2), Ok(false));
        assert_eq!(decode(i32::MAX), Err(Malformed));
    }
}

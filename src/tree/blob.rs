//! A node's name and data in one allocation, behind a one-word handle.
//!
//! A `Box<[u8]>` would cost every node eight more bytes, and a million nodes the memory goal.
//! This is the same box with its lengths moved inside, which safe Rust cannot express.
#![allow(unsafe_code)]

use std::ptr::{NonNull, slice_from_raw_parts_mut};

use crate::jute::Nullable;

const CRC_AT: usize = 8;
const HEADER: usize = 12;
const NULL_DATA: u32 = u32::MAX;

/// Owns a boxed slice holding: name length, data length or [`NULL_DATA`], CRC, name, data.
pub struct Blob(NonNull<u8>);

// SAFETY: a `Blob` owns its bytes exactly as the box that it came from did.
unsafe impl Send for Blob {}
// SAFETY: as above; a shared reference only reads.
unsafe impl Sync for Blob {}

impl Blob {
    /// `crc` covers path and data, so that a change of stat alone need not read them again.
    pub fn new(name: &[u8], data: Nullable, crc: u32) -> Self {
        let length = |bytes: &[u8]| {
            i32::try_from(bytes.len()).expect("limits keep every field below 2 GiB") as u32
        };
        let header = [length(name), data.map_or(NULL_DATA, length), crc].map(u32::to_ne_bytes);
        let bytes = [header.as_flattened(), name, data.unwrap_or_default()].concat();
        Self(NonNull::from(Box::leak(bytes.into_boxed_slice())).cast())
    }

    #[inline]
    pub fn name(&self) -> &[u8] {
        &self.bytes()[HEADER..][..self.lengths().0]
    }

    #[inline]
    pub fn data(&self) -> Nullable<'_> {
        let (name, data) = self.lengths();
        data.map(|_| &self.bytes()[HEADER + name..])
    }

    #[inline]
    pub fn crc(&self) -> u32 {
        u32::from_ne_bytes(*self.bytes()[CRC_AT..].first_chunk().expect("part of the header"))
    }

    /// Reads a byte from each of its first cache lines.
    #[inline]
    pub fn touch(&self) -> u8 {
        let bytes = self.bytes();
        bytes[64.min(bytes.len() - 1)] ^ bytes[128.min(bytes.len() - 1)]
    }

    pub fn set_data(&mut self, data: Nullable, crc: u32) {
        let (name, old) = self.lengths();
        match data {
            Some(data) if old == Some(data.len()) => {
                // SAFETY: `whole` is the owned allocation, and `self` is borrowed exclusively.
                let bytes = unsafe { &mut *self.whole() };
                bytes[CRC_AT..HEADER].copy_from_slice(&crc.to_ne_bytes());
                bytes[HEADER + name..].copy_from_slice(data);
            }
            _ => *self = Self::new(self.name(), data, crc),
        }
    }

    #[inline]
    fn lengths(&self) -> (usize, Option<usize>) {
        // SAFETY: `new` put the lengths first, and nothing changes them afterwards.
        let [name, data] = unsafe { self.0.cast::<[u32; 2]>().read_unaligned() };
        (name as usize, (data != NULL_DATA).then_some(data as usize))
    }

    #[inline]
    fn whole(&self) -> *mut [u8] {
        let (name, data) = self.lengths();
        slice_from_raw_parts_mut(self.0.as_ptr(), HEADER + name + data.unwrap_or(0))
    }

    #[inline]
    fn bytes(&self) -> &[u8] {
        // SAFETY: `whole` is the owned, initialised allocation, which lives as long as `self`.
        unsafe { &*self.whole() }
    }
}

impl Drop for Blob {
    fn drop(&mut self) {
        // SAFETY: `whole` has the address and length of the box that `new` leaked.
        drop(unsafe { Box::from_raw(self.whole()) });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn data_changes_and_the_name_stays() {
        let mut blob = Blob::new(b"name", None, 0);
        for (crc, data) in
            (1..).zip([Some(&b""[..]), Some(b"abc"), Some(b"xyz"), Some(b"longer"), None])
        {
            blob.set_data(data, crc);
            assert_eq!((blob.name(), blob.data(), blob.crc()), (&b"name"[..], data, crc));
        }
    }
}

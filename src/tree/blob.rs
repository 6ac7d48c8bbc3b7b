//! A node's name and data in one allocation, behind a one-word handle.
//!
//! A `Box<[u8]>` would push a node past one cache line and a million nodes past the memory goal.
//! This is the same box with its lengths moved inside, which safe Rust cannot express.
#![allow(unsafe_code)]

use std::ptr::{NonNull, slice_from_raw_parts_mut};

use crate::jute::Nullable;

const HEADER: usize = 8;
const NULL_DATA: u32 = u32::MAX;

/// Owns a boxed slice holding: name length, data length or [`NULL_DATA`], name, data.
pub struct Blob(NonNull<u8>);

// SAFETY: a `Blob` owns its bytes exactly as the box that it came from did.
unsafe impl Send for Blob {}
// SAFETY: as above; a shared reference only reads.
unsafe impl Sync for Blob {}

impl Blob {
    pub fn new(name: &[u8], data: Nullable) -> Self {
        let length = |bytes: &[u8]| {
            i32::try_from(bytes.len()).expect("limits keep every field below 2 GiB") as u32
        };
        let header = [length(name), data.map_or(NULL_DATA, length)].map(u32::to_ne_bytes);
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

    pub fn set_data(&mut self, data: Nullable) {
        let (name, old) = self.lengths();
        match data {
            Some(data) if old == Some(data.len()) => {
                // SAFETY: `whole` is the owned allocation, and `self` is borrowed exclusively.
                let bytes = unsafe { &mut *self.whole() };
                bytes[HEADER + name..].copy_from_slice(data);
            }
            _ => *self = Self::new(self.name(), data),
        }
    }

    #[inline]
    fn lengths(&self) -> (usize, Option<usize>) {
        // SAFETY: `new` put the header first, and nothing changes it afterwards.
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
        let mut blob = Blob::new(b"name", None);
        for data in [Some(&b""[..]), Some(b"abc"), Some(b"xyz"), Some(b"longer"), None] {
            blob.set_data(data);
            assert_eq!((blob.name(), blob.data()), (&b"name"[..], data));
        }
    }
}

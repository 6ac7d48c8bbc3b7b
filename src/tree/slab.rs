//! An arena with 31-bit keys that grows in chunks, so that growing never copies it.

use std::ops::{Index, IndexMut};

const CHUNK: usize = 4096;

pub struct Slab<T> {
    chunks: Vec<Vec<Option<T>>>,
    free: Vec<u32>,
    slots: u32,
}

impl<T> Default for Slab<T> {
    fn default() -> Self {
        Self { chunks: Vec::new(), free: Vec::new(), slots: 0 }
    }
}

impl<T> Slab<T> {
    pub fn insert(&mut self, value: T) -> u32 {
        if let Some(key) = self.free.pop() {
            *self.slot_mut(key) = Some(value);
            return key;
        }
        let key = self.slots;
        assert!(key < 1 << 31, "memory runs out before keys do");
        self.slots += 1;
        if (key as usize).is_multiple_of(CHUNK) {
            self.chunks.push(Vec::with_capacity(CHUNK));
        }
        self.chunks[key as usize / CHUNK].push(Some(value));
        key
    }

    pub fn remove(&mut self, key: u32) -> T {
        self.free.push(key);
        self.slot_mut(key).take().expect("the key is live")
    }

    #[inline]
    pub fn get(&self, key: u32) -> Option<&T> {
        self.chunks.get(key as usize / CHUNK)?.get(key as usize % CHUNK)?.as_ref()
    }

    pub fn count(&self) -> usize {
        self.slots as usize - self.free.len()
    }

    /// One more than the highest key ever given out.
    pub fn slots(&self) -> u32 {
        self.slots
    }

    #[inline]
    fn slot_mut(&mut self, key: u32) -> &mut Option<T> {
        &mut self.chunks[key as usize / CHUNK][key as usize % CHUNK]
    }
}

impl<T> Index<u32> for Slab<T> {
    type Output = T;

    #[inline]
    fn index(&self, key: u32) -> &T {
        self.get(key).expect("the key is live")
    }
}

impl<T> IndexMut<u32> for Slab<T> {
    #[inline]
    fn index_mut(&mut self, key: u32) -> &mut T {
        self.slot_mut(key).as_mut().expect("the key is live")
    }
}

//! A file read through a window that grows only as far as one record needs.

use std::io::{self, Read};

const CHUNK: u64 = 256 * 1024;

pub struct Input {
    source: Box<dyn Read + Send>,
    buffer: Vec<u8>,
    start: usize,
    offset: u64,
}

impl Input {
    pub fn new(source: Box<dyn Read + Send>) -> Self {
        Self { source, buffer: Vec::new(), start: 0, offset: 0 }
    }

    #[inline]
    pub fn window(&self) -> &[u8] {
        &self.buffer[self.start..]
    }

    /// Where the window starts in the file.
    pub fn offset(&self) -> u64 {
        self.offset
    }

    /// Moves the window's start, and gives the bytes that it passed.
    #[inline]
    pub fn consume(&mut self, count: usize) -> &[u8] {
        self.start += count;
        self.offset += count as u64;
        &self.buffer[self.start - count..self.start]
    }

    /// Widens the window. Tells whether there was more to read.
    pub fn more(&mut self) -> io::Result<bool> {
        self.buffer.drain(..std::mem::take(&mut self.start));
        self.buffer.reserve(CHUNK as usize);
        Ok(self.source.by_ref().take(CHUNK).read_to_end(&mut self.buffer)? > 0)
    }

    /// Widens the window to `length` bytes, or to the end of the file.
    #[inline]
    pub fn want(&mut self, length: usize) -> io::Result<&[u8]> {
        while self.window().len() < length && self.more()? {}
        Ok(self.window())
    }
}

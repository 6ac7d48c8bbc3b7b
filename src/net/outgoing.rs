//! Sending a buffer while reading goes on.

use std::future::poll_fn;
use std::io;
use std::pin::{Pin, pin};
use std::task::{Context, Poll, ready};

use bytes::BufMut;
use tokio::io::{AsyncReadExt, AsyncWrite};

use crate::tls::Stream;

#[derive(Clone, Copy)]
pub enum Moved {
    Out(usize),
    /// None at the end of the stream.
    In(usize),
}

/// Bytes being sent, in a buffer that is swapped with the state machine's.
#[derive(Default)]
pub struct Outgoing {
    bytes: Vec<u8>,
    sent: usize,
    /// TLS may be holding bytes that the socket would not take.
    is_unflushed: bool,
}

impl Outgoing {
    pub fn unsent(&self) -> &[u8] {
        &self.bytes[self.sent..]
    }

    pub fn into_unsent(mut self) -> Vec<u8> {
        self.bytes.drain(..self.sent);
        self.bytes
    }

    pub fn capacity(&self) -> usize {
        self.bytes.capacity()
    }

    /// Frees the buffer, if all of it has been sent.
    pub fn release(&mut self) {
        if !self.is_pending() {
            *self = Self::default();
        }
    }

    pub fn is_pending(&self) -> bool {
        self.is_unflushed || !self.unsent().is_empty()
    }

    /// Sends some of it or, if that must wait, reads into `input`. It may be cancelled at any point.
    pub async fn transfer(
        &mut self,
        stream: &mut Stream,
        mut input: Option<&mut impl BufMut>,
    ) -> io::Result<Moved> {
        poll_fn(|context| {
            let before = self.sent;
            if self.is_pending() && self.poll_send(stream, context)?.is_ready() {
                return Poll::Ready(Ok(Moved::Out(self.sent - before)));
            }
            let Some(input) = &mut input else { return Poll::Pending };
            pin!(stream.read_buf(input)).poll(context).map_ok(Moved::In)
        })
        .await
    }

    fn poll_send(&mut self, stream: &mut Stream, context: &mut Context) -> Poll<io::Result<()>> {
        if !self.unsent().is_empty() {
            self.sent +=
                ready!(Pin::new(&mut *stream).poll_write(context, &self.bytes[self.sent..]))?;
            self.is_unflushed = true;
        }
        if self.unsent().is_empty() {
            ready!(Pin::new(stream).poll_flush(context))?;
            self.is_unflushed = false;
        }
        Poll::Ready(Ok(()))
    }

    /// The buffer, emptied for refilling, once all of it has been sent.
    pub fn spare(&mut self) -> Option<&mut Vec<u8>> {
        /// A buffer is not kept at a size that one burst gave it.
        const ALWAYS_KEPT: usize = 16 * 1024;
        if self.is_pending() {
            return None;
        }
        if self.bytes.capacity() > ALWAYS_KEPT.max(self.sent * 16) && self.sent > 0 {
            self.bytes = Vec::new();
        }
        self.bytes.clear();
        self.sent = 0;
        Some(&mut self.bytes)
    }
}

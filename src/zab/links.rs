//! The bytes on their way in and out of each link to another server.

use std::collections::BTreeMap;

use bytes::BytesMut;

use super::effect::{Effect, LinkId};
use crate::jute::Jute;
use crate::proto::quorum::Packet;

#[derive(Default)]
struct Link {
    input: BytesMut,
    output: Vec<u8>,
    is_woken: bool,
    packets_sent: u64,
    packets_queued: u64,
}

/// Leaves out what a learner is sent to catch up.
#[derive(Clone, Copy, Debug, Default)]
pub struct LinkTraffic {
    pub packets: u64,
    pub packets_queued: u64,
    pub bytes_queued: usize,
}

/// Doing anything to a link that has closed does nothing.
#[derive(Default)]
pub struct Links {
    links: BTreeMap<LinkId, Link>,
    last_id: LinkId,
    closed: Vec<Effect>,
}

impl Links {
    pub fn open(&mut self) -> LinkId {
        self.last_id += 1;
        self.links.insert(self.last_id, Link::default());
        self.last_id
    }

    pub fn close(&mut self, link: LinkId) {
        /// More than this is a backlog, and not last words.
        const FAREWELL: usize = 1 << 20;
        if let Some(Link { output, .. }) = self.links.remove(&link) {
            let unsent = if output.len() <= FAREWELL { output } else { Vec::new() };
            self.closed.push(Effect::Close { link, unsent });
        }
    }

    #[inline]
    pub fn write(&mut self, link: LinkId, write: impl FnOnce(&mut Vec<u8>)) {
        self.write_packets(link, 0, write);
    }

    #[inline]
    pub fn write_packets(&mut self, link: LinkId, count: u64, write: impl FnOnce(&mut Vec<u8>)) {
        if let Some(link) = self.links.get_mut(&link) {
            link.packets_queued += count;
            write(&mut link.output);
        }
    }

    #[inline]
    pub fn send(&mut self, link: LinkId, packet: Packet) {
        self.write_packets(link, 1, |out| packet.write(out));
    }

    pub fn traffic(&self, link: LinkId) -> LinkTraffic {
        self.links.get(&link).map_or_else(LinkTraffic::default, |link| LinkTraffic {
            packets: link.packets_sent,
            packets_queued: link.packets_queued,
            bytes_queued: link.output.len(),
        })
    }

    pub fn reset_traffic(&mut self, link: LinkId) {
        self.links.entry(link).and_modify(|link| link.packets_sent = 0);
    }

    pub fn backlog(&self, link: LinkId) -> usize {
        self.links.get(&link).map_or(0, |link| link.output.len())
    }

    pub fn unread(&self) -> usize {
        self.links.values().map(|link| link.input.len()).sum()
    }

    pub fn input(&mut self, link: LinkId) -> Option<&mut BytesMut> {
        self.links.get_mut(&link).map(|link| &mut link.input)
    }

    /// Lends out a link's input, so that handling a packet can write to links.
    pub fn take_input(&mut self, link: LinkId) -> BytesMut {
        self.input(link).map(std::mem::take).unwrap_or_default()
    }

    pub fn return_input(&mut self, link: LinkId, input: BytesMut) {
        /// A buffer that a burst made larger than this is not kept.
        const KEPT: usize = 4 << 20;
        if let Some(slot) =
            self.input(link).filter(|_| !input.is_empty() || input.capacity() <= KEPT)
        {
            *slot = input;
        }
    }

    pub fn take_output(&mut self, link: LinkId, sent: &mut Vec<u8>) {
        if let Some(link) = self.links.get_mut(&link) {
            link.is_woken = false;
            link.packets_sent += std::mem::take(&mut link.packets_queued);
            std::mem::swap(&mut link.output, sent);
        }
    }

    pub fn report(&mut self, effects: &mut Vec<Effect>) {
        effects.append(&mut self.closed);
        for (&id, link) in &mut self.links {
            if !link.output.is_empty() && !std::mem::replace(&mut link.is_woken, true) {
                effects.push(Effect::WakeLink(id));
            }
        }
    }
}

//! TCP as the servers see it: ordered, delayed, cut at any byte, stalled by partitions, and reset.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use rookery::zab::{LinkId, ServerId};

pub type WireId = u64;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum End {
    Link(ServerId, LinkId),
    Votes { at: ServerId, peer: ServerId },
    Connection(ServerId, u64),
    Client(usize),
}

impl End {
    pub fn server(self) -> Option<ServerId> {
        match self {
            Self::Link(server, _)
            | Self::Votes { at: server, .. }
            | Self::Connection(server, _) => Some(server),
            Self::Client(_) => None,
        }
    }
}

pub struct Wire {
    pub ends: [End; 2],
    /// What is on its way to each end. None is the end of the stream.
    pub towards: [VecDeque<Option<Vec<u8>>>; 2],
}

#[derive(Default)]
pub struct Network {
    pub wires: BTreeMap<WireId, Wire>,
    /// The ends that are still open, each with its wire and side.
    pub open: BTreeMap<End, (WireId, usize)>,
    /// From, to.
    pub blocked: BTreeSet<(ServerId, ServerId)>,
    last_id: WireId,
}

impl Network {
    pub fn connect(&mut self, ends: [End; 2]) {
        self.last_id += 1;
        for (side, end) in ends.into_iter().enumerate() {
            assert!(self.open.insert(end, (self.last_id, side)).is_none());
        }
        self.wires.insert(self.last_id, Wire { ends, towards: Default::default() });
    }

    /// Queues bytes or, with none, closes this end. Gives where a delivery is now due.
    pub fn send(&mut self, from: End, bytes: Option<Vec<u8>>) -> Option<(WireId, usize)> {
        let (id, side) =
            if bytes.is_some() { self.open.get(&from).copied() } else { self.open.remove(&from) }?;
        self.wires.get_mut(&id)?.towards[1 - side].push_back(bytes);
        Some((id, 1 - side))
    }

    pub fn in_flight_from(&self, end: End) -> usize {
        self.open.get(&end).map_or(0, |(id, side)| self.wires[id].towards[1 - side].len())
    }

    pub fn is_blocked(&self, from: Option<ServerId>, to: Option<ServerId>) -> bool {
        from.zip(to).is_some_and(|pair| self.blocked.contains(&pair))
    }

    pub fn can_dial(&self, from: ServerId, to: ServerId) -> bool {
        !self.blocked.contains(&(from, to)) && !self.blocked.contains(&(to, from))
    }
}

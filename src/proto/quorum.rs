//! What servers send each other: votes on the election port, packets on the quorum port.

use super::{Id, SessionId, Zxid};
use crate::jute::{Jute, List, Malformed, Nullable, Rest, Trailing, records, write_sized};

/// The types of [`Packet`].
pub mod kind {
    pub const REQUEST: i32 = 1;
    pub const PROPOSAL: i32 = 2;
    pub const ACK: i32 = 3;
    pub const COMMIT: i32 = 4;
    pub const PING: i32 = 5;
    pub const REVALIDATE: i32 = 6;
    pub const SYNC: i32 = 7;
    pub const INFORM: i32 = 8;
    pub const COMMIT_AND_ACTIVATE: i32 = 9;
    pub const NEW_LEADER: i32 = 10;
    pub const FOLLOWER_INFO: i32 = 11;
    pub const UP_TO_DATE: i32 = 12;
    pub const DIFF: i32 = 13;
    pub const TRUNC: i32 = 14;
    pub const SNAP: i32 = 15;
    pub const OBSERVER_INFO: i32 = 16;
    pub const LEADER_INFO: i32 = 17;
    pub const ACK_EPOCH: i32 = 18;
    pub const INFORM_AND_ACTIVATE: i32 = 19;

    /// The name of a packet that opens a synchronisation.
    pub fn sync_name(kind: i32) -> &'static str {
        match kind {
            DIFF => "DIFF",
            TRUNC => "TRUNC",
            _ => "SNAP",
        }
    }
}

pub const PROTOCOL_VERSION: i32 = 0x10000;
/// Ends the image that follows a SNAP packet.
pub const SNAP_SIGNATURE: &[u8] = b"BenWasHere";
/// The first field of an election link's opening, with one address or with several.
pub const OPENING_ONE_ADDRESS: i64 = -65536;
pub const OPENING_MANY_ADDRESSES: i64 = -65535;
pub const MAX_OPENING_ADDRESS: usize = 2048;
pub const MAX_NOTIFICATION: usize = 512 * 1024;

records! {
    Packet<'a> { kind: i32, zxid: Zxid, data: Nullable<'a>, identities: List<'a, Id<'a>> }

    LearnerInfo { id: i64, protocol_version: i32, config_version: Trailing<i64> }
    ForwardedRequest<'a> { session: SessionId, cxid: i32, op: i32, body: Rest<'a> }
    Revalidated { session: SessionId, valid: bool }
    /// The data of both activating packets. Only the one for observers has a transaction.
    Activation<'a> { leader: i64, txn: Rest<'a> }

    /// What a dialler sends first on the election port.
    Opening<'a> { version: i64, id: i64, address: &'a [u8] }
    NotificationHead { state: i32, leader: i64, zxid: Zxid, round: i64 }
}

impl<'a> Packet<'a> {
    pub fn bare(kind: i32, zxid: Zxid) -> Self {
        Self { kind, zxid, data: None, identities: List::NULL }
    }

    pub fn with_data(kind: i32, zxid: Zxid, data: &'a [u8]) -> Self {
        Self { data: Some(data), ..Self::bare(kind, zxid) }
    }

    /// Writes a packet whose data is made in place.
    #[inline]
    pub fn write_with(
        kind: i32,
        zxid: Zxid,
        identities: List<Id>,
        out: &mut Vec<u8>,
        data: impl FnOnce(&mut Vec<u8>),
    ) {
        kind.write(out);
        zxid.write(out);
        write_sized(out, data);
        identities.write(out);
    }

    pub fn payload<T: Jute<'a>>(&self) -> Result<T, Malformed> {
        T::decode(self.data.ok_or(Malformed)?)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PeerState {
    Looking = 0,
    Following = 1,
    Leading = 2,
    Observing = 3,
}

/// A candidate with its history. The fields stand in the order in which votes compare.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Vote {
    pub epoch: i64,
    pub zxid: Zxid,
    pub leader: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Notification {
    pub state: PeerState,
    pub vote: Vote,
    pub round: i64,
}

impl Notification {
    const FORMAT: i32 = 2;

    /// Gives the sender's configuration too, which the oldest layouts lack, and then the one
    /// proposed to it. Only Rookery sends that; ZooKeeper ignores what follows the first.
    pub fn decode(bytes: &[u8]) -> Result<(Self, [Nullable<'_>; 2]), Malformed> {
        let (rest, head) = NotificationHead::parse(bytes)?;
        let (rest, Trailing(epoch)) = Trailing::<i64>::parse(rest)?;
        let (rest, Trailing(format)) = Trailing::<i32>::parse(rest)?;
        let (rest, config) =
            if format >= Some(Self::FORMAT) { Nullable::parse(rest)? } else { (&[][..], None) };
        let proposed = Nullable::decode(rest).unwrap_or(None);
        let state = match head.state {
            0 => PeerState::Looking,
            1 => PeerState::Following,
            2 => PeerState::Leading,
            3 => PeerState::Observing,
            _ => return Err(Malformed),
        };
        let vote = Vote {
            epoch: epoch.unwrap_or(head.zxid.epoch()),
            zxid: head.zxid,
            leader: head.leader,
        };
        Ok((Self { state, vote, round: head.round }, [config, proposed]))
    }

    pub fn encode(&self, config: &[u8], proposed: Nullable) -> Vec<u8> {
        let Vote { epoch, zxid, leader } = self.vote;
        let mut out =
            NotificationHead { state: self.state as i32, leader, zxid, round: self.round }
                .to_bytes();
        epoch.write(&mut out);
        Self::FORMAT.write(&mut out);
        config.write(&mut out);
        Trailing(proposed).write(&mut out);
        out
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cut_notification_is_an_older_layout_or_malformed() {
        let vote = Vote { epoch: 3, zxid: Zxid(0x3_0000_0007), leader: 2 };
        let sent = Notification { state: PeerState::Leading, vote, round: 5 };
        let bytes = sent.encode(b"version=0", None);
        assert_eq!(Notification::decode(&bytes), Ok((sent, [Some(&b"version=0"[..]), None])));
        for cut in 0..bytes.len() {
            let expected =
                if cut == 28 || cut == 36 { Ok((sent, [None; 2])) } else { Err(Malformed) };
            assert_eq!(Notification::decode(&bytes[..cut]), expected, "{cut}");
        }
    }
}

//! A client that pipelines requests, reconnects as stock clients do, and checks every reply.

use std::collections::VecDeque;

use bytes::BytesMut;
use fastrand::Rng;
use rookery::jute::{Jute, write_list};
use rookery::proto::client::{ConnectResponse, DataResponse, EVENT_XID, Paths, SetWatchesRequest};
use rookery::proto::frame::Frames;
use rookery::proto::multi::MultiHeader;
use rookery::proto::{ErrorCode, SessionId, Stat, Zxid, op};

use super::judge::{Judge, REGISTER};
use crate::support::requests::*;

pub const TIMEOUT_MS: i32 = 1500;
/// Two nodes that only ever change together.
const PAIR: [&str; 2] = ["/", "/zookeeper/quota"];

enum Expect {
    Anything,
    RegisterWritten { above: i32 },
    RegisterRead { at_least: i32, watches: bool },
    OwnCreated,
    OwnWritten(u64),
    OwnRead,
    Created(String),
    EphemeralCreated(String),
    PairRead,
    Reconfigured,
    Closed,
}

/// What belongs to one session.
#[derive(Default)]
struct Session {
    id: SessionId,
    /// A node that only this session writes, with rising numbers.
    has_own_node: bool,
    /// The values that it may hold: more than one only after writes with no answer.
    own_values: Vec<u64>,
    /// The version at which the register's watch was set, while it has not fired.
    watch: Option<i32>,
    is_closing: bool,
}

#[derive(Default)]
pub struct Client {
    session: Session,
    seen: Zxid,
    is_connected: bool,
    input: BytesMut,
    waiting: VecDeque<(i32, Expect)>,
    last_number: u64,
    pub heard: u64,
    pub last_write_at: u64,
}

impl Client {
    pub fn connect(&mut self, now: u64) -> Vec<u8> {
        for (_, expect) in self.waiting.drain(..) {
            if let Expect::OwnWritten(value) = expect {
                self.session.own_values.push(value);
            }
        }
        if self.session.is_closing {
            self.session = Session::default();
        }
        (self.is_connected, self.heard) = (false, now);
        self.input.clear();
        handshake(self.session.id, TIMEOUT_MS, self.seen, false)
    }

    pub fn abandon_session(&mut self) {
        self.session.is_closing = true;
    }

    pub fn act(&mut self, rng: &mut Rng, judge: &Judge, members: Option<String>) -> Vec<u8> {
        let mut out = Vec::new();
        if !self.is_connected || self.session.is_closing || self.waiting.len() > 20 {
            return out;
        }
        if let Some(members) = members {
            self.call(&mut out, reconfig(&members), Expect::Reconfigured);
        }
        for _ in 0..rng.usize(1..5) {
            self.last_number += 1;
            let (number, own) = (self.last_number, format!("/s{:x}", self.session.id));
            let unique = format!("{own}-{number}");
            let (call, expect) = match rng.usize(..20) {
                _ if !self.session.has_own_node => {
                    (create(&own, b"0", PERSISTENT), Expect::OwnCreated)
                }
                0..4 => (
                    set(REGISTER, &vec![7; rng.usize(..700)]),
                    Expect::RegisterWritten { above: judge.newest_version() },
                ),
                4..7 => (
                    read(op::GET_DATA, REGISTER, true),
                    Expect::RegisterRead { at_least: 0, watches: true },
                ),
                7..9 => {
                    self.call(&mut out, sync(), Expect::Anything);
                    (
                        get(REGISTER),
                        Expect::RegisterRead { at_least: judge.newest_version(), watches: false },
                    )
                }
                9..12 => (set(&own, number.to_string().as_bytes()), Expect::OwnWritten(number)),
                12..15 => (get(&own), Expect::OwnRead),
                15 if rng.bool() => (create(&unique, b"", PERSISTENT), Expect::Created(unique)),
                15 => (create(&unique, b"", EPHEMERAL), Expect::EphemeralCreated(unique)),
                16 => (multi(op::MULTI, PAIR.map(|path| set(path, b""))), Expect::Anything),
                17 => (multi(op::MULTI_READ, PAIR.map(get)), Expect::PairRead),
                18 if rng.usize(..20) == 0 => {
                    self.session.is_closing = true;
                    self.call(&mut out, Call::bare(op::CLOSE_SESSION), Expect::Closed);
                    break;
                }
                _ => {
                    let path = ["/x", "/x/y", "/x/y/z"][rng.usize(..3)];
                    (
                        if rng.bool() { create(path, b"", rng.i32(0..=1)) } else { delete(path) },
                        Expect::Anything,
                    )
                }
            };
            self.call(&mut out, call, expect);
        }
        out
    }

    /// Gives what to send in turn.
    pub fn receive(&mut self, bytes: &[u8], now: u64, judge: &mut Judge) -> Vec<u8> {
        self.input.extend_from_slice(bytes);
        self.heard = now;
        let mut out = Vec::new();
        let mut frames = Frames::cut(&mut self.input, 1 << 20).unwrap().unwrap_or_default();
        while let Some(frame) = frames.peek() {
            if self.is_connected {
                self.check(Reply::decode(frame), now, judge);
            } else {
                self.connected(ConnectResponse::decode(frame).unwrap(), judge, &mut out);
            }
            frames.skip();
        }
        out
    }

    fn call(&mut self, out: &mut Vec<u8>, call: Call, expect: Expect) {
        // Few distinct xids, since servers may not rely on them to tell requests apart.
        let xid = (self.last_number % 5) as i32;
        out.extend(call.frame(xid));
        self.waiting.push_back((xid, expect));
    }

    fn connected(&mut self, response: ConnectResponse, judge: &mut Judge, out: &mut Vec<u8>) {
        if response.timeout_ms == 0 {
            judge.count("expired session");
            self.session = Session::default();
            return;
        }
        if self.session.id != 0 {
            assert_eq!(response.session, self.session.id);
            judge.count("resumed session");
        }
        (self.session.id, self.is_connected) = (response.session, true);
        if self.session.watch.is_some() {
            let mut data = Vec::new();
            write_list(&mut data, [REGISTER.as_bytes()]);
            let request = SetWatchesRequest {
                seen: self.seen,
                data: Paths::from_encoded(&data),
                exists: Paths::EMPTY,
                children: Paths::EMPTY,
            };
            self.call(out, Call::new(op::SET_WATCHES, request), Expect::Anything);
        }
    }

    fn check(&mut self, reply: Reply, now: u64, judge: &mut Judge) {
        let session = &mut self.session;
        if reply.xid == EVENT_XID {
            judge.count("watch event");
            return assert!(
                session.watch.take().is_some(),
                "an event came before the reply that set its watch"
            );
        }
        let (xid, expect) = self.waiting.pop_front().expect("a reply that nobody asked for");
        assert_eq!(xid, reply.xid, "replies are out of order");
        assert!(reply.zxid >= self.seen, "a reply went back in time, or writes were lost");
        self.seen = reply.zxid;
        let mut saw = |stat: &Stat, watch: Option<i32>| {
            judge.saw(stat);
            assert!(
                watch.is_none_or(|version| version == stat.version),
                "a reply showed a change before its event"
            );
        };
        match expect {
            _ if reply.error == ErrorCode::SESSION_EXPIRED => {}
            Expect::Anything | Expect::Closed => {}
            Expect::RegisterWritten { above } => {
                let stat: Stat = reply.ok();
                saw(&stat, session.watch);
                assert!(
                    stat.version > above,
                    "a write was lost, or is ordered before one that had finished"
                );
                judge.count("write");
                self.last_write_at = now;
            }
            Expect::RegisterRead { at_least, watches } => {
                let stat = reply.ok::<DataResponse>().stat;
                saw(&stat, session.watch);
                assert!(stat.version >= at_least, "a read after sync is stale");
                session.watch = session.watch.or(watches.then_some(stat.version));
            }
            Expect::OwnCreated if !session.has_own_node => {
                (session.has_own_node, session.own_values) = (true, vec![0])
            }
            Expect::OwnCreated => {
                assert_eq!(reply.error, ErrorCode::NODE_EXISTS, "a node was lost")
            }
            Expect::OwnWritten(value) => {
                reply.ok::<Stat>();
                session.own_values = vec![value];
            }
            Expect::OwnRead => {
                let value = str::from_utf8(reply.ok::<DataResponse>().data.unwrap())
                    .unwrap()
                    .parse()
                    .unwrap();
                assert!(
                    session.own_values.contains(&value),
                    "a session read {value} of its own writes {:?}",
                    session.own_values
                );
                session.own_values = vec![value];
            }
            Expect::Created(path) => {
                reply.ok::<&[u8]>();
                judge.created.insert(path);
            }
            Expect::EphemeralCreated(path) => {
                reply.ok::<&[u8]>();
                judge.ephemerals.insert(path, session.id);
            }
            Expect::PairRead => {
                let mut rest = &reply.body[..];
                let versions = PAIR.map(|_| {
                    let (after, node) =
                        DataResponse::parse(MultiHeader::parse(rest).unwrap().0).unwrap();
                    rest = after;
                    node.stat.version
                });
                assert_eq!(versions[0], versions[1], "a read saw half a multi");
            }
            Expect::Reconfigured if reply.error == ErrorCode::OK => judge.count("reconfig"),
            Expect::Reconfigured => {}
        }
    }
}

//! One real server, and peers that say exactly what the test wants, as a Java one may.

use std::sync::Arc;

use fastrand::Rng;
use rookery::connection::{Connection, Status};
use rookery::jute::{Jute, Rest, Trailing, take_next};
use rookery::proto::client::ConnectResponse;
use rookery::proto::frame::Frames;
use rookery::proto::quorum::kind::*;
use rookery::proto::quorum::*;
use rookery::proto::txn::{SetDataTxn, Txn, TxnArena, TxnHeader};
use rookery::proto::{Zxid, op};
use rookery::tree::Walk;
use rookery::zab::{Effect, Limits, LinkId, Mode, Now, Port, Replica};

use super::node::{Node, Process};
use crate::support::ledger::*;
use crate::support::requests::*;

struct Lone {
    node: Node,
    now: u64,
    /// The link that it last dialled.
    link: LinkId,
    votes: Vec<Vote>,
    is_disk_slow: bool,
}

fn bare(kind: i32, zxid: Zxid) -> Vec<u8> {
    Packet::bare(kind, zxid).to_bytes()
}

fn proposal(txn: &Txn) -> Vec<u8> {
    Packet::with_data(PROPOSAL, txn.zxid(), txn.bytes()).to_bytes()
}

fn committed(txns: &[Txn]) -> Vec<u8> {
    txns.iter().flat_map(|txn| [proposal(txn), bare(COMMIT, txn.zxid())].concat()).collect()
}

fn new_leader(epoch: i64) -> Vec<u8> {
    bare(NEW_LEADER, Zxid::epoch_start(epoch))
}

fn up_to_date() -> Vec<u8> {
    bare(UP_TO_DATE, Zxid::NONE)
}

/// A leader's history of six transactions in epoch 1.
fn history() -> (Ledger, Vec<Txn>) {
    let mut ledger = Ledger::new(config());
    ledger.last_zxid = Zxid::epoch_start(1);
    let txns = (0..6).map(|_| ledger.propose(1, &create("/n", b"", SEQUENTIAL))).collect();
    ledger.commit();
    (ledger, txns)
}

impl Lone {
    fn new() -> Self {
        let node = Node::new(member_config());
        let mut lone = Self { node, now: 0, link: 0, votes: Vec::new(), is_disk_slow: false };
        lone.restart();
        lone
    }

    /// It has followed in epoch 1, and has these transactions.
    fn holding(txns: &[Txn]) -> Self {
        let mut lone = Self::new();
        lone.follow(1);
        lone.hear(&[bare(DIFF, Zxid::ZERO), new_leader(1), up_to_date(), committed(txns)].concat());
        assert_eq!(lone.mode(), Some(Mode::Follower));
        lone
    }

    /// It leads epoch 2. Also gives server 1's link, and the end of its history.
    fn leading() -> (Self, LinkId, Zxid) {
        let (mut ledger, mut txns) = history();
        let large = create("/large", &[0; 500_000], SEQUENTIAL);
        txns.extend([(); 2].map(|()| ledger.propose(1, &large)));
        let mut lone = Self::holding(&txns);
        lone.lose_leader();
        let vote = Vote { epoch: 1, zxid: ledger.last_zxid, leader: 0 };
        let said = Notification { state: PeerState::Looking, vote, round: 9 }.encode(b"", None);
        for server in [1, 2] {
            lone.turn(|replica| replica.notified(server, &said));
        }
        let link = lone.join(FOLLOWER_INFO, 1, vote.zxid);
        lone.hear_on(link, &bare(ACK, Zxid::epoch_start(2)));
        assert_eq!(lone.mode(), Some(Mode::Leader));
        (lone, link, vote.zxid)
    }

    /// A learner comes, as far as its ACKEPOCH.
    fn join(&mut self, kind: i32, id: i64, last: Zxid) -> LinkId {
        let link = self.turn(|replica| replica.link_accepted(Port::Quorum));
        let info =
            LearnerInfo { id, protocol_version: PROTOCOL_VERSION, config_version: Trailing(None) };
        self.hear_on(
            link,
            &Packet::with_data(kind, Zxid::epoch_start(1), &info.to_bytes()).to_bytes(),
        );
        self.hear_on(link, &Packet::with_data(ACK_EPOCH, last, &1i32.to_bytes()).to_bytes());
        link
    }

    fn process(&mut self) -> &mut Process {
        self.node.process.as_mut().unwrap()
    }

    fn mode(&mut self) -> Option<Mode> {
        self.process().replica.mode()
    }

    fn restart(&mut self) {
        self.node.stop();
        self.node.disk.cut_power(&mut Rng::with_seed(self.now));
        let now = Now { monotonic: self.now, wall: 0 };
        self.node.start(Limits::default(), now, Rng::with_seed(1), None).unwrap();
        self.turn(|_| {});
    }

    fn turn<T>(&mut self, event: impl FnOnce(&mut Replica) -> T) -> T {
        let process = self.node.process.as_mut().unwrap();
        process.replica.set_time(Now { monotonic: self.now, wall: 0 });
        let outcome = event(&mut process.replica);
        loop {
            let (mut effects, mut jobs) = (Vec::new(), Vec::new());
            process.replica.advance();
            process.replica.take_effects(&mut effects, &mut Vec::new());
            for effect in effects {
                match effect {
                    Effect::Dial { link, .. } => self.link = link,
                    Effect::Notify { notification, .. } => {
                        self.votes.push(Notification::decode(&notification).unwrap().0.vote)
                    }
                    _ => {}
                }
            }
            if !self.is_disk_slow {
                process.replica.take_jobs(&mut jobs);
            }
            if jobs.is_empty() {
                return outcome;
            }
            let synced = process.run_jobs(jobs, None).unwrap();
            process.replica.disk_done(synced);
        }
    }

    fn hear_vote(&mut self, server: i64, state: PeerState, vote: Vote) {
        let said = Notification { state, vote, round: 1 }.encode(b"", None);
        self.turn(|replica| replica.notified(server, &said));
    }

    /// Joins server 2, up to its ACKEPOCH. Gives the zxid in that.
    fn follow(&mut self, epoch: i64) -> Zxid {
        self.now += 1000;
        self.turn(|_| {});
        let vote = Vote { epoch, zxid: Zxid::ZERO, leader: 2 };
        self.hear_vote(1, PeerState::Following, vote);
        self.hear_vote(2, PeerState::Leading, vote);
        let link = self.link;
        self.turn(|replica| replica.link_opened(link));
        self.hear(&bare(LEADER_INFO, Zxid::epoch_start(epoch)));
        let said = self.said(link);
        assert_eq!([said[0].0, said[1].0], [FOLLOWER_INFO, ACK_EPOCH]);
        said[1].1
    }

    fn hear(&mut self, bytes: &[u8]) {
        self.hear_on(self.link, bytes);
    }

    fn hear_on(&mut self, link: LinkId, bytes: &[u8]) {
        self.turn(|replica| replica.link_received(link, bytes));
    }

    fn output(&mut self, link: LinkId) -> Vec<u8> {
        let mut output = Vec::new();
        self.turn(|replica| replica.take_output(link, &mut output));
        output
    }

    fn said(&mut self, link: LinkId) -> Vec<(i32, Zxid)> {
        let output = self.output(link);
        let mut rest = &output[..];
        let next =
            || take_next::<Packet>(&mut rest, usize::MAX).unwrap().map(|it| (it.kind, it.zxid));
        std::iter::from_fn(next).collect()
    }

    fn lose_leader(&mut self) {
        let link = self.link;
        self.turn(|replica| replica.link_closed(link, "cut"));
        self.now += 1000;
        self.turn(|_| {});
    }

    fn dump(&mut self) -> Dump {
        let mut nodes = dump(&self.process().shared.state.read().database);
        nodes.remove("/zookeeper/config");
        nodes
    }

    fn last_on_disk(&self) -> Zxid {
        let disk = self.node.disk.copy();
        disk.cut_power(&mut Rng::with_seed(0));
        open(&disk, &member_config()).unwrap().1.database.last_zxid
    }

    #[track_caller]
    fn assert_has(&mut self, leader: &Ledger) {
        let mut expected = leader.dump();
        expected.remove("/zookeeper/config");
        assert_eq!((self.mode(), self.dump()), (Some(Mode::Follower), expected.clone()));
        self.restart();
        assert_eq!(self.dump(), expected);
    }
}

#[test]
fn wherever_newleader_falls_it_is_acknowledged_first_and_each_transaction_applies_once() {
    let (leader, txns) = history();
    let commit = |at: usize| bare(COMMIT, txns[at].zxid());
    let stream = [
        proposal(&txns[2]),
        commit(2),
        proposal(&txns[3]),
        proposal(&txns[4]),
        commit(3),
        proposal(&txns[5]),
        commit(4),
        commit(5),
    ];
    for place in 0..=stream.len() {
        let mut lone = Lone::holding(&txns[..2]);
        lone.lose_leader();
        lone.follow(2);
        let (before, after) = (stream[..place].concat(), stream[place..].concat());
        lone.hear(
            &[bare(DIFF, txns[1].zxid()), before, new_leader(2), after, up_to_date()].concat(),
        );
        assert_eq!(lone.said(lone.link)[0], (ACK, Zxid::epoch_start(2)));
        lone.assert_has(&leader);
    }
}

#[test]
fn observers_wait_their_turn_for_a_snap() {
    let (mut lone, ..) = Lone::leading();
    let links: Vec<_> = (10..21).map(|id| lone.join(OBSERVER_INFO, id, Zxid::ZERO)).collect();
    let has_snap = |lone: &mut Lone, link| lone.output(link).len() > 100;
    // The limit is ten, and none of them is reading.
    assert!(!has_snap(&mut lone, links[10]));
    lone.turn(|replica| replica.link_closed(links[0], "gone"));
    assert!(has_snap(&mut lone, links[10]));
}

#[test]
fn a_leader_takes_the_ack_of_a_proposal_before_that_of_newleader() {
    let ((mut lone, first, last), epoch) = (Lone::leading(), Zxid::epoch_start(2));
    let request = ForwardedRequest {
        session: 7,
        cxid: 1,
        op: op::CREATE_SESSION,
        body: Rest(&[0, 0, 99, 0]),
    };

    lone.hear_on(first, &Packet::with_data(REQUEST, Zxid::NONE, &request.to_bytes()).to_bytes());

    let second = lone.join(FOLLOWER_INFO, 2, last);
    assert!(lone.said(second).ends_with(&[(NEW_LEADER, epoch), (PROPOSAL, epoch.next())]));
    lone.hear_on(second, &[bare(ACK, epoch.next()), bare(ACK, epoch)].concat());
    let said = lone.said(second);
    assert!(
        said.contains(&(COMMIT, epoch.next())) && said.contains(&(UP_TO_DATE, Zxid::NONE)),
        "{said:?}"
    );
}

#[test]
fn a_vote_waits_for_a_slow_disk_and_names_the_end_of_the_log() {
    let (_, txns) = history();
    let mut lone = Lone::holding(&txns[..2]);
    (lone.is_disk_slow, lone.votes) = (true, Vec::new());
    lone.hear(&txns[2..].iter().flat_map(proposal).collect::<Vec<_>>());
    assert!(!lone.said(lone.link).contains(&(ACK, txns[2].zxid())));
    lone.lose_leader();
    assert_eq!(lone.votes, []);
    lone.is_disk_slow = false;
    lone.turn(|_| {});
    assert_eq!([lone.votes[0].zxid, lone.last_on_disk()], [txns[5].zxid(); 2]);
}

#[test]
fn a_diff_with_a_gap_is_refused() {
    let (_, txns) = history();
    let mut lone = Lone::holding(&txns[..2]);
    lone.lose_leader();
    lone.follow(2);
    lone.hear(
        &[bare(DIFF, txns[5].zxid()), committed(&txns[3..]), new_leader(2), up_to_date()].concat(),
    );
    assert_eq!((lone.mode(), lone.last_on_disk()), (None, txns[1].zxid()));
}

#[test]
fn after_a_sync_that_is_cut_at_any_byte_it_reports_what_its_disk_has() {
    let (leader, txns) = history();
    let (mut snap, database) = (bare(SNAP, txns[5].zxid()), &leader.shared.state.read().database);
    assert!(
        Walk::begin(database, &mut snap).advance(&database.tree, &mut snap, usize::MAX).unwrap()
    );
    SNAP_SIGNATURE.write(&mut snap);
    let trunc = [bare(TRUNC, txns[0].zxid()), committed(&txns[1..])].concat();
    let diff = [bare(DIFF, txns[5].zxid()), committed(&txns[3..])].concat();
    for sync in [snap, trunc, diff].map(|sync| [sync, new_leader(2)].concat()) {
        for cut in 0..=sync.len() {
            let mut lone = Lone::holding(&txns[..3]);
            lone.lose_leader();
            lone.follow(2);
            lone.hear(&sync[..cut]);
            lone.lose_leader();
            let last = lone.follow(3);
            assert_eq!(last, lone.last_on_disk(), "cut at {cut}");
            let missing = committed(&txns[last.counter() as usize..]);
            lone.hear(&[bare(DIFF, txns[5].zxid()), missing, new_leader(3), up_to_date()].concat());
            lone.assert_has(&leader);
        }
    }
}

#[test]
fn a_follower_applies_the_version_that_a_leader_has_wrapped_to_minus_one() {
    let header =
        TxnHeader { session: 1, cxid: 1, zxid: Zxid(1 << 32 | 1), time: 0, op: op::SET_DATA };
    let body = SetDataTxn { path: b"/zookeeper", data: None, version: -1 };
    let txn = TxnArena::default().decode(&[header.to_bytes(), body.to_bytes()].concat()).unwrap();
    assert_eq!(Lone::holding(&[txn]).dump()["/zookeeper"].2.version, -1);
}

#[test]
fn a_survivor_is_not_cut_back_by_a_new_ensemble_in_the_same_epoch() {
    let (_, txns) = history();
    for kind in [TRUNC, SNAP] {
        let mut lone = Lone::holding(&txns);
        lone.restart();
        lone.follow(1);
        lone.hear(&[bare(kind, txns[1].zxid()), new_leader(1), up_to_date()].concat());
        assert_eq!((lone.mode(), lone.last_on_disk()), (None, txns[5].zxid()));
    }
}

#[test]
fn a_client_whose_session_ends_while_it_resumes_is_told_so() {
    let (mut leader, mut txns) = history();
    txns.push(leader.propose(7, &Call::new(op::CREATE_SESSION, 10_000)));
    let mut lone = Lone::holding(&txns);
    let peer = ([127, 0, 0, 1], 1).into();
    let connection = Connection::new(1, peer, lone.process().shared.clone(), || {});
    let (mut input, mut requests) =
        (handshake(7, 10_000, Zxid::ZERO, false)[..].into(), Vec::new());
    connection.receive(&mut Frames::cut(&mut input, 100).unwrap().unwrap(), 0, &mut requests);
    lone.turn(|replica| replica.submit(&(connection.clone() as Arc<_>), requests));
    lone.hear(&committed(&[leader.propose(7, &Call::bare(op::CLOSE_SESSION))]));
    let mut output = Vec::new();
    assert_eq!(connection.take_output(&mut output, 0), Status::Closed);
    assert_eq!(ConnectResponse::decode(&output[4..]).unwrap().timeout_ms, 0);
}

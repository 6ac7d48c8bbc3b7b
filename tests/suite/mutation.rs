//! A quick seeded run of the fuzz targets for the protocol and the files. The SASL and TLS modules
//! have their own. With `FUZZ_CORPUS=DIR` it also writes a starting corpus for `fuzz/`.

use std::path::Path;

use fastrand::Rng;
use rookery::config::Compression;
use rookery::jute::{Jute, Rest, Trailing};
use rookery::proto::quorum::*;
use rookery::proto::{SessionTimeout, Zxid, op};
use rookery::tree::Walk;

use crate::support::ledger::*;
use crate::support::requests::*;
use crate::support::targets::{MEMBERS, TARGETS};

fn packet(kind: i32, zxid: i64, data: &[u8]) -> Vec<u8> {
    Packet::with_data(kind, Zxid(zxid), data).to_bytes()
}

/// One well-formed input for each target.
fn samples(rng: &mut Rng) -> Vec<(&'static str, Vec<u8>)> {
    const EPOCH: i64 = 1 << 32;
    let mut calls = vec![
        create("/zookeeper/quota/a", b"", PERSISTENT),
        create("/zookeeper/quota/a/zookeeper_limits", b"count=3", PERSISTENT),
    ];
    calls.push(create("/zookeeper/quota/a/zookeeper_stats", b"", PERSISTENT));
    calls.extend(
        std::iter::repeat_with(|| random_write(rng))
            .filter(|call| call.op != op::CLOSE_SESSION)
            .take(20),
    );
    calls.push(reconfig("server.1=a:1:2,server.2=b:1:2,server.3=c:1:2"));
    let reads = [
        read(op::GET_DATA, "/a", true),
        read(op::GET_CHILDREN2, "/", true),
        sync(),
        multi(op::MULTI_READ, [get("/a")]),
    ];
    let requests =
        reads.iter().chain(&calls).chain(&reads).flat_map(|call| call.frame(1)).collect();

    let hello = LearnerInfo {
        id: 1,
        protocol_version: PROTOCOL_VERSION,
        config_version: Trailing(Some(0)),
    };
    let mut from_learner = [
        packet(kind::FOLLOWER_INFO, 0, &hello.to_bytes()),
        packet(kind::ACK_EPOCH, 0, &[0; 4]),
        packet(kind::ACK, EPOCH, b""),
    ]
    .concat();
    for (counter, call) in (1..).zip([Call::new(op::CREATE_SESSION, 9000)].iter().chain(&calls)) {
        let request = ForwardedRequest { session: 5, cxid: 1, op: call.op, body: Rest(&call.body) };
        from_learner.extend(
            [
                packet(kind::REQUEST, -1, &request.to_bytes()),
                packet(kind::ACK, EPOCH + counter, b""),
            ]
            .concat(),
        );
    }
    let session = SessionTimeout { session: 5, timeout_ms: 9000 }.to_bytes();
    from_learner
        .extend([packet(kind::PING, 1, &session), packet(kind::REVALIDATE, -1, &session)].concat());

    let mut snappy = config();
    snappy.storage.compression = Compression::Snappy;
    let (mut log, mut snapshots, mut from_leader) =
        (Vec::new(), Vec::new(), packet(kind::LEADER_INFO, EPOCH, &PROTOCOL_VERSION.to_be_bytes()));
    for (config, suffix) in [(snappy, ".snappy"), (config(), "")] {
        let mut ledger = Ledger::new(config);
        log = calls.iter().flat_map(|call| ledger.propose(5, call).bytes().to_bytes()).collect();
        ledger.commit();
        ledger.snapshot();
        snapshots.push(ledger.disk.contents(
            format!("/data/version-2/snapshot.{:x}{suffix}", ledger.last_zxid.0).as_ref(),
        ));
        if suffix.is_empty() {
            from_leader.extend(packet(kind::SNAP, ledger.last_zxid.0, b""));
            let state = ledger.shared.state.read();
            Walk::begin(&state.database, &mut from_leader)
                .advance(&state.database.tree, &mut from_leader, usize::MAX)
                .unwrap();
            drop(state);
            SNAP_SIGNATURE.write(&mut from_leader);
            from_leader.extend(
                [
                    packet(kind::NEW_LEADER, EPOCH, MEMBERS.as_bytes()),
                    packet(kind::UP_TO_DATE, -1, b""),
                ]
                .concat(),
            );
            ledger.last_zxid = Zxid(EPOCH);
            for call in calls.iter().chain(&[Call::bare(op::CLOSE_SESSION)]) {
                let txn = ledger.propose(5, call);
                from_leader.extend(
                    [
                        packet(kind::PROPOSAL, txn.zxid().0, txn.bytes()),
                        packet(kind::COMMIT, txn.zxid().0, b""),
                    ]
                    .concat(),
                );
            }
        }
    }
    let vote = Notification {
        state: PeerState::Looking,
        vote: Vote { epoch: 1, zxid: Zxid(EPOCH), leader: 3 },
        round: 2,
    };
    vec![
        ("requests", requests),
        ("from-learner", from_learner),
        ("from-leader", from_leader),
        (
            "vote",
            vote.encode(format!("{MEMBERS}version=100000000").as_bytes(), Some(MEMBERS.as_bytes())),
        ),
        ("log", log),
        ("snapshot", snapshots.pop().unwrap()),
        ("snapshot-snappy", snapshots.pop().unwrap()),
        (
            "members",
            b"server.1=[::1]:1:2|a:3:4;b:5\nserver.2=c:1:2\ngroup.1=1:2\nweight.1=3\nversion=a"
                .to_vec(),
        ),
    ]
}

fn mutate(bytes: &mut Vec<u8>, rng: &mut Rng) {
    let at = rng.usize(..bytes.len());
    let end = bytes.len().min(at + rng.usize(1..9));
    match rng.usize(..8) {
        0 => bytes.truncate(at + 1),
        1 => drop(bytes.splice(at..at, bytes[at..end].to_vec())),
        2 | 3 => bytes[at..end].fill([0, 0xff, 0x7f, 0x80, b'/'][rng.usize(..5)]),
        _ => bytes[at] ^= 1 << rng.u8(..8),
    }
}

#[test]
fn mutated_input_never_panics() {
    for seed in 0..8 {
        let mut rng = Rng::with_seed(seed);
        for (name, sample) in samples(&mut rng) {
            let target = TARGETS.iter().find(|target| target.0 == name).unwrap().1;
            assert!(target(&sample), "the sample for {name} is not accepted");
            if let Some(corpus) = std::env::var_os("FUZZ_CORPUS") {
                let directory = Path::new(&corpus).join(name);
                std::fs::create_dir_all(&directory)
                    .and_then(|()| std::fs::write(directory.join(seed.to_string()), &sample))
                    .unwrap();
            }
            let refused = (0..150).filter(|_| {
                let mut bytes = sample.clone();
                (0..rng.usize(1..4)).for_each(|_| mutate(&mut bytes, &mut rng));
                !target(&bytes)
            });
            assert!(refused.count() > 0, "no mutation of {name} was refused");
        }
    }
}

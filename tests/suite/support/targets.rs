//! Each function feeds bytes from outside to one parser and to the code behind it, and tells
//! whether they were accepted. None may panic. `fuzz/` runs them with coverage guidance.

use std::sync::Arc;

use bytes::BytesMut;
use rookery::config::{EnsembleConfig, Membership};
use rookery::connection::{Connection, Status};
use rookery::jute::Jute;
use rookery::pipeline::Shared;
use rookery::pipeline::sync::{Job, Synced};
use rookery::proto::Zxid;
use rookery::proto::frame::Frames;
use rookery::proto::quorum::{Notification, PeerState, Vote};
use rookery::storage::{Disk, Epochs, Logged};
use rookery::tree::Database;
use rookery::tree::owner::Owners;
use rookery::zab::{Effect, Limits, Mode, Now, Port, Replica, Start};
use rookery::{sasl, tls};

use super::disk::SimDisk;
use super::ledger::{config, open};
use super::requests::handshake;

pub const MEMBERS: &str =
    "server.1=a:1:2\nserver.2=b:1:2\nserver.3=c:1:2\nserver.4=d:1:2:observer\n";
/// That of the stores in `fixtures/tls`.
const STORE_PASSWORD: &str = "test-password";

pub type Target = fn(&[u8]) -> bool;

pub const TARGETS: &[(&str, Target)] = &[
    ("requests", requests),
    ("from-leader", from_leader),
    ("from-learner", from_learner),
    ("vote", vote),
    ("log", log),
    ("snapshot", |bytes| opens("snapshot.ffff", bytes)),
    ("snapshot-snappy", |bytes| opens("snapshot.ffff.snappy", bytes)),
    ("members", |bytes| Membership::parse(bytes).is_ok()),
    ("jaas", sasl::fuzz::jaas),
    ("digest-md5", sasl::fuzz::digest_md5),
    ("auth-to-local", sasl::fuzz::auth_to_local),
    ("auth-packets", sasl::fuzz::auth_packets),
    ("jks", |bytes| tls::fuzz::jks_body(bytes, STORE_PASSWORD)),
    ("store", |bytes| tls::fuzz::store(bytes, STORE_PASSWORD)),
    ("certificate", |bytes| tls::fuzz::certificate(bytes, bytes)),
    ("revocation-list", tls::fuzz::revocation_lists),
    ("subject", tls::fuzz::subject_name),
];

/// A replica whose disk does everything at once.
struct Rig {
    replica: Replica,
    shared: Arc<Shared>,
    dialled: Option<u64>,
}

impl Rig {
    fn new(server_id: Option<i64>) -> Self {
        let mut config = config();
        (config.data.extended_types, config.data.enforce_quota) = (true, true);
        (
            config.access.skip_acl,
            config.access.sasl_enabled,
            config.access.x509_enabled,
            config.access.audit,
        ) = (false, true, true, true);
        config.server_id = server_id.unwrap_or(0);
        let members = || Membership::parse(MEMBERS.as_bytes()).unwrap();
        config.ensemble = server_id.map(|_| EnsembleConfig {
            reconfig: true,
            ..EnsembleConfig::new(members(), config.tick_ms)
        });
        let shared = Shared::new(config.clone(), Database::new(Owners::new(&config)));
        let start = Start {
            shared: shared.clone(),
            epochs: Epochs::default(),
            since_snapshot: Logged::default(),
            past: Default::default(),
            limits: Limits::default(),
            random: Box::new(|| 7),
        };
        let mut rig = Self {
            replica: Replica::new(start, Now { monotonic: 0, wall: 0 }),
            shared,
            dialled: None,
        };
        rig.settle();
        rig
    }

    /// Server `id`, just after the other voters have elected server 3.
    fn elected(id: i64) -> Self {
        let mut rig = Self::new(Some(id));
        let vote = Vote { epoch: 0, zxid: Zxid::ZERO, leader: 3 };
        for other in (1..=3).filter(|&other| other != id) {
            rig.replica.notified(
                other,
                &Notification { state: PeerState::Looking, vote, round: 1 }.encode(b"", None),
            );
        }
        rig.settle();
        rig
    }

    fn settle(&mut self) {
        loop {
            let (mut effects, mut jobs) = (Vec::new(), Vec::new());
            self.replica.advance();
            self.replica.take_effects(&mut effects, &mut Vec::new());
            let dial = effects.iter().find_map(|effect| {
                if let Effect::Dial { link, .. } = effect { Some(*link) } else { None }
            });
            self.dialled = dial.or(self.dialled);
            self.replica.take_jobs(&mut jobs);
            if jobs.is_empty() {
                return;
            }
            let mut synced = Synced { jobs: jobs.len(), ..Synced::default() };
            for job in jobs {
                match job {
                    Job::Append(txn) => {
                        (synced.bytes, synced.log_end) =
                            (synced.bytes + txn.bytes().len(), Some(txn.zxid()))
                    }
                    Job::CutLog(last) => synced.log_end = Some(last),
                    Job::Install { database, .. } => synced.database = Some(database),
                    _ => {}
                }
            }
            self.replica.disk_done(synced);
        }
    }

    /// In pieces, so that the replica can answer in between as it would to a real peer.
    fn feed(&mut self, link: u64, bytes: &[u8]) {
        for piece in bytes.chunks(8) {
            self.replica.link_received(link, piece);
            self.settle();
        }
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        self.replica.stop();
    }
}

fn requests(bytes: &[u8]) -> bool {
    let mut rig = Rig::new(None);
    let connection = Connection::new(1, ([127, 0, 0, 1], 1).into(), rig.shared.clone(), || {});
    let mut input = BytesMut::from(&[&handshake(0, 10_000, Zxid::ZERO, false), bytes].concat()[..]);
    let mut frames = Frames::cut(&mut input, 1 << 20).unwrap().unwrap();
    let mut requests = Vec::new();
    while connection.receive(&mut frames, 0, &mut requests) {
        rig.replica.submit(&(connection.clone() as Arc<_>), requests.drain(..));
        rig.settle();
        connection.take_output(&mut Vec::new(), 0);
    }
    assert!(rig.shared.state.read().database.diverged_after.is_none());
    frames.is_empty() && connection.take_output(&mut Vec::new(), 0) == Status::Open
}

fn from_leader(bytes: &[u8]) -> bool {
    let mut rig = Rig::elected(1);
    let link = rig.dialled.unwrap();
    rig.replica.link_opened(link);
    rig.feed(link, bytes);
    rig.replica.mode() == Some(Mode::Follower)
}

fn from_learner(bytes: &[u8]) -> bool {
    let mut rig = Rig::elected(3);
    let link = rig.replica.link_accepted(Port::Quorum);
    rig.feed(link, bytes);
    rig.replica.mode() == Some(Mode::Leader)
}

fn vote(bytes: &[u8]) -> bool {
    let mut rig = Rig::new(Some(1));
    for server in [2, 3] {
        rig.replica.notified(server, bytes);
        rig.settle();
    }
    rig.dialled.is_some()
}

/// The bytes are transactions, each after its length. They get true checksums here, since
/// mutation alone would never get past one. What is left over is appended as it is.
fn log(mut bytes: &[u8]) -> bool {
    let mut file = b"ZKLG\0\0\0\x02\0\0\0\0\0\0\0\0".to_vec();
    while let Ok((rest, txn)) = <&[u8]>::parse(bytes) {
        i64::from(simd_adler32::adler32(&txn)).write(&mut file);
        txn.write(&mut file);
        file.push(0x42);
        bytes = rest;
    }
    opens("log.1", &[&file, bytes].concat())
}

fn opens(name: &str, bytes: &[u8]) -> bool {
    let (disk, mut config) = (SimDisk::default(), config());
    config.storage.trust_empty_snapshot = true;
    disk.create_directory("/data/version-2".as_ref()).unwrap();
    disk.tamper(format!("/data/version-2/{name}").as_ref(), |file| file.extend(bytes));
    open(&disk, &config).is_ok()
}

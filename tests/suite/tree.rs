//! Seeded properties of prep, apply and fuzzy snapshots.

use std::collections::BTreeMap;

use fastrand::Rng;
use rookery::config::Compression;
use rookery::jute::Jute;
use rookery::proto::txn::TxnBody;
use rookery::proto::{AclEntry, Id, op, path};
use rookery::storage::{Disk, Recovered, SnapshotWriter, Upload};

use crate::support::ledger::*;
use crate::support::requests::*;

/// Data, version and owner by path, with the rules written as plainly as they can be.
#[derive(Default)]
struct Model(BTreeMap<String, (Vec<u8>, i32, i64)>);

impl Model {
    fn create(&mut self, path: &str, data: &[u8], owner: i64) -> bool {
        let parent = path.rsplit_once('/').unwrap().0;
        let is_allowed = !self.0.contains_key(path)
            && (parent.is_empty() || self.0.get(parent).is_some_and(|parent| parent.2 == 0));
        is_allowed && self.0.insert(path.into(), (data.into(), 0, owner)).is_none()
    }

    fn delete(&mut self, path: &str) -> bool {
        !self.0.keys().any(|other| other.starts_with(&format!("{path}/")))
            && self.0.remove(path).is_some()
    }

    fn set(&mut self, path: &str, data: &[u8]) -> bool {
        self.0.get_mut(path).map(|node| *node = (data.into(), node.1 + 1, node.2)).is_some()
    }
}

#[test]
fn pipelined_writes_do_what_a_naive_model_does() {
    for seed in 0..20 {
        let (mut rng, mut ledger, mut model) =
            (Rng::with_seed(seed), Ledger::new(config()), Model::default());
        for _ in 0..2000 {
            let (path, data, session) =
                (random_path(&mut rng), vec![rng.u8(..); rng.usize(..5)], rng.i64(1..4));
            let (call, succeeds) = match rng.usize(..20) {
                0..6 => (create(&path, &data, PERSISTENT), model.create(&path, &data, 0)),
                6..9 => (create(&path, &data, EPHEMERAL), model.create(&path, &data, session)),
                9..16 => (delete(&path), model.delete(&path)),
                16..19 => (set(&path, &data), model.set(&path, &data)),
                _ => {
                    model.0.retain(|_, node| node.2 != session);
                    (Call::bare(op::CLOSE_SESSION), true)
                }
            };
            assert_eq!(
                ledger.propose(session, &call).header().op != op::ERROR,
                succeeds,
                "seed {seed}: {path}"
            );
            if rng.usize(..10) == 0 {
                ledger.commit();
                let nodes = ledger
                    .dump()
                    .into_iter()
                    .filter(|(node, _)| !path::BUILT_IN.contains(&node.as_bytes()));
                let nodes = nodes.map(|(path, (data, _, stat))| {
                    (path, (data.unwrap(), stat.version, stat.ephemeral_owner))
                });
                assert_eq!(nodes.collect::<BTreeMap<_, _>>(), model.0, "seed {seed}");
            }
        }
    }
}

fn churn(ledger: &mut Ledger, rng: &mut Rng, most: usize) {
    for _ in 0..rng.usize(..most) {
        ledger.propose(rng.i64(1..4), &random_write(rng));
    }
    ledger.commit();
}

fn write_under_churn(writer: &mut SnapshotWriter, ledger: &mut Ledger, rng: &mut Rng) {
    loop {
        writer.gather(&ledger.shared.state.read().database, 1).unwrap();
        if writer.write().unwrap() {
            return;
        }
        churn(ledger, rng, 40);
    }
}

#[test]
fn a_snapshot_cut_anywhere_and_the_log_give_the_live_tree() {
    for seed in 0..400 {
        let (mut rng, mut config) = (Rng::with_seed(seed), config());
        config.storage.compression =
            [Compression::None, Compression::Gzip, Compression::Snappy][rng.usize(..3)];
        let mut ledger = Ledger::new(config.clone());
        churn(&mut ledger, &mut rng, 300);
        let start = ledger.last_zxid;
        let mut writer = SnapshotWriter::create(ledger.storage.directory()).unwrap();
        write_under_churn(&mut writer, &mut ledger, &mut rng);
        ledger.storage.publish(writer.into_snapshot()).unwrap();
        churn(&mut ledger, &mut rng, 3);
        let Recovered { database, since_snapshot, .. } = open(&ledger.disk, &config).unwrap().1;
        assert_eq!(since_snapshot.txns as i64, ledger.last_zxid.0 - start.0);
        assert_eq!(dump(&database), ledger.dump(), "seed {seed}");
        assert_eq!(database.tree.digest(), ledger.shared.state.read().database.tree.digest());
    }
}

#[test]
fn an_exact_snapshot_shows_its_start_whatever_happens_meanwhile() {
    for seed in 0..400 {
        let (mut rng, mut ledger) = (Rng::with_seed(seed), Ledger::new(config()));
        churn(&mut ledger, &mut rng, 300);
        let (start, directory) = (ledger.dump(), ledger.storage.directory().clone());
        let mut writer = SnapshotWriter::create_exact(&directory).unwrap();
        write_under_churn(&mut writer, &mut ledger, &mut rng);
        let file = ledger.storage.publish(writer.into_snapshot()).unwrap().unwrap();
        let (mut bytes, mut upload) = (Vec::new(), Upload::create(&directory).unwrap());
        ledger.disk.read(&file).unwrap().read_to_end(&mut bytes).unwrap();
        upload.append(&bytes).unwrap();
        assert_eq!(dump(&upload.load().unwrap().database), start, "seed {seed}");
        assert_eq!(dump(&open(&ledger.disk, &config()).unwrap().1.database), ledger.dump());
    }
}

#[test]
fn a_session_with_megabytes_of_ephemerals_closes_in_one_readable_transaction() {
    let mut ledger = Ledger::new(config());
    let parents = ["/p", "/q", "/r"];
    for parent in parents {
        ledger.write(&create(parent, b"", PERSISTENT));
        for number in 0..1100 {
            ledger.propose(7, &create(&format!("{parent}/{number:01000}"), b"", EPHEMERAL));
        }
    }
    let txn = ledger.propose(7, &Call::bare(op::CLOSE_SESSION));
    ledger.commit();
    assert!(txn.bytes().len() <= config().data.max_frame);
    let TxnBody::CloseSession(listed) = txn.view().body else { panic!("not a closeSession") };
    for parent in parents {
        assert!(
            listed.0.unwrap().iter().any(|path| path.starts_with(parent.as_bytes())),
            "{parent}"
        );
    }
    assert_eq!(ledger.dump().len(), path::BUILT_IN.len() + parents.len());
    assert_eq!(dump(&open(&ledger.disk, &config()).unwrap().1.database), ledger.dump());
}

#[test]
fn a_transaction_that_java_could_not_read_is_refused_and_leaves_nothing() {
    let mut config = config();
    config.data.max_record = 2000;
    let mut ledger = Ledger::new(config);
    let before = ledger.dump();
    let id = format!("user:{}", "h".repeat(2000));
    let mut acl = Vec::new();
    rookery::jute::write_list(
        &mut acl,
        [AclEntry { perms: 1, who: Id::new(b"digest", id.as_bytes()) }],
    );
    let large = create_as(
        op::CREATE,
        "/large",
        b"",
        PERSISTENT,
        &rookery::tree::Acl::new(Jute::decode(&acl).unwrap()),
    );
    for call in [large.clone(), multi(op::MULTI, [create("/small", b"", PERSISTENT), large])] {
        assert!(ledger.propose(1, &call).bytes().len() < 100);
    }
    ledger.commit();
    assert_eq!(ledger.dump(), before);
}

#[test]
fn a_kept_listing_follows_every_change_of_children() {
    let (mut rng, mut ledger) = (Rng::with_seed(1), Ledger::new(config()));
    ledger.write(&create("/p", b"", PERSISTENT));
    for _ in 0..1000 {
        let [old, new] = [(); 2].map(|()| format!("/p/{}", rng.usize(..60)));
        let (gone, come) = (delete(&old), create(&new, b"", rng.i32(0..=1)));
        let call = match rng.usize(..50) {
            0 => Call::bare(op::CLOSE_SESSION),
            1..10 => gone,
            10..20 => multi(op::MULTI, [gone, come]),
            _ => come,
        };
        ledger.propose(1, &call);
        ledger.commit();
        let state = ledger.shared.state.read();
        let parent = state.database.tree.get(b"/p").unwrap();
        let (mut kept, mut fresh) = (Vec::new(), Vec::new());
        parent.write_child_names(&mut kept);
        rookery::jute::write_list(&mut fresh, parent.child_names());
        assert_eq!(parent.listing_bytes(), fresh.len() - 4);
        assert_eq!(kept, fresh);
    }
}

#[test]
fn only_persistent_nodes_tell_a_strangers_tree() {
    let grown = |calls: &[Call]| {
        let mut ledger = Ledger::new(config());
        calls.iter().for_each(|call| ledger.write(call));
        ledger
    };
    let is_stranger = |ours: &[Call], theirs: &[Call]| {
        grown(ours)
            .shared
            .state
            .read()
            .database
            .is_stranger_to(&grown(theirs).shared.state.read().database)
    };
    let node = |path, flags| create(path, b"", flags);
    let (a, b) = (|| node("/a", PERSISTENT), || node("/b", PERSISTENT));
    assert!(is_stranger(&[a()], &[b(), a()]));
    assert!(!is_stranger(&[a(), b()], &[a(), b(), delete("/b")]));
    assert!(!is_stranger(&[a()], &[]), "it may never have been committed");
    assert!(!is_stranger(&[node("/a", EPHEMERAL)], &[b()]));
    let container = Call { op: op::CREATE_CONTAINER, ..node("/a", 4) };
    assert!(!is_stranger(&[container], &[b()]));
}

#[test]
fn a_member_whose_tree_has_diverged_leads_without_digests() {
    let mut ledger = Ledger::new(crate::support::ledger::member_config());
    assert!(ledger.propose(1, &create("/a", b"", PERSISTENT)).view().digest.is_some());
    ledger.shared.state.write().database.diverged_after = Some(rookery::proto::Zxid::ZERO);
    assert_eq!(ledger.propose(1, &create("/b", b"", PERSISTENT)).view().digest, None);
}

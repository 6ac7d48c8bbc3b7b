//! Recovery from damage and from torn writes, purging, and going back in history.

use std::path::{Path, PathBuf};

use fastrand::Rng;
use rookery::config::{Config, EnsembleConfig, Membership, Purge};
use rookery::proto::{Zxid, op};
use rookery::storage::{Disk, SnapshotWriter};
use rookery::tree::Acl;

use crate::support::disk::SimDisk;
use crate::support::ledger::*;
use crate::support::requests::*;

fn file(name: &str) -> PathBuf {
    Path::new("/data/version-2").join(name)
}

fn names(disk: &SimDisk, prefix: &str) -> Vec<String> {
    let names =
        disk.paths().into_iter().map(|path| path.file_name().unwrap().to_str().unwrap().to_owned());
    names.filter(|name| name.starts_with(prefix)).collect()
}

/// snapshot.0, log.1, snapshot.4, log.5, log.9 and log.d, with the mark at the end.
fn history() -> Ledger {
    let mut ledger = Ledger::new(config());
    ledger.grow(4);
    ledger.snapshot();
    for _ in 0..3 {
        ledger.storage.roll().unwrap();
        ledger.grow(4);
    }
    ledger.storage.marker().store().unwrap();
    ledger
}

#[track_caller]
fn refusal(disk: &SimDisk, config: &Config) -> String {
    open(disk, config).err().expect("it started").to_string()
}

#[test]
fn a_missing_log_stops_start_up_unless_a_snapshot_covers_it() {
    let ledger = history();
    for (name, named) in [
        ("log.1", None),
        ("log.5", Some("log.9")),
        ("log.9", Some("log.d")),
        ("log.d", Some("log.d")),
    ] {
        let disk = ledger.disk.copy();
        disk.remove(&file(name)).unwrap();
        match named {
            Some(named) => assert!(refusal(&disk, &config()).contains(named), "{name}"),
            None => assert_eq!(dump(&open(&disk, &config()).unwrap().1.database), ledger.dump()),
        }
    }
}

#[test]
fn a_log_that_is_missing_between_epochs_shows_in_the_digest() {
    let mut ledger = Ledger::new(config());
    for epoch in 1..=3 {
        ledger.storage.roll().unwrap();
        ledger.last_zxid = Zxid::epoch_start(epoch);
        ledger.grow(2);
    }
    assert_eq!(dump(&open(&ledger.disk.copy(), &config()).unwrap().1.database), ledger.dump());
    for name in ["log.200000001", "rookery.mark"] {
        ledger.disk.remove(&file(name)).unwrap();
    }
    assert!(refusal(&ledger.disk, &config()).contains("log.300000001"));
}

#[test]
fn a_damaged_snapshot_that_no_log_covers_stops_start_up() {
    let mut ledger = history();
    ledger.snapshot();
    ledger.disk.tamper(&file("snapshot.10"), |bytes| bytes[200] ^= 1);
    for name in ["log.d", "rookery.mark"] {
        ledger.disk.remove(&file(name)).unwrap();
    }
    assert!(refusal(&ledger.disk, &config()).contains("snapshot.10"));
}

#[test]
fn logs_with_no_snapshot_need_the_operators_word() {
    let ledger = history();
    names(&ledger.disk, "snapshot.")
        .iter()
        .for_each(|name| ledger.disk.remove(&file(name)).unwrap());
    assert!(refusal(&ledger.disk, &config()).contains("snapshot.trust.empty"));
    let mut trusting = config();
    trusting.storage.trust_empty_snapshot = true;
    assert_eq!(dump(&open(&ledger.disk, &trusting).unwrap().1.database), ledger.dump());
    assert_eq!(dump(&open(&ledger.disk, &config()).unwrap().1.database), ledger.dump());
}

#[test]
fn a_power_cut_in_a_batch_keeps_all_before_it_and_a_prefix_of_the_batch() {
    let mut survivors = std::collections::BTreeSet::new();
    for seed in 0..300 {
        let (mut rng, mut ledger) = (Rng::with_seed(seed), history());
        if rng.bool() {
            ledger.storage.roll().unwrap();
        }
        for _ in 0..20 {
            ledger.propose(1, &create("/late", &vec![9; rng.usize(..600)], SEQUENTIAL));
        }
        // The write goes through, and the sync does not.
        ledger.disk.fail_after(2);
        assert!(ledger.storage.sync().is_err());
        ledger.disk.cut_power(&mut rng);
        let database = open(&ledger.disk, &config())
            .unwrap_or_else(|error| panic!("seed {seed}: {error}"))
            .1
            .database;
        assert!(database.last_zxid >= Zxid(16));
        assert_eq!(database.tree.node_count() as i64, 4 + database.last_zxid.0);
        survivors.insert(database.last_zxid);
    }
    assert!(survivors.len() > 5, "{survivors:?}");
}

#[test]
fn a_torn_tail_that_zookeeper_left_in_an_older_log_is_no_damage() {
    let ledger = history();
    let torn = ledger.disk.contents(&file("log.d"))[16..60].to_vec();
    ledger.disk.tamper(&file("log.9"), |bytes| {
        bytes.truncate(bytes.iter().rposition(|&byte| byte != 0).unwrap() + 1);
        bytes.extend(torn);
    });
    assert_eq!(dump(&open(&ledger.disk, &config()).unwrap().1.database), ledger.dump());
}

fn with_five_snapshots(purge: Purge) -> Ledger {
    let mut config = config();
    config.storage.purge = purge;
    let mut ledger = Ledger::new(config);
    for _ in 0..4 {
        ledger.grow(2);
        ledger.snapshot();
    }
    ledger
}

#[test]
fn by_default_old_files_stay_until_room_is_short() {
    for (purge, left) in [(Purge::WhenLarge, 3), (Purge::Never, 5)] {
        let ledger = with_five_snapshots(purge);
        ledger.storage.directory().purge(None).unwrap();
        assert_eq!(names(&ledger.disk, "snapshot.").len(), 5);
        ledger.disk.set_nearly_full(true);
        ledger.storage.directory().purge(None).unwrap();
        assert_eq!(names(&ledger.disk, "snapshot.").len(), left);
    }
}

#[test]
fn purge_counts_only_whole_snapshots_and_keeps_their_logs() {
    let ledger = with_five_snapshots(Purge::Every { hours: 1 });
    ledger.disk.tamper(&file("snapshot.6"), |bytes| bytes[100] ^= 1);
    ledger.storage.directory().purge(None).unwrap();
    assert_eq!(
        names(&ledger.disk, "snapshot."),
        ["snapshot.2", "snapshot.4", "snapshot.6", "snapshot.8"]
    );
    for name in ["snapshot.4", "snapshot.8"] {
        ledger.disk.remove(&file(name)).unwrap();
    }
    assert_eq!(dump(&open(&ledger.disk, &config()).unwrap().1.database), ledger.dump());
}

#[test]
fn purge_keeps_the_logs_that_a_learner_is_being_sent() {
    let ledger = with_five_snapshots(Purge::Every { hours: 1 });
    let directory = ledger.storage.directory();
    directory.purge(Some(Zxid(1))).unwrap();
    assert_eq!(directory.read_history(Zxid(1)..=Zxid(8), usize::MAX).unwrap().unwrap().len(), 7);
    directory.purge(None).unwrap();
    assert_eq!(directory.read_history(Zxid(1)..=Zxid(8), usize::MAX).unwrap(), None);
}

#[test]
fn after_a_rewind_nothing_later_comes_back_even_from_a_newer_snapshot() {
    let mut ledger = Ledger::new(config());
    ledger.grow(3);
    let expected = ledger.dump();
    ledger.grow(3);
    ledger.snapshot();
    ledger.grow(3);
    assert_eq!(dump(&ledger.storage.rewind(Zxid(3)).unwrap().unwrap()), expected);
    assert_eq!(dump(&open(&ledger.disk, &config()).unwrap().1.database), expected);
}

#[test]
fn a_rewind_that_no_snapshot_reaches_changes_nothing() {
    let mut ledger = history();
    ledger.disk.remove(&file("snapshot.0")).unwrap();
    assert!(ledger.storage.rewind(Zxid(2)).unwrap().is_none());
    assert_eq!(dump(&open(&ledger.disk, &config()).unwrap().1.database), ledger.dump());
}

#[test]
fn no_diff_is_made_across_a_hole_that_a_snap_left() {
    let mut ledger = Ledger::new(config());
    for epoch in 1..=3 {
        ledger.last_zxid = Zxid::epoch_start(epoch);
        ledger.grow(2);
        ledger.snapshot();
    }
    // As ZooKeeper leaves it when it got the second epoch as a snapshot.
    ledger.disk.remove(&file("log.200000001")).unwrap();
    let (storage, _) = open(&ledger.disk, &config()).unwrap();
    let history = |after| {
        storage
            .directory()
            .read_history(Zxid(after)..=ledger.last_zxid, usize::MAX)
            .unwrap()
            .map(|txns| txns.len())
    };
    assert_eq!([0x1_0000_0002, 0x3_0000_0001].map(history), [None, Some(1)]);
}

#[test]
fn digests_that_never_agreed_are_not_taken_for_a_missing_log() {
    let mut ledger = Ledger::new(config());
    ledger.grow(2);
    ledger.snapshot();
    // A leader whose JVM spells some path in another charset has another tree, as digests go.
    let mut foreign = Ledger::new(config());
    foreign.last_zxid = Zxid::epoch_start(1);
    ledger.storage.append(&foreign.propose(1, &set("/", b"x"))).unwrap();
    ledger.storage.sync().unwrap();
    for name in ["log.1", "rookery.mark"] {
        ledger.disk.remove(&file(name)).unwrap();
    }
    assert_eq!(open(&ledger.disk, &config()).unwrap().1.database.last_zxid, foreign.last_zxid);
}

#[test]
fn a_whole_snapshot_under_zookeepers_temporary_name_is_used() {
    let ledger = history();
    ledger.disk.rename(&file("snapshot.4"), &file("snapshot.4.tmp")).unwrap();
    ledger.disk.remove(&file("log.1")).unwrap();
    ledger.disk.tamper(&file("snapshot.99.tmp"), |bytes| bytes.extend(b"ZKSN"));
    assert_eq!(dump(&open(&ledger.disk, &config()).unwrap().1.database), ledger.dump());
}

#[test]
fn a_fuzzy_snapshot_without_its_log_needs_the_operators_word() {
    let mut ledger = Ledger::new(config());
    ledger.grow(2);
    let mut writer = SnapshotWriter::create(ledger.storage.directory()).unwrap();
    while {
        writer.gather(&ledger.shared.state.read().database, 1).unwrap();
        !writer.write().unwrap()
    } {
        ledger.grow(1);
    }
    ledger.storage.publish(writer.into_snapshot()).unwrap();
    for name in ["log.1", "snapshot.0", "rookery.mark"] {
        ledger.disk.remove(&file(name)).unwrap();
    }
    assert!(refusal(&ledger.disk, &config()).contains("initialize"));
    ledger.disk.tamper("/data/initialize".as_ref(), |_| {});
    for _ in 0..2 {
        assert_eq!(open(&ledger.disk, &config()).unwrap().1.database.tree.node_count(), 6);
    }
}

#[test]
fn at_every_kill_point_of_a_sync_zookeeper_can_explain_the_epoch_of_the_log() {
    let mut member = config();
    member.ensemble =
        Some(EnsembleConfig::new(Membership::parse(b"server.0=a:1:2").unwrap(), 2000));
    let mut leader = Ledger::new(config());
    leader.last_zxid = Zxid::epoch_start(2);
    let txn = leader.propose(1, &set("/", b""));
    for steps in 1.. {
        let disk = SimDisk::default();
        let mut storage = open(&disk, &member).unwrap().0;
        storage.store_accepted_epoch(3).and_then(|()| storage.store_current_epoch(1)).unwrap();
        disk.fail_after(steps);
        let is_complete =
            storage.append(&txn).and_then(|()| storage.store_current_epoch(3)).is_ok();
        disk.kill();
        let epoch_in =
            |name| names(&disk, name).contains(&name.into()).then(|| disk.contents(&file(name)));
        if !names(&disk, "log.").is_empty() && epoch_in("currentEpoch").unwrap() == b"1" {
            assert!(
                matches!(epoch_in("currentEpoch.tmp").as_deref(), Some(b"2" | b"3")),
                "after {steps} steps"
            );
        }
        if is_complete {
            return assert_eq!(epoch_in("currentEpoch").unwrap(), b"3");
        }
    }
}

#[test]
fn no_diff_is_made_from_a_log_that_lost_the_end_of_an_epoch_while_the_server_ran() {
    let mut ledger = Ledger::new(config());
    for epoch in 1..=2 {
        ledger.storage.roll().unwrap();
        ledger.last_zxid = Zxid::epoch_start(epoch);
        ledger.grow(4);
    }
    let history = || {
        let span = Zxid(0x1_0000_0001)..=ledger.last_zxid;
        ledger.storage.directory().read_history(span, usize::MAX).unwrap().map(|txns| txns.len())
    };
    assert_eq!(history(), Some(7));
    ledger.disk.tamper(&file("log.100000001"), |bytes| bytes.truncate(400));
    assert_eq!(history(), None);
}

#[test]
fn what_a_failed_fsync_left_in_the_cache_is_stored_at_the_next_start() {
    let mut ledger = history();
    ledger.propose(1, &create("/late", &[9; 2000], PERSISTENT));
    ledger.disk.fail_after(2);
    assert!(ledger.storage.sync().is_err());
    ledger.disk.kill();
    for seed in 0..10 {
        let disk = ledger.disk.copy();
        assert_eq!(open(&disk, &config()).unwrap().1.database.last_zxid, ledger.last_zxid);
        disk.cut_power(&mut Rng::with_seed(seed));
        assert_eq!(open(&disk, &config()).unwrap().1.database.last_zxid, ledger.last_zxid);
    }
}

#[test]
fn a_standalone_server_counts_on_past_the_end_of_an_epoch() {
    let mut ledger = Ledger::new(config());
    ledger.last_zxid = Zxid(0xffff_fffd);
    ledger.shared.state.write().database.last_zxid = ledger.last_zxid;
    ledger
        .storage
        .install(&ledger.shared.state.read().database, rookery::storage::OldFiles::Delete)
        .unwrap();
    ledger.grow(5);
    let database = open(&ledger.disk, &config()).unwrap().1.database;
    assert_eq!((database.last_zxid, dump(&database)), (Zxid(0x1_0000_0002), ledger.dump()));
}

#[test]
fn a_node_above_a_lowered_limit_is_no_damage() {
    let mut ledger = Ledger::new(config());
    ledger.write(&create("/big", &[1; 100_000], PERSISTENT));
    ledger
        .storage
        .install(&ledger.shared.state.read().database, rookery::storage::OldFiles::Delete)
        .unwrap();
    let mut lowered = config();
    lowered.data.max_record = 1000;
    assert_eq!(dump(&open(&ledger.disk, &lowered).unwrap().1.database), ledger.dump());
}

#[test]
fn a_node_whose_acl_its_snapshot_lacks_gets_that_of_its_transaction() {
    let mut config = config();
    (config.data.digest, config.storage.snapshot_last_zxid) = (false, false);
    let (mut ledger, acl) = (Ledger::new(config.clone()), Acl::for_anyone(0x1234));
    ledger.write(&create_as(op::CREATE, "/a", b"", PERSISTENT, &acl));
    ledger.write(&set("/a", b"later"));
    ledger.snapshot();
    // As ZooKeeper leaves it when the node was made after the table had been written.
    ledger.disk.rename(&file("snapshot.2"), &file("snapshot.0")).unwrap();
    ledger.disk.tamper(&file("snapshot.0"), |bytes| {
        let list = acl.list().encoded();
        let key_end = bytes.windows(list.len()).position(|window| window == list).unwrap();
        bytes[key_end - 1] = 99;
        let seal = bytes.len() - 13;
        let checksum = simd_adler32::adler32(&&bytes[..seal]);
        bytes[seal + 4..seal + 8].copy_from_slice(&checksum.to_be_bytes());
    });
    assert_eq!(dump(&open(&ledger.disk, &config).unwrap().1.database), ledger.dump());
}

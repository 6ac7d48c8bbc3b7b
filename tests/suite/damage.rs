//! Every kind of harm to every kind of file, and what a server and `repair` make of it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use fastrand::Rng;
use rookery::config::{Compression, Config};
use rookery::proto::{Zxid, op};
use rookery::storage::{Directory, Disk, Rebuild, Recovered, SnapshotWriter};

use crate::support::disk::{HARMS, Harm, SimDisk};
use crate::support::ledger::*;
use crate::support::requests::*;

const LAST_EPOCH: i64 = 5;

/// Logs that begin and span epochs, one that no digest speaks of, and a fuzzy snapshot.
/// Also gives the state after each transaction.
fn history(mut config: Config, compression: Compression) -> (Ledger, BTreeMap<Zxid, Dump>) {
    (config.storage.log_dir, config.storage.compression) = ("/log".into(), compression);
    let is_member = config.ensemble.is_some();
    let mut ledger = Ledger::new(config);
    let mut states = BTreeMap::from([(Zxid::ZERO, ledger.dump())]);
    let mut write = |ledger: &mut Ledger, call: Call| {
        ledger.write(&call);
        states.insert(ledger.last_zxid, ledger.dump());
    };
    let enter = |ledger: &mut Ledger, epoch| {
        if is_member {
            ledger.storage.store_accepted_epoch(epoch).unwrap();
            ledger.storage.store_current_epoch(epoch).unwrap();
        }
        ledger.last_zxid = Zxid::epoch_start(epoch);
    };
    let node = || create("/n", &[7; 10], SEQUENTIAL);
    enter(&mut ledger, 1);
    write(&mut ledger, node());
    ledger.storage.roll().unwrap();
    let mut writer = SnapshotWriter::create(ledger.storage.directory()).unwrap();
    writer.gather(&ledger.shared.state.read().database, 1).unwrap();
    write(&mut ledger, node());
    writer.gather(&ledger.shared.state.read().database, usize::MAX).unwrap();
    assert!(writer.write().unwrap());
    ledger.storage.publish(writer.into_snapshot()).unwrap();
    ledger.storage.roll().unwrap();
    write(&mut ledger, Call::new(op::CREATE_SESSION, 10_000));
    ledger.storage.roll().unwrap();
    for epoch in 2..=3 {
        enter(&mut ledger, epoch);
        write(&mut ledger, node());
    }
    ledger.storage.roll().unwrap();
    enter(&mut ledger, 4);
    (0..2).for_each(|_| write(&mut ledger, node()));
    let last = ledger.last_zxid;
    enter(&mut ledger, LAST_EPOCH);
    ledger.last_zxid = last;
    ledger.storage.marker().store().unwrap();
    (ledger, states)
}

/// Calls `judge` with a copy of the disk for each harm at each byte of each file.
fn sweep(ledger: &Ledger, mut judge: impl FnMut(SimDisk, &Path, String)) {
    for path in ledger.disk.paths() {
        for harm in HARMS {
            for at in 0..if harm == Harm::Remove { 1 } else { ledger.disk.used(&path) } {
                let disk = ledger.disk.copy();
                disk.harm(&path, harm, at);
                judge(disk, &path, format!("{harm:?} {path:?} at {at}"));
            }
        }
    }
}

fn kind_of(path: &Path) -> String {
    let name = path.file_name().unwrap().to_str().unwrap();
    name.strip_prefix("rookery.").unwrap_or(name).split('.').next().unwrap().into()
}

fn is_whole(ledger: &Ledger, Recovered { database, .. }: &Recovered) -> bool {
    (database.last_zxid, dump(database), database.sessions.len())
        == (ledger.last_zxid, ledger.dump(), 1)
}

fn directory(disk: &SimDisk, ledger: &Ledger) -> Directory {
    Directory::new(Arc::new(disk.clone()), &ledger.shared.config)
}

/// As `rookery repair --apply` does it. Gives the last transaction that was kept.
fn repair(disk: &SimDisk, ledger: &Ledger) -> rookery::storage::Result<Option<Zxid>> {
    let Some(mut salvage) = Arc::new(directory(&disk.copy(), ledger)).salvage()? else {
        return Ok(None);
    };
    let (kept, rebuild) = (salvage.database.last_zxid, Rebuild::begin(directory(disk, ledger))?);
    if !salvage.has_peers {
        rebuild.branch(&mut salvage.database, kept)?;
    }
    rebuild.finish(&salvage.database).map(|_| Some(kept))
}

fn data_files(disk: &SimDisk, paths: Vec<PathBuf>) -> BTreeSet<Vec<u8>> {
    let is_data = |path: &&PathBuf| ["log", "snapshot"].contains(&&*kind_of(path));
    paths.iter().filter(is_data).map(|path| disk.contents(path)).collect()
}

#[track_caller]
fn assert_kept(before: &SimDisk, after: &SimDisk, case: &str) {
    let (was, is) = (data_files(before, before.live_paths()), data_files(after, after.paths()));

    assert!(was.iter().all(|file| is.contains(file)), "{case}: a file is gone");
}

#[test]
fn a_standalone_server_has_all_its_data_or_refuses_and_repair_keeps_a_true_state() {
    for compression in [Compression::None, Compression::Gzip, Compression::Snappy] {
        let (ledger, states) = history(config(), compression);
        let (config, mut refused) = (&ledger.shared.config, BTreeSet::new());
        sweep(&ledger, |disk, path, case| {
            if compression != Compression::None && kind_of(path) != "snapshot" {
                return;
            }
            let damaged = disk.copy();
            let error = match open(&disk, config) {
                Ok((_, recovered)) => return assert!(is_whole(&ledger, &recovered), "{case}"),
                Err(error) => error,
            };
            assert!(
                error.is_damage() && error.to_string().contains("/version-2/"),
                "{case}: {error}"
            );
            refused.insert(kind_of(path));
            let kept = repair(&disk, &ledger).unwrap().unwrap();
            let database = open(&disk, config).unwrap().1.database;
            assert!(kept < ledger.last_zxid && database.last_zxid > ledger.last_zxid, "{case}");
            assert!(dump(&database).keys().eq(states[&kept].keys()), "{case}");
            assert_kept(&damaged, &disk, &case);
        });
        // Any one snapshot can be done without.
        assert!(refused.iter().eq(["log"].iter().filter(|_| compression == Compression::None)));
    }
}

#[test]
fn a_member_has_all_its_data_or_sets_it_aside_and_vouches_for_nothing() {
    let (ledger, states) = history(member_config(), Compression::None);
    let (config, mut set_aside) = (&ledger.shared.config, BTreeSet::new());
    sweep(&ledger, |disk, path, case| {
        let damaged = disk.copy();
        // Twice, since what one start leaves must not pass for a history.
        let [first, second] = [(); 2].map(|()| open(&disk, config).expect(&case).1);
        assert_eq!((first.epochs, first.epochs.accepted), (second.epochs, LAST_EPOCH), "{case}");
        if !first.epochs.unproven {
            return assert!(
                is_whole(&ledger, &first) && first.epochs.current == LAST_EPOCH,
                "{case}"
            );
        }
        assert!(first.epochs.has_lost_history && first.database.last_zxid == Zxid::ZERO, "{case}");
        assert_kept(&damaged, &disk, &case);
        set_aside.insert(kind_of(path));

        let kept = repair(&disk, &ledger).unwrap().unwrap();
        let Recovered { database, epochs, .. } = open(&disk, config).unwrap().1;
        assert_eq!((database.last_zxid, &dump(&database)), (kept, &states[&kept]), "{case}");
        assert_eq!(
            (epochs.unproven, epochs.accepted, epochs.current),
            (false, LAST_EPOCH, kept.epoch())
        );
    });
    assert!(set_aside.iter().eq(["acceptedEpoch", "currentEpoch", "log"]));
}

#[test]
fn the_loss_of_a_whole_directory_is_noticed() {
    for config in [config(), member_config()] {
        let (ledger, _) = history(config, Compression::None);
        for lost in ["/log", "/data"] {
            let disk = ledger.disk.copy();
            disk.unmount(lost.as_ref());
            match open(&disk, &ledger.shared.config) {
                Ok((_, recovered)) => assert!(recovered.epochs.has_lost_history, "{lost}"),
                Err(error) => {
                    assert!(error.is_damage() && ledger.shared.config.ensemble.is_none(), "{error}")
                }
            }
        }
    }
}

#[test]
fn a_crash_at_any_step_of_setting_aside_or_repairing_loses_nothing_more() {
    for config in [config(), member_config()] {
        let (ledger, states) = history(config, Compression::None);
        let config = &ledger.shared.config;
        ledger.disk.harm("/log/version-2/log.400000001".as_ref(), Harm::Flip, 40);
        let expected = &states[&Zxid(0x3_0000_0001)];
        for steps in 1.. {
            let disk = ledger.disk.copy();
            disk.fail_after(steps);
            drop(open(&disk, config));
            let is_done = repair(&disk, &ledger).is_ok();
            disk.heal();
            disk.cut_power(&mut Rng::with_seed(steps as u64));
            if !open(&disk, config).is_ok_and(|(_, recovered)| !recovered.epochs.unproven) {
                repair(&disk, &ledger).unwrap().unwrap();
            }
            let database = open(&disk, config).unwrap().1.database;
            assert!(dump(&database).keys().eq(expected.keys()), "after {steps} steps");
            assert_kept(&ledger.disk, &disk, &format!("after {steps} steps"));
            if is_done {
                assert!(steps > 30);
                break;
            }
        }
    }
}

#[test]
fn a_wrong_log_directory_is_refused_and_an_unmounted_one_can_be_put_right() {
    let (ledger, _) = history(member_config(), Compression::None);
    let (disk, mut mistyped) = (&ledger.disk, ledger.shared.config.clone());
    mistyped.storage.log_dir = "/lgo".into();
    assert!(open(disk, &mistyped).is_err_and(|error| error.to_string().contains("dataLogDir")));

    let logs: Vec<_> = disk.paths().into_iter().filter(|path| path.starts_with("/log")).collect();
    let contents: Vec<_> = logs.iter().map(|path| disk.contents(path)).collect();
    disk.unmount("/log".as_ref());
    assert!(open(disk, &ledger.shared.config).unwrap().1.epochs.has_lost_history);
    disk.unmount("/log".as_ref());
    disk.create_directory("/log/version-2".as_ref()).unwrap();
    logs.iter().zip(contents).for_each(|(path, saved)| disk.tamper(path, |bytes| *bytes = saved));
    assert!(open(disk, &ledger.shared.config).unwrap().1.epochs.has_lost_history);
    assert_eq!(repair(disk, &ledger).unwrap(), Some(ledger.last_zxid));
}

#[test]
fn epoch_files_alone_are_no_history_and_an_old_mark_condemns_no_new_ensemble() {
    let (ledger, _) = history(member_config(), Compression::None);
    let disk = ledger.disk.copy();
    let data = disk.paths().into_iter().filter(|path| !kind_of(path).ends_with("Epoch"));
    data.for_each(|path| disk.harm(&path, Harm::Remove, 0));
    assert!(open(&disk, &ledger.shared.config).unwrap().1.epochs.has_lost_history);

    for name in ["acceptedEpoch", "currentEpoch"] {
        ledger.disk.tamper(&Path::new("/data/version-2").join(name), |bytes| *bytes = b"4".into());
    }
    assert!(is_whole(&ledger, &open(&ledger.disk, &ledger.shared.config).unwrap().1));
}

#[test]
fn the_scripts_initialize_file_does_not_prove_an_emptied_member() {
    for (text, unproven) in [("new\n", true), ("", false)] {
        let disk = SimDisk::default();
        disk.tamper("/data/initialize".as_ref(), |bytes| bytes.extend(text.bytes()));
        let epochs = open(&disk, &member_config()).unwrap().1.epochs;
        assert_eq!((epochs.unproven, epochs.may_found), (unproven, unproven));
    }
}

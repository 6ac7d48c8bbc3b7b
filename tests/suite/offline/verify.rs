//! `rookery verify`.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use rookery::proto::Zxid;
use rookery::storage::{Directory, Rights, Storage};
use serde_json::json;

use super::*;
use crate::support::ledger::{Ledger, config};
use crate::support::requests::*;
use crate::support::server::Server;

fn verified(scratch: &Scratch) -> Value {
    let before = scratch.state();
    let ran = scratch.run("verify --json .");
    assert_eq!(scratch.state(), before);
    let report = ran.json();
    assert_eq!(report["sound"], ran.status == 0);
    report
}

/// The name and offset of each finding.
fn places(report: &Value, kind: &str) -> Value {
    let place = |found: &Value| {
        json!([found["file"].as_str().unwrap().rsplit('/').next(), found["offset"]])
    };
    report["files"][kind].as_array().unwrap().iter().map(place).collect()
}

#[test]
fn what_zookeeper_wrote_is_sound_and_recovers_as_it_showed() {
    let fixtures = entries(&fixture("data"));
    assert!(fixtures.len() > 10);
    for path in fixtures {
        let name = path.file_name().unwrap().to_str().unwrap();
        let expected: Value =
            serde_json::from_slice(&fs::read(path.join("expected.json")).unwrap()).unwrap();
        let report = verified(&Scratch::copy_of(name));
        let torn = if name == "3.9-torn" { json!([["snapshot.ca", 8188]]) } else { json!([]) };
        assert_eq!((&report["sound"], places(&report, "warnings")), (&json!(true), torn), "{name}");
        assert_eq!(
            report["recovery"]["zxid"],
            Zxid(expected["last_zxid"].as_i64().unwrap()).to_string()
        );
        assert_eq!(report["recovery"]["nodes"], expected["nodes"].as_object().unwrap().len());
        assert_eq!(report["files"]["digests_compared"] != 0, name >= "3.6", "{name}");
    }
}

#[test]
fn each_fault_is_named_even_where_recovery_would_not_look() {
    let scratch = Scratch::copy_of("3.9");
    let offsets = scratch.offsets("log.1");
    scratch.tamper("log.1", |bytes| {
        bytes[offsets[3] + 20] ^= 1;
        bytes[offsets[9]..offsets[12]].fill(0);
    });
    // A byte of the last stat. The first of three seals, 67 bytes from the end, covers it.
    let seal = scratch.file("snapshot.0").metadata().unwrap().len() as usize - 67;
    scratch.tamper("snapshot.0", |bytes| bytes[seal - 20] ^= 1);
    let report = verified(&scratch);
    assert_eq!(
        places(&report, "faults"),
        json!([["snapshot.0", seal], ["log.1", offsets[3]], ["log.1", offsets[9]]]),
        "{report}"
    );
    assert_eq!(json!([report["sound"], report["recovery"]["zxid"]]), json!([false, "0x5b"]));
}

#[test]
fn a_bad_last_record_is_a_torn_write_unless_the_mark_covers_it() {
    let scratch = Scratch::copy_of("3.9");
    let last = scratch.offsets("log.2e").pop().unwrap();
    scratch.tamper("log.2e", |bytes| bytes[last + 20..].fill(0));
    let report = verified(&scratch);
    assert_eq!(places(&report, "warnings"), json!([["log.2e", last]]));
    assert_eq!(json!([report["sound"], report["recovery"]["zxid"]]), json!([true, "0x5a"]));

    let mut ledger = Ledger::new(config());
    ledger.write(&create("/a", b"", PERSISTENT));
    let scratch = written(&ledger);
    scratch.tamper("log.1", |bytes| bytes[40..].fill(0));
    let report = verified(&scratch);
    assert_eq!(places(&report, "faults"), json!([["log.1", 16]]));
    assert_eq!(report["refusal"]["offset"], 16);
}

#[test]
fn a_missing_log_is_a_fault_unless_a_leaders_snapshot_explains_it() {
    let scratch = Scratch::copy_of("3.9");
    scratch.remove("log.20");
    assert_eq!(places(&verified(&scratch), "faults"), json!([["log.2e", 16]]));
    for name in ["acceptedEpoch", "currentEpoch"] {
        fs::write(scratch.file(name), "1").unwrap();
    }
    let report = verified(&scratch);
    assert_eq!(report["sound"], true);
    assert_eq!(places(&report, "warnings"), json!([["snapshot.1e", null], ["log.2e", 16]]));
    scratch.remove("snapshot.2d");
    let report = verified(&scratch);
    assert_eq!(places(&report, "faults"), json!([["log.2e", 16]]));
    assert!(report["recovery"].is_null());
}

#[test]
fn a_digest_shows_a_change_that_the_checksum_hides() {
    let scratch = Scratch::copy_of("3.9");
    let [start, end] = scratch.offsets("log.1")[2..4] else { unreachable!() };
    scratch.tamper("log.1", |bytes| {
        let txn = &mut bytes[start + 12..end - 1];
        let data = txn.windows(4).position(|window| window == b"root").unwrap();
        txn[data] = b'b';
        let checksum = simd_adler32::adler32(&&*txn);
        bytes[start + 4..start + 8].copy_from_slice(&checksum.to_be_bytes());
    });
    let report = verified(&scratch);
    assert_eq!(places(&report, "faults"), json!([["log.1", start]]));
    assert!(
        report["files"]["faults"][0]["cause"].as_str().unwrap().contains("digest mismatch at 0x3")
    );
}

#[test]
fn epochs_must_cover_the_history() {
    for (name, text, offset) in
        [("currentEpoch", "1", None), ("acceptedEpoch", "1", None), ("currentEpoch", "x", Some(0))]
    {
        let scratch = Scratch::copy_of("3.9-reconfig");
        fs::write(scratch.file(name), text).unwrap();
        assert_eq!(places(&verified(&scratch), "faults"), json!([[name, offset]]));
    }
}

#[test]
fn what_is_written_or_purged_after_the_first_look_is_not_seen() {
    let scratch = Scratch::copy_of("3.9");
    let (offsets, whole) = (scratch.offsets("log.2e"), fs::read(scratch.file("log.2e")).unwrap());
    scratch.tamper("log.2e", |bytes| bytes[offsets[10]..].fill(0));
    let mut config = config();
    (config.storage.data_dir, config.storage.log_dir) = (scratch.path(""), scratch.path(""));
    let directory = Directory::frozen(&config, Rights::Checked);
    // As a reader sees a log whose writer overtakes it.
    scratch.tamper("log.2e", |bytes| bytes[offsets[12]..].copy_from_slice(&whole[offsets[12]..]));
    ["snapshot.0", "snapshot.2d", "log.1"].iter().for_each(|name| scratch.remove(name));
    let found = directory.verify().unwrap();
    assert_eq!((found.transactions, found.faults, found.warnings), (0x37, vec![], vec![]));
    assert_eq!(Storage::open(directory).unwrap().1.database.last_zxid, Zxid(0x37));
}

#[test]
fn a_server_that_writes_and_rolls_beside_a_purge_shows_no_fault() {
    let server = Server::started(&["snapCount=40", "forceSync=no"]);
    let (scratch, is_done) = (Scratch::empty(), AtomicBool::new(false));
    let run = |verb| Ran::of(scratch.command(verb).arg(server.path("zoo.cfg")));
    let mut client = server.connect();
    let mut write = || client.call(&set("/", &[7; 3000])).zxid;
    let first = write();
    let (reports, purges) = std::thread::scope(|threads| {
        threads.spawn(|| {
            while !is_done.load(SeqCst) {
                write();
            }
        });
        let purger = threads.spawn(|| {
            let purges = std::iter::repeat_with(|| run("purge -n 3"));
            purges.take_while(|_| !is_done.load(SeqCst)).collect::<Vec<_>>()
        });
        let mut reports = Vec::new();
        let has_purged = || !server.path("version-2/log.1").exists();
        while reports.len() < 25 || (!has_purged() && reports.len() < 2000) {
            reports.push(run("verify --json"));
        }
        is_done.store(true, SeqCst);
        assert!(has_purged());
        (reports, purger.join().unwrap())
    });
    for ran in reports.iter().chain(&purges) {
        assert_eq!(ran.status, 0, "{}{}", ran.out, ran.errors);
    }
    assert_ne!(reports.last().unwrap().json()["recovery"]["zxid"], first.to_string());
}

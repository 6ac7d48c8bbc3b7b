//! `rookery backup` and `rookery restore`.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use fastrand::Rng;
use rookery::proto::Zxid;
use rookery::proto::client::DataResponse;
use rookery::proto::op;
use rookery::storage::{Directory, OsDisk, Storage};

use super::*;
use crate::support::ledger::*;
use crate::support::requests::*;
use crate::support::server::Server;

fn restored(scratch: &Scratch, name: &str) -> (Zxid, Dump) {
    let mut config = config();
    (config.storage.data_dir, config.storage.log_dir) = (scratch.path(name), scratch.path(name));
    let database =
        Storage::open(Directory::new(std::sync::Arc::new(OsDisk), &config)).unwrap().1.database;
    (database.last_zxid, dump(&database))
}

#[test]
fn a_restore_gives_the_state_at_any_zxid_or_time_that_the_backup_covers() {
    let (mut ledger, mut rng, mut states) = (Ledger::new(config()), Rng::with_seed(1), Vec::new());
    for step in 1..=100 {
        ledger.write(&if step % 9 == 0 {
            create("/n", b"", SEQUENTIAL)
        } else {
            random_write(&mut rng)
        });
        states.push(ledger.dump());
        if step % 20 == 0 {
            ledger.snapshot();
        }
    }
    let scratch = written(&ledger);
    let report = scratch.run("backup . copy --json").json();
    assert_eq!([&report["earliest"], &report["zxid"]], ["0x3c", "0x64"]);
    fs::remove_dir_all(scratch.path("version-2")).unwrap();
    // The ledger's clock is its zxid, in milliseconds.
    for (zxid, choice) in [
        (60, " --zxid 60"),
        (81, " --zxid 0x51"),
        (77, " --time 1970-01-01T01:00:00.077+01:00"),
        (100, ""),
    ] {
        let ran = scratch.run(&format!("restore copy at-{zxid}{choice}"));
        assert!(ran.out.contains(&format!("as of {zxid:#x}")), "{}{}", ran.out, ran.errors);
        let (last, nodes) = restored(&scratch, &format!("at-{zxid}"));
        assert!(last > Zxid(100) && nodes == states[zxid - 1], "at {zxid}");
    }
    assert!(
        scratch.run("restore copy early --zxid 59").errors.contains("no whole snapshot is as old")
    );
    assert!(scratch.run("restore copy at-60").errors.contains("--replace"));
    let before = restored(&scratch, "at-60").0;
    assert_eq!(scratch.run("restore copy at-60 --replace").status, 0);
    let (after, nodes) = restored(&scratch, "at-60");
    assert!(
        after > before
            && nodes == states[99]
            && scratch.path("at-60/version-2/rookery.aside.1").exists()
    );

    // A backup that has lost its tail does not pass for a shorter one.
    let log = scratch.path("copy/version-2/log.3d");
    fs::write(&log, &fs::read(&log).unwrap()[..1000]).unwrap();
    for choice in ["", " --time 2040-01-01T00:00:00Z"] {
        assert_eq!(scratch.run(&format!("restore copy short{choice}")).status, 1);
    }
    assert!(scratch.run("restore copy short").errors.contains("log.3d"));
}

#[test]
fn no_backup_is_made_without_the_logs_or_of_an_unproven_member() {
    let scratch = Scratch::copy_of("3.9");
    fs::write(scratch.file("rookery.unproven"), "").unwrap();
    assert!(scratch.run("backup . copy").errors.contains("no history"));
    ["rookery.unproven", "log.1", "log.20", "log.2e"].iter().for_each(|name| scratch.remove(name));
    assert!(scratch.run("backup . copy").errors.contains("dataLogDir"));
}

#[test]
fn what_each_release_of_zookeeper_wrote_is_backed_up_whole() {
    for path in entries(&fixture("data")) {
        let scratch = Scratch::copy_of(path.file_name().unwrap().to_str().unwrap());
        let original = scratch.run("verify . --json").json()["recovery"].take();
        assert_eq!(scratch.run("backup . copy").errors, "", "{path:?}");
        let copy = scratch.run("verify copy --json").json();
        assert_eq!(copy["sound"], true, "{path:?}: {copy}");
        for field in ["zxid", "digest", "nodes", "sessions"] {
            assert_eq!(copy["recovery"][field], original[field], "{path:?}");
        }
    }
}

#[test]
fn a_backup_beside_a_writing_server_has_all_that_was_acknowledged_and_no_half_of_a_multi() {
    let (server, scratch) = (Server::started(&["snapCount=200"]), Scratch::empty());
    let (mut client, is_over) = (server.connect(), AtomicBool::new(false));
    for path in ["/a", "/b"] {
        client.call(&create(path, b"", PERSISTENT));
    }
    let outcomes: Vec<_> = std::thread::scope(|scope| {
        scope.spawn(|| {
            let mut writer = server.connect();
            while !is_over.load(SeqCst) {
                writer.call(&multi(op::MULTI, [set("/a", b""), set("/b", b"")]));
            }
        });
        let back_up = |round| {
            let seen = client.call(&get("/a")).ok::<DataResponse>().stat.version;
            let mut command = scratch.command("backup");
            (seen, Ran::of(command.arg(server.path("zoo.cfg")).arg(format!("copy-{round}"))).errors)
        };
        let outcomes = (0..10).map(back_up).collect();
        is_over.store(true, SeqCst);
        outcomes
    });
    for (round, (seen, errors)) in outcomes.into_iter().enumerate() {
        assert_eq!(errors + &scratch.run(&format!("restore copy-{round} new-{round}")).errors, "");
        let nodes = restored(&scratch, &format!("new-{round}")).1;
        assert!(nodes["/a"].2.version >= seen && nodes["/a"].2.version == nodes["/b"].2.version);
    }
}

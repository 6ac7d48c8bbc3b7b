//! `rookery purge`.

use rookery::proto::Zxid;

use super::*;
use crate::support::ledger::{Ledger, config};
use crate::support::requests::*;

/// Snapshots at 0, 2, 4, 6, 8 and a, and a log after each but the last.
fn history(data: &[u8]) -> Ledger {
    let mut ledger = Ledger::new(config());
    for _ in 0..5 {
        (0..2).for_each(|_| ledger.write(&set("/", data)));
        ledger.storage.roll().unwrap();
        ledger.snapshot();
    }
    ledger
}

fn names(directory: &Path) -> String {
    let names = entries(directory).into_iter().map(|path| path.file_name().unwrap().to_owned());
    let mut names: Vec<_> = names.map(|name| name.into_string().unwrap()).collect();
    names.sort();
    names.join(" ")
}

#[test]
fn the_newest_whole_snapshots_stay_with_their_logs() {
    let scratch = written(&history(b"data"));
    scratch.tamper("snapshot.8", |bytes| bytes[100] ^= 1);
    fs::write(scratch.file("log.1.saved"), "").unwrap();
    let before = scratch.state();
    let plan = scratch.run("purge . -n 3 --json --dry-run").json();
    assert_eq!(scratch.run("purge . -n 6 --json").json()["removed_bytes"], 0);
    assert_eq!(scratch.state(), before);

    let report = scratch.run("purge . -n 3 --json").json();
    assert_eq!(report["removed"], plan["removed"]);
    assert!(report["warnings"][0].as_str().unwrap().contains("snapshot.8"));
    assert_eq!(
        names(&scratch.path("version-2")),
        "log.1.saved log.3 log.5 log.7 log.9 rookery.lock rookery.mark \
         snapshot.4 snapshot.6 snapshot.8 snapshot.a"
    );
}

#[test]
fn logs_may_be_elsewhere_and_nodes_of_any_size() {
    let scratch = written(&history(&vec![1; 4_500_000]));
    fs::create_dir_all(scratch.path("logs/version-2")).unwrap();
    for log in ["log.1", "log.3", "log.5", "log.7", "log.9"] {
        fs::rename(scratch.file(log), scratch.path("logs/version-2").join(log)).unwrap();
    }
    let swapped = scratch.run("purge logs . -n 3");
    assert!(swapped.status == 1 && swapped.errors.contains("snapshots in dataDir"));
    fs::write(scratch.path("zoo.cfg"), "clientPort=0\ndataDir=.\ndataLogDir=logs\n").unwrap();
    assert_eq!(scratch.run("purge zoo.cfg -n 4").status, 0);
    assert_eq!(names(&scratch.path("logs/version-2")), "log.3 log.5 log.7 log.9");
    assert_eq!(scratch.run("purge version-2 logs/version-2 -n 3").status, 0);
    assert_eq!(names(&scratch.path("logs/version-2")), "log.5 log.7 log.9");
}

#[test]
fn a_leader_sends_no_history_across_logs_that_another_process_purged() {
    let mut ledger = Ledger::new(config());
    for epoch in 0..5 {
        ledger.last_zxid = Zxid::epoch_start(epoch);
        ledger.write(&set("/", b""));
        ledger.storage.roll().unwrap();
        ledger.snapshot();
    }
    let directory = ledger.storage.directory();
    let history = || directory.read_history(Zxid::ZERO..=ledger.last_zxid, usize::MAX).unwrap();
    assert_eq!(history().unwrap().len(), 5);
    for file in directory.plan_purge(3).unwrap().old {
        directory.remove(&file.path).unwrap();
    }
    assert_eq!(history(), None);
}

//! The real connection, replication, pipeline and storage code on a seeded clock, network and disk.
//!
//! `SIM_SEEDS=FROM..TO` chooses the seeds, and `SIM_LOG=info` prints the servers' logs.

mod client;
mod driver;
mod faults;
mod judge;
mod network;
mod node;
mod scenarios;
mod scripted;
mod world;

use std::collections::BTreeMap;
use std::ops::Range;
use std::panic::catch_unwind;

use node::Bug;
use world::World;

fn seeds(default: Range<u64>) -> Range<u64> {
    let chosen = std::env::var("SIM_SEEDS").ok();
    let bounds =
        chosen.as_deref().map(|range| range.split_once("..").expect("SIM_SEEDS is FROM..TO"));
    bounds.map_or(default, |(from, to)| from.parse().unwrap()..to.parse().unwrap())
}

fn run(
    seed: u64,
    is_standalone: bool,
    bug: Option<Bug>,
) -> Result<BTreeMap<&'static str, u64>, String> {
    catch_unwind(|| World::new(seed, is_standalone, bug).run()).map_err(|panic| {
        let text = panic
            .downcast_ref::<String>()
            .map(String::as_str)
            .or(panic.downcast_ref::<&str>().copied());
        format!("seed {seed}: {}", text.unwrap_or("a panic"))
    })
}

/// Also checks that the runs reached each situation, so that the test cannot pass by doing little.
fn explore(seeds: Range<u64>, is_standalone: bool, situations: &[&str]) {
    if std::env::var_os("SIM_LOG").is_some() {
        tracing_subscriber::fmt()
            .with_env_filter(tracing_subscriber::EnvFilter::from_env("SIM_LOG"))
            .without_time()
            .with_target(false)
            .with_ansi(false)
            .with_test_writer()
            .init();
    }
    let (mut reached, mut failures) = (BTreeMap::<_, u64>::new(), Vec::new());
    for seed in seeds.clone() {
        match run(seed, is_standalone, None) {
            Ok(counts) => counts
                .into_iter()
                .for_each(|(what, count)| *reached.entry(what).or_default() += count),
            Err(failure) => eprintln!("{}", failures.push_mut(failure)),
        }
    }
    println!("{reached:#?}");
    assert!(failures.is_empty(), "{} seeds failed:\n{}", failures.len(), failures.join("\n"));
    if seeds.count() >= 100 {
        let missed: Vec<_> =
            situations.iter().filter(|&what| !reached.contains_key(what)).collect();
        assert!(missed.is_empty(), "no seed reached {missed:?}");
    }
}

const EVERYWHERE: &[&str] = &[
    "write",
    "watch event",
    "resumed session",
    "expired session",
    "snapshot",
    "power cut",
    "kill",
    "death in a disk operation",
];

#[test]
fn an_ensemble_keeps_its_promises_under_faults() {
    let replication = [
        "DIFF",
        "TRUNC",
        "SNAP",
        "DIFF from the log",
        "rewind",
        "reconfig",
        "wipe",
        "damage",
        "files set aside",
        "hung disk",
        "observer",
        "observer master",
        "read-only",
        "held through an election",
        "handover",
    ];
    explore(seeds(0..300), false, &[EVERYWHERE, &replication].concat());
}

#[test]
fn a_standalone_server_loses_no_acknowledged_write_to_kills_and_power_cuts() {
    explore(seeds(0..200), true, EVERYWHERE);
}

#[test]
fn a_seed_replays_exactly() {
    assert_eq!(run(7, false, None), run(7, false, None));
}

#[track_caller]
fn assert_caught(bug: Bug, complaint: &str) {
    let caught = (0..2000)
        .filter_map(|seed| run(seed, false, Some(bug)).err())
        .find(|failure| failure.contains(complaint));
    println!("{}", caught.expect("no seed caught the bug"));
}

#[test]
fn it_catches_an_ack_before_fsync() {
    assert_caught(Bug::AckBeforeSync, "lost");
}

#[test]
fn it_catches_an_epoch_stored_before_the_history() {
    assert_caught(Bug::EpochBeforeHistory, "without its history");
}

#[test]
fn it_catches_an_emptied_member_that_votes() {
    assert_caught(Bug::EmptyMemberVotes, "lost");
}

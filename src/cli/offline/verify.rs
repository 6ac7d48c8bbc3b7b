//! `rookery verify`, and the part of `rookery check` that concerns the data.

use std::fmt;
use std::process::ExitCode;

use anyhow::Result;
use serde::Serialize;

use super::output::{self, Format, Printable, counted};
use super::overheard::overhear;
use super::place::{self, Place};
use crate::proto::Zxid;
use crate::storage::{Directory, Finding, Recovered, Storage, StorageError, Verification};

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    place: Place,
    #[command(flatten)]
    format: Format,
}

#[derive(Serialize)]
pub struct Examination {
    /// None if only a start was tried.
    files: Option<Verification>,
    recovery: Option<Recovery>,
    /// What a start would log.
    start_log: Vec<String>,
}

#[derive(Serialize)]
struct Recovery {
    zxid: Zxid,
    nodes: usize,
    sessions: usize,
    digest: String,
    replayed: u64,
    accepted_epoch: i64,
    current_epoch: i64,
    /// The member would wait for a leader, since it has no history to vouch for.
    unproven: bool,
}

#[derive(Serialize)]
struct Report {
    sound: bool,
    /// Why a server would not start from this directory.
    refusal: Option<Finding>,
    #[serde(flatten)]
    examination: Examination,
}

pub fn run(Options { place, format }: Options) -> Result<ExitCode> {
    let config = place.config()?;
    let directory = place::frozen_history(&config)?.without_peers();
    let (examination, refusal) = Examination::new(directory, true);
    let sound = refusal.is_none()
        && examination.files.as_ref().is_some_and(|files| files.faults.is_empty());
    output::report(format, &Report { sound, refusal: refusal.map(Finding::from), examination })?;
    Ok(if sound { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

impl Examination {
    /// `directory` must be frozen, since the server's own start-up runs on it. Also gives its refusal.
    pub fn new(directory: Directory, reads_all: bool) -> (Self, Option<StorageError>) {
        let (to_verify, to_recover) = directory.reading_estimates().unwrap_or_default();
        let bar = output::progress(to_recover + if reads_all { to_verify } else { 0 });
        let directory = output::watched(directory, &bar);
        // If the directories cannot be listed, the start says so.
        let files = reads_all.then(|| directory.verify().ok()).flatten();
        let mut start_log = Vec::new();
        let (recovery, refusal) = match overhear(&mut start_log, || Storage::open(directory)) {
            Ok((_, recovered)) => (Some(recovered.into()), None),
            Err(error) => (None, Some(error)),
        };
        (Self { files, recovery, start_log }, refusal)
    }
}

impl From<Recovered> for Recovery {
    fn from(Recovered { database, epochs, since_snapshot, .. }: Recovered) -> Self {
        Self {
            zxid: database.last_zxid,
            nodes: database.tree.node_count(),
            sessions: database.sessions.len(),
            digest: format!("{:#x}", database.tree.digest()),
            replayed: since_snapshot.txns,
            accepted_epoch: epochs.accepted,
            current_epoch: epochs.current,
            unproven: epochs.unproven,
        }
    }
}

impl fmt::Display for Examination {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(files) = &self.files {
            let Verification { snapshots, logs, transactions, digests_compared, .. } = files;
            writeln!(
                f,
                "Read {} and {} with {}, and compared {}.",
                counted(snapshots, "snapshot"),
                counted(logs, "log"),
                counted(transactions, "transaction"),
                counted(digests_compared, "digest")
            )?;
            output::write_lines(f, "Fault: ", &files.faults)?;
            output::write_lines(f, "Warning: ", &files.warnings)?;
        }
        output::write_lines(f, "A start would log: ", &self.start_log)?;
        if let Some(Recovery { zxid, nodes, sessions, replayed, .. }) = &self.recovery {
            writeln!(
                f,
                "Recovery would reach {zxid}, with {nodes} nodes and {}, by replaying {}.",
                counted(sessions, "session"),
                counted(replayed, "transaction")
            )?;
        }
        match self.recovery {
            Some(Recovery { unproven: true, .. }) => {
                writeln!(f, "This member has no history. It would get one from a leader.")
            }
            Some(Recovery { accepted_epoch: accepted @ 1.., current_epoch: current, .. }) => {
                writeln!(
                    f,
                    "The accepted epoch would be {accepted}, and the current one {current}."
                )
            }
            _ => Ok(()),
        }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.examination.fmt(f)?;
        match &self.refusal {
            Some(refusal) => write!(f, "Recovery would fail: {}", Printable(refusal)),
            None if self.sound => f.write_str("No fault was found."),
            None => f.write_str("The directory has faults, though a server would start."),
        }
    }
}

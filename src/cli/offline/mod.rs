//! The commands that work on files, and need no running server.

mod check;
mod log;
mod output;
mod overheard;
mod place;
mod ports;
mod purge;
mod record;
mod snapshot;
mod summary;
mod verify;

use std::process::ExitCode;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Tell whether a server would start with these settings, changing nothing.
    Check(check::Options),
    /// List the transactions in logs.
    Log(log::Options),
    /// List or summarise the nodes and sessions in a snapshot.
    Snapshot(snapshot::Options),
    /// Check every file of a data directory, changing nothing. A server may be running.
    Verify(verify::Options),
    /// Delete old snapshots and logs. A server may be running.
    Purge(purge::Options),
}

pub fn run(command: Command) -> anyhow::Result<ExitCode> {
    match command {
        Command::Check(options) => check::run(options),
        Command::Log(options) => log::run(options),
        Command::Snapshot(options) => snapshot::run(options),
        Command::Verify(options) => verify::run(options),
        Command::Purge(options) => purge::run(options),
    }
}

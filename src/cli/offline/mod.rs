//! The commands that work on files, and need no running server.

mod log;
mod output;
mod overheard;
mod place;
mod purge;
mod record;
mod snapshot;
mod summary;
mod verify;

use std::process::ExitCode;

#[derive(clap::Subcommand)]
pub enum Command {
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
        Command::Log(options) => log::run(options),
        Command::Snapshot(options) => snapshot::run(options),
        Command::Verify(options) => verify::run(options),
        Command::Purge(options) => purge::run(options),
    }
}

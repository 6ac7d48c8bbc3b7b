//! The commands that work on data files.

mod backup;
mod check;
mod download;
mod log;
mod output;
mod overheard;
mod place;
mod ports;
mod purge;
mod record;
mod repair;
mod restore;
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
    /// Show what can be saved of a damaged data directory, and with --apply, save it.
    Repair(repair::Options),
    /// Take a verified copy from a data directory or a running server.
    Backup(backup::Options),
    /// Make a data directory from a backup, as of its end, a zxid or a time.
    Restore(restore::Options),
}

pub fn run(command: Command) -> anyhow::Result<ExitCode> {
    match command {
        Command::Check(options) => check::run(options),
        Command::Log(options) => log::run(options),
        Command::Snapshot(options) => snapshot::run(options),
        Command::Verify(options) => verify::run(options),
        Command::Purge(options) => purge::run(options),
        Command::Repair(options) => repair::run(options),
        Command::Backup(options) => backup::run(options),
        Command::Restore(options) => restore::run(options),
    }
}

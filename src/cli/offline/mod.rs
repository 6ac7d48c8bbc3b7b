//! The commands that work on files, and need no running server.

mod output;
mod place;
mod purge;

use std::process::ExitCode;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Delete old snapshots and logs. A server may be running.
    Purge(purge::Options),
}

pub fn run(command: Command) -> anyhow::Result<ExitCode> {
    match command {
        Command::Purge(options) => purge::run(options),
    }
}

//! The command line.

mod offline;
mod server;
mod shell;
mod status;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use crate::bench;

/// A drop-in replacement for the Apache ZooKeeper server.
#[derive(Parser)]
#[command(name = "rookery", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run a server. With no file, it serves on 127.0.0.1:2181 from ./rookery-data.
    Server(server::Options),
    /// Read and change nodes with zkCli's commands.
    Cli(shell::Options),
    /// Show every member of an ensemble: its role, implementation, zxid, lag and connections.
    Status(status::Options),
    #[command(flatten)]
    Offline(offline::Command),
    /// Print one setting as a server would take it.
    Setting {
        key: String,
        #[command(flatten)]
        settings: server::Settings,
    },
    /// Measure any server that speaks ZooKeeper's protocol.
    Bench(bench::Options),
    /// Print the completions for a shell.
    Completions { shell: clap_complete::Shell },
    /// Print the version as ZooKeeper's tools show it.
    Version,
}

pub fn main() -> ExitCode {
    let outcome = match Cli::parse().command {
        Command::Server(options) => Ok(server::run(options)),
        Command::Cli(options) => shell::run(options),
        Command::Status(options) => status::run(options),
        Command::Offline(command) => offline::run(command),
        Command::Setting { key, settings } => Ok(match settings.look_up(&key) {
            Ok(value) => {
                println!("{value}");
                ExitCode::SUCCESS
            }
            Err(error) => fail(error, server::BAD_CONFIGURATION),
        }),
        Command::Bench(options) => bench::run(options).map(|()| ExitCode::SUCCESS),
        Command::Completions { shell } => {
            clap_complete::generate(shell, &mut Cli::command(), "rookery", &mut std::io::stdout());
            Ok(ExitCode::SUCCESS)
        }
        Command::Version => {
            println!(
                "Apache ZooKeeper, version {}",
                crate::admin::VERSION.replace(", built on", "")
            );
            Ok(ExitCode::SUCCESS)
        }
    };
    outcome.unwrap_or_else(|error| fail(format_args!("{error:#}"), 1))
}

fn fail(error: impl std::fmt::Display, code: u8) -> ExitCode {
    eprintln!("rookery: {error}");
    ExitCode::from(code)
}

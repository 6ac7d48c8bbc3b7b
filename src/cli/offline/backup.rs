//! `rookery backup`.

use std::fmt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use indicatif::HumanBytes;
use serde::Serialize;

use super::download;
use super::output::{self, Format, Printable};
use super::place;
use crate::config::{Config, Endpoint};
use crate::proto::Zxid;
use crate::storage::{Directory, OsDisk, Rebuild, Snapshot};
use crate::tree::Database;

#[derive(clap::Args)]
pub struct Options {
    /// A zoo.cfg, a .toml file or a dataDir, whose server may be running; or an admin port's URL
    #[arg(value_name = "FILE|DATA_DIR|URL")]
    source: PathBuf,
    /// A directory that is new or empty
    backup: PathBuf,
    /// From files: how many snapshots to reach back, so that earlier states can be restored
    #[arg(short = 'n', value_name = "COUNT", default_value_t = 3)]
    depth: usize,
    #[command(flatten)]
    download: download::Options,
    #[command(flatten)]
    format: Format,
}

#[derive(Serialize)]
struct Report {
    backup: String,
    earliest: Zxid,
    zxid: Zxid,
    nodes: usize,
    digest: String,
    bytes: u64,
}

pub fn run(Options { source, backup, depth, download, format }: Options) -> Result<ExitCode> {
    let is_new = match std::fs::read_dir(&backup) {
        Ok(mut entries) => entries.next().is_none(),
        Err(_) => !backup.exists(),
    };
    ensure!(is_new, "{} is not an empty directory", backup.display());
    let mut config = Config::default();
    (config.storage.data_dir, config.storage.log_dir) = (backup.clone(), backup.clone());

    let taken = take(&source, depth, &download, &config).and_then(|(earliest, database)| {
        let (expected, nodes) = (identity(&database), database.tree.node_count());
        drop(database);
        let copy = Arc::new(place::frozen(&config));
        let bytes = copy.sizes()[0].1;
        let found = copy.latest_state().context("the copy cannot be read back")?;
        ensure!(identity(&found) == expected, "the copy reads back differently");
        Ok(Report {
            backup: backup.display().to_string(),
            earliest,
            zxid: expected.0,
            nodes,
            digest: format!("{:#x}", expected.1),
            bytes,
        })
    });
    // All that is in it is ours, and must not pass for a backup.
    let report =
        taken.inspect_err(|_| drop(std::fs::remove_dir_all(backup.join(crate::storage::FILES))))?;
    output::report(format, &report)?;
    Ok(ExitCode::SUCCESS)
}

fn claim(backup: &Config) -> Result<Rebuild> {
    Ok(Rebuild::begin(Directory::new(Arc::new(OsDisk), backup))?)
}

fn identity(database: &Database) -> (Zxid, i64, usize) {
    (database.last_zxid, database.tree.digest(), database.sessions.len())
}

/// Gives the earliest zxid in the copy, and the latest state.
fn take(
    source: &Path,
    depth: usize,
    download: &download::Options,
    backup: &Config,
) -> Result<(Zxid, Database)> {
    if let Some(url) = source.to_str().filter(|text| text.contains("://")) {
        let claimed = claim(backup)?;
        let copy = claimed.directory();
        let Snapshot { database, is_exact, .. } = download.snapshot(url, copy)?;
        ensure!(
            is_exact != Some(false),
            "{url} sent a snapshot that was taken under writes, as ZooKeeper does; back up its files instead"
        );
        copy.store_alone(&database)?;
        return Ok((database.last_zxid, database));
    }
    let is_address = source.to_str().is_some_and(|text| text.parse::<Endpoint>().is_ok());
    ensure!(
        source.exists() || !is_address,
        "an admin port is named as http://{}",
        source.display()
    );
    let directory = output::with_progress(place::source(source)?);
    let latest = directory.latest_state()?;
    let claimed = claim(backup)?;
    Ok((directory.copy_history(&latest, depth, claimed.directory())?, latest))
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { backup, earliest, zxid, nodes, bytes, .. } = self;
        let (backup, size) = (Printable(backup), HumanBytes(*bytes));
        write!(f, "{backup} ({size}) holds {nodes} nodes as of {zxid}, and reads back whole.")?;
        if earliest != zxid {
            write!(f, "\nIt can be restored to any transaction from {earliest} on.")?;
        }
        Ok(())
    }
}

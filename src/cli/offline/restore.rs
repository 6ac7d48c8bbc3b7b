//! `rookery restore`.

use std::fmt;
use std::num::ParseIntError;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, bail, ensure};
use jiff::Timestamp;
use serde::Serialize;

use super::output::{self, Format, counted};
use super::place::{self, Place};
use crate::config::Config;
use crate::proto::Zxid;
use crate::storage::{DataFile, Directory, Snapshot};
use crate::tree::Database;

#[derive(clap::Args)]
pub struct Options {
    /// A backup, a data directory, a server's zoo.cfg or .toml file, a rookery.aside.N, or one snapshot
    backup: PathBuf,
    #[command(flatten)]
    target: Place,
    /// Stop after this transaction, such as 0x300000a12
    #[arg(long, value_parser = zxid, conflicts_with = "time")]
    zxid: Option<Zxid>,
    /// Stop before the first transaction after this time, such as 2027-01-31T14:05:00Z
    #[arg(long)]
    time: Option<Timestamp>,
    /// Set aside the data that the target holds. Its server must be stopped
    #[arg(long)]
    replace: bool,
    #[command(flatten)]
    format: Format,
}

#[derive(Serialize)]
struct Report {
    as_of: Zxid,
    goes_on_from: Zxid,
    nodes: usize,
    ended_sessions: usize,
    originals: Option<String>,
    warnings: Vec<&'static str>,
}

fn zxid(text: &str) -> Result<Zxid, ParseIntError> {
    text.strip_prefix("0x")
        .map_or_else(|| text.parse(), |hex| i64::from_str_radix(hex, 16))
        .map(Zxid)
}

pub fn run(options: Options) -> Result<ExitCode> {
    let mut warnings = Vec::new();
    let (mut database, highest) = options.read_backup(&mut warnings)?;
    let (as_of, ended_sessions) = (database.last_zxid, database.sessions.len());

    options.target.create()?;
    let config = options.target.config()?;
    let rebuild = place::for_rebuilding(&config)?;
    let replaces = place::has_history(rebuild.directory())?;
    let name = config.storage.data_dir.display();
    ensure!(options.replace || !replaces, "{name} holds data; --replace sets that aside");
    if rebuild.directory().has_peers() {
        warnings.push("this state replaces the other members' at the next election; stop and restore them too");
    }
    rebuild.branch(&mut database, highest)?;
    let aside = rebuild.finish(&database)?;
    let report = Report {
        as_of,
        goes_on_from: database.last_zxid,
        nodes: database.tree.node_count(),
        ended_sessions,
        originals: replaces.then_some(aside),
        warnings,
    };
    output::report(options.format, &report)?;
    Ok(ExitCode::SUCCESS)
}

impl Options {
    /// The chosen state, and how far the backup goes.
    fn read_backup(&self, warnings: &mut Vec<&'static str>) -> Result<(Database, Zxid)> {
        if is_snapshot(&self.backup) {
            ensure!(self.zxid.is_none() && self.time.is_none(), "one snapshot holds one state");
            let file = DataFile::at(&self.backup)?;
            let directory =
                output::watched_on_disk(&Config::default(), &output::progress(file.length));
            let Snapshot { database, is_exact, .. } = directory.load_alone(&file)?;
            if is_exact != Some(true) {
                warnings
                    .push("the snapshot may have been taken under writes, and hold half a multi");
            }
            return Ok((database, file.zxid));
        }
        let directory = output::with_progress(place::source(&self.backup)?);
        let by_time = self.time.map(|time| directory.last_transaction_by(time.as_millisecond()));
        let database = match self.zxid.or(by_time.transpose()?.flatten()) {
            Some(zxid) => directory.state_at(zxid)?,
            None => {
                warnings.extend(self.time.map(|_| "the history ends before that time"));
                let latest = directory.latest_state()?;
                if let Some(agreed) =
                    latest.diverged_after.filter(|_| Directory::is_aside(&self.backup))
                {
                    bail!(
                        "the transactions after {agreed} were made for another tree; choose an end with --zxid, at most {}",
                        latest.last_zxid
                    );
                }
                latest
            }
        };
        if database.fuzzy_until > database.last_zxid {
            warnings.push("the newest snapshot is ahead of the log, and may hold half a multi");
        }
        Ok((database, directory.highest_known()?))
    }
}

/// Downloads have any name, so it is the settings that are told by theirs.
fn is_snapshot(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    path.is_file() && !["cfg", "toml", "properties"].iter().any(|it| extension == *it)
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { as_of, goes_on_from, nodes, ended_sessions, .. } = self;
        output::write_lines(f, "Warning: ", &self.warnings)?;
        let sessions = counted(ended_sessions, "session");
        writeln!(f, "Restored {nodes} nodes as of {as_of}, and ended {sessions}.")?;
        if let Some(aside) = &self.originals {
            writeln!(f, "The files from before are in version-2/{aside}.")?;
        }
        write!(f, "A server will go on from {goes_on_from}.")
    }
}

//! `rookery repair`.

use std::fmt;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use serde::Serialize;

use super::log;
use super::output::{self, Format, Printable};
use super::place::{self, Place};
use crate::proto::Zxid;
use crate::storage::{Finding, LogItem, Salvage, StorageError};

const MOST_LISTED: usize = 20;

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    place: Place,
    /// Accept the loss that is shown. The server must be stopped
    #[arg(long)]
    apply: bool,
    #[command(flatten)]
    format: Format,
}

#[derive(Serialize)]
struct Report {
    /// None if nothing is wrong.
    repair: Option<Repair>,
}

#[derive(Serialize)]
struct Repair {
    fault: Finding,
    kept_through: Zxid,
    nodes: usize,
    /// The tree also holds parts of the transactions up to this one.
    inexact_until: Option<Zxid>,
    /// The last transaction that is known to have been stored, if that is a later one.
    lost_through: Option<Zxid>,
    /// Of the lost transactions, those that can still be read, and the first of them.
    readable: u64,
    listed: Vec<String>,
    ends_sessions: bool,
    /// A member that has not yet tried to get the history from the others.
    repairs_itself: bool,
    /// Once it is applied: the subdirectory that holds the old files, and the zxid to go on from.
    originals: Option<String>,
    goes_on_from: Option<Zxid>,
}

pub fn run(Options { place, apply, format }: Options) -> Result<ExitCode> {
    let config = place.config()?;
    ensure!(place::has_files(&config)?, "{} holds no data", config.storage.data_dir.display());
    // The lock comes first, so that what is read is what is replaced.
    let rebuild = apply.then(|| place::for_rebuilding(&config)).transpose()?;
    let Some(mut salvage) = output::with_progress(place::frozen(&config)).salvage()? else {
        output::report(format, &Report { repair: None })?;
        return Ok(ExitCode::SUCCESS);
    };
    let (mut repair, highest) = Repair::describe(&salvage)?;
    if let Some(rebuild) = rebuild {
        ensure!(!repair.repairs_itself, SELF_REPAIR);
        let database = &mut salvage.database;
        if repair.ends_sessions {
            rebuild.branch(database, highest)?;
        } else {
            ensure!(
                repair.inexact_until.is_none(),
                "no exact state is left, and a member must vote with one; repair another member, or restore a backup"
            );
        }
        let aside = rebuild.finish(database)?;
        repair.originals = salvage.aside.take().or(Some(aside));
        repair.goes_on_from = Some(database.last_zxid);
    }
    drop(salvage);
    output::report(format, &Report { repair: Some(repair) })?;
    Ok(if apply { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

const SELF_REPAIR: &str = "a member gets its history back from the others: start it, and repair it only if it then waits for good";

impl Repair {
    /// Also gives the highest zxid that there is any trace of.
    fn describe(salvage: &Salvage) -> Result<(Self, Zxid)> {
        let Salvage { database, source, has_peers, aside, fault } = salvage;
        let (kept, mut highest) = (database.last_zxid, source.highest_known()?);
        let (mut readable, mut listed) = (0, Vec::new());
        for file in source.logs_after(kept)? {
            let scanned = source.read_log(&file, |item| {
                if let LogItem::Txn { txn, .. } = item
                    && txn.header.zxid > kept
                {
                    (readable, highest) = (readable + 1, highest.max(txn.header.zxid));
                    if listed.len() < MOST_LISTED {
                        listed.push(log::describe(&txn, false).to_string());
                    }
                }
                Ok::<_, StorageError>(())
            });
            scanned.or_else(|error| if error.is_damage() { Ok(()) } else { Err(error) })?;
        }
        let if_later = |zxid: Zxid| (zxid > kept).then_some(zxid);
        let repair = Self {
            fault: fault.into(),
            kept_through: kept,
            nodes: database.tree.node_count(),
            inexact_until: if_later(database.fuzzy_until),
            lost_through: if_later(highest),
            readable,
            listed,
            ends_sessions: !has_peers,
            repairs_itself: *has_peers && aside.is_none(),
            originals: None,
            goes_on_from: None,
        };
        Ok((repair, highest))
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(repair) = &self.repair else {
            return f.write_str(
                "A server would start from this directory. There is nothing to repair.",
            );
        };
        let Repair { fault, kept_through, nodes, readable, listed, .. } = repair;
        writeln!(f, "Fault: {}", Printable(fault))?;
        writeln!(f, "Kept: every transaction up to {kept_through}, which leaves {nodes} nodes.")?;
        if let Some(until) = &repair.inexact_until {
            writeln!(f, "Also kept: parts of those up to {until}, so a multi may be half done.")?;
        }
        match &repair.lost_through {
            Some(last) => writeln!(
                f,
                "Lost: every later one, at least up to {last}. {readable} of them can still be read."
            )?,
            None => writeln!(f, "Lost: any later one. There is no trace of one here.")?,
        }
        listed.iter().try_for_each(|line| writeln!(f, "  {line}"))?;
        if *readable > listed.len() as u64 {
            writeln!(f, "  `rookery log` lists the rest.")?;
        }
        if repair.ends_sessions {
            writeln!(f, "Every session ends, and its ephemeral nodes go.")?;
        }
        match (&repair.originals, &repair.goes_on_from) {
            (Some(aside), Some(zxid)) => {
                write!(f, "Repaired, as {zxid}. The original files are in version-2/{aside}.")
            }
            _ if repair.repairs_itself => write!(f, "Nothing was changed: {SELF_REPAIR}."),
            _ => f.write_str("Nothing was changed. To accept this, run it again with --apply."),
        }
    }
}

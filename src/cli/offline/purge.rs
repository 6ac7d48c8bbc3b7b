//! `rookery purge`.

use std::fmt;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use indicatif::HumanBytes;
use serde::Serialize;

use super::output::{self, Format, counted};
use super::place::{self, Place};
use crate::config::Config;
use crate::storage::{DataFile, PurgePlan, StorageError};

const FEWEST_KEPT: i64 = 3;

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    place: Place,
    /// How many snapshots to keep, with their logs: 3 or more
    #[arg(short = 'n', value_name = "COUNT", allow_negative_numbers = true)]
    count: i64,
    /// Show what would be deleted, and delete nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    format: Format,
}

#[derive(Default, Serialize)]
struct Report {
    dry_run: bool,
    removed: Vec<String>,
    removed_bytes: u64,
    kept_snapshots: Vec<String>,
    warnings: Vec<String>,
}

pub fn run(Options { place, count, dry_run, format }: Options) -> Result<ExitCode> {
    ensure!(count >= FEWEST_KEPT, "-n {count}: at least {FEWEST_KEPT} snapshots must be kept");
    let config = place.config()?;
    let report = if place::has_files(&config)? {
        purge(&config, count.try_into()?, dry_run)?
    } else {
        Report { dry_run, ..Report::default() }
    };
    output::report(format, &report)?;
    Ok(ExitCode::SUCCESS)
}

fn purge(config: &Config, count: usize, dry_run: bool) -> Result<Report> {
    let bar = output::progress(0);
    let directory = output::watched_on_disk(config, &bar);
    bar.set_length(directory.snapshot_files()?.iter().rev().take(count).map(|f| f.length).sum());
    let PurgePlan { kept, skipped, old } = directory.plan_purge(count)?;
    let mut warnings = Vec::new();
    for fault in skipped {
        // Without the right to read, every run would succeed and the disk would fill.
        ensure!(!matches!(fault, StorageError::Io { .. }), fault);
        warnings.push(format!("{fault}; it does not count"));
    }
    if !dry_run {
        old.iter().try_for_each(|file| directory.remove(&file.path))?;
    }
    let names = |files: &[DataFile]| files.iter().map(|f| f.path.display().to_string()).collect();
    Ok(Report {
        dry_run,
        removed: names(&old),
        removed_bytes: old.iter().map(|file| file.length).sum(),
        kept_snapshots: names(&kept),
        warnings,
    })
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verb = if self.dry_run { "Would remove" } else { "Removed" };
        output::write_lines(f, "Warning: ", &self.warnings)?;
        output::write_lines(f, &format!("{verb} "), &self.removed)?;
        write!(
            f,
            "{verb} {} ({}), keeping {} and their logs",
            counted(self.removed.len(), "file"),
            HumanBytes(self.removed_bytes),
            counted(self.kept_snapshots.len(), "whole snapshot")
        )
    }
}

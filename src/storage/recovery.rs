//! Start-up: the newest good snapshot, the logs after it, and proof that nothing is missing.

use std::ops::Range;
use std::sync::Arc;

use super::directory::{DataFile, Directory};
use super::error::{Doing, Result, StorageError};
use super::input::Input;
use super::log_format::FILE_HEADER;
use super::mark::Mark;
use super::replay::{LogEnd, Logged, Replay};
use super::snapshot_reader::{self, Snapshot};
use super::snapshot_writer::SnapshotWriter;
use crate::metrics::{self, Sample};
use crate::proto::Zxid;
use crate::tree::Database;

/// A file that shows how far the history once went.
struct Witness {
    zxid: Zxid,
    complaint: StorageError,
}

/// As [`recover`], but a member that has lost history sets its files aside and starts empty.
pub(super) fn recover_or_start_afresh(
    directory: &Arc<Directory>,
) -> Result<(Database, Logged, Mark)> {
    directory.finish_setting_aside()?;
    match recover(directory) {
        Err(damage) if damage.is_damage() && directory.has_peers => {
            tracing::error!("This member has lost history: {damage}");
            let aside = directory.set_history_aside()?;
            tracing::warn!("Its files are now in {aside}. It will get the history from a leader");
            recover(directory)
        }
        outcome => outcome,
    }
}

/// Loads the directory, cuts a torn tail, and makes durable all that it loaded.
pub(super) fn recover(directory: &Arc<Directory>) -> Result<(Database, Logged, Mark)> {
    if !directory.has_peers {
        directory.check_nothing_is_aside()?;
    }
    let epochs = match directory.stored_epochs() {
        Err(_) if !directory.in_ensemble => (0, 0),
        epochs => epochs?,
    };
    let logs = directory.log_files()?;
    let any_mark = Mark::read(directory)?;
    let mark = any_mark.filter(|mark| mark.is_current(epochs, &logs));

    let links = mark.map(|mark| mark.links).unwrap_or_default();
    links.teach(directory);

    let mut witnesses = Vec::new();
    let began = metrics::now();
    let loaded = newest_snapshot(directory, &mut witnesses)?;
    metrics::record_since(Sample::SnapshotLoad, began);
    let has_snapshot = loaded.is_some();
    let mut database = match loaded {
        Some(database) => database,
        None => empty_database(directory, &logs, any_mark.is_some(), &mut witnesses)?,
    };
    *directory.unbroken_from.lock() = database.last_zxid;
    let is_fallback = directory.snapshot_files()?.iter().any(|file| file.zxid > database.last_zxid);
    let mut replay = Replay::new(directory, &mut database, is_fallback);
    let end = replay.run(Zxid::MAX, mark)?;
    let logged = replay.logged;

    let last = database.last_zxid;
    witnesses.extend(mark.map(|mark| mark_as_witness(directory, mark)));
    if let Some(witness) = witnesses.into_iter().find(|witness| witness.zxid > last) {
        tracing::error!("The history on disk ends at {last}, but once reached {}", witness.zxid);
        return Err(witness.complaint);
    }

    if directory.in_ensemble {
        directory.check_promises(any_mark, last)?;
        if epochs.1 > 0 && !has_snapshot && logs.is_empty() {
            let cause = "it has been in an epoch, and has no snapshot and no log";
            return Err(StorageError::lost(&directory.snapshots, cause));
        }
    }
    if has_snapshot && logs.is_empty() && any_mark.is_none() {
        Mark::check_never_elsewhere(directory)?;
    }

    let vouched = |end: &LogEnd| mark.filter(|mark| mark.log == end.log.zxid).map(|it| it.offset);
    let committed = mark.map_or(Zxid::ZERO, |mark| mark.committed.min(last));
    let mut mark = Mark { committed, links, ..Mark::at(last, epochs) };
    let begins_log = |zxid: &Zxid| *zxid <= last && logs.iter().any(|log| log.zxid == *zxid);
    for (&first, &before) in directory.epoch_links.lock().iter().filter(|link| begins_log(link.0)) {
        mark.links.add(first, before);
    }
    if let Some(end) = end
        && settle(directory, &end, vouched(&end))?
    {
        (mark.log, mark.offset) = (end.log.zxid, end.offset as i64);
    }
    // What the log cannot complete is made whole, so that the next start needs no excuse.
    if !has_snapshot
        || (!directory.in_ensemble
            && database.fuzzy_until > last
            && directory.has_initialize_file()?)
    {
        SnapshotWriter::write_all(directory, &database)?.publish()?;
    }
    Ok((database, logged, mark))
}

fn newest_snapshot(
    directory: &Directory,
    witnesses: &mut Vec<Witness>,
) -> Result<Option<Database>> {
    for file in directory.snapshot_files()?.iter().rev() {
        match snapshot_reader::load(directory, file) {
            Ok(Snapshot { database, end, has_other_digest, .. }) => {
                if has_other_digest {
                    tracing::warn!(
                        "A digest mismatch in {}: its writer computed another one",
                        file.path.display()
                    );
                }
                // ZooKeeper does not sync its snapshots, and a kill may have come before our rename's sync.
                directory.sync_file(&file.path)?;
                directory.sync_parent(&file.path)?;
                // A Java follower's tree may be ahead of its log. The leader has the rest.
                let is_excused = directory.in_ensemble || directory.has_initialize_file()?;
                witnesses.extend(end.filter(|_| !is_excused).map(|zxid| {
                    let cause = format!("it needs the log up to {zxid}, which is missing; to start from the snapshot alone, which may hold part of a multi, put a file named initialize in dataDir");
                    Witness { zxid, complaint: StorageError::lost(&file.path, cause) }
                }));
                return Ok(Some(database));
            }
            Err(complaint) => {
                tracing::warn!("Skipping a snapshot: {complaint}");
                // ZooKeeper writes what a leader sent in place, and has promised nothing until it is whole.
                let is_unfinished = matches!(complaint, StorageError::Unfinished { .. });
                if !(directory.in_ensemble && is_unfinished)
                    && file.path.extension() != Some("tmp".as_ref())
                {
                    witnesses.push(Witness { zxid: file.zxid, complaint });
                }
            }
        }
    }
    Ok(None)
}

/// With no snapshot to load, an empty tree is right only if the logs go back to the beginning.
fn empty_database(
    directory: &Directory,
    logs: &[DataFile],
    are_ours: bool,
    witnesses: &mut Vec<Witness>,
) -> Result<Database> {
    let has_logs = logs.iter().any(|log| log.length > 0);
    if has_logs && !directory.config.trust_empty_snapshot {
        let cause = "there are logs but no snapshot; if ZooKeeper 3.4 wrote them, set snapshot.trust.empty=true for one start";
        let kind = if are_ours { StorageError::lost } else { StorageError::unusable };
        let missing = || kind(&directory.snapshots, cause);
        return Err(witnesses.drain(..).next().map_or_else(missing, |witness| witness.complaint));
    }
    if !has_logs
        && !directory.in_ensemble
        && !directory.config.create_database
        && !directory.has_initialize_file()?
    {
        let cause = "it holds no data and db.autocreate is false; a file named initialize in dataDir allows a new database";
        return Err(StorageError::unusable(&directory.snapshots, cause));
    }
    if !has_logs {
        tracing::warn!(
            "{} holds no data: starting with an empty tree",
            directory.snapshots.display()
        );
    }
    Ok(Database::new(directory.owners))
}

fn mark_as_witness(directory: &Directory, mark: Mark) -> Witness {
    let cause = format!(
        "transactions up to {} were stored, but the file with the last of them ({}) is missing or short",
        mark.zxid,
        if mark.offset > 0 {
            directory.log_path(mark.log).display().to_string()
        } else {
            "a log or snapshot".into()
        },
    );
    Witness { zxid: mark.zxid, complaint: StorageError::lost(&Mark::path(directory), cause) }
}

/// After a kill the replayed bytes may be only in the page cache. Tells whether the log remains.
fn settle(directory: &Directory, end: &LogEnd, marked: Option<i64>) -> Result<bool> {
    let path = &end.log.path;
    if end.is_torn {
        tracing::warn!(
            "Dropping a torn write, never acknowledged, from {} at offset {}",
            path.display(),
            end.offset
        );
    }
    let has_records = end.offset > FILE_HEADER.len() as u64;
    if let Some(marked) = marked.filter(|_| has_records) {
        write_again(directory, &end.log, marked as u64..end.offset)?;
    }
    if !has_records {
        directory.remove(path)?;
    } else if end.is_torn {
        directory.cut(path, end.offset)?;
    } else {
        directory.sync_file(path)?;
    }
    directory.sync_parent(path)?;
    Ok(has_records)
}

/// After a failed fsync, Linux keeps the pages that it could not write and takes them for clean.
/// They read well, but no later fsync stores them unless they are written again.
fn write_again(directory: &Directory, log: &DataFile, span: Range<u64>) -> Result<()> {
    if span.is_empty() {
        return Ok(());
    }
    let file = directory.disk.open(&log.path).doing("open", &log.path)?;
    let mut input = Input::new(directory.read(log)?);
    while input.offset() < span.end && input.more().doing("read", &log.path)? {
        let at = input.offset();
        let bytes = input.consume(input.window().len().min((span.end - at) as usize));
        if at + bytes.len() as u64 > span.start {
            let skipped = span.start.saturating_sub(at);
            file.write_at(at + skipped, &bytes[skipped as usize..]).doing("write", &log.path)?;
        }
    }
    Ok(())
}

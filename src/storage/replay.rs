//! Applying the logs to a loaded snapshot, and telling a torn tail from damage on the way.

use super::directory::{DataFile, Directory};
use super::error::{Result, StorageError};
use super::log_reader::{BadTail, LogReader};
use super::mark::Mark;
use crate::proto::Zxid;
use crate::rate_limit::warn_rarely;
use crate::tree::{Database, Unobserved};

/// How much has been logged since a snapshot began.
#[derive(Clone, Copy, Debug, Default)]
pub struct Logged {
    pub txns: u64,
    pub bytes: u64,
}

/// Where the good records of the newest log end.
pub(super) struct LogEnd {
    pub log: DataFile,
    pub offset: u64,
    pub is_torn: bool,
}

pub(super) struct Replay<'a> {
    directory: &'a Directory,
    database: &'a mut Database,
    pub logged: Logged,
    pub digests_compared: u64,
    /// Where the tree first lacked the logged digest, beyond the reach of a fuzzy snapshot.
    pub first_mismatch: Option<StorageError>,
    /// Whether the last digest that could be compared was right.
    digests_agree: bool,
    /// A log that began a new epoch. Only a digest can show that nothing is missing before it.
    unconfirmed: Option<(DataFile, Zxid)>,
    /// Set when such a digest was wrong: the tree was right only up to here.
    pub overran: Option<Zxid>,
}

impl<'a> Replay<'a> {
    /// Logged digests are held against the logs only once one has been right, since a JVM's charset
    /// can make all of them differ; or from the start, for a snapshot that `is_fallback`.
    pub fn new(directory: &'a Directory, database: &'a mut Database, is_fallback: bool) -> Self {
        let digests_agree = is_fallback || database.last_zxid == Zxid::ZERO;
        Self {
            directory,
            database,
            logged: Logged::default(),
            digests_compared: 0,
            first_mismatch: None,
            digests_agree,
            unconfirmed: None,
            overran: None,
        }
    }

    /// Applies the transactions up to `limit`, changing no file.
    pub fn run(&mut self, limit: Zxid, mark: Option<Mark>) -> Result<Option<LogEnd>> {
        let logs = self.directory.logs_after(self.database.last_zxid)?;
        for (position, log) in logs.iter().enumerate() {
            let mut reader = LogReader::open(self.directory, log)?;
            if !self.apply_log(log, &mut reader, limit)? {
                break;
            }
            let (offset, next) = (reader.offset(), logs.get(position + 1));
            if next.is_some_and(|next| next.zxid <= self.database.last_zxid.next()) {
                continue;
            }
            let tail = reader.bad_tail()?;
            let mark = mark.filter(|mark| mark.log == log.zxid);
            let is_before_mark = mark.is_some_and(|mark| offset < mark.offset as u64);
            let is_harmless = |tail: &BadTail| tail.is_torn_write(next.is_none(), mark.is_some());
            if is_before_mark || tail.as_ref().is_some_and(|tail| !is_harmless(tail)) {
                let cause = tail
                    .map_or("records are gone that rookery.mark says were synced", |tail| {
                        tail.cause
                    });
                return Err(StorageError::damaged(&log.path, offset, cause));
            }
            if next.is_none() {
                return Ok(Some(LogEnd { log: log.clone(), offset, is_torn: tail.is_some() }));
            }
        }
        Ok(None)
    }

    /// Tells whether it read all of the log's good records.
    fn apply_log(&mut self, log: &DataFile, reader: &mut LogReader, limit: Zxid) -> Result<bool> {
        loop {
            let offset = reader.offset();
            let Some((txn, bytes)) = reader.next()? else { return Ok(true) };
            let (zxid, last) = (txn.header.zxid, self.database.last_zxid);
            // Besides what the snapshot covers, this skips the error record with a repeated
            // zxid that ZooKeeper logs for a truncated request.
            if zxid <= last {
                self.digests_agree |=
                    zxid == last && self.database.digest_agrees(&txn) == Some(true);
                continue;
            }
            if zxid > limit {
                return Ok(false);
            }
            if zxid != last.next()
                && (!zxid.follows(last) || self.directory.are_linked(last, zxid) == Some(false))
            {
                let cause = format!(
                    "transactions between {last} and {zxid} are missing, or the log that held them"
                );
                return Err(StorageError::damaged(&log.path, offset, cause));
            }
            if zxid != last.next() && zxid == log.zxid && self.digests_agree {
                self.unconfirmed = Some((log.clone(), last));
            }
            self.directory.note_succession(last, zxid);
            self.database.apply(&txn, &mut Unobserved);
            self.logged.txns += 1;
            self.logged.bytes += bytes.len() as u64;
            if let Some(agrees) = self.database.digest_agrees(&txn) {
                self.digests_agree = agrees;
                self.digests_compared += 1;
                if !agrees && zxid > self.database.fuzzy_until && self.first_mismatch.is_none() {
                    let cause =
                        format!("a digest mismatch at {zxid}: the log's writer had another tree");
                    self.first_mismatch = Some(StorageError::damaged(&log.path, offset, cause));
                    self.database.diverged_after = Some(last);
                }
                match (agrees, self.unconfirmed.take()) {
                    (true, _) => {}
                    (false, None) => {
                        warn_rarely!("A digest mismatch at {zxid} in {}", log.path.display())
                    }
                    (false, Some((log, before))) => {
                        self.overran = Some(before);
                        let cause = format!(
                            "the digest at {zxid} shows that transactions before this log are missing"
                        );
                        return Err(StorageError::damaged(&log.path, 0, cause));
                    }
                }
            }
        }
    }
}

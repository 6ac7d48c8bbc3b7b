//! Rebuilding an earlier state: the last one before damage, or the one at a chosen point.
//!
//! These run the server's own recovery, so the directory must be [frozen](Directory::frozen).

use std::sync::Arc;

use super::directory::{DataFile, Directory};
use super::error::{Result, StorageError};
use super::log_scan::LogItem;
use super::mark::Mark;
use super::recovery;
use super::replay::Replay;
use crate::proto::Zxid;
use crate::proto::txn::TxnHeader;
use crate::tree::Database;

/// What can be saved of a directory that no server would start from.
pub struct Salvage {
    pub fault: StorageError,
    /// Its tree may hold parts of later transactions, up to `fuzzy_until`.
    pub database: Database,
    /// The directory itself, or the files that a member has set aside.
    pub source: Arc<Directory>,
    /// Whether the server could have the history from others instead.
    pub has_peers: bool,
    /// The name of the subdirectory that `source` is.
    pub aside: Option<String>,
}

impl Directory {
    /// The state with which a server would start, if it had nobody to turn to.
    pub fn latest_state(self: &Arc<Self>) -> Result<Database> {
        self.check_nothing_is_aside()?;
        recovery::recover(self).map(|(database, ..)| database)
    }

    /// Gives none if nothing is wrong.
    pub fn salvage(self: &Arc<Self>) -> Result<Option<Salvage>> {
        let fault = match self.latest_state() {
            Err(fault) if fault.is_damage() => fault,
            outcome => return outcome.map(|_| None),
        };
        let aside = self.history_aside()?;
        let source = match &aside {
            Some(name) => Arc::new(self.files_aside(name)?),
            None => self.clone(),
        };

        let database = source.furthest_state(Zxid::MAX)?.ok_or_else(|| {
            let cause = format!("no snapshot is whole, so nothing can be saved ({fault})");
            StorageError::unusable(&source.snapshots, cause)
        })?;
        Ok(Some(Salvage { fault, database, source, has_peers: self.has_peers, aside }))
    }

    /// Exactly the state after transaction `zxid`.
    pub fn state_at(&self, zxid: Zxid) -> Result<Database> {
        let cause = match self.furthest_state(zxid)? {
            Some(found) if found.last_zxid == zxid && found.fuzzy_until <= zxid => {
                return Ok(found);
            }
            Some(found) if found.fuzzy_until > zxid => {
                format!("the earliest state here is that at {}", found.fuzzy_until)
            }
            Some(found) => format!("the logs lead to {}, and not to {zxid}", found.last_zxid),
            None => format!("no whole snapshot is as old as {zxid}"),
        };
        Err(StorageError::unusable(&self.snapshots, cause))
    }

    /// The last transaction before the first that is later than `wall_ms`. None if none is later.
    pub fn last_transaction_by(&self, wall_ms: i64) -> Result<Option<Zxid>> {
        let (mut last, mut next) = (None, None);
        for log in self.log_files()? {
            self.read_log(&log, |item| {
                match item {
                    _ if next.is_some() => {}
                    LogItem::Txn { txn, .. } if txn.header.time <= wall_ms => {
                        last = Some(txn.header.zxid)
                    }
                    LogItem::Txn { txn, .. } => next = Some(txn.header),
                    LogItem::Fault(_) => last = None,
                    LogItem::Torn(_) => {}
                }
                Ok::<_, StorageError>(())
            })?;
            if next.is_some() {
                break;
            }
        }
        let cause = match (last, next) {
            (Some(_), None) => return Ok(None),
            (Some(last), Some(next)) if next.zxid.follows(last) => return Ok(Some(last)),
            (_, Some(TxnHeader { zxid, time, .. })) => {
                let time = jiff::Timestamp::from_millisecond(time).unwrap_or_default();
                format!("the logs do not cover that time: they go on from {zxid}, at {time}")
            }
            (None, None) => "the logs do not cover that time".into(),
        };
        Err(StorageError::unusable(&self.logs, cause))
    }

    pub fn has_logs_or_mark(&self) -> Result<bool> {
        Ok(!self.log_files()?.is_empty() || Mark::read(self)?.is_some())
    }

    /// How far the history is known to have gone, by the mark and the files' names.
    pub fn highest_known(&self) -> Result<Zxid> {
        let named = self.snapshot_files()?.into_iter().chain(self.log_files()?).map(|it| it.zxid);
        Ok(named.chain(Mark::read(self)?.map(|mark| mark.zxid)).max().unwrap_or_default())
    }

    /// The latest state up to `limit`. Of two as late, an exact one.
    fn furthest_state(&self, limit: Zxid) -> Result<Option<Database>> {
        let snapshots = self.snapshot_files()?;
        let bases = snapshots.iter().rev().filter(|file| file.zxid <= limit).map(Some);
        let is_first = |log: &DataFile| [1, 1 << 32 | 1].contains(&log.zxid.0);
        let from_nothing = self.log_files()?.first().is_some_and(is_first).then_some(None);
        let mut inexact = None::<Database>;
        for base in bases.chain(from_nothing) {
            match self.replayed(base, limit)? {
                None => {}
                Some(found)
                    if inexact.as_ref().is_some_and(|it| it.last_zxid > found.last_zxid) =>
                {
                    break;
                }
                Some(found) if found.fuzzy_until <= found.last_zxid => return Ok(Some(found)),
                found => inexact = found,
            }
        }
        Ok(inexact)
    }

    /// A snapshot, or else the empty tree, and as much of the logs as is sound. Gives none if the
    /// base is of no use.
    pub(super) fn replayed(
        &self,
        base: Option<&DataFile>,
        limit: Zxid,
    ) -> Result<Option<Database>> {
        let unless_damaged =
            |error: StorageError| if error.is_damage() { Ok(()) } else { Err(error) };
        let mut database = match base.map(|file| self.load_snapshot(file)) {
            Some(Err(error)) => return unless_damaged(error).map(|()| None),
            Some(Ok(database)) => database,
            None => Database::new(self.owners),
        };
        Mark::read(self)?.inspect(|mark| mark.links.teach(self));
        let is_fallback = self.snapshot_files()?.last() != base;
        let mut replay = Replay::new(self, &mut database, is_fallback);
        replay.run(limit, None).map(drop).or_else(unless_damaged)?;
        match replay.overran {
            Some(sound) => self.replayed(base, sound),
            None if base.is_none() && replay.first_mismatch.is_some() => Ok(None),
            None => Ok(Some(database)),
        }
    }
}

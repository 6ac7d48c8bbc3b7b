//! Reading past transactions from the logs, for a learner that is behind the window in memory.

use std::ops::RangeInclusive;

use super::directory::Directory;
use super::error::Result;
use super::log_reader::LogReader;
use crate::proto::Zxid;
use crate::proto::txn::{Txn, TxnArena};

impl Directory {
    /// The transactions after the start of `span` and up to its end, or as many as `budget` bytes
    /// hold. Gives none unless the start is in this history and the logs run unbroken from it.
    pub fn read_history(
        &self,
        span: RangeInclusive<Zxid>,
        budget: usize,
    ) -> Result<Option<Vec<Txn>>> {
        let unbroken_from = self.unbroken_from.lock();
        let (after, through) = span.into_inner();
        let logs = self.logs_after(after)?;
        // The start of an epoch stands for all that came before it.
        let is_label = after == *unbroken_from || (after > *unbroken_from && after.counter() == 0);
        // Purging, also by another process, may have taken the first logs, unseen if they ended
        // with an epoch. It takes the snapshot before them first.
        let is_base = after == *unbroken_from
            && self.snapshot_files()?.iter().any(|snapshot| snapshot.zxid == after);
        let mut arena = TxnArena::default();
        let mut is_known =
            is_label && logs.first().is_some_and(|log| log.zxid <= after.next() || is_base);
        let (mut last, mut txns, mut bytes_read) = (after, Vec::new(), 0);
        for log in &logs {
            let mut reader = LogReader::open(self, log)?;
            while let Some((txn, bytes)) = reader.next()? {
                let zxid = txn.header.zxid;
                is_known |= zxid == after;
                if zxid <= last {
                    continue;
                }
                // Earlier than that, a snapshot from a leader may hide a hole between epochs.
                let is_linked = || self.are_linked(last, zxid) == Some(true);
                let is_next = zxid == last.next() || (last >= *unbroken_from && is_linked());
                if !is_known || !is_next || zxid > through {
                    return Ok(None);
                }
                last = zxid;
                bytes_read += bytes.len();
                txns.push(arena.encoded(txn.header, bytes));
                if zxid == through || bytes_read >= budget {
                    return Ok(Some(txns));
                }
            }
        }
        Ok(None)
    }
}

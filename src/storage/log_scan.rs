//! Reading all that can be read of one log, past any damage.

use super::directory::{DataFile, Directory};
use super::error::StorageError;
use super::finding::Finding;
use super::log_reader::{BadTail, LogReader};
use crate::proto::txn::TxnView;

/// Each costs another pass over the file.
const MOST_FAULTS: usize = 100;

pub enum LogItem<'a> {
    Txn {
        offset: u64,
        txn: TxnView<'a>,
    },
    Fault(Finding),
    /// The log ends in a write that was not finished.
    Torn(Finding),
}

impl Directory {
    /// Streams a log on its own, where only a record that stops short passes for a torn write.
    pub fn read_log<E: From<StorageError>>(
        &self,
        log: &DataFile,
        visit: impl FnMut(LogItem) -> Result<(), E>,
    ) -> Result<(), E> {
        self.scan_log(log, |tail, offset| offset > 0 && tail.is_cut_short, visit)
    }

    pub(super) fn scan_log<E: From<StorageError>>(
        &self,
        log: &DataFile,
        is_torn_write: impl Fn(&BadTail, u64) -> bool,
        mut visit: impl FnMut(LogItem) -> Result<(), E>,
    ) -> Result<(), E> {
        let finding = |offset, cause: &str| Finding::new(&log.path, Some(offset), cause);
        let mut reader = LogReader::open(self, log)?;
        let mut faults = 0;
        while faults < MOST_FAULTS {
            let offset = reader.offset();
            match reader.next() {
                Ok(Some((txn, _))) => {
                    visit(LogItem::Txn { offset, txn })?;
                    continue;
                }
                Err(fault @ StorageError::Damaged { .. }) => visit(LogItem::Fault(fault.into()))?,
                Err(error) => return Err(error.into()),
                Ok(None) => {
                    let Some(tail) = reader.bad_tail()? else { return Ok(()) };
                    if is_torn_write(&tail, offset) {
                        let cause = format!("the last write is torn or under way: {}", tail.cause);
                        return visit(LogItem::Torn(finding(offset, &cause)));
                    }
                    visit(LogItem::Fault(finding(offset, tail.cause)))?;
                    let Some(rest) = LogReader::open_past(self, log, offset)? else {
                        return Ok(());
                    };
                    reader = rest;
                }
            }
            faults += 1;
        }
        visit(LogItem::Fault(finding(reader.offset(), "too many faults: the rest was not read")))
    }
}

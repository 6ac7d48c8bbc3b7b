//! Reading one log, and describing what follows its last good record.

use std::path::PathBuf;

use super::directory::{DataFile, Directory};
use super::error::{Doing, Result, StorageError};
use super::input::Input;
use super::log_format::{self, FILE_HEADER, MAGIC, MAX_UNSYNCED, PREFIX};
use crate::proto::txn::TxnView;

const SECTOR: usize = 512;
/// ZooKeeper can write a closeSession above its own limit, and `jute.maxbuffer` may have been
/// lowered. Neither is damage: such a record loads if its checksum holds.
pub(super) const OVERSIZE_RECORD: usize = 256 << 20;

pub struct LogReader {
    path: PathBuf,
    input: Input,
    record_limit: usize,
    torn_limit: usize,
}

/// Bytes other than padding after the last good record.
pub struct BadTail {
    pub cause: &'static str,
    pub has_records_after: bool,
    /// The bad record stops short, with nothing after it, as when its writer is killed.
    pub is_cut_short: bool,
    /// The bad record lost a sector, and what follows could all have been unsynced.
    pub fits_power_cut: bool,
}

impl BadTail {
    /// Whether a kill or a power cut explains it. `is_ours` says that Rookery wrote the log.
    pub fn is_torn_write(&self, is_newest: bool, is_ours: bool) -> bool {
        if is_newest {
            !self.has_records_after || (is_ours && self.fits_power_cut)
        } else {
            // ZooKeeper does not cut the tail that a kill leaves before it starts a new log.
            self.is_cut_short
        }
    }
}

impl LogReader {
    pub fn open(directory: &Directory, log: &DataFile) -> Result<Self> {
        let mut input = Input::new(directory.read(log)?);
        let start = input.want(FILE_HEADER.len()).doing("read", &log.path)?;
        if start.len() >= FILE_HEADER.len() && start.starts_with(MAGIC) {
            input.consume(FILE_HEADER.len());
        }
        let limit = directory.data.max_record;
        Ok(Self {
            path: log.path.clone(),
            input,
            record_limit: limit.max(OVERSIZE_RECORD),
            torn_limit: MAX_UNSYNCED + limit + SECTOR,
        })
    }

    /// Opens a log at the first good record past `offset`, if there is one.
    pub fn open_past(directory: &Directory, log: &DataFile, offset: u64) -> Result<Option<Self>> {
        let mut reader = Self::open(directory, log)?;
        let input = &mut reader.input;
        loop {
            let to_skip = (offset + 1).saturating_sub(input.offset()) as usize;
            let window = input.want(PREFIX).doing("read", &log.path)?;
            if window.len() < PREFIX {
                return Ok(None);
            }
            let size = log_format::record_size(window)
                .filter(|&size| to_skip == 0 && size <= directory.data.max_record);
            let step = to_skip.clamp(1, window.len());
            if let Some(size) = size
                && starts_with_record(input.want(size).doing("read", &log.path)?)
            {
                return Ok(Some(reader));
            }
            input.consume(step);
        }
    }

    /// The end of the last good record, or 0 if the file has no good header.
    pub fn offset(&self) -> u64 {
        self.input.offset()
    }

    /// The next transaction with its bytes, or none where the good records end.
    #[inline]
    pub fn next(&mut self) -> Result<Option<(TxnView<'_>, &[u8])>> {
        let offset = self.offset();
        let size = log_format::record_size(self.input.want(PREFIX).doing("read", &self.path)?);
        let Some(size) = size.filter(|&size| offset > 0 && size <= self.record_limit) else {
            return Ok(None);
        };
        if log_format::check_record(self.input.want(size).doing("read", &self.path)?).is_err() {
            return Ok(None);
        }
        let bytes = &self.input.consume(size)[PREFIX..size - 1];
        let unreadable =
            |_| StorageError::damaged(&self.path, offset, "a record holds no known transaction");
        Ok(Some((TxnView::decode(bytes).map_err(unreadable)?, bytes)))
    }

    /// Looks at the rest of the file, once [`LogReader::next`] has given none.
    pub fn bad_tail(mut self) -> Result<Option<BadTail>> {
        let start = self.offset();
        let near = self.input.want(self.torn_limit).doing("read", &self.path)?;
        let near = near[..near.len().min(self.torn_limit)].to_vec();
        self.input.consume(near.len());
        let mut goes_far = false;
        while !goes_far && !self.input.want(1).doing("read", &self.path)?.is_empty() {
            goes_far = !is_zero(self.input.consume(self.input.window().len()));
        }
        let used = near.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1);
        if used == 0 && !goes_far {
            return Ok(None);
        }
        let (cause, size) = match start {
            0 => ("it does not start as a transaction log does", FILE_HEADER.len()),
            _ => (
                log_format::check_record(&near).err().unwrap_or("a record is too long"),
                log_format::record_size(&near).unwrap_or(PREFIX),
            ),
        };
        let has_records_after = goes_far || (1..used).any(|at| starts_with_record(&near[at..]));
        // The first sector keeps its synced part, before `start`.
        let (first, others) = near.split_at(near.len().min(SECTOR - start as usize % SECTOR));
        let spanned = others.chunks(SECTOR).take(size.saturating_sub(first.len()).div_ceil(SECTOR));
        // A record starts with zeros anyway, so a sliver of them says nothing by itself.
        let lost_sector = (first.len() > 4 && is_zero(first)) || spanned.into_iter().any(is_zero);
        Ok(Some(BadTail {
            cause,
            has_records_after,
            is_cut_short: !has_records_after && used < size,
            fits_power_cut: lost_sector && !goes_far,
        }))
    }
}

fn starts_with_record(bytes: &[u8]) -> bool {
    log_format::check_record(bytes).is_ok_and(|txn| TxnView::decode(txn).is_ok())
}

pub(super) fn is_zero(bytes: &[u8]) -> bool {
    // No early exit, so that it compiles to wide loads: ZooKeeper pads with 64 MiB.
    bytes.iter().fold(0, |all, byte| all | byte) == 0
}

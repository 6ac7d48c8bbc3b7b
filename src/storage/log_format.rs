//! The layout of a transaction log: a header, then records, then zeros.

use byteorder::{BigEndian, ByteOrder};

pub const MAGIC: &[u8] = b"ZKLG";
/// The magic, the format's version 2, and a database id of 0.
pub const FILE_HEADER: &[u8; 16] = b"ZKLG\0\0\0\x02\0\0\0\0\0\0\0\0";
/// The checksum and the length that stand before a transaction.
pub const PREFIX: usize = 12;
const END_MARKER: u8 = 0x42;

/// The log is synced before this many bytes wait, so a power cut can tear no more than this and
/// one record.
pub const MAX_UNSYNCED: usize = 4 << 20;

pub fn write_record(out: &mut Vec<u8>, txn: &[u8]) {
    out.extend_from_slice(&checksum(txn).to_be_bytes());
    out.extend_from_slice(&(txn.len() as u32).to_be_bytes());
    out.extend_from_slice(txn);
    out.push(END_MARKER);
}

/// The size of the whole record, if `bytes` starts with a plausible prefix.
#[inline]
pub fn record_size(bytes: &[u8]) -> Option<usize> {
    let prefix = bytes.get(..PREFIX)?;
    let length = BigEndian::read_i32(&prefix[8..]);
    (BigEndian::read_u32(prefix) == 0 && length > 0).then(|| PREFIX + length as usize + 1)
}

/// The transaction in the record that `bytes` starts with, or what is wrong with that record.
#[inline]
pub fn check_record(bytes: &[u8]) -> Result<&[u8], &'static str> {
    let size = record_size(bytes).ok_or("a record has no valid header")?;
    let record = bytes.get(..size).ok_or("a record's length runs past the end of the file")?;
    let txn = &record[PREFIX..size - 1];
    if record[size - 1] != END_MARKER {
        Err("a record does not end where its length says")
    } else if BigEndian::read_u64(record) != checksum(txn) {
        Err("a record fails its checksum")
    } else {
        Ok(txn)
    }
}

#[inline]
fn checksum(txn: &[u8]) -> u64 {
    simd_adler32::adler32(&txn).into()
}

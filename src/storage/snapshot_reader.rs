//! Reading a snapshot: a header, an image, and up to two trailers, each closed by a seal.

use std::io::{self, ErrorKind};
use std::path::Path;

use simd_adler32::Adler32;

use super::compression;
use super::directory::{DataFile, Directory};
use super::error::{Result, StorageError};
use super::input::Input;
use super::log_reader::OVERSIZE_RECORD;
use crate::jute::{Jute, records};
use crate::proto::txn::DIGEST_VERSION;
use crate::proto::{Zxid, path};
use crate::tree::{Database, ImageError, ImageLoader, ImagePart, ImageReader};

/// The magic, the format's version 2, and a database id of -1.
pub(super) const FILE_HEADER: &[u8; 16] = b"ZKSN\0\0\0\x02\xff\xff\xff\xff\xff\xff\xff\xff";
const SEAL_LENGTH: usize = 13;
const LAST_ZXID_LENGTH: usize = 8;

records! {
    /// The checksum covers all uncompressed bytes before it.
    Seal<'a> { checksum: i64, end: &'a [u8] }
    /// The tree's digest at the snapshot's end.
    DigestTrailer { zxid: Zxid, version: i32, digest: i64 }
}

impl Seal<'_> {
    pub(super) fn after(sum: &Adler32) -> Self {
        Self { checksum: sum.finish().into(), end: path::ROOT }
    }
}

pub struct Snapshot {
    pub database: Database,
    /// The last transaction applied before the snapshot was finished, where the file says so.
    pub end: Option<Zxid>,
    /// The file names a digest for exactly this tree, and not the one that the tree has.
    pub has_other_digest: bool,
    /// Whether the tree is exactly that at `end`, where a digest tells.
    pub is_exact: Option<bool>,
}

pub fn load(directory: &Directory, file: &DataFile) -> Result<Snapshot> {
    let mut loader = ImageLoader::new(directory.owners);
    let trailer = read(directory, file, |part, at| {
        loader.add(part).map_err(|error| StorageError::damaged(&file.path, at, error))
    })?;
    let mut database =
        loader.finish(file.zxid).map_err(|error| StorageError::damaged(&file.path, 0, error))?;
    // After a SNAP, ZooKeeper may name a transaction from before it.
    let trailer = trailer.filter(|trailer| trailer.zxid >= file.zxid.max(Zxid(1)));
    // ZooKeeper's walk can catch a part of the transaction after the one whose digest it stores.
    let has_late_nodes = database.fuzzy_until > file.zxid;
    if let Some(trailer) = trailer {
        database.fuzzy_until = trailer.zxid;
    }
    let has_other_digest = !has_late_nodes
        && trailer.is_some_and(|trailer| {
            (trailer.zxid, trailer.version) == (file.zxid, DIGEST_VERSION)
                && trailer.digest != database.tree.digest()
        });
    let is_exact = trailer.map(|trailer| trailer.digest == database.tree.digest());
    Ok(Snapshot { database, end: trailer.map(|trailer| trailer.zxid), has_other_digest, is_exact })
}

/// Checks the layout and the checksums, without building a tree.
pub fn verify(directory: &Directory, file: &DataFile) -> Result<()> {
    directory.read_snapshot(file, |_| Ok(()))
}

impl Directory {
    pub fn load_snapshot(&self, file: &DataFile) -> Result<Database> {
        load(self, file).map(|snapshot| snapshot.database)
    }

    /// With no log: the state, at the latest transaction that it shows.
    pub fn load_alone(&self, file: &DataFile) -> Result<Snapshot> {
        let mut snapshot = load(self, file)?;
        snapshot.database.last_zxid = snapshot.database.fuzzy_until;
        Ok(snapshot)
    }

    /// Streams a snapshot's parts. Its checksums are known to hold only once this has returned.
    pub fn read_snapshot<E: From<StorageError>>(
        &self,
        file: &DataFile,
        mut visit: impl FnMut(ImagePart) -> std::result::Result<(), E>,
    ) -> std::result::Result<(), E> {
        read(self, file, |part, _| visit(part)).map(drop)
    }
}

fn read<E: From<StorageError>>(
    directory: &Directory,
    file: &DataFile,
    mut visit: impl FnMut(ImagePart, u64) -> std::result::Result<(), E>,
) -> std::result::Result<Option<DigestTrailer>, E> {
    let path = &file.path;
    let source = compression::decoder(path, directory.read(file)?);
    let mut reader = SealedReader { path, input: Input::new(source), sum: Adler32::new() };
    if !reader.take(FILE_HEADER.len())?.starts_with(&FILE_HEADER[..4]) {
        return Err(StorageError::damaged(path, 0, "it does not start as a snapshot does").into());
    }

    let mut image = ImageReader::new(directory.data.max_record.max(OVERSIZE_RECORD / 2));
    while !image.is_finished() {
        let (window, offset) = (reader.input.window(), reader.input.offset());
        let mut rest = window;
        loop {
            let at = offset + (window.len() - rest.len()) as u64;
            let damaged = |error: ImageError| StorageError::damaged(path, at, error);
            let Some(part) = image.next(&mut rest).map_err(|error| damaged(error.into()))? else {
                break;
            };
            visit(part, at)?;
        }
        let left = rest.len();
        reader.take(window.len() - left)?;
        if !image.is_finished() && reader.available(left + 1)? == left {
            return Err(reader.unfinished().into());
        }
    }
    reader.check_seal()?;

    // The trailers have no tags, and the writer's settings need not be ours: the length tells.
    let mut trailer = None;
    if ![0, LAST_ZXID_LENGTH + SEAL_LENGTH].contains(&reader.available(1024)?) {
        let fields = reader.take(size_of::<i64>() * 2 + size_of::<i32>())?;
        trailer = DigestTrailer::decode(fields).ok();
        reader.check_seal()?;
    }
    if reader.available(1)? > 0 {
        reader.take(LAST_ZXID_LENGTH)?;
        reader.check_seal()?;
    }
    Ok(trailer)
}

struct SealedReader<'a> {
    path: &'a Path,
    input: Input,
    sum: Adler32,
}

impl SealedReader<'_> {
    fn available(&mut self, wanted: usize) -> Result<usize> {
        let available = self.input.want(wanted).map(<[u8]>::len);
        available.map_err(|error| self.explain(error))
    }

    fn take(&mut self, length: usize) -> Result<&[u8]> {
        if self.available(length)? < length {
            return Err(self.unfinished());
        }
        let bytes = self.input.consume(length);
        self.sum.write(bytes);
        Ok(bytes)
    }

    fn check_seal(&mut self) -> Result<()> {
        let (expected, offset) = (Seal::after(&self.sum), self.input.offset());
        if Seal::decode(self.take(SEAL_LENGTH)?) == Ok(expected) {
            return Ok(());
        }
        Err(StorageError::damaged(self.path, offset, "what comes before fails its checksum"))
    }

    fn unfinished(&self) -> StorageError {
        let offset = self.input.offset() + self.input.window().len() as u64;
        StorageError::Unfinished { path: self.path.to_owned(), offset }
    }

    fn explain(&self, cause: io::Error) -> StorageError {
        match cause.kind() {
            ErrorKind::UnexpectedEof => self.unfinished(),
            ErrorKind::InvalidData | ErrorKind::InvalidInput => {
                StorageError::damaged(self.path, self.input.offset(), cause)
            }
            _ => StorageError::Io { action: "read", path: self.path.to_owned(), cause },
        }
    }
}

//! The files of a data directory: where they are, what they are called, and durable changes to them.

use std::collections::BTreeMap;
use std::io::{ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;

use super::disk::{Disk, File};
use super::error::{Doing, Result, StorageError};
use crate::config::{Config, DataConfig, StorageConfig};
use crate::proto::Zxid;
use crate::tree::owner::Owners;

/// Holds all the files, under `dataDir` and under `dataLogDir`.
pub const FILES: &str = "version-2";
pub const LOG: &str = "log.";
pub const SNAPSHOT: &str = "snapshot.";
/// Starts the names of snapshots in the making. ZooKeeper reads only `log.` and `snapshot.` files.
pub(super) const PARTIAL: &str = "rookery.partial.";

/// A log, named for its first transaction, or a snapshot, named for the one at which it began.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DataFile {
    pub zxid: Zxid,
    pub path: PathBuf,
    pub length: u64,
}

impl DataFile {
    /// A file that may be anywhere. Its zxid is 0 unless its name tells one.
    pub fn at(path: &Path) -> Result<Self> {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let zxid = [LOG, SNAPSHOT].iter().find_map(|prefix| zxid_in_name(&name, prefix));
        let length = path.metadata().doing("read", path)?.len();
        Ok(Self { zxid: zxid.unwrap_or_default(), path: path.to_owned(), length })
    }
}

fn zxid_in_name(name: &str, prefix: &str) -> Option<Zxid> {
    let rest = name.strip_prefix(prefix)?;
    // ZooKeeper starts from a whole snapshot that a kill left under its temporary name.
    let hex = [".gz", ".snappy", ".tmp"]
        .iter()
        .find_map(|end| rest.strip_suffix(end))
        .filter(|_| prefix != LOG);
    i64::from_str_radix(hex.unwrap_or(rest), 16).ok().map(Zxid)
}

type Source = Box<dyn Read + Send>;

pub struct Directory {
    pub(super) disk: Arc<dyn Disk>,
    pub(super) snapshots: PathBuf,
    pub(super) logs: PathBuf,
    pub(super) config: StorageConfig,
    pub(super) data: DataConfig,
    pub(super) owners: Owners,
    pub(super) in_ensemble: bool,
    /// There are other voters, who can replace a history that is lost.
    pub(super) has_peers: bool,
    /// From this zxid on, the logs are known to be unbroken. Whoever removes files, or needs
    /// them to stay, holds the lock.
    pub(super) unbroken_from: Mutex<Zxid>,
    /// For the first transaction of each epoch since then, the one before it. A log that has
    /// lost the end of an epoch looks whole without this.
    pub(super) epoch_links: Mutex<BTreeMap<Zxid, Zxid>>,
    tap: Arc<dyn Fn(Source) -> Source + Send + Sync>,
}

impl Directory {
    pub fn new(disk: Arc<dyn Disk>, config: &Config) -> Self {
        Self {
            disk,
            snapshots: config.storage.data_dir.join(FILES),
            logs: config.storage.log_dir.join(FILES),
            config: config.storage.clone(),
            data: config.data,
            owners: Owners::new(config),
            in_ensemble: config.ensemble.is_some(),
            has_peers: config.ensemble.as_ref().is_some_and(|ensemble| {
                !ensemble.membership.is_quorum(|id| id == config.server_id)
            }),
            unbroken_from: Mutex::new(Zxid::ZERO),
            epoch_links: Mutex::default(),
            tap: Arc::new(|source| source),
        }
    }

    /// Reads logs and snapshots through `tap`, which can count their bytes.
    pub fn tapped(self, tap: impl Fn(Source) -> Source + Send + Sync + 'static) -> Self {
        Self { tap: Arc::new(tap), ..self }
    }

    pub fn has_peers(&self) -> bool {
        self.has_peers
    }

    /// Makes damage an error even where the other members could replace the history.
    pub fn without_peers(self) -> Self {
        Self { has_peers: false, ..self }
    }

    /// The files in a subdirectory of each directory, as a server on its own would read them.
    pub(super) fn within(&self, for_snapshots: &str, for_logs: &str) -> Self {
        Self {
            disk: self.disk.clone(),
            snapshots: self.snapshots.join(for_snapshots),
            logs: self.logs.join(for_logs),
            config: self.config.clone(),
            has_peers: false,
            unbroken_from: Mutex::default(),
            epoch_links: Mutex::default(),
            tap: self.tap.clone(),
            ..*self
        }
    }

    /// Whether nothing is missing between two transactions that could follow each other.
    pub(super) fn are_linked(&self, before: Zxid, zxid: Zxid) -> Option<bool> {
        self.epoch_links.lock().get(&zxid).map(|&known| known <= before)
    }

    #[inline]
    pub(super) fn note_succession(&self, before: Zxid, zxid: Zxid) {
        if zxid != before.next() {
            self.epoch_links.lock().insert(zxid, before);
        }
    }

    pub(super) fn read(&self, file: &DataFile) -> Result<Source> {
        self.disk.read(&file.path).map(&*self.tap).doing("open", &file.path)
    }

    /// Oldest first.
    pub fn log_files(&self) -> Result<Vec<DataFile>> {
        self.files(&self.logs, LOG)
    }

    /// Oldest first.
    pub fn snapshot_files(&self) -> Result<Vec<DataFile>> {
        self.files(&self.snapshots, SNAPSHOT)
    }

    /// The logs that can hold transactions after `zxid`, oldest first.
    pub fn logs_after(&self, zxid: Zxid) -> Result<Vec<DataFile>> {
        let mut logs = self.log_files()?;
        logs.drain(..first_needed(&logs, zxid));
        Ok(logs)
    }

    /// The path and total size of the snapshots' directory, then of the logs'.
    pub fn sizes(&self) -> [(&Path, u64); 2] {
        [&self.snapshots, &self.logs].map(|directory| {
            let files = self.disk.list(directory).unwrap_or_default();
            (directory.as_path(), files.iter().map(|(_, length)| length).sum())
        })
    }

    /// The free and total bytes of the fuller of the two disks.
    pub fn space(&self) -> Option<(u64, u64)> {
        let spaces = [&self.snapshots, &self.logs].map(|directory| self.disk.space(directory).ok());
        spaces
            .into_iter()
            .flatten()
            .min_by_key(|&(free, all)| u128::from(free) * 1000 / u128::from(all.max(1)))
    }

    pub(super) fn log_path(&self, first: Zxid) -> PathBuf {
        self.logs.join(format!("{LOG}{:x}", first.0))
    }

    pub(super) fn files(&self, directory: &Path, prefix: &str) -> Result<Vec<DataFile>> {
        let data_file = |(name, length): (String, u64)| {
            Some(DataFile {
                zxid: zxid_in_name(&name, prefix)?,
                path: directory.join(name),
                length,
            })
        };
        let listed = self.disk.list(directory).doing("list", directory)?;
        let mut files: Vec<_> = listed.into_iter().filter_map(data_file).collect();
        files.sort_by(|a, b| (a.zxid, &a.path).cmp(&(b.zxid, &b.path)));
        Ok(files)
    }

    /// Creates and locks the directories, and clears away unfinished snapshots of ours.
    pub(super) fn claim(&self) -> Result<Vec<Box<dyn File>>> {
        let mut locks = Vec::new();
        let mut token = [0; 16];
        getrandom::fill(&mut token).expect("the system has randomness");
        for directory in [&self.snapshots, &self.logs] {
            self.ensure(directory)?;
            let path = directory.join("rookery.lock");
            // Two spellings of one directory show in the token that the first visit left.
            if self.read_small(&path)?.is_some_and(|found| found == token) {
                continue;
            }
            let lock = self.disk.open(&path).doing("open", &path)?;
            if !lock.try_lock().doing("lock", &path)? {
                return Err(StorageError::unusable(
                    directory,
                    "another Rookery server is using this directory",
                ));
            }
            lock.write_at(0, &token).doing("write", &path)?;
            locks.push(lock);
        }
        if locks.len() > 1 {
            refuse_strays(self.files(&self.snapshots, LOG)?)?;
            refuse_strays(self.files(&self.logs, SNAPSHOT)?)?;
        }
        for (name, _) in self.disk.list(&self.snapshots).doing("list", &self.snapshots)? {
            if name.starts_with(PARTIAL) {
                self.remove(&self.snapshots.join(name))?;
            }
        }
        Ok(locks)
    }

    fn ensure(&self, directory: &Path) -> Result<()> {
        if !self.config.create_dirs && !self.exists(directory)? {
            let cause = "it is missing, and datadir.autocreate is false";
            return Err(StorageError::unusable(directory, cause));
        }
        self.create_directory(directory)
    }

    pub(super) fn exists(&self, directory: &Path) -> Result<bool> {
        match self.disk.list(directory) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
            listed => listed.map(|_| true).doing("list", directory),
        }
    }

    pub(super) fn create_directory(&self, directory: &Path) -> Result<()> {
        if self.exists(directory)? {
            return Ok(());
        }
        self.create_directory(parent(directory))?;
        tracing::info!("Creating {}", directory.display());
        self.disk.create_directory(directory).doing("create", directory)?;
        self.sync_parent(directory)
    }

    pub(super) fn read_small(&self, path: &Path) -> Result<Option<Vec<u8>>> {
        let mut bytes = Vec::new();
        match self.disk.read(path).and_then(|file| file.take(4096).read_to_end(&mut bytes)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            read => read.map(|_| Some(bytes)).doing("read", path),
        }
    }

    /// Opens a file for writing, with nothing in it.
    pub(super) fn create(&self, path: &Path) -> Result<Box<dyn File>> {
        self.disk
            .open(path)
            .and_then(|file| file.set_length(0).map(|()| file))
            .doing("create", path)
    }

    pub(super) fn write_synced(&self, path: &Path, bytes: &[u8]) -> Result<()> {
        let file = self.create(path)?;
        file.write_at(0, bytes).and_then(|()| file.sync()).doing("write", path)
    }

    /// Durably gives a file new contents. After a crash it has the old or the new.
    pub(super) fn replace(&self, path: &Path, bytes: &[u8]) -> Result<()> {
        let temporary = path.with_added_extension("tmp");
        self.write_synced(&temporary, bytes)?;
        self.rename(&temporary, path)
    }

    /// As [`Self::replace`], with the permissions of `model` from before the first byte is there.
    pub fn replace_like(&self, path: &Path, bytes: &[u8], model: &Path) -> Result<()> {
        let temporary = path.with_added_extension("tmp");
        // One that a crash left may be read-only.
        self.remove(&temporary)?;
        let file = self.create(&temporary)?;
        file.copy_mode(model)
            .and_then(|()| file.write_at(0, bytes))
            .and_then(|()| file.sync())
            .doing("write", &temporary)?;
        self.rename(&temporary, path)
    }

    pub(super) fn rename(&self, from: &Path, to: &Path) -> Result<()> {
        self.disk.rename(from, to).doing("rename", from)?;
        self.sync_parent(to)
    }

    /// Durably removes a file, if it is there.
    pub fn remove(&self, path: &Path) -> Result<()> {
        match self.disk.remove(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            removed => removed.doing("remove", path).and_then(|()| self.sync_parent(path)),
        }
    }

    /// Durably cuts a file to `length`.
    pub(super) fn cut(&self, path: &Path, length: u64) -> Result<()> {
        let file = self.disk.open(path).doing("open", path)?;
        file.set_length(length).and_then(|()| file.sync()).doing("cut", path)
    }

    pub(super) fn sync_file(&self, path: &Path) -> Result<()> {
        self.disk.sync_file(path).doing("sync", path)
    }

    pub(super) fn sync_parent(&self, path: &Path) -> Result<()> {
        self.disk.sync_directory(parent(path)).doing("sync", parent(path))
    }
}

/// The place of the first log that can hold transactions after `zxid`.
pub(super) fn first_needed(logs: &[DataFile], zxid: Zxid) -> usize {
    logs.partition_point(|log| log.zxid <= zxid).saturating_sub(1)
}

pub(super) fn refuse_strays(strays: Vec<DataFile>) -> Result<()> {
    let cause = "logs belong in dataLogDir and snapshots in dataDir; move the files or correct the settings";
    strays.first().map_or(Ok(()), |stray| Err(StorageError::unusable(&stray.path, cause)))
}

pub(super) fn parent(path: &Path) -> &Path {
    path.parent().filter(|parent| *parent != Path::new("")).unwrap_or(Path::new("."))
}

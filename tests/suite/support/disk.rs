//! A file system in memory that knows what has been synced, and can lose the rest.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Cursor, ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use fastrand::Rng;
use parking_lot::{Mutex, MutexGuard};
use rookery::storage::{Disk, File};

const SECTOR: usize = 512;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Harm {
    Flip,
    Zero,
    Truncate,
    Remove,
}

pub const HARMS: [Harm; 4] = [Harm::Flip, Harm::Zero, Harm::Truncate, Harm::Remove];

#[derive(Clone, Default)]
struct Inode {
    cached: Vec<u8>,
    durable: Vec<u8>,
    /// The two agree before this offset.
    clean: usize,
    /// Sectors that a failed sync has dropped. As in Linux, only a new write makes them dirty again.
    forgotten: BTreeSet<usize>,
}

/// One atomic change of names: each gets an inode or goes.
type NameChange = Vec<(PathBuf, Option<usize>)>;

#[derive(Clone, Default)]
struct State {
    directories: BTreeSet<PathBuf>,
    inodes: Vec<Inode>,
    names: BTreeMap<PathBuf, usize>,
    durable_names: BTreeMap<PathBuf, usize>,
    unsynced: Vec<NameChange>,
    /// After this many more changes the process is dead, and each further one fails.
    fuse: Option<usize>,
    /// Handles from before a crash are dead too.
    boot: u64,
    is_nearly_full: bool,
}

#[derive(Clone, Default)]
pub struct SimDisk(Arc<Mutex<State>>);

fn apply(names: &mut BTreeMap<PathBuf, usize>, change: &NameChange) {
    for (path, inode) in change {
        match inode {
            Some(inode) => names.insert(path.clone(), *inode),
            None => names.remove(path),
        };
    }
}

impl State {
    fn rename(&mut self, change: NameChange) {
        apply(&mut self.names, &change);
        self.unsynced.push(change);
    }

    fn find(&self, path: &Path) -> io::Result<usize> {
        self.names.get(path).copied().ok_or(ErrorKind::NotFound.into())
    }
}

impl SimDisk {
    pub fn fail_after(&self, changes: usize) {
        let mut state = self.0.lock();
        state.fuse = Some(state.fuse.map_or(changes, |left| left.min(changes)));
    }

    /// Calls off a failure that has not happened yet.
    pub fn heal(&self) {
        self.0.lock().fuse.take_if(|left| *left > 0);
    }

    pub fn has_failed(&self) -> bool {
        self.0.lock().fuse == Some(0)
    }

    pub fn set_nearly_full(&self, is_nearly_full: bool) {
        self.0.lock().is_nearly_full = is_nearly_full;
    }

    /// The process is gone. What it wrote stays in the cache, still unsynced.
    pub fn kill(&self) {
        let mut state = self.0.lock();
        (state.fuse, state.boot) = (None, state.boot + 1);
    }

    /// Any of the unsynced sectors and changes of name may be lost, in any combination.
    pub fn cut_power(&self, rng: &mut Rng) {
        self.kill();
        let state = &mut *self.0.lock();
        let survival = [0.0, 0.5, 0.9][rng.usize(..3)];
        for change in state.unsynced.drain(..).filter(|_| rng.f64() < survival) {
            apply(&mut state.durable_names, &change);
        }
        state.names = state.durable_names.clone();
        for inode in state.inodes.iter_mut().filter(|inode| inode.cached != inode.durable) {
            if rng.f64() < survival {
                inode.durable.resize(inode.cached.len(), 0);
            }
            for (old, new) in inode.durable.chunks_mut(SECTOR).zip(inode.cached.chunks(SECTOR)) {
                if rng.f64() < survival {
                    old.iter_mut().zip(new).for_each(|(old, new)| *old = *new);
                }
            }
            inode.cached = inode.durable.clone();
            inode.forgotten.clear();
            inode.clean = inode.cached.len();
        }
    }

    pub fn copy(&self) -> Self {
        Self(Arc::new(Mutex::new(self.0.lock().clone())))
    }

    pub fn paths(&self) -> Vec<PathBuf> {
        self.0.lock().names.keys().cloned().collect()
    }

    pub fn contents(&self, path: &Path) -> Vec<u8> {
        let state = self.0.lock();
        state.inodes[state.find(path).unwrap()].cached.clone()
    }

    /// Changes a file behind the server's back.
    pub fn tamper(&self, path: &Path, change: impl FnOnce(&mut Vec<u8>)) {
        let file = self.open(path).unwrap();
        let mut bytes = self.contents(path);
        change(&mut bytes);
        file.set_length(0)
            .and_then(|()| file.write_at(0, &bytes))
            .and_then(|()| file.sync())
            .unwrap();
    }

    /// The files that a server reads, and not those that were set aside.
    pub fn live_paths(&self) -> Vec<PathBuf> {
        self.paths()
            .into_iter()
            .filter(|path| path.parent().unwrap().ends_with("version-2"))
            .collect()
    }

    /// The length of a file without the zeros at its end.
    pub fn used(&self, path: &Path) -> usize {
        self.contents(path).iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1)
    }

    pub fn unmount(&self, directory: &Path) {
        let paths = self.paths().into_iter().filter(|path| path.starts_with(directory));
        paths.for_each(|path| self.harm(&path, Harm::Remove, 0));
        self.0.lock().directories.retain(|path| !path.starts_with(directory));
    }

    pub fn harm(&self, path: &Path, harm: Harm, at: usize) {
        match harm {
            Harm::Flip => self.tamper(path, |bytes| bytes[at] ^= 0x10),
            Harm::Zero => self.tamper(path, |bytes| {
                bytes.iter_mut().skip(at).take(SECTOR).for_each(|it| *it = 0)
            }),
            Harm::Truncate => self.tamper(path, |bytes| bytes.truncate(at)),
            Harm::Remove => self
                .remove(path)
                .and_then(|()| self.sync_directory(path.parent().unwrap()))
                .unwrap(),
        }
    }

    fn for_change(&self) -> io::Result<MutexGuard<'_, State>> {
        let mut state = self.0.lock();
        state.fuse = state.fuse.map(|left| left.saturating_sub(1));
        if state.fuse == Some(0) {
            Err(io::Error::other("the machine has died"))
        } else {
            Ok(state)
        }
    }
}

impl Disk for SimDisk {
    fn list(&self, directory: &Path) -> io::Result<Vec<(String, u64)>> {
        let state = self.0.lock();
        if !state.directories.contains(directory) && directory != Path::new("/") {
            return Err(ErrorKind::NotFound.into());
        }
        let files = state.names.iter().filter(|(path, _)| path.parent() == Some(directory));
        let name = |path: &Path| path.file_name().unwrap().to_str().unwrap().to_owned();
        Ok(files
            .map(|(path, &inode)| (name(path), state.inodes[inode].cached.len() as u64))
            .collect())
    }

    fn create_directory(&self, directory: &Path) -> io::Result<()> {
        self.for_change()?.directories.insert(directory.to_owned());
        Ok(())
    }

    fn sync_directory(&self, directory: &Path) -> io::Result<()> {
        let state = &mut *self.for_change()?;
        for change in
            state.unsynced.extract_if(.., |change| change[0].0.parent() == Some(directory))
        {
            apply(&mut state.durable_names, &change);
        }
        Ok(())
    }

    fn sync_file(&self, file: &Path) -> io::Result<()> {
        self.open(file)?.sync()
    }

    fn read(&self, file: &Path) -> io::Result<Box<dyn Read + Send>> {
        let state = self.0.lock();
        Ok(Box::new(Cursor::new(state.inodes[state.find(file)?].cached.clone())))
    }

    fn open(&self, file: &Path) -> io::Result<Box<dyn File>> {
        let mut state = self.for_change()?;
        let inode = state.find(file).unwrap_or(state.inodes.len());
        if inode == state.inodes.len() {
            state.inodes.push(Inode::default());
            state.rename(vec![(file.to_owned(), Some(inode))]);
        }
        Ok(Box::new(SimFile { disk: self.clone(), inode, boot: state.boot }))
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        let mut state = self.for_change()?;
        let inode = state.find(from)?;
        state.rename(vec![(from.to_owned(), None), (to.to_owned(), Some(inode))]);
        Ok(())
    }

    fn remove(&self, file: &Path) -> io::Result<()> {
        let mut state = self.for_change()?;
        state.find(file)?;
        state.rename(vec![(file.to_owned(), None)]);
        Ok(())
    }

    fn space(&self, _: &Path) -> io::Result<(u64, u64)> {
        Ok((if self.0.lock().is_nearly_full { 5 << 30 } else { 50 << 30 }, 100 << 30))
    }
}

struct SimFile {
    disk: SimDisk,
    inode: usize,
    boot: u64,
}

impl SimFile {
    fn change(&self, change: impl FnOnce(&mut Inode)) -> io::Result<()> {
        let mut state = self.disk.for_change()?;
        assert_eq!(state.boot, self.boot, "a dead process is writing");
        change(&mut state.inodes[self.inode]);
        Ok(())
    }
}

impl File for SimFile {
    fn write_at(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        let (start, end) = (offset as usize, offset as usize + bytes.len());
        self.change(|inode| {
            inode.cached.resize(inode.cached.len().max(end), 0);
            inode.cached[start..end].copy_from_slice(bytes);
            inode.clean = inode.clean.min(start);
            inode
                .forgotten
                .retain(|&sector| (sector + 1) * SECTOR <= start || sector * SECTOR >= end);
        })
    }

    fn set_length(&self, length: u64) -> io::Result<()> {
        self.change(|inode| {
            inode.cached.resize(length as usize, 0);
            inode.clean = inode.clean.min(length as usize);
            inode.forgotten.retain(|&sector| sector * SECTOR < length as usize);
        })
    }

    fn sync(&self) -> io::Result<()> {
        let was_well = !self.disk.has_failed();
        let synced = self.change(|Inode { cached, durable, clean, forgotten }| {
            durable.resize(cached.len(), 0);
            let sectors = durable.chunks_mut(SECTOR).zip(cached.chunks(SECTOR)).enumerate();
            for (_, (old, new)) in
                sectors.skip(*clean / SECTOR).filter(|it| !forgotten.contains(&it.0))
            {
                old.copy_from_slice(new);
            }
            *clean = cached.len();
        });
        if was_well && synced.is_err() {
            let Inode { cached, clean, forgotten, .. } = &mut self.disk.0.lock().inodes[self.inode];
            let dirty = *clean / SECTOR..cached.len().div_ceil(SECTOR);
            forgotten.extend(dirty.filter(|_| *clean < cached.len()));
        }
        synced
    }

    fn try_lock(&self) -> io::Result<bool> {
        Ok(true)
    }
}

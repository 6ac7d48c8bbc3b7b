//! A disk that reads the real one and only pretends to change it, so that the server's own
//! start-up can tell what it would do. It takes no lock.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use rustix::fs::{Access, AtFlags, CWD};

use super::directory::parent;
use super::disk::{Disk, File, OsDisk};

/// Only writes up to this size, at the start of a file, can be read back.
pub(super) const SMALL_FILE: u64 = 4096;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Rights {
    /// A change fails if the system would refuse it to this process.
    Checked,
    Assumed,
}

/// A file as the rehearsal sees it: `head`, then the real file up to `real_length`, then zeros.
#[derive(Clone, Default)]
pub(super) struct Contents {
    pub head: Vec<u8>,
    /// None for a file that the rehearsal made.
    pub real_path: Option<PathBuf>,
    /// Keeps the real file readable after its removal.
    pub held: Option<Arc<fs::File>>,
    pub real_length: u64,
    pub length: u64,
}

#[derive(Clone, Default)]
struct Pretended(Arc<Mutex<Contents>>);

#[derive(Default)]
struct Listing {
    files: BTreeMap<String, Pretended>,
    is_real: bool,
}

/// Changes in a directory that it has no listing of are judged, and then forgotten.
pub(super) struct Rehearsal {
    listings: Mutex<HashMap<PathBuf, Listing>>,
    rights: Rights,
}

impl Rehearsal {
    pub fn new(rights: Rights) -> Self {
        Self { listings: Mutex::default(), rights }
    }

    /// From now on a real directory shows only the files that are [put](Self::put) in it.
    pub fn take_over(&self, directory: &Path) {
        self.listings.lock().entry(one_spelling(directory)).or_default().is_real = true;
    }

    pub fn put(&self, path: &Path, contents: Contents) {
        let file = Pretended(Arc::new(contents.into()));
        self.with_files(path, |files, name| files.insert(name, file));
    }

    fn with_listing<T>(&self, directory: &Path, work: impl FnOnce(&mut Listing) -> T) -> Option<T> {
        self.listings.lock().get_mut(&one_spelling(directory)).map(work)
    }

    fn with_files<T>(
        &self,
        path: &Path,
        work: impl FnOnce(&mut BTreeMap<String, Pretended>, String) -> T,
    ) -> Option<T> {
        let name = path.file_name()?.to_string_lossy().into_owned();
        self.with_listing(parent(path), |listing| work(&mut listing.files, name))
    }

    fn is_pretended(&self, directory: &Path) -> bool {
        self.with_listing(directory, |listing| !listing.is_real).unwrap_or(false)
    }

    fn may(&self, path: &Path, access: Access) -> io::Result<()> {
        if self.rights == Rights::Checked && !self.is_pretended(path) {
            rustix::fs::accessat(CWD, path, access, AtFlags::EACCESS)?;
        }
        Ok(())
    }

    fn may_rename(&self, path: &Path) -> io::Result<()> {
        self.may(parent(path), Access::WRITE_OK | Access::EXEC_OK)
    }

    fn may_create(&self, path: &Path) -> io::Result<()> {
        self.may_rename(path)?;
        let is_full = rustix::fs::statvfs(parent(path)).is_ok_and(|stats| {
            let is_root = rustix::process::geteuid().is_root();
            stats.f_blocks > 0 && (if is_root { stats.f_bfree } else { stats.f_bavail }) == 0
        });
        if is_full && self.rights == Rights::Checked {
            return Err(rustix::io::Errno::NOSPC.into());
        }
        Ok(())
    }
}

impl Disk for Rehearsal {
    fn list(&self, directory: &Path) -> io::Result<Vec<(String, u64)>> {
        let sizes = |listing: &mut Listing| {
            listing.files.iter().map(|(name, file)| (name.clone(), file.0.lock().length)).collect()
        };
        self.with_listing(directory, sizes).map_or_else(|| OsDisk.list(directory), Ok)
    }

    fn create_directory(&self, directory: &Path) -> io::Result<()> {
        // A link to a disk that is not mounted, for one.
        if directory.symlink_metadata().is_ok() {
            return Err(rustix::io::Errno::EXIST.into());
        }
        self.may_create(directory)?;
        self.listings.lock().insert(one_spelling(directory), Listing::default());
        Ok(())
    }

    fn sync_directory(&self, directory: &Path) -> io::Result<()> {
        self.may(directory, Access::READ_OK)
    }

    fn sync_file(&self, _: &Path) -> io::Result<()> {
        Ok(())
    }

    fn read(&self, path: &Path) -> io::Result<Box<dyn Read + Send>> {
        let Some(found) = self.with_files(path, |files, name| files.get(&name).cloned()) else {
            return OsDisk.read(path);
        };
        let Contents { head, real_path, held, real_length, length } =
            found.ok_or(ErrorKind::NotFound)?.0.lock().clone();
        let offset = head.len() as u64;
        let real: Box<dyn Read + Send> = match real_path.filter(|_| real_length > offset) {
            Some(path) => {
                let file = held.map_or_else(|| fs::File::open(path).map(Arc::new), Ok)?;
                Box::new(Shared { file, offset }.take(real_length - offset))
            }
            None => Box::new(io::empty()),
        };
        Ok(Box::new(io::Cursor::new(head).chain(real).chain(io::repeat(0)).take(length)))
    }

    fn open(&self, path: &Path) -> io::Result<Box<dyn File>> {
        let found = self.with_files(path, |files, name| files.get(&name).cloned()).flatten();
        let real_path = found.map_or(Some(path.to_owned()), |file| file.0.lock().real_path.clone());
        match real_path.map(|path| self.may(&path, Access::WRITE_OK)) {
            Some(Err(error)) if error.kind() == ErrorKind::NotFound => self.may_create(path)?,
            verdict => verdict.unwrap_or(Ok(()))?,
        }
        let file = self.with_files(path, |files, name| files.entry(name).or_default().clone());
        Ok(Box::new(file.unwrap_or_default()))
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.may_rename(from).and_then(|()| self.may_rename(to))?;
        if let Some(found) = self.with_files(from, |files, name| files.remove(&name)) {
            let file = found.ok_or(ErrorKind::NotFound)?;
            self.with_files(to, |files, name| files.insert(name, file));
        }
        Ok(())
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        let found = self.with_files(path, |files, name| files.remove(&name).is_some());
        if !found.unwrap_or_else(|| path.exists()) {
            return Err(ErrorKind::NotFound.into());
        }
        self.may_rename(path)
    }

    fn space(&self, directory: &Path) -> io::Result<(u64, u64)> {
        let whole = std::path::absolute(directory)?;
        OsDisk.space(whole.ancestors().find(|path| path.exists()).unwrap_or(directory))
    }
}

impl File for Pretended {
    fn write_at(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        let mut contents = self.0.lock();
        let end = offset + bytes.len() as u64;
        if offset == 0 && end <= SMALL_FILE {
            let overwritten = bytes.len().min(contents.head.len());
            contents.head.splice(..overwritten, bytes.iter().copied());
        }
        contents.length = contents.length.max(end);
        Ok(())
    }

    fn set_length(&self, length: u64) -> io::Result<()> {
        let mut contents = self.0.lock();
        contents.head.truncate(length as usize);
        (contents.real_length, contents.length) = (contents.real_length.min(length), length);
        Ok(())
    }

    fn sync(&self) -> io::Result<()> {
        Ok(())
    }

    fn try_lock(&self) -> io::Result<bool> {
        Ok(true)
    }
}

/// One reader's place in a file that others read too.
struct Shared {
    file: Arc<fs::File>,
    offset: u64,
}

impl Read for Shared {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        self.file.read_at(out, self.offset).inspect(|&count| self.offset += count as u64)
    }
}

/// The same for all spellings of a directory, also of one that does not exist yet.
fn one_spelling(directory: &Path) -> PathBuf {
    directory.canonicalize().unwrap_or_else(|_| match directory.file_name() {
        Some(name) => one_spelling(parent(directory)).join(name),
        None => directory.to_owned(),
    })
}

//! The little that storage asks of a file system, so that a simulated one can stand in.

use std::fs::{self, DirBuilder, OpenOptions};
use std::io::{self, Read};
use std::os::unix::fs::{DirBuilderExt, FileExt, OpenOptionsExt};
use std::path::Path;

pub trait Disk: Send + Sync {
    /// The names and sizes of a directory's files.
    fn list(&self, directory: &Path) -> io::Result<Vec<(String, u64)>>;
    fn create_directory(&self, directory: &Path) -> io::Result<()>;
    /// Makes the creations, renames and removals in a directory durable.
    fn sync_directory(&self, directory: &Path) -> io::Result<()>;
    /// Needs no right to write the file.
    fn sync_file(&self, file: &Path) -> io::Result<()>;
    fn read(&self, file: &Path) -> io::Result<Box<dyn Read + Send>>;
    /// Opens a file for writing, creating it if it is missing.
    fn open(&self, file: &Path) -> io::Result<Box<dyn File>>;
    fn rename(&self, from: &Path, to: &Path) -> io::Result<()>;
    fn remove(&self, file: &Path) -> io::Result<()>;
    /// Free and total bytes.
    fn space(&self, directory: &Path) -> io::Result<(u64, u64)>;
}

pub trait File: Send + Sync {
    fn write_at(&self, offset: u64, bytes: &[u8]) -> io::Result<()>;
    fn set_length(&self, length: u64) -> io::Result<()>;
    fn sync(&self) -> io::Result<()>;
    /// Takes an exclusive lock that ends with the handle. Tells whether it was free.
    fn try_lock(&self) -> io::Result<bool>;
    /// Takes the permissions of `model`, on a disk that has any.
    fn copy_mode(&self, _model: &Path) -> io::Result<()> {
        Ok(())
    }
}

pub struct OsDisk;

impl Disk for OsDisk {
    fn list(&self, directory: &Path) -> io::Result<Vec<(String, u64)>> {
        let mut files = Vec::new();
        for entry in fs::read_dir(directory)? {
            let entry = entry?;
            match (entry.file_name().into_string(), fs::metadata(entry.path())) {
                (Ok(name), Ok(metadata)) if metadata.is_file() => {
                    files.push((name, metadata.len()))
                }
                // A file may be purged or renamed between the two calls.
                (_, Err(error)) if error.kind() != io::ErrorKind::NotFound => return Err(error),
                _ => {}
            }
        }
        Ok(files)
    }

    fn create_directory(&self, directory: &Path) -> io::Result<()> {
        DirBuilder::new().mode(0o750).create(directory)
    }

    fn sync_directory(&self, directory: &Path) -> io::Result<()> {
        fs::File::open(directory)?.sync_all()
    }

    fn sync_file(&self, file: &Path) -> io::Result<()> {
        fs::File::open(file)?.sync_data()
    }

    fn read(&self, file: &Path) -> io::Result<Box<dyn Read + Send>> {
        Ok(Box::new(fs::File::open(file)?))
    }

    fn open(&self, file: &Path) -> io::Result<Box<dyn File>> {
        // These files hold every node and ACL, so they are not for everyone to read.
        Ok(Box::new(
            OpenOptions::new().write(true).create(true).truncate(false).mode(0o640).open(file)?,
        ))
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        fs::rename(from, to)
    }

    fn remove(&self, file: &Path) -> io::Result<()> {
        fs::remove_file(file)
    }

    fn space(&self, directory: &Path) -> io::Result<(u64, u64)> {
        let stats = rustix::fs::statvfs(directory)?;
        Ok((stats.f_bavail * stats.f_frsize, stats.f_blocks * stats.f_frsize))
    }
}

impl File for fs::File {
    fn write_at(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        self.write_all_at(bytes, offset)
    }

    fn set_length(&self, length: u64) -> io::Result<()> {
        self.set_len(length)
    }

    fn sync(&self) -> io::Result<()> {
        self.sync_data()
    }

    fn copy_mode(&self, model: &Path) -> io::Result<()> {
        self.set_permissions(fs::metadata(model)?.permissions())
    }

    fn try_lock(&self) -> io::Result<bool> {
        match fs::File::try_lock(self) {
            Ok(()) => Ok(true),
            Err(fs::TryLockError::WouldBlock) => Ok(false),
            Err(fs::TryLockError::Error(error)) => Err(error),
        }
    }
}

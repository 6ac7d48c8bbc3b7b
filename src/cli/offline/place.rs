//! From a command's arguments to the settings under which it reads files.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};

use crate::config::{self, Config, Flags, Source};
use crate::storage::{Directory, FILES, LOG, OsDisk, Rebuild, Rights, SNAPSHOT};

/// A server's directories.
#[derive(clap::Args)]
pub struct Place {
    /// A zoo.cfg or a .toml file, or the dataDir
    #[arg(value_name = "FILE|DATA_DIR")]
    source: PathBuf,
    /// The dataLogDir, if the logs are not in DATA_DIR
    log_dir: Option<PathBuf>,
    /// A setting as a Java system property, such as -Djute.maxbuffer=8388608
    #[arg(short = 'D', value_name = "NAME=VALUE")]
    defines: Vec<String>,
}

impl Place {
    /// Creates directories that were named and are missing. A name with an extension is a file's.
    pub fn create(&self) -> Result<()> {
        let named = Some(&self.source).filter(|path| path.extension().is_none());
        named.into_iter().chain(&self.log_dir).try_for_each(|path| {
            std::fs::create_dir_all(path)
                .with_context(|| format!("cannot create {}", path.display()))
        })
    }

    pub fn config(&self) -> Result<Config> {
        let flags = Flags::collect(&self.defines, |name| std::env::var(name).ok());
        if !is_directory(&self.source)? {
            ensure!(self.log_dir.is_none(), "a configuration file takes no LOG_DIR after it");
            let name = self.source.file_name().unwrap_or_default().to_string_lossy();
            if name.starts_with(LOG) || name.starts_with(SNAPSHOT) {
                bail!("{} is one file of a data directory; name the directory", name);
            }
            return Ok(config::load(Source::File(self.source.clone()), &flags)?.config);
        }
        let mut config = config::load(Source::Defaults, &flags)?.config;
        config.storage.data_dir = above_files(&self.source)?;
        config.storage.log_dir = above_files(self.log_dir.as_ref().unwrap_or(&self.source))?;
        Ok(config)
    }
}

/// Whether a server has ever used these directories, which must exist.
pub fn has_files(config: &Config) -> Result<bool> {
    let directories = [&config.storage.data_dir, &config.storage.log_dir];
    directories.iter().try_for_each(|directory| is_directory(directory).map(drop))?;
    Ok(directories.iter().any(|directory| !matches!(directory.join(FILES).try_exists(), Ok(false))))
}

/// A still picture, on which the server's own start-up can run.
pub fn frozen(config: &Config) -> Directory {
    with_role(Directory::frozen(config, Rights::Assumed), config)
}

/// Locks the directories against a server.
pub fn for_rebuilding(config: &Config) -> Result<Rebuild> {
    let files = config.storage.data_dir.join(FILES);
    if let Ok(found) = files.metadata().or_else(|_| config.storage.data_dir.metadata()) {
        ensure!(
            !rustix::process::geteuid().is_root() || found.uid() == 0,
            "{} is not root's, so its server could not read new files; run this as its owner",
            config.storage.data_dir.display()
        );
    }
    Ok(Rebuild::begin(with_role(Directory::new(Arc::new(OsDisk), config), config))?)
}

fn with_role(directory: Directory, config: &Config) -> Directory {
    if config.file.is_none() { directory.with_role_from_files() } else { directory }
}

pub fn has_history(directory: &Directory) -> Result<bool> {
    Ok(directory.snapshot_files()?.len() + directory.log_files()?.len() > 0)
}

/// As [`frozen`], for a directory that must hold something.
pub fn frozen_history(config: &Config) -> Result<Directory> {
    let (directory, name) = (frozen(config), config.storage.data_dir.display());
    ensure!(has_history(&directory)?, "{name} holds no snapshot and no log");
    Ok(directory)
}

/// The history to copy from: that of a configuration file, of a directory that has all of it, or
/// one that was set aside.
pub fn source(path: &Path) -> Result<Directory> {
    let config = Place { source: path.to_owned(), log_dir: None, defines: Vec::new() }.config()?;
    if Directory::is_aside(path) {
        let aside = Directory::frozen_aside(path, &config)?;
        ensure!(has_history(&aside)?, "{} holds no snapshot and no log", path.display());
        return Ok(aside);
    }
    let (directory, name) = (frozen_history(&config)?, config.storage.data_dir.display());
    ensure!(!directory.is_unproven()?, "{name} is that of a member with no history; use another");
    ensure!(
        config.file.is_some() || directory.has_logs_or_mark()?,
        "{name} has no logs; if there is a dataLogDir, name the server's zoo.cfg instead"
    );
    Ok(directory)
}

fn is_directory(path: &Path) -> Result<bool> {
    Ok(path.metadata().with_context(|| format!("cannot read {}", path.display()))?.is_dir())
}

/// People name `version-2` as often as the directory above it.
fn above_files(directory: &Path) -> Result<PathBuf> {
    ensure!(is_directory(directory)?, "{} is not a directory", directory.display());
    let whole = std::path::absolute(directory)?;
    let parent = whole.parent().filter(|_| whole.ends_with(FILES) && !whole.join(FILES).exists());
    Ok(parent.unwrap_or(directory).to_owned())
}

//! From a command's arguments to the settings under which it reads files.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use crate::config::{self, Config, Flags, Source};

const FILES: &str = "version-2";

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
    pub fn config(&self) -> Result<Config> {
        let flags = Flags::collect(&self.defines, |name| std::env::var(name).ok());
        if !is_directory(&self.source)? {
            ensure!(self.log_dir.is_none(), "a configuration file takes no LOG_DIR after it");
            let name = self.source.file_name().unwrap_or_default().to_string_lossy();
            if name.starts_with("log.") || name.starts_with("snapshot.") {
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

/// Lifts the limit on a node's size, for commands that cannot know the server's `jute.maxbuffer`.
pub fn for_any_node_size(mut config: Config) -> Config {
    config.data.max_record = config.data.max_record.max(128 << 20);
    config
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

//! Plans the changes to the configuration files that record a new membership.

use std::path::{Path, PathBuf};
use std::{fmt, fs, io};

use super::Membership;
use super::text::{is_member_key, parse_version};
use crate::config::syntax;

/// To be carried out atomically and durably, in the order planned.
#[derive(Clone, PartialEq, Eq)]
pub enum FileChange {
    Write(PathBuf, Vec<u8>),
    /// The file need not exist.
    Remove(PathBuf),
}

/// Leaves out the contents, since a static file may hold secrets.
impl fmt::Debug for FileChange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Write(file, bytes) => write!(f, "Write({file:?}, {} bytes)", bytes.len()),
            Self::Remove(file) => write!(f, "Remove({file:?})"),
        }
    }
}

/// The default, for a server without a file or without `reconfigEnabled`, plans nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct MembershipFiles {
    static_file: Option<PathBuf>,
    lists_members: bool,
}

impl MembershipFiles {
    pub(in crate::config) fn new(absolute_static_file: PathBuf, lists_members: bool) -> Self {
        Self { static_file: Some(absolute_static_file), lists_members }
    }

    pub(in crate::config) fn next(&self) -> Option<PathBuf> {
        self.static_file.as_deref().map(next_file)
    }

    /// Keeps a copy of the operator's own file, which the first activation will rewrite.
    pub fn at_start(&self) -> io::Result<Vec<FileChange>> {
        let Some(file) = self.static_file.as_deref().filter(|_| self.lists_members) else {
            return Ok(Vec::new());
        };
        Ok(vec![FileChange::Write(file.with_added_extension("bak"), fs::read(file)?)])
    }

    /// Records a proposed membership, or that there is none.
    pub fn propose(&self, pending: Option<&Membership>) -> Vec<FileChange> {
        let change = self.next().map(|file| match pending {
            Some(pending) => FileChange::Write(file, dynamic_text(pending, true)),
            None => FileChange::Remove(file),
        });
        change.into_iter().collect()
    }

    /// Makes `membership` the one to start from, and drops any proposal.
    ///
    /// Replacing the static file is the step that counts, so a crash leaves the old or the new.
    pub fn activate(&self, membership: &Membership, my_id: i64) -> io::Result<Vec<FileChange>> {
        let Some(file) = &self.static_file else {
            return Ok(Vec::new());
        };
        let dynamic_file = file.with_added_extension(format!("dynamic.{:x}", membership.version));
        let line_has_client = membership.member(my_id).is_some_and(|me| me.client.is_some());
        let static_text = static_text(file, &dynamic_file, line_has_client)?;
        Ok(vec![
            FileChange::Write(dynamic_file, dynamic_text(membership, false)),
            FileChange::Write(file.clone(), static_text.into_bytes()),
            FileChange::Remove(next_file(file)),
        ])
    }
}

/// The hex after the last dot of a dynamic file's name, or 0.
pub(in crate::config) fn version_in_name(name: &str) -> i64 {
    name.rsplit_once('.').and_then(|(_, hex)| parse_version(hex)).unwrap_or(0)
}

fn next_file(static_file: &Path) -> PathBuf {
    static_file.with_added_extension("dynamic.next")
}

fn dynamic_text(membership: &Membership, with_version: bool) -> Vec<u8> {
    let mut lines = membership.lines();
    lines.extend(with_version.then(|| membership.version_line()));
    lines.sort();
    lines.join("\n").into_bytes()
}

/// The static file without what the dynamic file now says, and with that file's name last.
fn static_text(file: &Path, dynamic_file: &Path, line_has_client: bool) -> io::Result<String> {
    const POINTER: &str = "dynamicConfigFile";
    let stays = |key: &str| match key {
        POINTER | "peerType" | "version" => false,
        "clientPort" | "clientPortAddress" => !line_has_client,
        _ => !is_member_key(key),
    };
    let dynamic_file = dynamic_file.to_str().ok_or_else(|| {
        io::Error::other(format!("{}: the path is not UTF-8", dynamic_file.display()))
    })?;

    if syntax::is_toml(file) {
        let values = syntax::read_toml(file).map_err(io::Error::other)?;
        let pairs = values.into_iter().filter(|it| stays(&it.key)).map(|it| (it.key, it.value));
        let pairs = pairs.chain([(POINTER.to_owned(), dynamic_file.into())]);
        Ok(pairs.map(|pair| toml::Table::from_iter([pair]).to_string()).collect())
    } else {
        let entries = syntax::read_properties(file).map_err(io::Error::other)?;
        let pairs = entries.iter().map(|entry| (entry.key.as_str(), entry.value.as_str()));
        let pairs = pairs.filter(|(key, _)| stays(key)).chain([(POINTER, dynamic_file)]);
        Ok(pairs.map(|(key, value)| syntax::property_line(key, value)).collect())
    }
}

//! The image of a database, which is the body of a snapshot and of a SNAP: the sessions, the ACL
//! table, the nodes with parents first, and the path `/` as the end. Here it is read.

use std::collections::BTreeMap;

use hashbrown::HashMap;

use super::nodes::{NodeId, ROOT_ID};
use super::owner::Owners;
use super::{Acl, Database, Tree};
use crate::jute::{Malformed, Nullable, records, take_next};
use crate::proto::path::{self, Quoted};
use crate::proto::{AclList, SessionId, SessionTimeout, StoredStat, Zxid, perm};

/// The ACL key that needs no entry in the table.
const OPEN_KEY: i64 = -1;

records! {
    AclRecord<'a> { key: i64, acl: AclList<'a> }
    /// The root's path is empty.
    NodeRecord<'a> { path: &'a [u8], data: Nullable<'a>, acl_key: i64, stat: StoredStat }
}

pub enum ImagePart<'a> {
    Session(SessionTimeout),
    Acl(AclRecord<'a>),
    Node(NodeRecord<'a>),
}

#[derive(Debug, thiserror::Error)]
pub enum ImageError {
    #[error("a record is malformed or longer than the limit that jute.maxbuffer sets")]
    Malformed,
    #[error("node {} comes twice, or before its parent", Quoted(.0))]
    OutOfOrder(Vec<u8>),
}

impl From<Malformed> for ImageError {
    fn from(_: Malformed) -> Self {
        Self::Malformed
    }
}

#[derive(Clone, Copy)]
enum Section {
    SessionCount,
    Sessions(i32),
    AclCount,
    Acls(i32),
    Nodes,
    Finished,
}

/// Cuts an image into its parts as the bytes arrive.
pub struct ImageReader {
    section: Section,
    record_limit: usize,
}

impl ImageReader {
    pub fn new(field_limit: usize) -> Self {
        // A path and data may each be as long as the limit.
        Self { section: Section::SessionCount, record_limit: field_limit.saturating_mul(2) }
    }

    pub fn is_finished(&self) -> bool {
        matches!(self.section, Section::Finished)
    }

    /// Takes one part off `input`. Gives none at the end, or when more bytes must come first.
    pub fn next<'a>(&mut self, input: &mut &'a [u8]) -> Result<Option<ImagePart<'a>>, Malformed> {
        const END: &[u8] = b"\0\0\0\x01/";
        let limit = self.record_limit;
        loop {
            self.section = match self.section {
                Section::SessionCount | Section::AclCount => {
                    let Some(count) = take_next(input, limit)? else { return Ok(None) };
                    match self.section {
                        Section::SessionCount => Section::Sessions(count),
                        _ => Section::Acls(count),
                    }
                }
                Section::Sessions(..=0) => Section::AclCount,
                Section::Acls(..=0) => Section::Nodes,
                Section::Sessions(left) => {
                    let part = take_next(input, limit)?.map(ImagePart::Session);
                    self.section = Section::Sessions(left - i32::from(part.is_some()));
                    return Ok(part);
                }
                Section::Acls(left) => {
                    let part = take_next(input, limit)?.map(ImagePart::Acl);
                    self.section = Section::Acls(left - i32::from(part.is_some()));
                    return Ok(part);
                }
                Section::Nodes if input.starts_with(END) => {
                    *input = &input[END.len()..];
                    Section::Finished
                }
                Section::Nodes => return Ok(take_next(input, limit)?.map(ImagePart::Node)),
                Section::Finished => return Ok(None),
            };
        }
    }
}

/// Builds a database from the parts of an image.
pub struct ImageLoader {
    tree: Tree,
    sessions: BTreeMap<SessionId, i32>,
    acls: HashMap<i64, Acl>,
    /// Stands in for a key that the table lacks, until replay brings the node's real ACL.
    unknown_acl: Acl,
    /// Siblings mostly come together.
    last_parent: (Vec<u8>, NodeId),
    highest_zxid: Zxid,
}

impl ImageLoader {
    pub fn new(owners: Owners) -> Self {
        Self {
            tree: Tree::bare(owners),
            sessions: BTreeMap::new(),
            acls: HashMap::from([(OPEN_KEY, Acl::for_anyone(perm::ALL))]),
            unknown_acl: Acl::for_anyone(0),
            last_parent: (path::ROOT.to_vec(), ROOT_ID),
            highest_zxid: Zxid::ZERO,
        }
    }

    pub fn add(&mut self, part: ImagePart) -> Result<(), ImageError> {
        match part {
            ImagePart::Session(entry) => {
                self.sessions.insert(entry.session, entry.timeout_ms);
            }
            ImagePart::Acl(entry) => drop(self.acls.insert(entry.key, Acl::new(entry.acl))),
            ImagePart::Node(node) => {
                let mut place = self.place(node.path);
                if place.is_none() && self.tree.node_count() > 0 {
                    self.index_new(false)?;
                    place = self.place(node.path);
                }
                let parent = place.ok_or_else(|| ImageError::OutOfOrder(node.path.to_vec()))?;
                let acl = self.acls.get(&node.acl_key).unwrap_or(&self.unknown_acl);
                self.tree.insert(parent, node.path, node.data, acl.list(), &node.stat);
                // The configuration's mzxid is its version, which need not be in the history.
                if node.path != path::CONFIG {
                    self.highest_zxid = self.highest_zxid.max(node.stat.mzxid).max(node.stat.pzxid);
                }
            }
        }
        Ok(())
    }

    /// The parent under which `path` goes, which for the root is none.
    fn place(&mut self, path: &[u8]) -> Option<Option<NodeId>> {
        if self.tree.node_count() == 0 {
            return path.is_empty().then_some(None);
        }
        let (parent_path, name) = path::split(path)?;
        if self.last_parent.0 != parent_path {
            self.last_parent.1 = self.tree.nodes.find(parent_path)?;
            parent_path.clone_into(&mut self.last_parent.0);
        }
        (!name.is_empty() && !path.starts_with(b"//")).then_some(Some(self.last_parent.1))
    }

    fn index_new(&mut self, is_last_time: bool) -> Result<(), ImageError> {
        let indexed = self.tree.nodes.index_new(is_last_time);
        indexed.map_err(|twin| ImageError::OutOfOrder(self.tree.node(twin).path()))
    }

    /// `start` is the zxid at which the image was begun.
    pub fn finish(mut self, start: Zxid) -> Result<Database, ImageError> {
        if self.tree.node_count() == 0 {
            return Err(ImageError::Malformed);
        }
        self.index_new(true)?;
        self.tree.restore_quotas();
        let mut database = Database::with(self.tree, self.sessions);
        database.last_zxid = start;
        database.fuzzy_until = start.max(self.highest_zxid);
        Ok(database)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Config;

    fn load(paths: &[String]) -> Result<Database, ImageError> {
        let mut loader = ImageLoader::new(Owners::new(&Config::default()));
        for path in std::iter::once("").chain(paths.iter().map(String::as_str)) {
            let (path, stat) = (path.as_bytes(), StoredStat::default());
            loader.add(ImagePart::Node(NodeRecord {
                path,
                data: None,
                acl_key: OPEN_KEY,
                stat,
            }))?;
        }
        loader.finish(Zxid::ZERO)
    }

    #[test]
    fn every_node_can_be_found_and_a_twin_or_an_orphan_is_refused() {
        let mut paths: Vec<_> =
            (0..20_000).flat_map(|n| [format!("/{n}"), format!("/{}/{n}", n / 2)]).collect();
        let tree = load(&paths).unwrap().tree;
        assert!(
            paths.iter().all(|path| tree.get(path.as_bytes()).unwrap().path() == path.as_bytes())
        );
        for bad in ["/7/14", "/none/x"] {
            paths.push(bad.into());
            assert!(
                matches!(load(&paths), Err(ImageError::OutOfOrder(path)) if path == bad.as_bytes())
            );
            paths.pop();
        }
    }
}

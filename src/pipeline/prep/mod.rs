//! The prep stage: checks a write against the tree and the writes before it, and makes the
//! transaction. A write that is refused becomes an error transaction and changes nothing.

mod checks;
mod overlay;

use std::sync::Arc;

use hashbrown::HashSet;

use super::Shared;
use crate::auth::{IdList, Verdicts};
use crate::config::DataConfig;
use crate::jute::{Jute, write_list, write_sized};
use crate::proto::client::NodeWrite;
use crate::proto::multi::Multi;
use crate::proto::txn::{DIGEST_VERSION, SubTxn, Txn, TxnArena, TxnDigest, TxnHeader};
use crate::proto::{ErrorCode, StoredStat, op, path};
use crate::rate_limit::warn_rarely;
use crate::tree::{Database, Tree, owner};
use checks::Checks;
use overlay::Overlay;

/// More than a transaction's header, a list's count and a digest take together.
const OVERHEAD: usize = 64;

/// What the session table says of a writer.
#[derive(Clone, Copy, Debug)]
pub struct Standing {
    pub as_writer: Result<(), ErrorCode>,
    /// Only a global session may own ephemeral nodes.
    pub as_owner: Result<(), ErrorCode>,
}

/// Who writes, and as which transaction.
#[derive(Clone, Copy)]
pub struct Origin<'a> {
    pub header: TxnHeader,
    pub ids: IdList<'a>,
    pub standing: Standing,
}

pub struct Prep {
    shared: Arc<Shared>,
    overlay: Overlay,
    encoded: Vec<u8>,
    arena: TxnArena,
    acl_scratch: Vec<u8>,
    verdicts: Verdicts,
}

impl Prep {
    /// The database must have applied every transaction so far.
    pub fn new(shared: Arc<Shared>, database: &Database) -> Self {
        Self {
            shared,
            overlay: Overlay::new(&database.tree),
            encoded: Vec::new(),
            arena: TxnArena::default(),
            acl_scratch: Vec::new(),
            verdicts: Verdicts::default(),
        }
    }

    /// Any write but a reconfig. `body` is the request after its header.
    #[inline]
    pub fn write(&mut self, database: &Database, origin: Origin, body: &[u8]) -> Txn {
        self.transact(database, origin, |checks, out| match origin.header.op {
            op::MULTI => multi(checks, &Multi::decode(body)?, out),
            op::CREATE_SESSION => {
                i32::decode(body).map(|timeout_ms| timeout_ms.write(out)).map_err(Into::into)
            }
            op::CLOSE_SESSION => {
                close_session(checks, out);
                Ok(())
            }
            op::CHECK | op::DELETE_CONTAINER => Err(ErrorCode::UNIMPLEMENTED),
            op => checks
                .write(&NodeWrite::parse(op, body).map_err(|_| ErrorCode::MARSHALLING)?.1, out),
        })
    }

    /// `members` is the text of the new configuration, or why there can be none.
    pub fn reconfig(
        &mut self,
        database: &Database,
        origin: Origin,
        members: Result<&[u8], ErrorCode>,
    ) -> Txn {
        self.transact(database, origin, |checks, out| checks.set_config(members?, out))
    }

    /// Containers and TTL nodes that are due for deletion, counting the writes under way.
    pub fn reapable(&self, tree: &Tree, wall_ms: i64, limit: usize) -> Vec<Vec<u8>> {
        let is_due = |stat: &StoredStat, children| {
            children == 0 && is_spent(tree, &self.shared.config.data, stat, wall_ms)
        };
        let applied = tree
            .containers_and_ttl_nodes()
            .filter(|node| is_due(&node.stored_stat(), node.child_count()));
        let is_still_due = |path: &Vec<u8>| {
            self.overlay.get(tree, path).is_some_and(|node| is_due(&node.stat, node.children))
        };
        applied.map(|node| node.path()).filter(is_still_due).take(limit).collect()
    }

    /// Deletes a node that [`Prep::reapable`] has just named.
    pub fn reap(&mut self, database: &Database, origin: Origin, path: &[u8]) -> Txn {
        self.transact(database, origin, |checks, out| {
            let node = checks.overlay.get(checks.tree, path).ok_or(ErrorCode::NO_NODE)?;
            checks.overlay.delete(checks.tree, path, &node);
            path.write(out);
            Ok(())
        })
    }

    #[inline]
    fn transact(
        &mut self,
        database: &Database,
        Origin { mut header, ids, standing }: Origin,
        body: impl FnOnce(&mut Checks, &mut Vec<u8>) -> Result<(), ErrorCode>,
    ) -> Txn {
        let Self { shared, overlay, encoded, arena, acl_scratch, verdicts } = self;
        overlay.begin(header.zxid, database.last_zxid);
        encoded.clear();
        header.write(encoded);
        let mut checks = Checks {
            shared,
            tree: &database.tree,
            overlay,
            header,
            ids,
            verdicts,
            standing,
            acl_scratch,
        };
        // Learners would give up their own trees for one whose digests they cannot match.
        let is_suspect = database.diverged_after.is_some() && shared.config.ensemble.is_some();
        match body(&mut checks, encoded)
            .and_then(|()| within_record_limit(&shared.config.data, encoded))
        {
            Ok(()) if shared.config.data.digest && !is_suspect => {
                TxnDigest { version: DIGEST_VERSION, tree: overlay.digest() }.write(encoded)
            }
            Ok(()) => {}
            Err(error) => {
                overlay.roll_back();
                encoded.clear();
                header.op = op::ERROR;
                header.write(encoded);
                error.write(encoded);
            }
        }
        arena.encoded(header, encoded)
    }
}

/// A longer record would stop every Java server that reads it.
#[inline]
fn within_record_limit(data: &DataConfig, encoded: &[u8]) -> Result<(), ErrorCode> {
    if encoded.len() + OVERHEAD <= data.max_record {
        return Ok(());
    }
    warn_rarely!(
        "Refused a write whose transaction would pass the limit of {} bytes",
        data.max_record
    );
    Err(ErrorCode::BAD_ARGUMENTS)
}

fn multi(checks: &mut Checks, multi: &Multi, out: &mut Vec<u8>) -> Result<(), ErrorCode> {
    if !multi.reads.is_empty() || multi.writes.iter().any(|write| write.path().is_none()) {
        return Err(ErrorCode::MARSHALLING);
    }
    checks.tree.warm(multi.writes.iter().filter_map(NodeWrite::path));
    let start = out.len();
    (multi.writes.len() as i32).write(out);
    for (position, write) in multi.writes.iter().enumerate() {
        write.op().write(out);
        let checked = write_sized(out, |out| checks.write(write, out));
        let Err(error) =
            checked.and_then(|()| within_record_limit(&checks.shared.config.data, out))
        else {
            continue;
        };
        if error == ErrorCode::MARSHALLING {
            return Err(error);
        }
        checks.overlay.roll_back();
        out.truncate(start);
        let codes =
            [ErrorCode::OK, error, ErrorCode::RUNTIME_INCONSISTENCY].map(|code| code.to_bytes());
        let part = |other: usize| SubTxn {
            op: op::ERROR,
            body: &codes[(other.cmp(&position) as isize + 1) as usize],
        };
        write_list(out, (0..multi.writes.len()).map(part));
        break;
    }
    Ok(())
}

fn close_session(checks: &mut Checks, out: &mut Vec<u8>) {
    let (tree, session) = (checks.tree, checks.header.session);
    let mut paths = checks.overlay.take_possible_ephemerals(tree, session);
    paths.retain(|path| {
        let owned = checks.overlay.get(tree, path).filter(|node| node.stat.owner == session);
        owned.map(|node| checks.overlay.delete(tree, path, &node)).is_some()
    });
    let data = &checks.shared.config.data;
    if !data.close_session_paths {
        return;
    }
    let mut room = data.max_frame.saturating_sub(OVERHEAD);
    if paths.iter().map(|path| 4 + path.len()).sum::<usize>() > room {
        // Apply finds the nodes that are not listed. The list matters only to replay, where
        // one path for each parent is enough to move that parent's pzxid.
        let mut parents = HashSet::new();
        paths.sort_by_cached_key(|path| {
            !parents.insert(path::split(path).map(|(parent, _)| parent.to_vec()))
        });
    }
    let fits =
        |path: &&overlay::Path| room.checked_sub(4 + path.len()).map(|left| room = left).is_some();
    write_list(out, paths.iter().filter(fits).map(|path| &path[..]));
}

/// Whether a container or TTL node has served its purpose, given that it has no children.
fn is_spent(tree: &Tree, data: &DataConfig, stat: &StoredStat, wall_ms: i64) -> bool {
    let idle_ms = wall_ms.saturating_sub(stat.mtime);
    match stat.owner {
        owner::CONTAINER => {
            stat.cversion > 0
                || (data.unused_container_ms > 0 && idle_ms > data.unused_container_ms as i64)
        }
        owner => tree.owners().ttl_ms(owner).is_some_and(|ttl_ms| ttl_ms > 0 && idle_ms > ttl_ms),
    }
}

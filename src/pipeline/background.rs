//! Disk work that no request waits for. None of it is fatal when it fails.

use std::ops::{ControlFlow, RangeInclusive};
use std::sync::Arc;

use super::Shared;
use crate::metrics::{self, Count};
use crate::proto::Zxid;
use crate::proto::txn::Txn;
use crate::storage::{Directory, Result, SnapshotWriter, UnpublishedSnapshot};

pub enum Task {
    Snapshot {
        is_exact: bool,
        writer: Option<Box<SnapshotWriter>>,
    },
    /// `token` comes back with the result.
    ReadHistory {
        token: u64,
        span: RangeInclusive<Zxid>,
        budget: usize,
    },
    Purge {
        needed_after: Option<Zxid>,
    },
}

pub enum TaskResult {
    Snapshot(Option<UnpublishedSnapshot>),
    History { token: u64, txns: Option<Vec<Txn>> },
    Purged,
}

impl Task {
    /// Does the next piece. A snapshot holds the tree only while it gathers `slice_bytes`.
    pub fn step(
        &mut self,
        shared: &Shared,
        directory: &Arc<Directory>,
        slice_bytes: usize,
    ) -> ControlFlow<TaskResult> {
        ControlFlow::Break(match self {
            Self::Snapshot { is_exact, writer } => {
                match logged(snapshot_slice(writer, *is_exact, shared, directory, slice_bytes)) {
                    Some(ControlFlow::Continue(())) => return ControlFlow::Continue(()),
                    finished => {
                        TaskResult::Snapshot(finished.and_then(ControlFlow::break_value).flatten())
                    }
                }
            }
            Self::ReadHistory { token, span, budget } => TaskResult::History {
                token: *token,
                txns: logged(directory.read_history(span.clone(), *budget)).flatten(),
            },
            Self::Purge { needed_after } => {
                logged(directory.purge(*needed_after));
                TaskResult::Purged
            }
        })
    }
}

fn snapshot_slice(
    slot: &mut Option<Box<SnapshotWriter>>,
    is_exact: bool,
    shared: &Shared,
    directory: &Arc<Directory>,
    slice_bytes: usize,
) -> Result<ControlFlow<Option<UnpublishedSnapshot>>> {
    let create = if is_exact { SnapshotWriter::create_exact } else { SnapshotWriter::create };
    let mut writer = slot.take().map_or_else(|| create(directory).map(Box::new), Ok)?;
    let gathered = writer.gather(&shared.state.read().database, slice_bytes);
    if gathered.is_err() {
        return Ok(ControlFlow::Break(None));
    }
    if writer.write()? {
        return Ok(ControlFlow::Break(Some(writer.into_snapshot())));
    }
    *slot = Some(writer);
    Ok(ControlFlow::Continue(()))
}

fn logged<T>(result: Result<T>) -> Option<T> {
    let report = |error: &_| {
        metrics::count(Count::UnrecoverableErrors);
        tracing::error!("Background work failed: {error}");
    };
    result.inspect_err(report).ok()
}

//! The `snapshot` and `restore` commands.

use std::io::{self, Read};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use bytes::Bytes;
use http_body_util::BodyExt;
use http_body_util::channel::{Channel, Sender};
use hyper::body::Incoming;
use hyper::{StatusCode, header};
use serde_json::json;
use tokio::sync::{Mutex, MutexGuard, oneshot};
use tokio::task::block_in_place;

use super::reply::{self, Refusal, Reply};
use super::{Site, probes};
use crate::admin::{Server, envelope};
use crate::metrics::{self, Count, Sample};
use crate::storage::{Restoration, StorageError, Upload};
use crate::tree::Database;
use crate::zab::Mode;

const CHUNK: u64 = 256 * 1024;

/// When each last succeeded. The lock is held while one is under way.
#[derive(Default)]
pub struct Limits {
    snapshot: Mutex<Option<Instant>>,
    restore: Mutex<Option<Instant>>,
}

fn take_turn(
    limit: &Mutex<Option<Instant>>,
    interval: Duration,
    refusals: Count,
) -> Result<MutexGuard<'_, Option<Instant>>, Refusal> {
    let turn =
        limit.try_lock().ok().filter(|last| last.is_none_or(|last| last.elapsed() >= interval));
    turn.ok_or_else(|| {
        metrics::count(refusals);
        Refusal::new(StatusCode::TOO_MANY_REQUESTS, format!("one is allowed every {interval:?}"))
    })
}

fn require(is_enabled: bool, key: &str) -> Result<(), Refusal> {
    let refusal = || Refusal::new(StatusCode::SERVICE_UNAVAILABLE, format!("{key} is false"));
    is_enabled.then_some(()).ok_or_else(refusal)
}

fn failure(cause: impl ToString) -> Refusal {
    Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, cause)
}

pub async fn snapshot(site: &Site, streams: bool) -> Result<Reply, Refusal> {
    require(site.config().allows_snapshot, "admin.snapshot.enabled")?;
    // ZooKeeper reads the setting as microseconds here, and backup jobs rely on the outcome.
    let interval = Duration::from_micros(site.config().rate_limit_ms);
    let mut turn = take_turn(&site.limits.snapshot, interval, Count::SnapshotsRateLimited)?;
    let (sender, written) = oneshot::channel();
    site.console.hub.turn().take_exact_snapshot(Box::new(|path| drop(sender.send(path))));
    let path = written.await.map_err(|_| failure("no snapshot could be taken; the log says why"));
    let reply = path.and_then(|path| send(path, streams).map_err(failure));
    *turn = Some(Instant::now());
    reply.inspect_err(|_| metrics::count(Count::SnapshotErrors))
}

fn send(path: PathBuf, streams: bool) -> io::Result<Reply> {
    let file = std::fs::File::open(&path)?;
    let size = file.metadata()?.len();
    let mut reply = if streams {
        let (sender, body) = Channel::new(2);
        tokio::spawn(stream(file, sender));
        let mut reply = reply::with_body(StatusCode::OK, "application/octet-stream", body.boxed());
        reply.headers_mut().insert(header::CONTENT_LENGTH, size.into());
        reply
    } else {
        reply::json(StatusCode::OK, &envelope("snapshot", json!({})))
    };
    let zxid = format!("0x{}", path.extension().unwrap_or_default().display());
    reply.headers_mut().insert("last_zxid", zxid.parse().map_err(io::Error::other)?);
    reply.headers_mut().insert("snapshot_size", size.into());
    Ok(reply)
}

async fn stream(file: std::fs::File, mut body: Sender<Bytes, io::Error>) {
    loop {
        let mut chunk = Vec::with_capacity(CHUNK as usize);
        match block_in_place(|| (&file).take(CHUNK).read_to_end(&mut chunk)) {
            Err(error) => return body.abort(error),
            Ok(1..) if body.send_data(chunk.into()).await.is_ok() => {}
            Ok(_) => return,
        }
    }
}

pub async fn restore(site: &Site, body: Incoming) -> Result<Reply, Refusal> {
    require(site.config().allows_restore, "admin.restore.enabled")?;
    let interval = Duration::from_millis(site.config().rate_limit_ms);
    let mut turn = take_turn(&site.limits.restore, interval, Count::RestoresRateLimited)?;
    let began = metrics::now();
    let restored = async {
        let database = receive(site, body).await?;
        let reached = database.last_zxid;
        put_in_force(site, database).await.map(|()| reached)
    };
    let reached = restored.await.inspect_err(|Refusal(_, cause)| {
        metrics::count(Count::RestoreErrors);
        tracing::warn!("A restore failed: {cause}");
    })?;
    *turn = Some(Instant::now());
    metrics::record_since(Sample::Restore, began);
    Ok(reply::json(StatusCode::OK, &envelope("restore", json!({"last_zxid": reached.0}))))
}

async fn receive(site: &Site, mut body: Incoming) -> Result<Database, Refusal> {
    let bad = |cause: &dyn std::fmt::Display| {
        Refusal::new(
            StatusCode::BAD_REQUEST,
            format!("the upload is not a whole snapshot: {cause}"),
        )
    };
    let patience = Duration::from_millis(site.config().idle_timeout_ms);
    let mut upload = block_in_place(|| Upload::create(&site.console.directory)).map_err(failure)?;
    while let Some(frame) =
        tokio::time::timeout(patience, body.frame()).await.map_err(|it| bad(&it))?
    {
        if let Some(bytes) = frame.map_err(|cause| bad(&cause))?.data_ref() {
            block_in_place(|| upload.append(bytes)).map_err(failure)?;
        }
    }
    block_in_place(|| upload.load()).map(|snapshot| snapshot.database).map_err(
        |cause| match cause {
            StorageError::Io { .. } => failure(cause),
            _ => bad(&cause),
        },
    )
}

async fn put_in_force(site: &Site, database: Database) -> Result<(), Refusal> {
    let console = &site.console;
    let report = console.report();
    // Only a Rookery leader calls an election when a follower needs one.
    let can_win = match report.mode {
        Some(Mode::Standalone | Mode::Leader) => true,
        Some(Mode::Follower) => probes::members(site, Instant::now()).await.iter().any(|row| {
            let is_rookery =
                row.answer.serving().is_some_and(|it| it.implementation.starts_with("Rookery"));
            is_rookery && row.id == report.leader
        }),
        Some(Mode::Observer | Mode::ReadOnly) | None => false,
    };
    if !can_win {
        // A script that restores each member in turn finds the work done.
        let has_it = console.shared.state.read().database.tree.digest() == database.tree.digest();
        let advice = "this member cannot restore the ensemble; send the snapshot to a leader that runs Rookery";
        return has_it.then_some(()).ok_or_else(|| Refusal::new(StatusCode::CONFLICT, advice));
    }
    let zxid = console.hub.turn().zxid_for_restore(database.last_zxid);
    let restoration = block_in_place(|| Restoration::prepare(&console.directory, database, zxid))
        .map_err(failure)?;
    let (sender, outcome) = oneshot::channel();
    console.hub.turn().restore(restoration, Box::new(|outcome| _ = sender.send(outcome)));
    outcome.await.map_err(failure)?.map_err(|cause| Refusal::new(StatusCode::CONFLICT, cause))
}

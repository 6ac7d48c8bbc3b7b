//! The thread that runs the sync stage, and the one that advances the durable mark.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread::{self, Thread};
use std::time::Duration;

use tokio::sync::mpsc;

use super::ServerError;
use super::member_files::MemberFiles;
use crate::config::Config;
use crate::net::Hub;
use crate::pipeline::sync::SyncStage;
use crate::storage::{Result, Storage, StorageError};

/// How far the durable mark may lag behind the log.
const MARK_INTERVAL: Duration = Duration::from_millis(250);

pub struct DiskThread {
    thread: Thread,
    is_stopping: Arc<AtomicBool>,
    ended: mpsc::Receiver<Result<()>>,
}

impl DiskThread {
    pub fn start(
        hub: Arc<Hub>,
        storage: Storage,
        config: &Config,
    ) -> std::result::Result<Self, ServerError> {
        let members = MemberFiles::open(config, storage.directory().clone())?;
        let (end, ended) = mpsc::channel(2);
        let (marker, marker_end) = (storage.marker().clone(), end.clone());
        thread::Builder::new().name("mark".into()).spawn(move || {
            let error = std::iter::repeat_with(|| thread::sleep(MARK_INTERVAL))
                .find_map(|()| marker.store().err());
            marker_end.blocking_send(error.map_or(Ok(()), Err))
        })?;
        let is_stopping = Arc::new(AtomicBool::new(false));
        let (stage, stop) =
            (SyncStage { storage, members: Box::new(members) }, is_stopping.clone());
        let handle = thread::Builder::new()
            .name("sync".into())
            .spawn(move || end.blocking_send(hub.serve_disk(stage, &stop)))?;
        Ok(Self { thread: handle.thread().clone(), is_stopping, ended })
    }

    /// Waits for a write to fail. Nothing has been acknowledged since, and nothing will be.
    pub async fn failure(&mut self) -> StorageError {
        self.outcome().await.expect_err("the thread ends well only when it is told to")
    }

    /// Finishes the waiting jobs and closes the log.
    pub async fn stop(mut self) -> Result<()> {
        self.is_stopping.store(true, SeqCst);
        self.thread.unpark();
        self.outcome().await
    }

    async fn outcome(&mut self) -> Result<()> {
        self.ended.recv().await.expect("each thread reports before it ends")
    }
}

//! The thread that runs the sync stage, and the one that advances the durable mark.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread::{self, Thread};
use std::time::Duration;

use tokio::sync::mpsc;

use super::ServerError;
use crate::config::{Config, FileChange, Membership, MembershipFiles};
use crate::net::Hub;
use crate::pipeline::sync::{MembershipStore, SyncStage};
use crate::storage::{Directory, Result, Storage, StorageError};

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
        let members = MemberFiles {
            files: config
                .ensemble
                .as_ref()
                .map(|ensemble| ensemble.files.clone())
                .unwrap_or_default(),
            static_file: config.file.clone().unwrap_or_default(),
            id: config.server_id,
            directory: storage.directory().clone(),
        };
        members.apply(members.files.at_start())?;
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

/// The configuration files in which ZooKeeper records an ensemble's members.
struct MemberFiles {
    files: MembershipFiles,
    static_file: PathBuf,
    id: i64,
    directory: Arc<Directory>,
}

impl MemberFiles {
    fn apply(&self, changes: std::io::Result<Vec<FileChange>>) -> Result<()> {
        let failed =
            |cause| StorageError::Io { action: "rewrite", path: self.static_file.clone(), cause };
        for change in changes.map_err(failed)? {
            match change {
                FileChange::Write(path, bytes) => {
                    // The static file may hold secrets, or be read by probes: its mode is the operator's.
                    let permissions =
                        std::fs::metadata(&self.static_file).map_err(failed)?.permissions();
                    self.directory.replace(&path, &bytes)?;
                    std::fs::set_permissions(&path, permissions).map_err(failed)?;
                }
                FileChange::Remove(path) => self.directory.remove(&path)?,
            }
        }
        Ok(())
    }
}

impl MembershipStore for MemberFiles {
    fn propose(&mut self, pending: Option<&Membership>) -> Result<()> {
        self.apply(Ok(self.files.propose(pending)))
    }

    fn activate(&mut self, active: &Membership) -> Result<()> {
        self.apply(self.files.activate(active, self.id))
    }
}

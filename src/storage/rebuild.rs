//! Giving a stopped server's directory one snapshot as its whole history. The old files are kept.

use std::sync::Arc;

use super::directory::Directory;
use super::disk::File;
use super::error::Result;
use super::mark::{Mark, Marker};
use super::snapshot_writer::SnapshotWriter;
use crate::jute::Trailing;
use crate::proto::txn::{TxnBody, TxnHeader, TxnView};
use crate::proto::{Zxid, op};
use crate::tree::{Database, Unobserved};

/// A history that is gone may have reached later epochs than any file here shows. Clients refuse a
/// server that is behind what they have seen, and applications fence with zxids.
const EPOCH_MARGIN: i64 = 1000;

/// A directory that no Rookery server can start on meanwhile.
pub struct Rebuild {
    directory: Arc<Directory>,
    _locks: Vec<Box<dyn File>>,
}

impl Rebuild {
    pub fn begin(directory: Directory) -> Result<Self> {
        Ok(Self { _locks: directory.claim()?, directory: Arc::new(directory) })
    }

    pub fn directory(&self) -> &Arc<Directory> {
        &self.directory
    }

    /// Turns an earlier state into the start of a new history, above `highest` and all known here.
    /// Every session ends, since its client may have seen what is now undone.
    pub fn branch(&self, database: &mut Database, highest: Zxid) -> Result<()> {
        let highest = highest.max(database.fuzzy_until).max(self.directory.highest_known()?);
        let epoch = highest.max(database.last_zxid).epoch().max(self.directory.known_promise());
        // Members that were given different states must not take each other for up to date.
        let counter = 1 + (database.tree.digest() ^ database.last_zxid.0).rem_euclid(1 << 24);
        let zxid = Zxid(Zxid::epoch_start(epoch + EPOCH_MARGIN).0 + counter);
        for session in std::mem::take(&mut database.sessions).into_keys() {
            let header = TxnHeader { session, cxid: 0, zxid, time: 0, op: op::CLOSE_SESSION };
            let body = TxnBody::CloseSession(Trailing(None));
            database.apply(&TxnView { header, body, digest: None }, &mut Unobserved);
        }
        (database.last_zxid, database.fuzzy_until) = (zxid, zxid);
        Ok(())
    }

    /// Tells where the old files went. If it is cut short, it can be done again.
    pub fn finish(self, database: &Database) -> Result<String> {
        let (directory, epoch) = (&self.directory, database.last_zxid.epoch());
        let (aside, promise) = (directory.free_aside_name()?, directory.known_promise());
        let installed = SnapshotWriter::write_all(directory, database)?.publish()?;
        directory.set_files_aside(Some(&installed), &aside)?;
        if directory.in_ensemble {
            // It votes with the history that it has, not with an epoch that it once entered.
            directory.set_epochs_aside(promise.max(epoch), &aside)?;
            directory.store_current_epoch(epoch)?;
        }
        let epochs = directory.stored_epochs().unwrap_or_default();
        Marker::create(directory, Mark::at(database.last_zxid, epochs))?;
        directory.end_first_start()?;
        Ok(aside)
    }
}

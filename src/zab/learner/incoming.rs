//! A SNAP on its way in. It is built beside the old state, which stays whole if the link breaks.

use std::collections::VecDeque;

use crate::jute::take_next;
use crate::proto::Zxid;
use crate::proto::quorum::SNAP_SIGNATURE;
use crate::proto::txn::Txn;
use crate::tree::{Database, ImageError, ImageLoader, ImageReader, Unobserved};
use crate::zab::core::{Core, Leave, Step};

pub struct IncomingImage {
    start: Zxid,
    reader: ImageReader,
    loader: Option<ImageLoader>,
    /// Fuzzy until the transactions before NEWLEADER have been applied.
    database: Option<Database>,
    uncommitted: VecDeque<Txn>,
}

impl From<ImageError> for Leave {
    fn from(cause: ImageError) -> Self {
        Self { why: format!("the leader's image is unusable: {cause}"), then: None }
    }
}

impl IncomingImage {
    pub fn new(core: &Core, start: Zxid) -> Self {
        Self {
            start,
            reader: ImageReader::new(core.shared.config.data.max_record),
            loader: Some(ImageLoader::new(core.shared.state.read().database.tree.owners())),
            database: None,
            uncommitted: VecDeque::new(),
        }
    }

    pub fn is_loaded(&self) -> bool {
        self.database.is_some()
    }

    /// Takes what has come of the image. Tells whether that was all of it.
    pub fn load(&mut self, input: &mut &[u8]) -> Step<bool> {
        let loader = self.loader.as_mut().expect("not loaded yet");
        while let Some(part) = self.reader.next(input)? {
            loader.add(part)?;
        }
        let signature = if self.reader.is_finished() {
            take_next::<&[u8]>(input, 4 + SNAP_SIGNATURE.len())?
        } else {
            None
        };
        match signature {
            Some(SNAP_SIGNATURE) => {
                self.database =
                    self.loader.take().map(|loader| loader.finish(self.start)).transpose()?
            }
            Some(_) => return Leave::because("the leader's image has the wrong signature"),
            None => {}
        }
        Ok(self.is_loaded())
    }

    /// Takes a proposal, a commit, or both, of an epoch no later than `epoch`.
    pub fn take(&mut self, epoch: i64, txn: Option<Txn>, commit: Option<Zxid>) -> Step {
        let database = self.database.as_mut().expect("packets come after the image");
        if let Some(txn) = txn.filter(|txn| txn.zxid() > database.last_zxid) {
            let last = self.uncommitted.back().map_or(database.last_zxid, Txn::zxid);
            if !txn.zxid().follows(last) || txn.zxid().epoch() > epoch {
                return Leave::because(format!("the leader sent {} after {last}", txn.zxid()));
            }
            self.uncommitted.push_back(txn);
        }
        if let Some(zxid) = commit.filter(|&zxid| zxid > database.last_zxid) {
            let Some(txn) = self.uncommitted.pop_front_if(|txn| txn.zxid() == zxid) else {
                return Leave::because(format!("the leader committed {zxid} out of turn"));
            };
            database.apply(&txn.view(), &mut Unobserved);
        }
        Ok(())
    }

    /// The exact state, and the proposals after it.
    pub fn finish(self) -> (Database, Vec<Txn>) {
        let mut database = self.database.expect("NEWLEADER comes after the image");
        database.fuzzy_until = database.last_zxid;
        (database, self.uncommitted.into())
    }
}

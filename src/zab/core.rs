//! What a server keeps from one role to the next, and the steps that all roles share.

use std::collections::VecDeque;
use std::sync::Arc;

use super::clients::Clients;
use super::effect::{Effect, Now, Reply, ServerId};
use super::history::History;
use super::links::Links;
use super::members::Members;
use super::restore::Restored;
use super::upkeep::Upkeep;
use super::{Limits, Start};
use crate::auth::MAX_IDENTITY_BYTES;
use crate::config::EnsembleConfig;
use crate::metrics::{self, Run, Sample};
use crate::pipeline::finish::Finish;
use crate::pipeline::sync::{Job, Synced};
use crate::pipeline::{Client, Shared};
use crate::proto::quorum::Vote;
use crate::proto::txn::{Txn, TxnArena};
use crate::proto::{ErrorCode, Zxid, op};
use crate::session::{Bucket, Expiry, Millis};
use crate::storage::Epochs;
use crate::tree::WARMED_AT_ONCE;

/// Why a role ends. `then` names the next leader when there is to be no election.
pub struct Leave {
    pub why: String,
    pub then: Option<Vote>,
}

impl Leave {
    pub fn because<T>(why: impl Into<String>) -> Result<T, Self> {
        Err(Self { why: why.into(), then: None })
    }
}

impl From<crate::jute::Malformed> for Leave {
    fn from(_: crate::jute::Malformed) -> Self {
        Self { why: "the leader sent a malformed packet".into(), then: None }
    }
}

pub type Step<T = ()> = Result<T, Leave>;

/// What has been done about a tree whose digest is not the leader's. Each step is taken only
/// once, since a Java leader may keep naming digests that its own tree does not have.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Resync {
    Untried,
    LeftTheLeader,
    Done,
}

/// Jobs for the sync stage.
#[derive(Default)]
pub struct DiskQueue {
    pub jobs: Vec<Job>,
    /// Queued or being done.
    pub unfinished: usize,
    pub unsynced_bytes: usize,
    pub is_woken: bool,
}

impl DiskQueue {
    #[inline]
    pub fn push(&mut self, job: Job) {
        self.unfinished += 1;
        self.jobs.push(job);
    }

    pub fn is_idle(&self) -> bool {
        self.unfinished == 0
    }
}

pub struct Core {
    pub id: ServerId,
    pub shared: Arc<Shared>,
    /// For a standalone server, the defaults.
    pub settings: EnsembleConfig,
    pub limits: Limits,
    pub now: Now,
    pub random: Box<dyn FnMut() -> u64 + Send>,
    /// As they will be once the disk is idle.
    pub epochs: Epochs,
    pub members: Members,
    pub history: History,
    /// The last transaction that this server has seen committed. After a start, the history may
    /// hold later ones that never were.
    pub known_committed: Zxid,
    pub resync: Resync,
    /// For what comes from a leader.
    pub arena: TxnArena,
    pub disk: DiskQueue,
    pub upkeep: Upkeep,
    pub links: Links,
    pub clients: Clients,
    pub handshakes: Bucket,
    /// While the clients wait for an election.
    pub held_until: Option<Millis>,
    /// While closed connections have watches left.
    pub sweep_at: Option<Millis>,
    pub local_sessions: Expiry<()>,
    /// Who waits for which logged transaction, in order.
    pub writers: VecDeque<(Zxid, Arc<dyn Client>)>,
    pub finish: Finish,
    pub effects: Vec<Effect>,
    /// It takes no more requests, and a leader proposes nothing of its own.
    pub is_stopping: bool,
    /// A restored state that no leader has yet established.
    pub restoring: Option<(Zxid, Reply<Restored>)>,
}

impl Core {
    pub fn new(
        Start { shared, epochs, since_snapshot, past, limits, mut random }: Start,
        now: Now,
    ) -> Self {
        let config = &shared.config;
        let members = Members::new(config);
        let last = shared.state.read().database.last_zxid;
        Self {
            id: config.server_id,
            settings: config
                .ensemble
                .clone()
                .unwrap_or_else(|| EnsembleConfig::new(members.active.clone(), config.tick_ms)),
            limits,
            now,
            epochs,
            members,
            history: History::new(last),
            known_committed: past.committed,
            resync: if past.has_replaced_tree { Resync::Done } else { Resync::Untried },
            arena: TxnArena::default(),
            disk: DiskQueue::default(),
            upkeep: Upkeep::new(&config.storage, since_snapshot, random()),
            links: Links::default(),
            clients: Clients::default(),
            handshakes: Bucket::default(),
            held_until: None,
            sweep_at: None,
            local_sessions: Expiry::default(),
            writers: VecDeque::new(),
            finish: Finish::default(),
            effects: Vec::new(),
            is_stopping: false,
            restoring: None,
            random,
            shared,
        }
    }

    pub fn is_standalone(&self) -> bool {
        self.shared.config.ensemble.is_none()
    }

    pub fn tick_ms(&self) -> Millis {
        self.shared.config.tick_ms.into()
    }

    pub fn since(&self, then: Millis) -> Millis {
        self.now.monotonic.saturating_sub(then)
    }

    /// The epoch that votes compare. A transaction of an epoch comes after all of its initial
    /// history, so holding one is as good as having entered it.
    pub fn history_epoch(&self) -> i64 {
        self.epochs.current.max(self.history.last().epoch())
    }

    pub fn packet_limit(&self) -> usize {
        self.shared.config.data.max_record + 2 * MAX_IDENTITY_BYTES
    }

    /// Adds a transaction to the history and to the log.
    #[inline]
    pub fn log(&mut self, txn: Txn, writer: Option<Arc<dyn Client>>) {
        self.writers.extend(writer.map(|writer| (txn.zxid(), writer)));
        self.upkeep.count(txn.bytes().len());
        self.disk.unsynced_bytes += txn.bytes().len();
        self.disk.push(Job::Append(txn.clone()));
        self.history.push(txn);
    }

    /// Rides with a batch for the disk, and never causes one.
    pub fn note_commits(&mut self) {
        if !self.is_standalone() && matches!(self.disk.jobs.last(), Some(Job::Append(_))) {
            self.disk.push(Job::NoteCommitted(self.known_committed));
        }
    }

    /// Whether to ask for a SNAP when a leader can do without this server's history.
    pub fn wants_new_tree(&self) -> bool {
        self.resync != Resync::Done
            && self.shared.config.data.digest
            && self.shared.state.read().database.diverged_after.is_some()
    }

    pub fn accept_epoch(&mut self, epoch: i64) {
        self.epochs.accepted = epoch;
        self.disk.push(Job::AcceptEpoch(epoch));
    }

    /// Comes after the history in the disk's queue, which is the order that safety needs.
    pub fn enter_epoch(&mut self, epoch: i64) {
        self.epochs =
            Epochs { accepted: self.epochs.accepted, current: epoch, ..Epochs::default() };
        self.disk.push(Job::EnterEpoch(epoch));
    }

    pub fn disk_done(&mut self, synced: Synced) {
        self.disk.unfinished -= synced.jobs;
        self.disk.unsynced_bytes -= synced.bytes;
        if let Some(end) = synced.log_end {
            self.record_ages(Sample::AgeWhenStored, self.history.durable, end);
            self.history.durable = end;
        }
        if let Some(database) = synced.database {
            self.history = History::new(database.last_zxid);
            self.known_committed = self.known_committed.min(database.last_zxid);
            if let Some((_, reply)) =
                self.restoring.take_if(|(zxid, _)| *zxid != database.last_zxid)
            {
                reply(Err("the other members elected a leader without it; nothing was restored"));
            }
            let mut state = self.shared.state.write();
            state.digests.clear();
            let old = std::mem::replace(&mut state.database, *database);
            drop(state);
            drop(old);
        }
        for file in synced.published {
            self.upkeep.published(file);
            self.upkeep.consider_purge(&self.shared.config.storage);
        }
    }

    /// Notes how long ago the leader made the transactions that have just passed a stage.
    #[inline]
    pub fn record_ages(&self, stage: Sample, after: Zxid, through: Zxid) {
        if through > after {
            let age = |txn: &Txn| self.now.wall.saturating_sub(txn.header().time).max(0) as u64;
            metrics::record_run(stage, self.history.span(after, through).map(age).collect::<Run>());
        }
    }

    /// Runs the final stage over all that is committed.
    pub fn apply_committed(&mut self) {
        /// Readers get the tree back at least this often.
        const BATCH: usize = 1024;
        if !self.history.has_work() {
            return;
        }
        self.record_ages(Sample::AgeWhenApplied, self.history.applied(), self.history.committed());
        let mut closed = Vec::new();
        while self.history.has_work() {
            let now = metrics::now();
            let mut state = self.shared.state.write();
            for count in 0..BATCH {
                if count % WARMED_AT_ONCE == 0 {
                    let coming =
                        self.history.span(self.history.applied(), self.history.committed());
                    state.database.tree.warm(coming.map(Txn::likely_path));
                }
                let Some(txn) = self.history.take_next() else { break };
                let writer = self
                    .writers
                    .pop_front_if(|(zxid, _)| *zxid == txn.zxid())
                    .map(|(_, writer)| writer);
                self.finish.apply(&self.shared, &mut state, txn, writer.as_ref(), now);
                let header = txn.header();
                if header.op == op::CLOSE_SESSION {
                    closed.push(header.session);
                }
            }
            parking_lot::RwLockWriteGuard::unlock_fair(state);
        }
        self.known_committed = self.history.applied();
        metrics::with(|tally| self.finish.writes.flush(tally));
        for session in closed {
            self.end_session(session, "its session has ended");
        }
    }

    /// Brings the state up to the history of a leader that has just been established.
    pub fn start_serving(&mut self) {
        self.apply_committed();
        let database = &mut self.shared.state.write().database;
        database.fuzzy_until = database.last_zxid;
        if let Some((_, reply)) = self.restoring.take() {
            reply(Ok(()));
        }
    }

    pub fn answer(&mut self, client: &Arc<dyn Client>, error: ErrorCode) {
        self.finish.answer(&self.shared.state.read(), client, error);
    }
}

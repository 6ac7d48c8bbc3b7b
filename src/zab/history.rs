//! The newest transactions in memory: those not yet applied, after a window of applied ones.

use std::collections::VecDeque;

use crate::proto::Zxid;
use crate::proto::txn::Txn;

/// What a transaction takes in memory besides its bytes.
const OVERHEAD: usize = 64;

pub struct History {
    txns: VecDeque<Txn>,
    /// The zxid before the first of `txns`.
    base: Zxid,
    applied: usize,
    applied_bytes: usize,
    unapplied_bytes: usize,
    committed: Zxid,
    /// How far this server's own log is on disk.
    pub durable: Zxid,
}

impl History {
    /// The history of a state that is applied and durable up to `last`.
    pub fn new(last: Zxid) -> Self {
        Self {
            txns: VecDeque::new(),
            base: last,
            applied: 0,
            applied_bytes: 0,
            unapplied_bytes: 0,
            committed: last,
            durable: last,
        }
    }

    pub fn base(&self) -> Zxid {
        self.base
    }

    pub fn last(&self) -> Zxid {
        self.zxid_before(self.txns.len())
    }

    pub fn applied(&self) -> Zxid {
        self.zxid_before(self.applied)
    }

    /// Committed according to the present leader. Until that leader is established, this is
    /// only what it means to commit, and none of it is applied.
    pub fn committed(&self) -> Zxid {
        self.committed
    }

    pub fn unapplied_bytes(&self) -> usize {
        self.unapplied_bytes
    }

    pub fn contains(&self, zxid: Zxid) -> bool {
        self.zxid_before(self.position_after(zxid)) == zxid
    }

    /// The transactions after `after`, up to and including `through`.
    pub fn span(&self, after: Zxid, through: Zxid) -> impl Iterator<Item = &Txn> + Clone {
        self.txns.range(self.position_after(after)..).take_while(move |txn| txn.zxid() <= through)
    }

    pub fn first_uncommitted(&self) -> Option<&Txn> {
        self.txns.get(self.position_after(self.committed))
    }

    #[inline]
    pub fn push(&mut self, txn: Txn) {
        assert!(txn.zxid().follows(self.last()), "{} cannot follow {}", txn.zxid(), self.last());
        self.unapplied_bytes += cost(&txn);
        self.txns.push_back(txn);
    }

    pub fn commit_through(&mut self, zxid: Zxid) {
        self.committed = self.committed.max(self.zxid_before(self.position_after(zxid)));
    }

    /// Forgets what a leader that is gone only meant to commit.
    pub fn forget_intentions(&mut self) {
        self.committed = self.applied();
    }

    pub fn has_work(&self) -> bool {
        self.applied() < self.committed
    }

    /// The next committed transaction, which the caller now applies.
    #[inline]
    pub fn take_next(&mut self) -> Option<&Txn> {
        let txn = self.txns.get(self.applied).filter(|txn| txn.zxid() <= self.committed)?;
        self.applied += 1;
        self.applied_bytes += cost(txn);
        self.unapplied_bytes -= cost(txn);
        Some(txn)
    }

    /// Drops what follows `last`, none of which may be applied.
    pub fn truncate(&mut self, last: Zxid) {
        let keep = self.position_after(last);
        assert!(keep >= self.applied);
        self.unapplied_bytes -= self.txns.drain(keep..).map(|txn| cost(&txn)).sum::<usize>();
    }

    /// Shrinks the window to `bytes`, but keeps what could not be read from the log instead.
    pub fn trim(&mut self, bytes: usize) {
        while self.applied_bytes > bytes
            && let Some(txn) = self.txns.pop_front_if(|txn| txn.zxid() <= self.durable)
        {
            self.base = txn.zxid();
            self.applied -= 1;
            self.applied_bytes -= cost(&txn);
        }
    }

    fn zxid_before(&self, position: usize) -> Zxid {
        position.checked_sub(1).map_or(self.base, |previous| self.txns[previous].zxid())
    }

    #[inline]
    fn position_after(&self, zxid: Zxid) -> usize {
        // Nearly always the place is in the last epoch, where counting back finds it.
        let back = usize::try_from(self.last().0.saturating_sub(zxid.0)).unwrap_or(0);
        match self.txns.len().checked_sub(back) {
            Some(position) if self.zxid_before(position) == zxid => position,
            _ => self.txns.partition_point(|txn| txn.zxid() <= zxid),
        }
    }
}

#[inline]
fn cost(txn: &Txn) -> usize {
    txn.bytes().len() + OVERHEAD
}

//! The final stage: applies committed transactions in order, fires watches and answers.

use std::sync::Arc;

use super::{Client, Shared, State, Watchers};
use crate::audit;
use crate::jute::Jute;
use crate::metrics::{self, Count, Family, Micros, NamespaceRun, Sample};
use crate::proto::client::{DataResponse, EventKind};
use crate::proto::multi::{self, MultiHeader};
use crate::proto::txn::Txn;
use crate::proto::{ErrorCode, SessionId, Zxid, op};
use crate::rate_limit::warn_rarely;
use crate::tree::{Acl, Observer, Outcome};

/// As in ZooKeeper, so that the lists of the two can be compared.
const DIGEST_INTERVAL: i64 = 128;
const DIGESTS_KEPT: usize = 1024;

pub struct Finish {
    reply: Vec<u8>,
    pub writes: NamespaceRun,
    /// Connections that have something new to send.
    pub to_wake: Vec<Arc<dyn Client>>,
}

impl Default for Finish {
    fn default() -> Self {
        Self { reply: Vec::new(), writes: NamespaceRun::new(Family::Writes), to_wake: Vec::new() }
    }
}

impl Finish {
    /// `writer` is the connection that waits for this transaction, if it is on this server.
    #[inline]
    pub fn apply(
        &mut self,
        shared: &Shared,
        state: &mut State,
        txn: &Txn,
        writer: Option<&Arc<dyn Client>>,
        now: Micros,
    ) {
        let view = txn.view();
        self.reply.clear();
        let mut effects = Effects {
            watchers: state.watchers.get_mut(),
            to_wake: &mut self.to_wake,
            writes: &mut self.writes,
            zxid: txn.zxid(),
            reply: writer.map(|_| &mut self.reply),
            in_multi: view.header.op == op::MULTI,
            audited_session: (shared.config.access.audit && view.header.op == op::CLOSE_SESSION)
                .then_some(view.header.session),
            error: ErrorCode::OK,
        };
        let before = state.database.last_zxid;
        state.database.apply(&view, &mut effects);
        let Effects { error, in_multi, .. } = effects;
        if shared.config.data.digest && state.database.digest_agrees(&view) == Some(false) {
            state.database.diverged_after.get_or_insert(before);
            metrics::count(Count::DigestMismatches);
            warn_rarely!(
                "A digest mismatch at {}: this tree differs from the leader's",
                txn.zxid()
            );
        }
        if shared.config.data.digest && txn.zxid().0 % DIGEST_INTERVAL == 0 {
            if state.digests.len() == DIGESTS_KEPT {
                state.digests.pop_front();
            }
            state.digests.push_back((txn.zxid(), state.database.tree.digest()));
        }
        if let Some(writer) = writer {
            if in_multi {
                MultiHeader::END.write(&mut self.reply);
            }
            if writer.complete(error, &self.reply, state, now) {
                self.to_wake.push(writer.clone());
            }
        }
    }

    /// Answers a request that makes no transaction.
    pub fn answer(&mut self, state: &State, client: &Arc<dyn Client>, error: ErrorCode) {
        if client.complete(error, &[], state, metrics::now()) {
            self.to_wake.push(client.clone());
        }
    }

    pub fn close(&mut self, client: &Arc<dyn Client>, why: &str) {
        client.close(why);
        // Even a connection that is stuck sending must learn that it is over.
        self.to_wake.push(client.clone());
    }

    pub fn show_config(&mut self, state: &mut State, text: &[u8], version: Zxid, wall_ms: i64) {
        let mut effects = Effects {
            watchers: state.watchers.get_mut(),
            to_wake: &mut self.to_wake,
            writes: &mut self.writes,
            zxid: state.database.last_zxid,
            reply: None,
            in_multi: false,
            audited_session: None,
            error: ErrorCode::OK,
        };
        state.database.show_config(text, version, wall_ms, &mut effects);
    }
}

/// Turns what a transaction does into events and a reply.
struct Effects<'a> {
    watchers: &'a mut Watchers,
    to_wake: &'a mut Vec<Arc<dyn Client>>,
    writes: &'a mut NamespaceRun,
    zxid: Zxid,
    reply: Option<&'a mut Vec<u8>>,
    in_multi: bool,
    /// The session that is closing, if its nodes are to be in the audit log.
    audited_session: Option<SessionId>,
    error: ErrorCode,
}

impl Observer for Effects<'_> {
    #[inline]
    fn changed(&mut self, kind: EventKind, path: &[u8], acl: &Acl) {
        if let (Some(session), EventKind::Deleted) = (self.audited_session, kind) {
            audit::ephemeral_deleted(session, path);
        }
        let told = self.watchers.watches.fire(kind, path);
        if !told.is_empty() {
            metrics::record(watchers_of(kind), told.len() as u64);
        }
        for watcher in told {
            let client = self.watchers.clients.get(&watcher);
            self.to_wake
                .extend(client.filter(|client| client.notify(kind, path, self.zxid, acl)).cloned());
        }
    }

    #[inline]
    fn wrote(&mut self, path: &[u8], bytes: usize) {
        self.writes.add(path, path.len() + bytes);
    }

    #[inline]
    fn finished(&mut self, op: i32, outcome: Outcome) {
        let Some(reply) = self.reply.as_deref_mut() else { return };
        match outcome {
            Outcome::Failed(error) if self.in_multi && error != ErrorCode::SESSION_MOVED => {
                return multi::write_failure(reply, error);
            }
            Outcome::Created { .. } if self.in_multi && op != op::CREATE => {
                MultiHeader::of(op::CREATE2).write(reply)
            }
            _ if self.in_multi => MultiHeader::of(op).write(reply),
            _ => {}
        }
        match outcome {
            Outcome::Created { path, node } => {
                path.write(reply);
                if op != op::CREATE {
                    node.stat().write(reply);
                }
            }
            Outcome::Changed(node) if op == op::RECONFIG => {
                DataResponse { data: node.data(), stat: node.stat() }.write(reply)
            }
            Outcome::Changed(node) => node.stat().write(reply),
            Outcome::Done => {}
            Outcome::Failed(error) => self.error = error,
        }
    }
}

fn watchers_of(kind: EventKind) -> Sample {
    match kind {
        EventKind::Created => Sample::CreatedWatchers,
        EventKind::Deleted => Sample::DeletedWatchers,
        EventKind::DataChanged => Sample::ChangedWatchers,
        EventKind::ChildrenChanged => Sample::ChildrenWatchers,
    }
}

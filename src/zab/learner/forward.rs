//! What a learner sends to the leader for its clients, and matching the answers to them.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use crate::jute::{Jute, Rest};
use crate::pipeline::Client;
use crate::proto::quorum::{ForwardedRequest, Packet, Revalidated, kind};
use crate::proto::txn::TxnHeader;
use crate::proto::{SessionId, SessionTimeout, Zxid, op, path};
use crate::session::Millis;
use crate::zab::asker::{Asker, Route, Write};
use crate::zab::clients::Touch;
use crate::zab::core::{Core, Leave, Step};
use crate::zab::effect::LinkId;

struct Forwarded {
    session: SessionId,
    cxid: i32,
    bytes: usize,
    writer: Option<Arc<dyn Client>>,
}

/// The leader answers each kind of request in the order in which it came.
pub struct Forwarding {
    /// Clients reuse xids, so writes go under our own numbers.
    last_cxid: i32,
    writes: VecDeque<Forwarded>,
    pub bytes: usize,
    syncs: VecDeque<Asker>,
    revalidations: VecDeque<(SessionId, Asker)>,
    /// Sessions heard from since the last answer to a ping.
    touched: BTreeMap<SessionId, i32>,
    touches_collected: Millis,
    /// Where each session that was resumed through this server now is. The leader sees our
    /// clients and all our observers as one route, so it cannot tell them apart.
    resumed: BTreeMap<SessionId, Route>,
}

impl Forwarding {
    pub fn new(core: &mut Core) -> Self {
        Self {
            last_cxid: (core.random)() as i32 & i32::MAX,
            writes: VecDeque::new(),
            bytes: 0,
            syncs: VecDeque::new(),
            revalidations: VecDeque::new(),
            touched: BTreeMap::new(),
            touches_collected: core.now.monotonic,
            resumed: BTreeMap::new(),
        }
    }

    pub fn count(&self) -> usize {
        self.writes.len()
    }

    pub fn is_idle(&self) -> bool {
        self.writes.is_empty() && self.syncs.is_empty()
    }

    #[inline]
    pub fn write(
        &mut self,
        core: &mut Core,
        link: LinkId,
        write: Write,
        writer: Option<Arc<dyn Client>>,
    ) {
        self.last_cxid = next_cxid(self.last_cxid);
        self.writes.push_back(Forwarded {
            session: write.session,
            cxid: self.last_cxid,
            bytes: write.body.len(),
            writer,
        });
        self.bytes += write.body.len();
        send(core, link, Write { cxid: self.last_cxid, ..write });
    }

    /// Passes on an observer's write, which that observer matches itself. Tells whether it did:
    /// a write that its session has left behind must not take effect.
    pub fn relay(&self, core: &mut Core, link: LinkId, write: Write, observer: LinkId) -> bool {
        let is_current =
            self.resumed.get(&write.session).is_none_or(|&route| route == Route::Learner(observer));
        if is_current {
            send(core, link, write);
        }
        is_current
    }

    pub fn forget_ended_sessions(&mut self, core: &Core) {
        let sessions = &core.shared.state.read().database.sessions;
        self.resumed.retain(|session, _| sessions.contains_key(session));
    }

    /// The connection that waits for this transaction, if we forwarded its request.
    #[inline]
    pub fn writer_of(&mut self, core: &mut Core, header: &TxnHeader) -> Option<Arc<dyn Client>> {
        let oldest = self.writes.front()?.cxid;
        let position =
            (i64::from(header.cxid) - i64::from(oldest)).rem_euclid(i32::MAX.into()) as usize;
        self.writes
            .get(position)
            .filter(|write| (write.session, write.cxid) == (header.session, header.cxid))?;
        let mut writer = None;
        for (index, write) in self.writes.drain(..=position).enumerate() {
            self.bytes -= write.bytes;
            if index < position {
                core.evict(write.session, "the leader dropped one of its writes");
            }
            writer = write.writer;
        }
        writer
    }

    pub fn sync(&mut self, core: &mut Core, link: LinkId, session: SessionId, asker: Asker) {
        self.syncs.push_back(asker);
        send(core, link, Write { body: &path::ROOT.to_bytes(), ..Write::bare(session, op::SYNC) });
    }

    pub fn synced(&mut self, core: &mut Core) -> Step {
        let Some(asker) = self.syncs.pop_front() else {
            return Leave::because("the leader answered a sync that nobody sent");
        };
        asker.synced(core);
        Ok(())
    }

    pub fn revalidate(
        &mut self,
        core: &mut Core,
        link: LinkId,
        session: SessionTimeout,
        asker: Asker,
    ) {
        if core.settings.observer_master_port.is_some() {
            self.resumed.insert(session.session, asker.route());
            if asker.route() != Route::Local {
                core.evict(session.session, "its session has moved to another server");
            }
        }
        self.revalidations.push_back((session.session, asker));
        core.links.send(link, Packet::with_data(kind::REVALIDATE, Zxid::NONE, &session.to_bytes()));
    }

    pub fn revalidated(&mut self, core: &mut Core, link: LinkId, answer: Revalidated) -> Step {
        let Some((_, asker)) =
            self.revalidations.pop_front_if(|(session, _)| *session == answer.session)
        else {
            return Leave::because("the leader revalidated a session out of turn");
        };
        if let Some(asker) = asker.revalidated(core, answer) {
            self.sync(core, link, answer.session, asker);
        }
        Ok(())
    }

    pub fn touch(&mut self, touch: Touch) {
        self.touched.insert(touch.session, touch.timeout_ms);
    }

    /// This answer is all that keeps our clients' sessions alive.
    pub fn answer_ping(&mut self, core: &mut Core, link: LinkId, echo: Zxid) {
        // Pings also come with every sync, too often to look at every connection each time.
        if core.since(self.touches_collected) >= core.tick_ms() / 4 {
            self.touches_collected = core.now.monotonic;
            core.collect_touches().into_iter().for_each(|touch| self.touch(touch));
        }
        let mut sessions = Vec::new();
        // The rest waits for the next ping: a longer packet would end the link.
        while sessions.len() + 12 <= core.shared.config.data.max_frame
            && let Some((session, timeout_ms)) = self.touched.pop_first()
        {
            SessionTimeout { session, timeout_ms }.write(&mut sessions);
        }
        core.links.send(link, Packet::with_data(kind::PING, echo, &sessions));
    }
}

/// Positive, since transactions of the leader's own have cxid 0.
fn next_cxid(last: i32) -> i32 {
    last.checked_add(1).unwrap_or(1)
}

/// A REQUEST packet, written in place to spare a copy of the body.
#[inline]
fn send(core: &mut Core, link: LinkId, Write { session, cxid, op, body, ids }: Write) {
    core.links.write(link, |out| {
        Packet::write_with(kind::REQUEST, Zxid::NONE, ids, out, |out| {
            ForwardedRequest { session, cxid, op, body: Rest(body) }.write(out)
        });
    });
}

//! What one connection has done: for operators, and on its way into the process's metrics.

use std::cell::RefCell;

use crate::metrics::{self, Count, Family, Micros, NamespaceRun, Run, Sample};
use crate::proto::Zxid;
use crate::proto::client::RequestHeader;

/// Since the connection opened, or since an operator reset it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Traffic {
    pub received: u64,
    pub sent: u64,
    pub latency: Run,
    pub last_op: Option<i32>,
    /// Of the last request that was not a ping or the like.
    pub last_xid: Option<i32>,
    pub last_zxid: Zxid,
    pub last_answered: Micros,
}

/// Not yet in the process's metrics.
#[derive(Default)]
struct Batch {
    requests: Run,
    replies: Run,
    events: Run,
    read_latency: Run,
    write_latency: Run,
}

pub struct Meter {
    pub traffic: Traffic,
    pub reads: RefCell<NamespaceRun>,
    batch: Batch,
    /// Answered as they were taken in, and timed together.
    untimed: u64,
}

impl Default for Meter {
    fn default() -> Self {
        Self {
            traffic: Traffic::default(),
            reads: NamespaceRun::new(Family::Reads).into(),
            batch: Batch::default(),
            untimed: 0,
        }
    }
}

impl Meter {
    #[inline]
    pub fn received(&mut self, bytes: usize) {
        self.batch.requests.add(bytes as u64);
    }

    /// `frame` has its length in front.
    #[inline]
    pub fn replied(&mut self, frame: usize) {
        self.batch.replies.add(frame as u64 - 4);
    }

    pub fn notified(&mut self, frame: usize) {
        self.batch.events.add(frame as u64 - 4);
    }

    #[inline]
    pub fn answered_at_once(&mut self, header: RequestHeader) {
        self.untimed += 1;
        self.note(header);
    }

    #[inline]
    pub fn answered(&mut self, header: RequestHeader, is_write: bool, since: Micros, now: Micros) {
        let Batch { read_latency, write_latency, .. } = &mut self.batch;
        if is_write { write_latency } else { read_latency }.add(now.saturating_sub(since));
        self.traffic.last_answered = now;
        self.note(header);
    }

    /// The replies to a batch leave together, so each has waited for the whole of it.
    #[inline]
    pub fn end_intake(&mut self, since: Micros) {
        let count = std::mem::take(&mut self.untimed);
        if count > 0 {
            self.traffic.last_answered = metrics::now();
            let took = self.traffic.last_answered - since;
            let run = Run { count, sum: count * took, min: took, max: took, last: took };
            self.batch.read_latency.merge(run);
        }
    }

    #[inline]
    pub fn flush(&mut self) {
        let Batch { requests, replies, events, .. } = self.batch;
        if requests.count + replies.count + events.count == 0 {
            return;
        }
        let Batch { read_latency, write_latency, .. } = std::mem::take(&mut self.batch);
        self.traffic.received += requests.count;
        self.traffic.sent += replies.count + events.count;
        self.traffic.latency.merge(read_latency);
        self.traffic.latency.merge(write_latency);
        metrics::with(|tally| {
            tally.count(Count::PacketsReceived, requests.count);
            tally.count(Count::PacketsSent, replies.count + events.count);
            tally.count(Count::BytesReceived, requests.sum + 4 * requests.count);
            tally.count(Count::ResponseBytes, replies.sum);
            tally.count(Count::WatchBytes, events.sum);
            tally.record(Sample::ResponseSize, replies);
            tally.record(Sample::ReadLatency, read_latency);
            tally.record(Sample::UpdateLatency, write_latency);
            self.reads.get_mut().flush(tally);
        });
    }

    #[inline]
    fn note(&mut self, RequestHeader { xid, op }: RequestHeader) {
        self.traffic.last_op = Some(op);
        self.traffic.last_xid = if xid >= 0 { Some(xid) } else { self.traffic.last_xid };
    }
}

//! Taking requests in: what is answered here, what goes to the replica, and what must wait.

use super::conversation::{Conversation, Phase, Queued, Work};
use crate::jute::{Jute, Malformed, Nullable};
use crate::metrics::{self, Count, Micros};
use crate::pipeline::allowance::Share;
use crate::pipeline::{Request, SessionKind, Shared, State, read};
use crate::proto::client::{ConnectRequest, Lifetime, NodeWrite, ReconfigRequest, RequestHeader};
use crate::proto::frame::Frames;
use crate::proto::multi::{BadMulti, Multi};
use crate::proto::{ErrorCode, op};
use crate::rate_limit::warn_rarely;
use crate::session;
use crate::tree::WARMED_AT_ONCE;

/// Past this much unsent output and queued work, a connection admits nothing more.
const BUDGET: usize = 4 << 20;
/// Past this much output it is sent before more is made: the read lock is held meanwhile, and
/// the bytes are still in the cache.
const OUTPUT_BATCH: usize = 256 * 1024;
/// Writers get the tree back after this many requests.
const REQUEST_BATCH: usize = 256;
/// What a queued request and its reply take besides their variable parts.
const FIXED_COST: usize = 256;

impl Conversation {
    pub fn admit(
        &mut self,
        shared: &Shared,
        state: &State,
        frames: &mut Frames,
        requests: &mut Vec<Request>,
    ) -> bool {
        let (now, mut taken_count) = (metrics::now(), 0);
        let ration = shared.buffers.ration();
        // Estimating may be costly, so it is done again only once the last estimate would fit.
        self.starved_of = self.starved_of.filter(|&reply| ration.is_some_and(|it| reply > it));
        if self.starved_of.is_some() {
            return false;
        }
        while let Some(frame) = frames.peek() {
            let is_full = self.output.len() >= OUTPUT_BATCH
                || self.queued_cost >= BUDGET
                || self.has_slow_read
                || ration.is_some_and(|ration| self.exceeds(ration, shared, state, frame))
                || self.queue.len() >= shared.config.client.outstanding_limit;
            if !is_full && taken_count % WARMED_AT_ONCE == 0 && frames.iter().nth(2).is_some() {
                state.database.tree.warm(frames.iter().map(likely_path));
            }
            let taken = match self.phase {
                Phase::Greeting => self.greet(shared, frame, now, requests).map(|()| true),
                Phase::Serving if !is_full => {
                    self.take(shared, state, frames, frame, now, requests)
                }
                _ => Ok(false),
            };
            match taken {
                Ok(true) => {
                    taken_count += 1;
                    self.meter.received(frame.len());
                }
                Ok(false) => break,
                // What came before is answered first.
                Err(Malformed) if !self.queue.is_empty() => break,
                Err(Malformed) => self.reject("it sent a malformed frame"),
            }
            let was_slow = RequestHeader::decode(frame)
                .is_ok_and(|header| header.op == op::AUTH || read::is_slow(header.op));
            frames.skip();
            if was_slow || taken_count >= REQUEST_BATCH {
                break;
            }
        }
        self.meter.end_intake(now);
        self.count_buffers();
        taken_count > 0
    }

    fn exceeds(&mut self, ration: usize, shared: &Shared, state: &State, frame: &[u8]) -> bool {
        let Ok((body, header)) = RequestHeader::parse(frame) else { return false };
        let reply = self.reader(shared, state).estimate(header.op, body);
        self.starved_of = Some(reply).filter(|&reply| reply > ration);
        reply > ration || self.output.len() + self.queued_cost >= ration
    }

    fn greet(
        &mut self,
        shared: &Shared,
        frame: &[u8],
        now: Micros,
        requests: &mut Vec<Request>,
    ) -> Result<(), Malformed> {
        let request = ConnectRequest::decode(frame)?;
        let limits = &shared.config.client;
        let timeout_ms = request
            .timeout_ms
            .max(limits.min_session_timeout_ms)
            .min(limits.max_session_timeout_ms);
        metrics::count(Count::Handshakes);
        if request.session != 0 {
            metrics::count(Count::Resumptions);
        }
        self.timeout_ms = timeout_ms;
        self.phase =
            Phase::Connecting { has_read_only_flag: request.read_only.0.is_some(), since: now };
        requests.push(Request::Connect {
            session: request.session,
            timeout_ms,
            has_password: session::is_password(request.session, request.password),
            seen: request.last_zxid_seen,
            accepts_read_only: request.read_only.0 == Some(true),
        });
        Ok(())
    }

    /// Tells whether the frame was taken. If not, it waits for earlier requests to finish.
    #[inline]
    fn take(
        &mut self,
        shared: &Shared,
        state: &State,
        frames: &Frames,
        frame: &[u8],
        now: Micros,
        requests: &mut Vec<Request>,
    ) -> Result<bool, Malformed> {
        let (body, header) = RequestHeader::parse(frame)?;
        let is_first = self.queue.is_empty();
        let mut cost = FIXED_COST + body.len();
        let is_large = shared.config.throttles.large_request.is_some_and(|it| frame.len() > it);
        let mut reservation = is_large.then(|| Box::new(Share::new(&shared.large_requests)));
        if let Some(share) = &mut reservation {
            share.set(frame.len());
            if shared.large_requests.is_overdrawn() {
                metrics::count(Count::LargeRequestsRejected);
                self.reject("large requests are at largeRequestMaxBytes");
                return Ok(false);
            }
        }
        let work = match header.op {
            _ if !shared.access.admits(&self.ids) => {
                return self.control(shared, header, body).map(|()| true);
            }
            op if self.is_overdue
                && (read::is_read(op) || is_write(op))
                && !matches!(op, op::PING | op::CLOSE_SESSION) =>
            {
                metrics::count(Count::ThrottledRequests);
                Work::Refusal(ErrorCode::THROTTLED)
            }
            op if read::is_read(op) && is_first => {
                self.read(shared, state, header, body);
                self.meter.answered_at_once(header);
                return Ok(true);
            }
            op if read::is_read(op) => {
                self.has_slow_read = read::is_slow(op);
                cost += self.reader(shared, state).estimate(op, body);
                Work::Read(frames.keep(body))
            }
            op::SYNC => match Nullable::decode(body) {
                _ if self.kind == SessionKind::ReadOnly => Work::Refusal(ErrorCode::NOT_READ_ONLY),
                Err(Malformed) => Work::Refusal(ErrorCode::MARSHALLING),
                Ok(path) => {
                    requests.push(Request::Sync);
                    self.queued_syncs += 1;
                    Work::Sync(path.to_bytes())
                }
            },
            // Syncs and writes come back by different paths. Holding the write keeps them in order
            // here whatever a leader does.
            op if is_write(op) && self.queued_syncs > 0 => return Ok(false),
            op if is_write(op) => match self.screen(op, body) {
                Err(error) => Work::Refusal(error),
                Ok(creates_ephemeral) => {
                    // Each `auth` entry of an ACL, 16 bytes at least, grows into all our identities.
                    cost += (body.len() / 16 * self.ids.list().encoded().len())
                        .min(shared.config.data.max_record);
                    let (xid, body, ids) = (header.xid, frames.keep(body), self.ids.clone());
                    let audited = shared.config.access.audit.then(|| {
                        Box::new(self.audited_as.begin(
                            &shared.access,
                            self.session,
                            &ids,
                            self.peer.ip(),
                            op,
                            body.clone(),
                        ))
                    });
                    requests.push(Request::Write { xid, op, body, ids, creates_ephemeral });
                    if op == op::CLOSE_SESSION {
                        self.phase = Phase::Leaving;
                    }
                    Work::Write(audited)
                }
            },
            // The rest change or end the connection, which earlier requests must not notice.
            _ if !is_first => return Ok(false),
            _ => return self.control(shared, header, body).map(|()| true),
        };
        match work {
            Work::Refusal(error) if is_first => {
                self.reply(header.xid, state.database.last_zxid, error, &[]);
                self.meter.answered_at_once(header);
            }
            work => {
                self.queued_cost += cost;
                self.queue.push_back(Queued {
                    header,
                    work,
                    cost,
                    _reservation: reservation,
                    since: now,
                });
            }
        }
        Ok(true)
    }

    /// Refuses the writes that must not reach a leader, since a Java one mishandles them or
    /// cannot know better. Tells whether the write makes an ephemeral node.
    #[inline]
    fn screen(&self, op: i32, body: &[u8]) -> Result<bool, ErrorCode> {
        let malformed = || {
            warn_rarely!("Session {:#x} sent a malformed request with opcode {op}", self.session);
            ErrorCode::MARSHALLING
        };
        let creates_ephemeral = match op {
            op::CLOSE_SESSION => false,
            _ if self.kind == SessionKind::ReadOnly => return Err(ErrorCode::NOT_READ_ONLY),
            op::MULTI => match Multi::decode(body) {
                Ok(multi) => multi.writes.iter().any(NodeWrite::creates_ephemeral),
                Err(BadMulti::NullAcl) => return Err(malformed()),
                // Every leader answers this with an error transaction.
                Err(BadMulti::Malformed) => false,
            },
            op::RECONFIG => {
                ReconfigRequest::decode(body).map(|_| false).map_err(|_| malformed())?
            }
            _ => match NodeWrite::parse(op, body).map_err(|_| malformed())?.1 {
                NodeWrite::Create(create)
                    if op == op::CREATE_TTL
                        && create.ttl_ms < 0
                        && create.lifetime().is_some_and(|kind| kind != Lifetime::Ttl) =>
                {
                    return Err(ErrorCode::BAD_ARGUMENTS);
                }
                write => write.creates_ephemeral(),
            },
        };
        if creates_ephemeral && self.kind == SessionKind::LocalOnly {
            return Err(ErrorCode::EPHEMERAL_ON_LOCAL_SESSION);
        }
        Ok(creates_ephemeral)
    }
}

/// Most requests begin with a path. What the others have there leads to no node.
#[inline]
fn likely_path(frame: &[u8]) -> &[u8] {
    RequestHeader::parse(frame)
        .ok()
        .and_then(|(body, _)| <&[u8]>::decode(body).ok())
        .unwrap_or_default()
}

fn is_write(op: i32) -> bool {
    use op::*;
    matches!(
        op,
        CREATE
            | CREATE2
            | CREATE_CONTAINER
            | CREATE_TTL
            | DELETE
            | SET_DATA
            | SET_ACL
            | MULTI
            | RECONFIG
            | CLOSE_SESSION
    )
}

//! One connection: keeps requests in flight, checks their replies, and pings when it is quiet.

use std::collections::VecDeque;

use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use bytes::BytesMut;

use tokio::time::{Interval, MissedTickBehavior, interval, timeout};

use super::request::{Codec, MULTI_SIZE, Request};
use super::{Options, Workload};
use crate::client::Dialler;
use crate::client::wire::{self, Ticket};
use crate::config::Endpoint;
use crate::jute::take;
use crate::net::{Moved, Outgoing};
use crate::proto::client::{PING_XID, ReplyHeader, write_request};
use crate::proto::frame::Frames;
use crate::proto::op;
use crate::tls::Stream;

const SESSION_TIMEOUT: Duration = Duration::from_secs(30);
const READ_SIZE: usize = 64 << 10;
/// Large values wait to be encoded until the socket has taken those before them.
const OUTPUT_LIMIT: usize = 256 << 10;
/// Room in a reply for everything but a node's data.
const REPLY_OVERHEAD: usize = 1 << 20;

/// What a session is to do.
pub(super) trait Script {
    /// `None` ends the script, once what is in flight is answered.
    fn next(&mut self, now: Instant) -> Option<Request>;

    /// `count` requests that were sent together have been answered together.
    fn answered(&mut self, _count: u64, _sent: Instant, _now: Instant) {}
}

impl Script for Option<Request> {
    fn next(&mut self, _: Instant) -> Option<Request> {
        self.take()
    }
}

struct Pending {
    xid: i32,
    request: Request,
    sent: Instant,
}

pub(super) struct Session {
    server: Endpoint,
    stream: Stream,

    codec: Codec,
    input: BytesMut,
    reply_limit: usize,
    output: Vec<u8>,
    outgoing: Outgoing,
    last_xid: i32,
    pending: VecDeque<Pending>,
    /// One slow timer does the work of a timeout on every read, which would cost more.
    ticks: Interval,
    sent_since_tick: bool,
    last_answer: Instant,
    patience: Duration,
    when_closed: &'static str,
}

impl Session {
    pub async fn open(server: &Endpoint, options: &Options) -> Result<Self> {
        let opened = timeout(options.timeout, Self::connect(server, options)).await;
        let opened = opened.unwrap_or_else(|_| bail!("no answer in {:?}", options.timeout));
        opened.with_context(|| format!("{server}: cannot open a session"))
    }

    async fn connect(server: &Endpoint, options: &Options) -> Result<Self> {
        let tls = options.tls.as_ref().map(|tls| tls.0.clone());
        let mut stream = Dialler::over(tls).open(server).await?;
        let session_timeout = handshake(&mut stream).await?;
        // A ping follows at most two quiet ticks, so within a third of the session's timeout.
        let tick = (session_timeout / 6).min(options.timeout / 4).max(Duration::from_millis(1));
        let mut ticks = interval(tick);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        Ok(Self {
            server: server.clone(),
            stream,

            codec: Codec::new(options),
            input: BytesMut::new(),
            reply_limit: options.value_size as usize + REPLY_OVERHEAD,
            output: Vec::new(),
            outgoing: Outgoing::default(),
            last_xid: 0,
            pending: VecDeque::new(),
            ticks,
            sent_since_tick: true,
            last_answer: Instant::now(),
            patience: options.timeout,
            when_closed: closing_message(options),
        })
    }

    pub async fn call(&mut self, request: Request) -> Result<()> {
        self.play(&mut Some(request), 1).await
    }

    pub async fn close(mut self) -> Result<()> {
        self.call(Request::Close).await
    }

    pub async fn play(&mut self, script: &mut impl Script, in_flight: usize) -> Result<()> {
        let mut now = Instant::now();
        self.last_answer = now;
        loop {
            let held_back = self.enqueue(script, in_flight, now);
            if self.pending.is_empty() && !held_back {
                return Ok(());
            }
            now = self.turn(script, held_back).await.with_context(|| self.server.to_string())?;
        }
    }

    /// Keeps the session alive until `event` happens.
    pub async fn idle_until<T>(&mut self, event: impl Future<Output = T>) -> Result<T> {
        let mut event = std::pin::pin!(event);
        let mut nothing = None;
        loop {
            tokio::select! {
                outcome = &mut event => return Ok(outcome),
                turned = self.turn(&mut nothing, false) => {
                    turned.with_context(|| self.server.to_string())?;
                }
            }
        }
    }

    /// Fills the window. Returns whether a full output buffer stopped it first.
    fn enqueue(&mut self, script: &mut impl Script, in_flight: usize, now: Instant) -> bool {
        while self.pending.len() < in_flight {
            if self.output.len() >= OUTPUT_LIMIT {
                return true;
            }
            let Some(request) = script.next(now) else { break };
            // Negative xids have special meanings, and a fast run uses up the positive ones.
            self.last_xid = self.last_xid.checked_add(1).unwrap_or(1);
            self.codec.write(&mut self.output, self.last_xid, request);
            self.pending.push_back(Pending { xid: self.last_xid, request, sent: now });
        }
        false
    }

    /// Sends what it can, waits for something to happen, and returns when that was.
    async fn turn(&mut self, script: &mut impl Script, held_back: bool) -> Result<Instant> {
        if !self.output.is_empty()
            && let Some(spare) = self.outgoing.spare()
        {
            std::mem::swap(spare, &mut self.output);
            self.sent_since_tick = true;
        }
        self.input.reserve(READ_SIZE);
        let has_more = held_back || !self.output.is_empty();
        let moved = async {
            loop {
                match self.outgoing.transfer(&mut self.stream, Some(&mut self.input)).await {
                    Ok(Moved::Out(_)) if !has_more => {}
                    moved => return moved,
                }
            }
        };
        tokio::select! {
            biased;
            _ = self.ticks.tick() => self.on_tick(),
            moved = moved => match moved.context(self.when_closed)? {
                Moved::In(0) => bail!(self.when_closed),
                Moved::In(_) => self.on_input(script),
                Moved::Out(_) => Ok(Instant::now()),
            }
        }
    }

    fn on_tick(&mut self) -> Result<Instant> {
        let now = Instant::now();
        if let Some(oldest) = self.pending.front()
            && now - self.last_answer > self.patience
        {
            bail!("{}: no reply in {:?}", self.codec.describe(oldest.request), self.patience);
        }
        if !std::mem::take(&mut self.sent_since_tick) {
            write_request(&mut self.output, PING_XID, op::PING, |_| {});
        }
        Ok(now)
    }

    fn on_input(&mut self, script: &mut impl Script) -> Result<Instant> {
        let now = Instant::now();
        let (mut count, mut sent) = (0, now);
        while let Some(mut frames) = Frames::cut(&mut self.input, self.reply_limit)? {
            while let Some(frame) = frames.peek() {
                if let Some(request_sent) = self.on_reply(frame)? {
                    if request_sent != sent && count > 0 {
                        script.answered(std::mem::take(&mut count), sent, now);
                    }
                    (count, sent) = (count + 1, request_sent);
                }
                frames.skip();
            }
        }
        if count > 0 {
            script.answered(count, sent, now);
            self.last_answer = now;
        }
        Ok(now)
    }

    /// Checks a reply, and returns when its request was sent unless that was a ping.
    #[inline]
    fn on_reply(&mut self, mut frame: &[u8]) -> Result<Option<Instant>> {
        let ReplyHeader { xid, error, .. } = take(&mut frame).context("a reply's header")?;
        if xid == PING_XID {
            return Ok(None);
        }
        let Some(due) = self.pending.pop_front() else {
            bail!("a reply with xid {xid} answers no request");
        };
        ensure!(xid == due.xid, "a reply has xid {xid} where {} is due", due.xid);
        let checked = self.codec.check(due.request, error, frame);
        checked.with_context(|| self.codec.describe(due.request))?;
        Ok(Some(due.sent))
    }
}

fn closing_message(options: &Options) -> &'static str {
    const NEAR_DEFAULT_LIMIT: u32 = 1_000_000;
    let values = if options.workload == Workload::Multi { MULTI_SIZE } else { 1 };
    if options.value_size * values > NEAR_DEFAULT_LIMIT {
        "the server closed the connection; is --value-size too large for its jute.maxbuffer?"
    } else {
        "the server closed the connection"
    }
}

/// Starts a session, and returns the timeout that the server gave it.
async fn handshake(stream: &mut Stream) -> Result<Duration> {
    const REFUSED: &str = "the server closed the connection: it has no quorum, or \
                           maxClientCnxns (60 by default) is too low for --connections";
    match wire::handshake(stream, &Ticket::default(), SESSION_TIMEOUT, false).await {
        Ok(Some(grant)) => Ok(grant.timeout),
        Ok(None) => bail!("the server refused it"),
        Err(error) if wire::is_closure(&error) => bail!(REFUSED),
        Err(error) => Err(error.into()),
    }
}

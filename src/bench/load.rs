//! The measured part of a run: threads of connections that start and stop together.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use anyhow::{Error, Result, anyhow, ensure};
use hdrhistogram::Histogram;
use indicatif::ProgressBar;
use tokio::sync::{mpsc, watch};
use tokio::task::{JoinSet, LocalSet};

use super::request::Request;
use super::session::{Script, Session};
use super::workload::Requests;
use super::{Options, Workload, progress};

const REDRAW: Duration = Duration::from_millis(200);

/// What the threads of a run share.
pub(super) struct Control {
    pub options: Options,
    connected: AtomicU32,
    /// Set once every connection is ready, or the run has failed.
    start: watch::Sender<Option<Instant>>,
    stopped: AtomicBool,
    first_failure: OnceLock<Error>,
    operations: AtomicU64,
}

impl Control {
    pub fn new(options: Options) -> Self {
        Self {
            options,
            connected: AtomicU32::new(0),
            start: watch::Sender::new(None),
            stopped: AtomicBool::new(false),
            first_failure: OnceLock::new(),
            operations: AtomicU64::new(0),
        }
    }

    pub fn stop(&self, cause: Error) {
        self.first_failure.get_or_init(|| cause);
        self.stopped.store(true, Relaxed);
        self.start.send_replace(Some(Instant::now()));
    }

    pub fn is_stopped(&self) -> bool {
        self.stopped.load(Relaxed)
    }

    /// Reports one connection as ready, and waits for the others.
    async fn ready(&self) -> Instant {
        if self.connected.fetch_add(1, Relaxed) + 1 == self.options.connections {
            self.start.send_replace(Some(Instant::now()));
        }
        let mut start = self.start.subscribe();
        let start = start.wait_for(Option::is_some).await.ok().and_then(|start| *start);
        start.expect("the sender outlives the wait")
    }

    fn show_progress(&self, bar: &ProgressBar) {
        let Options { workload, connections, nodes, warmup, seconds, .. } = self.options;
        let elapsed = self.start.borrow().map(|start| start.elapsed());
        let (activity, done, all) = match elapsed {
            None => ("connecting", self.connected.load(Relaxed).into(), connections.into()),
            Some(_) if workload == Workload::Fill => {
                ("creating nodes", self.operations.load(Relaxed), nodes.into())
            }
            Some(elapsed) => (
                if elapsed < warmup { "warming up" } else { "measuring" },
                elapsed.as_millis() as u64,
                (warmup + seconds).as_millis() as u64,
            ),
        };
        bar.set_message(activity);
        bar.set_length(all);
        bar.set_position(done);
    }
}

pub(super) struct Measurement {
    pub operations: u64,
    pub duration: Duration,
    pub latency_ns: Histogram<u64>,
}

/// What the connections of one thread saw.
struct Tally {
    latency_ns: Histogram<u64>,
    /// From the start of measuring to the last reply.
    busy: Duration,
}

impl Tally {
    fn new() -> Self {
        const HOUR_NS: u64 = 3_600_000_000_000;
        let latency_ns = Histogram::new_with_max(HOUR_NS, 3).expect("the bounds are valid");
        Self { latency_ns, busy: Duration::ZERO }
    }
}

pub(super) async fn generate(control: &Arc<Control>) -> Result<Measurement> {
    let options = &control.options;
    let mut tallies = start_threads(control);
    let mut total = Tally::new();
    let bar = progress::bar("connecting", options.connections.into());
    loop {
        match tokio::time::timeout(REDRAW, tallies.recv()).await {
            Ok(Some(tally)) => {
                total.latency_ns.add(tally.latency_ns)?;
                total.busy = total.busy.max(tally.busy);
            }
            Ok(None) => break,
            Err(_) => control.show_progress(&bar),
        }
    }
    if let Some(failure) = control.first_failure.get() {
        return Err(anyhow!("{failure:#}"));
    }
    let operations = control.operations.load(Relaxed);
    ensure!(operations > 0, "no reply came within --seconds");
    let duration = if options.workload == Workload::Fill { total.busy } else { options.seconds };
    Ok(Measurement { operations, duration, latency_ns: total.latency_ns })
}

/// The channel closes when every thread has ended.
fn start_threads(control: &Arc<Control>) -> mpsc::Receiver<Tally> {
    let Options { threads, connections, .. } = control.options;
    let (sender, tallies) = mpsc::channel(1);
    for thread in 0..threads.min(connections) {
        let (shared, sender) = (Arc::clone(control), sender.clone());
        let share = (thread..connections).step_by(threads as usize);
        let spawned = std::thread::Builder::new().spawn(move || match work(&shared, share) {
            // Nobody listens any more after a second Ctrl-C.
            Ok(tally) => drop(sender.blocking_send(tally)),
            Err(error) => shared.stop(error),
        });
        if let Err(error) = spawned {
            control.stop(Error::new(error).context("cannot start a thread"));
            break;
        }
    }
    tallies
}

fn work(control: &Arc<Control>, connections: impl Iterator<Item = u32>) -> Result<Tally> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let tally = Rc::new(RefCell::new(Tally::new()));
    LocalSet::new().block_on(&runtime, async {
        let mut tasks = JoinSet::new();
        // One at a time, so that many connections do not overflow the server's accept queue.
        for connection in connections.take_while(|_| !control.is_stopped()) {
            let servers = &control.options.servers;
            let server = &servers[connection as usize % servers.len()];
            let session = Session::open(server, &control.options).await;
            let Ok(session) = session.map_err(|error| control.stop(error)) else { break };
            let (control, tally) = (Arc::clone(control), Rc::clone(&tally));
            tasks.spawn_local(async move {
                if let Err(error) = drive(session, connection, &control, &tally).await {
                    control.stop(error);
                }
            });
        }
        tasks.join_all().await;
    });
    Ok(Rc::into_inner(tally).expect("the tasks have ended").into_inner())
}

async fn drive(
    mut session: Session,
    connection: u32,
    control: &Control,
    tally: &RefCell<Tally>,
) -> Result<()> {
    let options = &control.options;
    // The nodes were made through the first server, and this one may lag behind it.
    session.call(Request::Sync).await?;
    let start = session.idle_until(control.ready()).await?;
    let (from, until) = match options.workload {
        Workload::Fill => (start, None),
        _ => (start + options.warmup, Some(start + options.warmup + options.seconds)),
    };
    let requests = Requests::new(options, connection);
    let mut script = Measured { requests, from, until, control, tally };
    session.play(&mut script, options.in_flight as usize).await?;
    session.close().await
}

struct Measured<'a> {
    requests: Requests,
    from: Instant,
    until: Option<Instant>,
    control: &'a Control,
    tally: &'a RefCell<Tally>,
}

impl Measured<'_> {
    fn is_over(&self, now: Instant) -> bool {
        self.until.is_some_and(|until| now >= until)
    }
}

impl Script for Measured<'_> {
    #[inline]
    fn next(&mut self, now: Instant) -> Option<Request> {
        if self.is_over(now) || self.control.is_stopped() { None } else { self.requests.next() }
    }

    fn answered(&mut self, count: u64, sent: Instant, now: Instant) {
        if now < self.from {
            return;
        }
        // A reply that comes after the end adds nothing to the rate, but its delay must show.
        if !self.is_over(now) {
            self.control.operations.fetch_add(count, Relaxed);
        }
        let mut tally = self.tally.borrow_mut();
        tally.latency_ns.saturating_record_n((now - sent).as_nanos() as u64, count);
        tally.busy = now - self.from;
    }
}

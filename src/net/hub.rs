//! The replica behind its lock. Whichever thread has an event runs the replica itself, so a
//! request is handed to another thread only where the disk would block.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use parking_lot::{Mutex, MutexGuard};
use rustix::time::{ClockId, clock_gettime};
use smallvec::SmallVec;
use tokio::sync::{Notify, mpsc, watch};

use super::syncing::{SyncDuty, Syncing};
use crate::session::Millis;
use crate::zab::{Effect, LinkId, Now, Replica, Start};

/// How the hub reaches a link's task.
#[derive(Default)]
pub struct LinkSignal {
    /// None for a link that this server dialled.
    pub from: Option<SocketAddr>,
    pub wake: Notify,
    /// Set when the replica has closed the link: its last bytes.
    pub farewell: Mutex<Option<Vec<u8>>>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Pressure {
    pub is_congested: bool,
    pub is_backlogged: bool,
}

struct Inner {
    replica: Replica,
    effects: Vec<Effect>,
    links: HashMap<LinkId, Arc<LinkSignal>>,
    /// When the timer task will next run.
    armed: Millis,
    pressure: Pressure,
}

pub struct Hub {
    inner: Mutex<Inner>,
    started: Duration,
    pub(super) syncing: Syncing,
    rearm: Notify,
    pressure: watch::Sender<Pressure>,
    /// Effects that are rare, or need a task of their own.
    errands: mpsc::UnboundedSender<Effect>,
}

/// Exclusive use of the replica. Dropping it advances the replica and carries out the effects.
pub struct Turn<'a> {
    hub: &'a Hub,
    inner: Option<MutexGuard<'a, Inner>>,
}

impl Hub {
    pub fn new(start: Start) -> (Arc<Self>, mpsc::UnboundedReceiver<Effect>) {
        let (errands, receiver) = mpsc::unbounded_channel();
        let replica = Replica::new(start, Now { monotonic: 0, wall: wall_clock() });
        let inner = Inner {
            replica,
            effects: Vec::new(),
            links: HashMap::new(),
            armed: 0,
            pressure: Pressure::default(),
        };
        let hub = Self {
            inner: Mutex::new(inner),
            started: since_boot(),
            syncing: Syncing::default(),
            rearm: Notify::new(),
            pressure: watch::Sender::default(),
            errands,
        };
        (Arc::new(hub), receiver)
    }

    pub fn now(&self) -> Millis {
        let elapsed = since_boot() - self.started;
        elapsed.as_secs() * 1000 + Millis::from(elapsed.subsec_millis())
    }

    pub fn turn(&self) -> Turn<'_> {
        let mut inner = self.inner.lock();
        inner.replica.set_time(Now { monotonic: self.now(), wall: wall_clock() });
        Turn { hub: self, inner: Some(inner) }
    }

    pub fn pressure(&self) -> watch::Receiver<Pressure> {
        self.pressure.subscribe()
    }

    /// Runs the replica whenever a deadline of its own comes.
    pub async fn keep_time(&self) {
        loop {
            let deadline = self.started + Duration::from_millis(self.arm());
            let _ =
                tokio::time::timeout(deadline.saturating_sub(since_boot()), self.rearm.notified())
                    .await;
        }
    }

    fn arm(&self) -> Millis {
        let mut turn = self.turn();
        turn.advance();
        turn.inner().armed = turn.deadline();
        turn.deadline()
    }

    /// The signal of a link that was accepted or dialled, unless it has been closed since.
    pub(super) fn signal(&self, link: LinkId) -> Option<Arc<LinkSignal>> {
        self.inner.lock().links.get(&link).cloned()
    }
}

impl<'a> Turn<'a> {
    /// Ends the turn. If it leaves a lone write for a fast disk, the caller is to sync that.
    pub(super) fn end_with_duty(mut self) -> Option<SyncDuty<'a>> {
        let may_sync = self.hub.syncing.is_fast();
        self.end(may_sync).then(|| SyncDuty(self.hub))
    }

    pub(super) fn register(&mut self, link: LinkId, from: SocketAddr) {
        self.inner()
            .links
            .insert(link, Arc::new(LinkSignal { from: Some(from), ..LinkSignal::default() }));
    }

    fn inner(&mut self) -> &mut Inner {
        self.inner.as_mut().expect("held until the turn is dropped")
    }
}

impl Deref for Turn<'_> {
    type Target = Replica;

    fn deref(&self) -> &Replica {
        &self.inner.as_ref().expect("held until the turn is dropped").replica
    }
}

impl DerefMut for Turn<'_> {
    fn deref_mut(&mut self) -> &mut Replica {
        &mut self.inner().replica
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        if self.inner.is_some() {
            self.end(false);
        }
    }
}

impl Turn<'_> {
    /// Tells whether it left the disk's jobs to the caller.
    fn end(&mut self, may_sync: bool) -> bool {
        let hub = self.hub;
        let Inner { replica, effects, links, armed, pressure } = self.inner();
        replica.advance();
        let (mut clients, mut signals, mut wakes_disk) =
            (Vec::new(), SmallVec::<_, 4>::new(), false);
        replica.take_effects(effects, &mut clients);
        for effect in effects.drain(..) {
            match effect {
                Effect::WakeDisk => wakes_disk = true,
                Effect::WakeLink(link) => signals.extend(links.get(&link).cloned()),
                Effect::Close { link, unsent } => {
                    signals.extend(
                        links
                            .remove(&link)
                            .inspect(|signal| *signal.farewell.lock() = Some(unsent)),
                    );
                }
                errand => {
                    if let Effect::Dial { link, .. } = errand {
                        links.insert(link, Arc::default());
                    }
                    // Nobody listens only once the server is stopping.
                    let _ = hub.errands.send(errand);
                }
            }
        }
        if replica.deadline() < *armed {
            *armed = 0;
            hub.rearm.notify_one();
        }
        let now = Pressure {
            is_congested: replica.is_congested(),
            is_backlogged: replica.is_backlogged(),
        };
        if std::mem::replace(pressure, now) != now {
            hub.pressure.send_replace(now);
        }

        let is_duty = wakes_disk && may_sync && replica.has_lone_write();
        // Waking can be a system call, and the woken will want the lock.
        self.inner = None;
        if wakes_disk && !is_duty {
            hub.syncing.wake_thread();
        }
        signals.iter().for_each(|signal| signal.wake.notify_one());
        clients.iter().for_each(|client| client.wake());
        is_duty
    }
}

/// Unlike `Instant`, this counts the time for which the machine was suspended.
fn since_boot() -> Duration {
    let time = clock_gettime(ClockId::Boottime);
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

fn wall_clock() -> i64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |elapsed| elapsed.as_millis() as i64)
}

//! The replica behind its lock. Whichever thread has an event runs the replica itself, so a
//! request is handed to another thread only where the disk would block.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::ops::{Deref, DerefMut};
use std::sync::{Arc, OnceLock};
use std::thread::Thread;
use std::time::{Duration, Instant, SystemTime};

use parking_lot::{Mutex, MutexGuard};
use smallvec::SmallVec;
use tokio::sync::{Notify, mpsc, watch};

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
    started: Instant,
    disk_thread: OnceLock<Thread>,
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
            started: Instant::now(),
            disk_thread: OnceLock::new(),
            rearm: Notify::new(),
            pressure: watch::Sender::default(),
            errands,
        };
        (Arc::new(hub), receiver)
    }

    pub fn now(&self) -> Millis {
        self.started.elapsed().as_millis() as Millis
    }

    pub fn turn(&self) -> Turn<'_> {
        let mut inner = self.inner.lock();
        inner.replica.set_time(Now { monotonic: self.now(), wall: wall_clock() });
        Turn { hub: self, inner: Some(inner) }
    }

    /// Names the calling thread as the one to unpark when there are jobs for the disk.
    pub fn serve_disk_here(&self) {
        self.disk_thread.set(std::thread::current()).expect("there is one disk thread");
    }

    pub fn pressure(&self) -> watch::Receiver<Pressure> {
        self.pressure.subscribe()
    }

    /// Runs the replica whenever a deadline of its own comes.
    pub async fn keep_time(&self) {
        loop {
            let deadline = self.started + Duration::from_millis(self.arm());
            let _ = tokio::time::timeout_at(deadline.into(), self.rearm.notified()).await;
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

impl Turn<'_> {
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
        let hub = self.hub;
        let Inner { replica, effects, links, armed, pressure } = self.inner();
        replica.advance();
        let (mut clients, mut signals, mut wakes_disk) =
            (Vec::new(), SmallVec::<[_; 4]>::new(), false);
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

        // Waking can be a system call, and the woken will want the lock.
        self.inner = None;
        if let Some(thread) = hub.disk_thread.get().filter(|_| wakes_disk) {
            thread.unpark();
        }
        signals.iter().for_each(|signal| signal.wake.notify_one());
        clients.iter().for_each(|client| client.wake());
    }
}

fn wall_clock() -> i64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |elapsed| elapsed.as_millis() as i64)
}

//! Running handshakes where they cannot hold up anyone, with limits on their time and number.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::runtime::{Builder, Handle};
use tokio::sync::Semaphore;
use tokio::task::AbortHandle;

const MAX_UNDER_WAY: usize = 1024;
/// Kerberos steps that may be waiting for a disk or a KDC at once.
const MAX_BLOCKING: usize = 16;

pub struct Handshakes {
    /// Signatures are slow, so a storm of them gets threads of its own.
    threads: Handle,
    limit: Duration,
    under_way: Mutex<(u64, BTreeMap<u64, AbortHandle>)>,
    blocking: Arc<Semaphore>,
}

impl Handshakes {
    pub fn new(limit: Duration) -> io::Result<Self> {
        let workers = std::thread::available_parallelism()?.get().div_ceil(2);
        let runtime = Builder::new_multi_thread()
            .worker_threads(workers)
            .thread_name("handshake")
            .enable_all()
            .build()?;
        // It serves until the process ends, and a runtime may not be dropped from within another.
        let threads = Box::leak(Box::new(runtime)).handle().clone();
        Ok(Self {
            threads,
            limit,
            under_way: Mutex::default(),
            blocking: Arc::new(Semaphore::new(MAX_BLOCKING)),
        })
    }

    /// At the limit the oldest gives way, so silent connections cannot keep others out.
    pub async fn run<T: Send + 'static>(
        &self,
        handshake: impl Future<Output = io::Result<T>> + Send + 'static,
    ) -> io::Result<T> {
        let mut task = self.threads.spawn(handshake);
        let serial = {
            let (serial, tasks) = &mut *self.under_way.lock();
            *serial += 1;
            tasks.insert(*serial, task.abort_handle());
            if tasks.len() > MAX_UNDER_WAY {
                tasks.pop_first().inspect(|(_, oldest)| oldest.abort());
            }
            *serial
        };
        let outcome = tokio::time::timeout(self.limit, &mut task).await;
        task.abort();
        self.under_way.lock().1.remove(&serial);
        match outcome {
            Ok(Ok(outcome)) => outcome,
            Ok(Err(_)) => Err(io::Error::other("too many handshakes are under way")),
            Err(_) => {
                Err(io::Error::new(io::ErrorKind::TimedOut, "its handshake did not finish in time"))
            }
        }
    }

    /// Takes one step of a login, and gives the login back.
    pub async fn step<L: Send + 'static, T: Send + 'static>(
        &self,
        mut login: L,
        may_block: bool,
        step: impl FnOnce(&mut L) -> T + Send + 'static,
    ) -> io::Result<(L, T)> {
        let permit =
            if may_block { self.blocking.clone().acquire_owned().await.ok() } else { None };
        let work = move || {
            let outcome = step(&mut login);
            drop(permit);
            (login, outcome)
        };
        if may_block { Ok(self.threads.spawn_blocking(work).await?) } else { Ok(work()) }
    }
}

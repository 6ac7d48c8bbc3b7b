//! Running handshakes where they cannot hold up anyone, with limits on their time and number.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io;
use std::net::{IpAddr, Ipv6Addr};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::runtime::{Builder, Handle};
use tokio::sync::Semaphore;
use tokio::task::AbortHandle;

use crate::metrics::{self, Count};

const MAX_UNDER_WAY: usize = 1024;
/// Kerberos steps that may be waiting for a disk or a KDC at once.
const MAX_BLOCKING: usize = 16;

pub struct Handshakes {
    /// Signatures are slow, so a storm of them gets threads of its own.
    threads: Handle,
    limit: Duration,
    under_way: Mutex<UnderWay>,
    blocking: Arc<Semaphore>,
}

#[derive(Default)]
struct UnderWay {
    by_peer: BTreeMap<IpAddr, BTreeMap<u64, AbortHandle>>,
    count: usize,
    serial: u64,
}

impl UnderWay {
    /// At the limit, the address with the most gives up its oldest, so it cannot keep others out.
    fn add(&mut self, peer: IpAddr, task: AbortHandle) -> u64 {
        if self.count == MAX_UNDER_WAY {
            let first_of = |(&peer, tasks): (&IpAddr, &BTreeMap<u64, _>)| {
                Some((Reverse(tasks.len()), *tasks.keys().next()?, peer))
            };
            let (_, oldest, greediest) =
                self.by_peer.iter().filter_map(first_of).min().expect("there are many");
            self.end(greediest, oldest);
            metrics::count(Count::HandshakesExceeded);
        }
        (self.count, self.serial) = (self.count + 1, self.serial + 1);
        self.by_peer.entry(peer).or_default().insert(self.serial, task);
        self.serial
    }

    fn end(&mut self, peer: IpAddr, serial: u64) {
        let Some(tasks) = self.by_peer.get_mut(&peer) else { return };
        self.count -= usize::from(tasks.remove(&serial).inspect(AbortHandle::abort).is_some());
        if tasks.is_empty() {
            self.by_peer.remove(&peer);
        }
    }
}

/// Ends a handshake, also if its caller gives up on it.
struct Place<'a> {
    under_way: &'a Mutex<UnderWay>,
    peer: IpAddr,
    serial: u64,
}

impl Drop for Place<'_> {
    fn drop(&mut self) {
        self.under_way.lock().end(self.peer, self.serial);
    }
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
        Ok(Self::on(threads, limit))
    }

    /// The same threads, with limits of their own.
    pub fn apart(&self) -> Self {
        Self::on(self.threads.clone(), self.limit)
    }

    fn on(threads: Handle, limit: Duration) -> Self {
        Self {
            threads,
            limit,
            under_way: Mutex::default(),
            blocking: Arc::new(Semaphore::new(MAX_BLOCKING)),
        }
    }

    pub fn under_way(&self) -> usize {
        self.under_way.lock().count
    }

    pub async fn run<T: Send + 'static>(
        &self,
        peer: IpAddr,
        handshake: impl Future<Output = io::Result<T>> + Send + 'static,
    ) -> io::Result<T> {
        // One machine may own all the addresses of an IPv6 network.
        let peer = match peer.to_canonical() {
            IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
            address => address,
        };
        let mut task = self.threads.spawn(handshake);
        let serial = self.under_way.lock().add(peer, task.abort_handle());
        let _place = Place { under_way: &self.under_way, peer, serial };
        match tokio::time::timeout(self.limit, &mut task).await {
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

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_flood_from_one_address_pushes_out_only_its_own() {
        let (honest, greedy) = (IpAddr::from([127, 0, 0, 1]), IpAddr::from([127, 0, 0, 2]));
        let mut under_way = UnderWay::default();
        for peer in std::iter::once(honest).chain([greedy; 2 * MAX_UNDER_WAY]) {
            under_way.add(peer, tokio::spawn(std::future::pending::<()>()).abort_handle());
        }
        assert_eq!(
            [honest, greedy].map(|peer| under_way.by_peer[&peer].len()),
            [1, MAX_UNDER_WAY - 1]
        );
    }
}

//! The open client connections, and the limits on their number.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::net::IpAddr;
use std::sync::Arc;

use crate::config::ClientConfig;
use crate::connection::Connection;

use crate::pipeline::Client;
use crate::watch::WatcherId;

#[derive(Default)]
pub struct Registry {
    pub open: BTreeMap<WatcherId, Arc<Connection>>,
    per_address: HashMap<IpAddr, usize>,
    last_id: WatcherId,
    /// Oldest first, all that may still have no session.
    newcomers: VecDeque<WatcherId>,
}

impl Registry {
    pub fn admit(
        &mut self,
        limits: &ClientConfig,
        address: IpAddr,
        descriptors: u64,
        make: impl FnOnce(WatcherId) -> Arc<Connection>,
    ) -> Result<Arc<Connection>, String> {
        let is_full = |count, limit| limit > 0 && count >= limit;
        if is_full(self.open.len(), limits.max_total) {
            return Err(format!("maxCnxns is {}", limits.max_total));
        }
        if is_full(self.per_address.get(&address).copied().unwrap_or(0), limits.max_per_address) {
            return Err(format!("maxClientCnxns allows one address {}", limits.max_per_address));
        }
        let squatter = self.oldest_without_session();
        if self.open.len() as u64 >= descriptors {
            let squatter = squatter.ok_or("too few file descriptors are left")?;
            self.newcomers.pop_front();
            squatter.close("it has no session, and too few file descriptors are left");
            squatter.wake();
        }
        *self.per_address.entry(address).or_default() += 1;
        self.last_id += 1;
        self.newcomers.push_back(self.last_id);
        Ok(self.open.entry(self.last_id).or_insert(make(self.last_id)).clone())
    }

    fn oldest_without_session(&mut self) -> Option<Arc<Connection>> {
        loop {
            match self.open.get(self.newcomers.front()?) {
                Some(connection) if connection.summary().session == 0 => {
                    return Some(connection.clone());
                }
                _ => self.newcomers.pop_front(),
            };
        }
    }

    pub fn release(&mut self, connection: &Connection) {
        let summary = connection.summary();
        self.open.remove(&connection.id());

        let count =
            self.per_address.get_mut(&summary.peer.ip()).expect("counted when it was admitted");
        *count -= 1;
        if *count == 0 {
            self.per_address.remove(&summary.peer.ip());
        }
    }
}

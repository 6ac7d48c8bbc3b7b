//! The open client connections, and the limits on their number.

use std::collections::{BTreeMap, HashMap};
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
}

impl Registry {
    pub fn admit(
        &mut self,
        limits: &ClientConfig,
        address: IpAddr,
        make: impl FnOnce(WatcherId) -> Arc<Connection>,
    ) -> Result<Arc<Connection>, String> {
        let is_full = |count, limit| limit > 0 && count >= limit;
        if is_full(self.open.len(), limits.max_total) {
            return Err(format!("maxCnxns is {}", limits.max_total));
        }
        if is_full(self.per_address.get(&address).copied().unwrap_or(0), limits.max_per_address) {
            return Err(format!("maxClientCnxns allows one address {}", limits.max_per_address));
        }
        *self.per_address.entry(address).or_default() += 1;
        self.last_id += 1;
        Ok(self.open.entry(self.last_id).or_insert(make(self.last_id)).clone())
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

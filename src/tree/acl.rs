//! ACLs, each distinct one stored once.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use hashbrown::HashMap;

use super::slab::Slab;
use crate::jute::write_list;
use crate::proto::{AclEntry, AclList, Id, perm};

/// A cheap handle to an encoded ACL.
#[derive(Clone, Debug, Eq)]
pub struct Acl {
    encoded: Arc<[u8]>,
    anyone: i32,
    serial: u64,
}

impl PartialEq for Acl {
    fn eq(&self, other: &Self) -> bool {
        self.encoded == other.encoded
    }
}

impl Acl {
    pub fn new(list: AclList) -> Self {
        let for_anyone = list.iter().filter(|entry| entry.who == Id::ANYONE);
        // ZooKeeper takes a stored empty list as no restriction.
        let base = if list.is_empty() { perm::ALL } else { 0 };
        let anyone = for_anyone.fold(base, |perms, entry| perms | entry.perms);
        static SERIAL: AtomicU64 = AtomicU64::new(0);
        Self { encoded: list.encoded().into(), anyone, serial: SERIAL.fetch_add(1, Relaxed) }
    }

    /// Shared by this handle's clones, and by no other ACL ever.
    pub fn serial(&self) -> u64 {
        self.serial
    }

    pub fn for_anyone(perms: i32) -> Self {
        let mut encoded = Vec::new();
        write_list(&mut encoded, [AclEntry { perms, who: Id::ANYONE }]);
        Self::new(AclList::from_encoded(&encoded))
    }

    pub fn list(&self) -> AclList<'_> {
        AclList::from_encoded(&self.encoded)
    }

    /// Whether everybody has one of `perms`, which settles most checks without a walk.
    #[inline]
    pub fn allows_anyone(&self, perms: i32) -> bool {
        self.anyone & perms != 0
    }
}

struct Shared {
    acl: Acl,
    users: usize,
}

#[derive(Default)]
pub struct AclTable {
    entries: Slab<Shared>,
    keys: HashMap<Arc<[u8]>, u32>,
}

impl AclTable {
    pub fn acquire(&mut self, list: AclList) -> u32 {
        let key = self.keys.get(list.encoded()).copied().unwrap_or_else(|| {
            let acl = Acl::new(list);
            let encoded = acl.encoded.clone();
            let key = self.entries.insert(Shared { acl, users: 0 });
            self.keys.insert(encoded, key);
            key
        });
        self.entries[key].users += 1;
        key
    }

    pub fn release(&mut self, key: u32) {
        self.entries[key].users -= 1;
        if self.entries[key].users == 0 {
            self.keys.remove(&self.entries.remove(key).acl.encoded);
        }
    }

    #[inline]
    pub fn get(&self, key: u32) -> &Acl {
        &self.entries[key].acl
    }

    pub fn find(&self, list: AclList) -> Option<&Acl> {
        self.keys.get(list.encoded()).map(|&key| self.get(key))
    }

    /// What each key stands for now.
    pub fn by_key(&self) -> Vec<Option<Acl>> {
        let entry = |key| self.entries.get(key).map(|shared| shared.acl.clone());
        (0..self.entries.slots()).map(entry).collect()
    }
}

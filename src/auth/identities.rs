//! Who a connection has shown itself to be.

use std::net::IpAddr;
use std::sync::Arc;

use super::java_spelling;
use crate::jute::{List, Nullable, write_list};
use crate::proto::Id;

/// Identities travel with every forwarded write, so one connection may not pile them up.
pub const MAX_IDENTITY_BYTES: usize = 64 * 1024;

pub type IdList<'a> = List<'a, Id<'a>>;

/// A connection's identities, spelled and encoded as a leader of either kind expects them.
#[derive(Clone, Debug)]
pub struct Identities(pub(super) Arc<[u8]>);

impl Identities {
    pub fn of_address(address: IpAddr) -> Self {
        Self::of([Id::new(b"ip", java_spelling(address).as_bytes())])
    }

    pub(super) fn of<'a>(ids: impl IntoIterator<Item = Id<'a>>) -> Self {
        let mut encoded = Vec::new();
        write_list(&mut encoded, ids);
        Self(encoded.into())
    }

    #[inline]
    pub fn list(&self) -> IdList<'_> {
        List::from_encoded(&self.0)
    }

    pub fn is_clone_of(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    pub(super) fn has_scheme(&self, scheme: &[u8]) -> bool {
        self.list().iter().any(|id| id.scheme == Some(scheme))
    }

    pub(super) fn with(&self, id: Id) -> Self {
        let mut ids: Vec<_> = self.list().iter().collect();
        if ids.contains(&id) {
            return self.clone();
        }
        ids.push(id);
        ids.sort_by_cached_key(java_order);
        Self::of(ids)
    }
}

/// Where an identity falls in ZooKeeper's hash set. That order shows in the ACLs that `auth` makes.
fn java_order(id: &Id) -> u32 {
    let hash = |text: Nullable| {
        let text = String::from_utf8_lossy(text.unwrap_or_default());
        text.encode_utf16().fold(0u32, |hash, unit| hash.wrapping_mul(31).wrapping_add(unit.into()))
    };
    let hash = [id.scheme, id.id]
        .into_iter()
        .fold(17u32, |sum, text| sum.wrapping_mul(37).wrapping_add(hash(text)));
    (hash ^ hash >> 16) % 16
}

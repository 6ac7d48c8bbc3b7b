//! The encoded children of a few large parents. Many clients tend to list the same one at once.

use std::sync::Arc;

use parking_lot::Mutex;

use super::NodeRef;
use crate::jute::write_list;
use crate::proto::Zxid;

const SLOTS: usize = 16;
/// Fewer children are as quick to encode, and more would take too much room.
const CHILDREN: std::ops::RangeInclusive<usize> = 32..=20_000;
const MAX_BYTES: usize = 512 * 1024;

/// Any change to a node's children moves its pzxid.
type Version = (super::nodes::NodeId, Zxid, i32, usize);
type Listing = (Version, Arc<[u8]>);

#[derive(Default)]
pub(super) struct Listings([Mutex<Option<Listing>>; SLOTS]);

impl NodeRef<'_> {
    /// Of the children's names, each with its length.
    #[inline]
    pub fn listing_bytes(self) -> usize {
        4 * self.child_count() + self.tree.nodes.child_name_bytes(self.id)
    }

    pub fn write_child_names(self, out: &mut Vec<u8>) {
        if !CHILDREN.contains(&self.child_count()) {
            return write_list(out, self.child_names());
        }
        let stat = self.stored_stat();
        let version = (self.id, stat.pzxid, stat.cversion, self.child_count());
        let slot = &self.tree.listings.0[self.id as usize % SLOTS];
        let kept = slot.lock().clone();
        if let Some((_, bytes)) = kept.filter(|(kept, _)| *kept == version) {
            return out.extend_from_slice(&bytes);
        }
        let start = out.len();
        write_list(out, self.child_names());
        if out.len() - start <= MAX_BYTES {
            *slot.lock() = Some((version, out[start..].into()));
        }
    }
}

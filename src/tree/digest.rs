//! A node's share of the tree digest, which is the wrapping sum of all shares.

use crc32fast::Hasher;

use crate::jute::Nullable;
use crate::proto::{StoredStat, path};

/// The CRC of what precedes the stat. The root counts with an empty path.
#[inline]
pub fn content_crc(path: &[u8], data: Nullable) -> u32 {
    let mut crc = Hasher::new();
    crc.update(if path == path::ROOT { b"" } else { path });
    crc.update(data.unwrap_or_default());
    crc.finalize()
}

#[inline]
pub fn of_node(path: &[u8], content_crc: u32, stat: &StoredStat) -> i64 {
    // Quota counts and the configuration differ between replicas by design.
    if path.starts_with(b"/zookeeper/") {
        return 0;
    }
    let mut bytes = [0; 60];
    let wide = [stat.czxid.0, stat.mzxid.0, stat.pzxid.0, stat.ctime, stat.mtime];
    bytes[..40].copy_from_slice(wide.map(i64::to_be_bytes).as_flattened());
    let narrow = [stat.version, stat.cversion, stat.aversion];
    bytes[40..52].copy_from_slice(narrow.map(i32::to_be_bytes).as_flattened());
    bytes[52..].copy_from_slice(&stat.owner.to_be_bytes());
    let mut crc = Hasher::new_with_initial(content_crc);
    crc.update(&bytes);
    crc.finalize().into()
}

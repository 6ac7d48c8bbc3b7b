//! The owner field of a stored stat, which holds a session or marks a container or a TTL node.

use crate::config::Config;
use crate::proto::client::Lifetime;

pub const CONTAINER: i64 = i64::MIN;
pub const MAX_TTL_MS: i64 = (1 << 40) - 1;
const TTL_MARK: i64 = -1 << 56;

pub fn of_ttl(ttl_ms: i64) -> i64 {
    TTL_MARK | (ttl_ms & MAX_TTL_MS)
}

/// How to read owners, whose TTL marks look like the sessions of servers with high ids.
#[derive(Clone, Copy, Debug)]
pub struct Owners {
    ttl_marks: bool,
    ttl_marks_of_353: bool,
}

impl Owners {
    /// Stored TTL nodes stay TTL nodes with extended types off, unless the mark is ambiguous.
    pub fn new(config: &Config) -> Self {
        let members = config.ensemble.iter().flat_map(|ensemble| ensemble.membership.members());
        let ambiguous = members.map(|(id, _)| id).any(|id| id as u8 == u8::MAX);
        Self {
            ttl_marks: config.data.extended_types || !ambiguous,
            ttl_marks_of_353: config.data.extended_types && config.data.emulate_353_ttl,
        }
    }

    #[inline]
    pub fn lifetime(self, owner: i64) -> Lifetime {
        match owner {
            0 => Lifetime::Persistent,
            CONTAINER => Lifetime::Container,
            _ if self.ttl_ms(owner).is_some() => Lifetime::Ttl,
            _ => Lifetime::Ephemeral,
        }
    }

    pub fn ttl_ms(self, owner: i64) -> Option<i64> {
        let marked = (self.ttl_marks && owner & !MAX_TTL_MS == TTL_MARK)
            || (self.ttl_marks_of_353 && owner < 0 && owner != CONTAINER);
        marked.then_some(owner & MAX_TTL_MS)
    }
}

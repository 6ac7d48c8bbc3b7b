//! Session ids and passwords, and the table that decides when sessions expire.

mod expiry;
mod throttle;

pub use expiry::Expiry;
use subtle::ConstantTimeEq;
pub use throttle::Bucket;

use crate::proto::SessionId;

/// Milliseconds on the monotonic clock.
pub type Millis = u64;

/// The server's id in the top byte and `random` below it.
///
/// Bit 55 is always set, which keeps ids apart from zero and from the marks of containers and TTL
/// nodes. Passwords do not depend on it.
pub fn new_id(server_id: i64, random: u64) -> SessionId {
    server_id << 56 | 1 << 55 | (random >> 9) as i64
}

pub fn was_made_by(session: SessionId, server_id: i64) -> bool {
    (session >> 56) as u8 == server_id as u8
}

/// The password that every server, Java or not, derives from the id: the first bytes of a
/// `java.util.Random` seeded with it.
pub fn password(session: SessionId) -> [u8; 16] {
    const MULTIPLIER: u64 = 0x5_DEEC_E66D;
    const SALT: u64 = 0xB341_5C00;
    let mut state = session as u64 ^ SALT ^ MULTIPLIER;
    let mut password = [0; 16];
    for word in password.as_chunks_mut().0 {
        state = state.wrapping_mul(MULTIPLIER).wrapping_add(11);
        *word = ((state >> 16) as u32).to_le_bytes();
    }
    password
}

pub fn is_password(session: SessionId, offered: &[u8]) -> bool {
    password(session).ct_eq(offered).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn passwords_are_zookeepers() {
        let number = |session| u128::from_be_bytes(password(session));
        assert_eq!(number(0x0100_00c0_521e_0000), 0x80fbb2c40d47bf345eba43bd9e169157);
        assert_eq!(number(0x0500_0000_0000_0001), 0x054cc74a37327db215e702e20c73f005);
    }

    #[test]
    fn an_id_names_its_server_and_is_never_a_reserved_owner() {
        for server in [0, 1, 128, 255] {
            let id = new_id(server, 0);
            assert!(was_made_by(id, server) && was_made_by(new_id(server, u64::MAX), server));
            assert!(![0, i64::MIN, -1 << 56].contains(&id));
        }
    }
}

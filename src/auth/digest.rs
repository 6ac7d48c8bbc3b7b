//! The `digest` scheme: an identity is a user name and a hash of the whole credential.

use base64::prelude::{BASE64_STANDARD, Engine};
use sha1::Digest;
use subtle::ConstantTimeEq;

use crate::config::DigestAlgorithm;

pub fn identity(algorithm: DigestAlgorithm, credential: &[u8]) -> String {
    fn hash<D: Digest>(text: &str) -> String {
        BASE64_STANDARD.encode(D::digest(text))
    }
    let hash = match algorithm {
        DigestAlgorithm::Sha1 => hash::<sha1::Sha1>,
        DigestAlgorithm::Sha256 => hash::<sha2::Sha256>,
        DigestAlgorithm::Sha384 => hash::<sha2::Sha384>,
        DigestAlgorithm::Sha512 => hash::<sha2::Sha512>,
        DigestAlgorithm::Sha3_256 => hash::<sha3::Sha3_256>,
        DigestAlgorithm::Sha3_384 => hash::<sha3::Sha3_384>,
        DigestAlgorithm::Sha3_512 => hash::<sha3::Sha3_512>,
    };
    let user = String::from_utf8_lossy(user(credential));
    format!("{user}:{}", hash(&String::from_utf8_lossy(credential)))
}

pub fn user(id: &[u8]) -> &[u8] {
    id.split(|&byte| byte == b':').next().unwrap_or_default()
}

/// Two parts, not counting empty ones at the end.
pub fn is_valid(id: &[u8]) -> bool {
    let parts = id.rsplit(|&byte| byte == b':').skip_while(|part| part.is_empty());
    parts.count() == 2
}

pub fn matches(id: &[u8], granted: &[u8]) -> bool {
    // Only the hash is secret, and comparing in constant time is slow.
    user(id) == user(granted) && bool::from(id.ct_eq(granted))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_identity_is_spelled_as_zookeeper_spells_it() {
        assert_eq!(
            identity(DigestAlgorithm::Sha1, b"super:test"),
            "super:D/InIHSb7yEEbrWz8b9l71RjZJU="
        );
    }

    #[test]
    fn an_id_has_two_parts() {
        let valid = |id: &str| is_valid(id.as_bytes());
        assert_eq!(
            [":p", "u:p:", "u", "u:", "u:p:q"].map(valid),
            [true, true, false, false, false]
        );
    }
}

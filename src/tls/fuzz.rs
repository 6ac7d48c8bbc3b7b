//! Entry points for fuzzers, one for each kind of input that this module parses. Each says whether
//! the input was taken, and must neither panic nor allocate from a length that it has not checked.

use rustls::pki_types::{CertificateDer, UnixTime};

use super::host_name::Names;
use super::identity::Identity;
use super::store::{self, Contents, jks};
use super::trust::{Revocations, Role, TrustStore, path};
use super::{der, subject, suites};

/// A JKS, PKCS12 or PEM file.
pub fn store(bytes: &[u8], password: &str) -> bool {
    store::parse(bytes, None, password).is_ok_and(has_usable_keys)
}

/// A JKS file less its closing digest, which would turn away every mutation.
pub fn jks_body(bytes: &[u8], password: &str) -> bool {
    jks::parse_body(bytes, password).is_ok_and(has_usable_keys)
}

/// A peer's DER certificate, checked against a DER `authority`.
pub fn certificate(bytes: &[u8], authority: &[u8]) -> bool {
    let Some(leaf) = der::certificate(bytes) else { return false };
    super::is_valid_subject(&subject::spell(leaf.subject()));
    Names::of(&leaf).has_host("localhost");
    let algorithms = suites::ring_provider().signature_verification_algorithms;
    let leaf = CertificateDer::from(bytes);
    TrustStore::new(vec![authority.to_vec().into()]).is_ok_and(|trusted| {
        path::find(&trusted, &algorithms, &leaf, &[], Role::Client, UnixTime::now()).is_ok()
    })
}

/// A PEM or DER file of revocation lists.
pub fn revocation_lists(bytes: &[u8]) -> bool {
    Revocations::parse(bytes, true).is_ok()
}

/// The id of an `x509` ACL.
pub fn subject_name(bytes: &[u8]) -> bool {
    super::is_valid_subject(&String::from_utf8_lossy(bytes))
}

fn has_usable_keys(contents: Contents) -> bool {
    contents.keys.into_iter().all(|entry| Identity::new(entry).is_ok())
}

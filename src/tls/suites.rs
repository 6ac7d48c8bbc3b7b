//! Protocol versions and cipher suites, chosen by their Java names.

use std::sync::Arc;

use rustls::crypto::CryptoProvider;
use rustls::crypto::ring::{self, cipher_suite::*};
use rustls::{ProtocolVersion, SupportedCipherSuite};

use super::{Settings, TlsError};

/// In the default order: the cheapest first.
static SUITES: [SupportedCipherSuite; 9] = [
    TLS13_AES_128_GCM_SHA256,
    TLS13_AES_256_GCM_SHA384,
    TLS13_CHACHA20_POLY1305_SHA256,
    TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256,
    TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256,
    TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384,
    TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384,
    TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256,
    TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305_SHA256,
];
const OLD_PROTOCOLS: [&str; 4] = ["TLSv1.1", "TLSv1", "SSLv3", "SSLv2Hello"];

/// The suites to offer. They fix the versions too: rustls speaks none that has no suite.
pub(super) fn provider(settings: &Settings) -> Result<Arc<CryptoProvider>, TlsError> {
    let versions = versions(settings)?;
    let mut cipher_suites = named_suites(&settings.cipher_suites);
    cipher_suites.retain(|suite| versions.contains(&suite.version().version));
    if cipher_suites.is_empty() {
        return Err(TlsError::NoCipherSuite(SUITES.map(java_name).join(", ")));
    }
    Ok(Arc::new(CryptoProvider { cipher_suites, ..ring_provider() }))
}

#[allow(deprecated, reason = "ring has no post-quantum key exchange, but needs no system headers")]
pub(super) fn ring_provider() -> CryptoProvider {
    ring::default_provider()
}

fn versions(settings: &Settings) -> Result<Vec<ProtocolVersion>, TlsError> {
    let names = match (&settings.enabled_protocols[..], settings.protocol.as_deref()) {
        ([], None | Some("TLS" | "SSL" | "TLSv1.3")) => vec!["TLSv1.3", "TLSv1.2"],
        ([], Some(newest)) => vec![newest],
        (listed, _) => listed.iter().map(|name| name.trim()).collect(),
    };
    let mut versions = Vec::new();
    for name in names {
        match name {
            "TLSv1.3" => versions.push(ProtocolVersion::TLSv1_3),
            "TLSv1.2" => versions.push(ProtocolVersion::TLSv1_2),
            _ if OLD_PROTOCOLS.contains(&name) => {
                tracing::warn!("the protocol {name} is obsolete and stays off");
            }
            _ => return Err(TlsError::UnknownProtocol(name.to_owned())),
        }
    }
    if versions.is_empty() { Err(TlsError::NoProtocol) } else { Ok(versions) }
}

fn named_suites(names: &[String]) -> Vec<SupportedCipherSuite> {
    if names.is_empty() {
        return SUITES.to_vec();
    }
    let mut suites = Vec::new();
    for name in names {
        match SUITES.into_iter().find(|suite| java_name(*suite) == name.trim()) {
            Some(suite) => suites.push(suite),
            None => tracing::warn!("the cipher suite {name:?} is not supported and stays off"),
        }
    }
    suites
}

fn java_name(suite: SupportedCipherSuite) -> String {
    suite.suite().as_str().unwrap_or_default().replace("TLS13_", "TLS_")
}

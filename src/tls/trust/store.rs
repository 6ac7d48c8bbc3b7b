//! The certificates that the operator trusts.

use rustls::DistinguishedName;
use rustls::pki_types::{CertificateDer, TrustAnchor};

use super::usage::may_issue;
use crate::tls::{ClientAuth, FileProblem, Settings, TlsError, der, store};

const TRUST_STORE: &str = "trust store";
/// Java refuses a handshake message above 32 KiB.
const MAX_HINT_BYTES: usize = 30_000;

#[derive(Debug, Default)]
pub struct TrustStore {
    /// Each is trusted as a peer's own certificate.
    pub(super) pinned: Vec<CertificateDer<'static>>,
    /// Those that may also vouch for others, with `anchors` in the same order.
    pub(super) authorities: Vec<CertificateDer<'static>>,
    pub(super) anchors: Vec<TrustAnchor<'static>>,
    /// A Java client sends only a certificate issued under one of these names, if there are any.
    pub(super) hints: Vec<DistinguishedName>,
}

impl TrustStore {
    pub fn load(settings: &Settings) -> Result<Self, TlsError> {
        match &settings.trust_store.location {
            Some(path) => Self::new(store::read(TRUST_STORE, path, &settings.trust_store)?.trusted)
                .map_err(|problem| problem.of(TRUST_STORE, path)),
            None if settings.client_auth == ClientAuth::None => Ok(Self::default()),
            // Java would trust the public CAs, and so let in anyone who owns a domain.
            None => Err(TlsError::NoTrustStore),
        }
    }

    pub fn new(certificates: Vec<CertificateDer<'static>>) -> Result<Self, FileProblem> {
        const MALFORMED: FileProblem = FileProblem::Malformed("X.509");
        if certificates.is_empty() {
            return Err(FileProblem::Missing("trusted certificate"));
        }
        let mut store = Self::default();
        let mut hints = Vec::new();
        for encoded in &certificates {
            let certificate = der::certificate(encoded).ok_or(MALFORMED)?;
            if may_issue(&certificate) {
                let anchor = webpki::anchor_from_trusted_cert(encoded).map_err(|_| MALFORMED)?;
                store.anchors.push(anchor.to_owned());
                store.authorities.push(encoded.clone());
                hints.push(certificate.subject().as_raw().to_vec());
            } else {
                hints.push(certificate.issuer().as_raw().to_vec());
            }
        }
        hints.sort();
        hints.dedup();
        if hints.iter().map(|name| name.len() + 2).sum::<usize>() <= MAX_HINT_BYTES {
            store.hints = hints.into_iter().map(DistinguishedName::from).collect();
        }
        store.pinned = certificates;
        Ok(store)
    }
}

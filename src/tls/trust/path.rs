//! The way from a peer's certificate to the trust store.

use rustls::CertificateError;
use rustls::crypto::WebPkiSupportedAlgorithms;
use rustls::pki_types::{CertificateDer, UnixTime};
use webpki::{EndEntityCert, KeyUsage, VerifiedPath};

use super::signature::UNSUPPORTED_ALGORITHM;
use super::usage::{check_dates, may_issue};
use super::{Role, TrustStore, legacy, refused};
use crate::tls::der;

/// The peer's certificate first, then each issuer, and last one from the trust store.
pub type Path = Vec<CertificateDer<'static>>;

pub fn find(
    trusted: &TrustStore,
    algorithms: &WebPkiSupportedAlgorithms,
    leaf: &CertificateDer,
    intermediates: &[CertificateDer],
    role: Role,
    now: UnixTime,
) -> Result<Path, CertificateError> {
    let parsed = der::certificate(leaf).ok_or(CertificateError::BadEncoding)?;
    check_dates(&parsed, now)?;
    if trusted.pinned.contains(leaf) {
        return Ok(vec![leaf.clone().into_owned()]);
    }
    if !role.suits(&parsed) {
        return Err(CertificateError::InvalidPurpose);
    }
    if legacy::applies_to(&parsed) {
        return legacy::find(trusted, algorithms, parsed, intermediates, role, now);
    }
    let usage = match role {
        Role::Server => KeyUsage::server_auth(),
        Role::Client => KeyUsage::client_auth(),
    };
    let (all, anchors) = (algorithms.all, &trusted.anchors);
    let entity = EndEntityCert::try_from(leaf).map_err(translate)?;
    let found = entity
        .verify_for_usage(all, anchors, intermediates, now, usage, None, Some(&issuers_may_issue))
        .map_err(translate)?;
    let root = anchors.iter().position(|anchor| anchor == found.anchor());
    let mut path = vec![leaf.clone().into_owned()];
    path.extend(found.intermediate_certificates().map(|link| link.der().into_owned()));
    path.push(trusted.authorities[root.ok_or(CertificateError::UnknownIssuer)?].clone());
    Ok(path)
}

/// webpki does not read an issuer's key usage. Java does.
fn issuers_may_issue(path: &VerifiedPath) -> Result<(), webpki::Error> {
    let mut issuers = path.intermediate_certificates();
    if issuers.all(|link| der::certificate(&link.der()).is_some_and(|link| may_issue(&link))) {
        Ok(())
    } else {
        Err(webpki::Error::EndEntityUsedAsCa)
    }
}

fn translate(error: webpki::Error) -> CertificateError {
    use webpki::Error::*;
    match error {
        CertExpired { .. } => CertificateError::Expired,
        CertNotValidYet { .. } => CertificateError::NotValidYet,
        UnknownIssuer => CertificateError::UnknownIssuer,
        InvalidSignatureForPublicKey => CertificateError::BadSignature,
        RequiredEkuNotFoundContext(_) => CertificateError::InvalidPurpose,
        UnsupportedCriticalExtension => CertificateError::UnhandledCriticalExtension,
        EndEntityUsedAsCa => refused("its issuer is not a CA"),
        UnsupportedSignatureAlgorithmContext(_)
        | UnsupportedSignatureAlgorithmForPublicKeyContext(_) => refused(UNSUPPORTED_ALGORITHM),
        other => refused(other.to_string()),
    }
}

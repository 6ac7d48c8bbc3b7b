//! Paths for the certificates that Java accepts from a peer and webpki will not look at: version 1,
//! marked as a CA, or for any purpose. Name constraints are not evaluated here, so a path that
//! has any is refused. Nor does the search go back: each link is the first sound issuer.

use rustls::CertificateError;
use rustls::crypto::WebPkiSupportedAlgorithms;
use rustls::pki_types::{CertificateDer, UnixTime};
use x509_parser::certificate::X509Certificate;
use x509_parser::extensions::ParsedExtension;
use x509_parser::oid_registry::OID_X509_EXT_NAME_CONSTRAINTS;
use x509_parser::x509::X509Version;

use super::path::Path;
use super::signature::verify_document;
use super::usage::{check_dates, may_issue};
use super::{Role, TrustStore, refused};
use crate::tls::der;

/// Bounds the signatures that a stranger can make us check.
const MAX_INTERMEDIATES: usize = 6;

pub(super) fn applies_to(leaf: &X509Certificate) -> bool {
    leaf.version() == X509Version::V1
        || leaf.is_ca()
        || leaf.extended_key_usage().is_ok_and(|it| it.is_some_and(|it| it.value.any))
}

pub(super) fn has_name_constraints(certificate: &X509Certificate) -> bool {
    certificate.iter_extensions().any(|extension| extension.oid == OID_X509_EXT_NAME_CONSTRAINTS)
}

pub(super) fn find<'a>(
    trusted: &'a TrustStore,
    algorithms: &WebPkiSupportedAlgorithms,
    leaf: X509Certificate<'a>,
    intermediates: &'a [CertificateDer],
    role: Role,
    now: UnixTime,
) -> Result<Path, CertificateError> {
    let offered = &intermediates[..intermediates.len().min(MAX_INTERMEDIATES)];
    let mut path = vec![leaf.as_raw().to_vec().into()];
    let mut link = leaf;
    for below in 0..=offered.len() {
        check_extensions(&link)?;
        let root = issuers_among(&trusted.authorities, &link, algorithms).next();
        let is_trusted = root.is_some();
        let issuer = root.or_else(|| {
            issuers_among(offered, &link, algorithms)
                .min_by_key(|issuer| check_intermediate(issuer, below, role, now).is_err())
        });
        let issuer = issuer.ok_or(CertificateError::UnknownIssuer)?;
        if has_name_constraints(&issuer) {
            return Err(refused("under name constraints it must be version 3 and not a CA"));
        }
        if path.iter().any(|earlier: &CertificateDer| **earlier == *issuer.as_raw()) {
            break;
        }
        path.push(issuer.as_raw().to_vec().into());
        if is_trusted {
            return Ok(path);
        }
        check_intermediate(&issuer, below, role, now)?;
        link = issuer;
    }
    Err(CertificateError::UnknownIssuer)
}

fn issuers_among<'a>(
    candidates: &'a [CertificateDer],
    child: &X509Certificate,
    algorithms: &WebPkiSupportedAlgorithms,
) -> impl Iterator<Item = X509Certificate<'a>> {
    candidates.iter().filter_map(|candidate| der::certificate(candidate)).filter(move |candidate| {
        candidate.subject().as_raw() == child.issuer().as_raw()
            && verify_document(child.as_raw(), candidate, algorithms).is_ok()
    })
}

/// `below` counts the intermediates between this one and the leaf.
fn check_intermediate(
    issuer: &X509Certificate,
    below: usize,
    role: Role,
    now: UnixTime,
) -> Result<(), CertificateError> {
    check_dates(issuer, now)?;
    let constraints = issuer.basic_constraints().ok().flatten();
    let constraints = constraints.filter(|it| it.value.ca && may_issue(issuer));
    let depth = constraints.ok_or_else(|| refused("its issuer is not a CA"))?.value;
    if depth.path_len_constraint.is_some_and(|most| below > most as usize) {
        return Err(refused("its chain is longer than an issuer allows"));
    }
    if role.is_a_purpose_of(issuer) { Ok(()) } else { Err(CertificateError::InvalidPurpose) }
}

fn check_extensions(certificate: &X509Certificate) -> Result<(), CertificateError> {
    use ParsedExtension::*;
    let understood = certificate.iter_extensions().filter(|it| it.critical).all(|extension| {
        matches!(
            extension.parsed_extension(),
            BasicConstraints(_)
                | KeyUsage(_)
                | ExtendedKeyUsage(_)
                | SubjectAlternativeName(_)
                | CRLDistributionPoints(_)
        )
    });
    if understood { Ok(()) } else { Err(CertificateError::UnhandledCriticalExtension) }
}

//! Revocation lists from the operator's file. webpki is not used for them because it reads no
//! version 1 list, which is what `openssl ca` writes by default, and sees only its own paths.

use std::collections::HashSet;
use std::fs;
use std::sync::OnceLock;

use rustls::CertificateError;
use rustls::crypto::WebPkiSupportedAlgorithms;
use rustls::pki_types::UnixTime;
use x509_parser::asn1_rs::FromDer;
use x509_parser::certificate::X509Certificate;
use x509_parser::num_bigint::BigUint;
use x509_parser::revocation_list::CertificateRevocationList;

use super::signature::verify_document;
use crate::tls::store::pem;
use crate::tls::{FileProblem, Settings, TlsError};

#[derive(Debug, Default)]
pub struct Revocations {
    lists: Vec<List>,
    /// Whether every issuer must have a current list.
    required: bool,
}

#[derive(Debug)]
struct List {
    encoded: Vec<u8>,
    issuer: Vec<u8>,
    serials: HashSet<BigUint>,
    next_update: Option<i64>,
    /// A critical extension marks a delta, or a list for only some of the issuer's certificates.
    partial: bool,
    /// The public key found to have signed it, so that a long list is hashed once.
    signer: OnceLock<Vec<u8>>,
}

impl Revocations {
    pub fn load(settings: &Settings) -> Result<Self, TlsError> {
        let Some(path) = &settings.crl_file else { return Ok(Self::default()) };
        let read = || Self::parse(&fs::read(path)?, settings.crl);
        let revocations = read().map_err(|problem| problem.of("revocation list", path))?;
        if settings.crl && revocations.lists.iter().any(|list| list.partial) {
            tracing::warn!(
                "{}: a list with a critical extension revokes certificates, but does not count as its issuer's list for crl=true",
                path.display()
            );
        }
        Ok(revocations)
    }

    pub fn parse(bytes: &[u8], required: bool) -> Result<Self, FileProblem> {
        let encoded = if pem::is_pem(bytes) {
            let sections = pem::sections(bytes)?.into_iter();
            sections.filter(|it| it.label == "X509 CRL").map(|it| it.contents).collect()
        } else {
            vec![bytes.to_vec()]
        };
        if encoded.is_empty() {
            return Err(FileProblem::Missing("revocation list"));
        }
        let lists = encoded.iter().map(|list| List::parse(list)).collect::<Option<_>>();
        Ok(Self { lists: lists.ok_or(FileProblem::Malformed("X.509 CRL"))?, required })
    }

    /// Being listed is enough to be refused, even for a pinned certificate whose issuer we lack.
    /// Only a list that its issuer signed can clear a certificate.
    pub(super) fn check(
        &self,
        path: &[X509Certificate],
        algorithms: &WebPkiSupportedAlgorithms,
        now: UnixTime,
    ) -> Result<(), CertificateError> {
        let is_listed = |link| self.lists_for(link).any(|list| list.serials.contains(&link.serial));
        if path.iter().any(is_listed) {
            return Err(CertificateError::Revoked);
        }
        if !self.required {
            return Ok(());
        }
        for [link, issuer] in path.array_windows() {
            let whole = self.lists_for(link).filter(|list| !list.partial);
            let signed = whole.filter(|list| list.is_signed_by(issuer, algorithms));
            match signed.map(|list| list.next_update.unwrap_or(i64::MAX)).max() {
                None => return Err(CertificateError::UnknownRevocationStatus),
                Some(until) if until < now.as_secs().cast_signed() => {
                    return Err(CertificateError::ExpiredRevocationList);
                }
                Some(_) => {}
            }
        }
        Ok(())
    }

    fn lists_for(&self, certificate: &X509Certificate) -> impl Iterator<Item = &List> {
        self.lists.iter().filter(|list| list.issuer == certificate.issuer().as_raw())
    }
}

impl List {
    fn parse(encoded: &[u8]) -> Option<Self> {
        let Ok(([], list)) = CertificateRevocationList::from_der(encoded) else { return None };
        Some(Self {
            encoded: encoded.to_vec(),
            issuer: list.issuer().as_raw().to_vec(),
            serials: list.iter_revoked_certificates().map(|it| it.serial().clone()).collect(),
            next_update: list.next_update().map(|time| time.timestamp()),
            partial: list.extensions().iter().any(|extension| extension.critical),
            signer: OnceLock::new(),
        })
    }

    fn is_signed_by(
        &self,
        issuer: &X509Certificate,
        algorithms: &WebPkiSupportedAlgorithms,
    ) -> bool {
        let key = issuer.public_key().raw;
        if self.signer.get().is_none() && verify_document(&self.encoded, issuer, algorithms).is_ok()
        {
            self.signer.get_or_init(|| key.to_vec());
        }
        self.signer.get().is_some_and(|signer| signer == key)
    }
}

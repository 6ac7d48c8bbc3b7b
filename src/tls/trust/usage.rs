//! What a certificate may be used for, and when.

use rustls::CertificateError;
use rustls::pki_types::UnixTime;
use x509_parser::certificate::X509Certificate;
use x509_parser::x509::X509Version;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Server,
    Client,
}

impl Role {
    /// Whether a host in this role may present `leaf` as its own.
    pub fn suits(self, leaf: &X509Certificate) -> bool {
        let signs =
            leaf.key_usage().is_ok_and(|it| it.is_none_or(|it| it.value.digital_signature()));
        signs && self.is_a_purpose_of(leaf)
    }

    pub(super) fn is_a_purpose_of(self, certificate: &X509Certificate) -> bool {
        match (certificate.extended_key_usage(), self) {
            (Ok(None), _) => true,
            (Ok(Some(purposes)), Self::Server) => purposes.value.any || purposes.value.server_auth,
            (Ok(Some(purposes)), Self::Client) => purposes.value.any || purposes.value.client_auth,
            (Err(_), _) => false,
        }
    }
}

/// A version 1 certificate cannot say that it is a CA, so only a root is taken for one.
pub(super) fn may_issue(certificate: &X509Certificate) -> bool {
    if certificate.version() == X509Version::V1 {
        return certificate.subject().as_raw() == certificate.issuer().as_raw();
    }
    certificate.is_ca()
        && certificate.key_usage().is_ok_and(|it| it.is_none_or(|it| it.value.key_cert_sign()))
}

pub(super) fn check_dates(
    certificate: &X509Certificate,
    now: UnixTime,
) -> Result<(), CertificateError> {
    let (validity, now) = (certificate.validity(), now.as_secs().cast_signed());
    if now > validity.not_after.timestamp() {
        Err(CertificateError::Expired)
    } else if now < validity.not_before.timestamp() {
        Err(CertificateError::NotValidYet)
    } else {
        Ok(())
    }
}

//! Signatures checked against a bare public key, whatever kind of certificate carries it.

use rustls::CertificateError;
use rustls::crypto::WebPkiSupportedAlgorithms;
use rustls::pki_types::{SignatureVerificationAlgorithm, SubjectPublicKeyInfoDer};
use webpki::RawPublicKeyEntity;
use x509_parser::certificate::X509Certificate;

use super::refused;
use crate::tls::der;

pub const UNSUPPORTED_ALGORITHM: &str =
    "it uses an algorithm that is not supported, such as SHA-1, DSA or P-521";

/// Succeeds if `signer` signed `message` by one of `candidates`.
pub(super) fn verify<'a>(
    signer: &X509Certificate,
    candidates: impl IntoIterator<Item = &'a dyn SignatureVerificationAlgorithm>,
    message: &[u8],
    signature: &[u8],
) -> Result<(), CertificateError> {
    let key = SubjectPublicKeyInfoDer::from(signer.public_key().raw);
    let key = RawPublicKeyEntity::try_from(&key).map_err(|_| CertificateError::BadEncoding)?;
    for algorithm in candidates {
        match key.verify_signature(algorithm, message, signature) {
            Err(webpki::Error::UnsupportedSignatureAlgorithmForPublicKeyContext(_)) => {}
            result => return result.map_err(|_| CertificateError::BadSignature),
        }
    }
    Err(refused(UNSUPPORTED_ALGORITHM))
}

/// Checks a whole certificate or revocation list: both are contents, algorithm and signature.
pub(super) fn verify_document(
    document: &[u8],
    issuer: &X509Certificate,
    algorithms: &WebPkiSupportedAlgorithms,
) -> Result<(), CertificateError> {
    let fields: Vec<&[u8]> = der::fields(document).take(4).collect();
    let [contents, algorithm, bits @ [0, signature @ ..]] = fields[..] else {
        return Err(CertificateError::BadEncoding);
    };
    // The parser is lax about headers, and the signature does not cover the outer ones.
    let sequence = |contents: &[u8]| der::element(&[0x30], contents);
    let parts = [sequence(contents), sequence(algorithm), der::element(&[0x03], bits)];
    if sequence(&parts.concat()) != document {
        return Err(CertificateError::BadEncoding);
    }
    let named = algorithms.all.iter().copied().filter(|it| *it.signature_alg_id() == *algorithm);
    verify(issuer, named, &parts[0], signature)
}

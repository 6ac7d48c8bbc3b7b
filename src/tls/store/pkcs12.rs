//! PKCS12 stores: which of the loose certificates go with a key, and which are trusted.

use p12_keystore::error::Error;
use p12_keystore::{CertificateBag, Pkcs12Archive, PrivateKeyBag};
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

use super::{Contents, KeyEntry};
use crate::tls::FileProblem;

pub(super) fn parse(bytes: &[u8], password: &str) -> Result<Contents, FileProblem> {
    let Pkcs12Archive { keys, certs: bags, .. } =
        Pkcs12Archive::from_pkcs12(bytes, password).map_err(problem)?;
    // keytool marks what is trusted and openssl does not. A key's chain is never trusted unasked.
    let all_trusted = keys.is_empty() && !bags.iter().any(|bag| bag.trusted);
    let entry = |key: &PrivateKeyBag| KeyEntry {
        key: PrivateKeyDer::Pkcs8(key.key.as_der().to_vec().into()),
        chain: chain(key, &bags),
    };
    Ok(Contents {
        keys: keys.iter().map(entry).collect(),
        trusted: bags.iter().filter(|bag| all_trusted || bag.trusted).map(encoded).collect(),
    })
}

fn chain(key: &PrivateKeyBag, bags: &[CertificateBag]) -> Vec<CertificateDer<'static>> {
    let id: Option<&[u8]> = key.local_key_id.as_ref().map(AsRef::as_ref);
    let mut next = bags.iter().find(|bag| bag.local_key_id.as_deref() == id);
    let mut chain = Vec::new();
    while let Some(link) = next.filter(|link| !chain.contains(&encoded(link))) {
        chain.push(encoded(link));
        let issuer = link.cert.issuer();
        next = bags.iter().find(|bag| bag.cert.subject() == issuer);
        next = next.filter(|_| link.cert.subject() != issuer);
    }
    chain
}

fn encoded(bag: &CertificateBag) -> CertificateDer<'static> {
    bag.cert.as_der().to_vec().into()
}

/// The library's own text is dropped: it can quote decrypted bytes.
fn problem(error: Error) -> FileProblem {
    match error {
        Error::MacError(_) | Error::UnpadError | Error::Pkcs5Error(_) => FileProblem::WrongPassword,
        Error::UnsupportedEncryptionScheme
        | Error::UnsupportedMacAlgorithm
        | Error::InvalidParameters => FileProblem::UnsupportedEncryption,
        _ => FileProblem::UnknownFormat,
    }
}

//! Why settings or files cannot be used. No message holds a password or any part of a key.

use std::io;
use std::path::{Path, PathBuf};

#[derive(Debug, thiserror::Error)]
pub enum TlsError {
    #[error("{role} {}: {problem}", path.display())]
    File { role: &'static str, path: PathBuf, problem: FileProblem },
    #[error("TLS needs a key store: set keyStore.location")]
    NoKeyStore,
    #[error(
        "checking a peer's certificate needs a trust store: set trustStore.location (the system's \
         roots are used only if it names their PEM file)"
    )]
    NoTrustStore,
    #[error(
        "crl=true needs a revocation list file: lists are not fetched from the addresses in \
         certificates"
    )]
    NoRevocationList,
    #[error(
        "ocsp=true is not supported: turn it off, and use crl=true with a revocation list file"
    )]
    Ocsp,
    #[error("{0:?} is not a TLS protocol name; use TLSv1.3 or TLSv1.2")]
    UnknownProtocol(String),
    #[error("no supported protocol is enabled; use TLSv1.3 or TLSv1.2")]
    NoProtocol,
    #[error("no cipher suite is both supported and fit for the enabled protocols; use any of {0}")]
    NoCipherSuite(String),
    #[error("cannot set up TLS: {0}")]
    Library(#[from] rustls::Error),
}

#[derive(Debug, thiserror::Error)]
pub enum FileProblem {
    #[error("cannot read it: {0}")]
    Unreadable(#[from] io::Error),
    #[error("the password is wrong or missing, or the file is damaged")]
    WrongPassword,
    #[error("a key's password differs from the store's; change it with `keytool -keypasswd`")]
    KeyPassword,
    #[error("it is not valid {0}")]
    Malformed(&'static str),
    #[error(
        "it is not valid JKS, PKCS12 or PEM; convert other formats with \
         `keytool -importkeystore -deststoretype PKCS12`"
    )]
    UnknownFormat,
    #[error(
        "{0} is not supported; convert it with \
         `keytool -importkeystore -srcstoretype {0} -deststoretype PKCS12`"
    )]
    UnsupportedFormat(&'static str),
    #[error(
        "its encryption is not supported; write it again with \
         `openssl pkcs8 -topk8 -v2 aes-256-cbc` or `openssl pkcs12 -export`"
    )]
    UnsupportedEncryption,
    #[error(
        "the key is DSA or otherwise unusable; make one that is RSA (2048 to 4096 bits), \
         EC (P-256 or P-384) or Ed25519, as with `keytool -genkeypair -keyalg EC`"
    )]
    UnsupportedKey,
    #[error("it holds no {0}")]
    Missing(&'static str),
    #[error("the key does not belong to the certificate {0:?}")]
    KeyMismatch(String),
    #[error("the certificate {subject:?} expired on {since}")]
    Expired { subject: String, since: String },
    #[error("the certificate {subject:?} is not valid until {until}")]
    NotYetValid { subject: String, until: String },
}

impl FileProblem {
    pub(super) fn of(self, role: &'static str, path: &Path) -> TlsError {
        TlsError::File { role, path: path.to_owned(), problem: self }
    }
}

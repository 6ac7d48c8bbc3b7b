//! Key stores and trust stores, whatever their format.

pub(super) mod jks;
pub(super) mod pem;
mod pkcs12;

use std::fs;
use std::path::Path;

use rustls::pki_types::{CertificateDer, PrivateKeyDer};

use super::{FileProblem, Store, StoreFormat, TlsError};
use crate::config::Secret;

const JCEKS_MAGIC: [u8; 4] = [0xce; 4];

#[derive(Default)]
pub(super) struct Contents {
    pub keys: Vec<KeyEntry>,
    pub trusted: Vec<CertificateDer<'static>>,
}

pub(super) struct KeyEntry {
    pub key: PrivateKeyDer<'static>,
    /// The key's own certificate comes first.
    pub chain: Vec<CertificateDer<'static>>,
}

pub(super) fn read(role: &'static str, path: &Path, store: &Store) -> Result<Contents, TlsError> {
    let password = password(store)?;
    let by_extension = path.extension().is_some_and(|extension| extension == "bcfks");
    let format = store.format.or(by_extension.then_some(StoreFormat::Bcfks));
    let read = || parse(&fs::read(path)?, format, password.expose());
    read().map_err(|problem| problem.of(role, path))
}

pub(super) fn read_certificates(
    role: &'static str,
    path: &Path,
) -> Result<Vec<CertificateDer<'static>>, TlsError> {
    let read = || Ok(pem::certificates(&pem::sections(&fs::read(path)?)?));
    read().map_err(|problem: FileProblem| problem.of(role, path))
}

/// As in Java, JKS and PKCS12 pass for each other: `keytool` writes PKCS12 into files named `.jks`.
pub(super) fn parse(
    bytes: &[u8],
    format: Option<StoreFormat>,
    password: &str,
) -> Result<Contents, FileProblem> {
    match format {
        Some(StoreFormat::Bcfks) => Err(FileProblem::UnsupportedFormat("BCFKS")),
        Some(StoreFormat::Pem) => pem::parse(bytes, password),
        _ if bytes.starts_with(&jks::MAGIC) => jks::parse(bytes, password),
        _ if bytes.starts_with(&JCEKS_MAGIC) => Err(FileProblem::UnsupportedFormat("JCEKS")),
        _ if pem::is_pem(bytes) => pem::parse(bytes, password),
        _ => pkcs12::parse(bytes, password),
    }
}

fn password(store: &Store) -> Result<Secret, TlsError> {
    let Some(path) = &store.password_path else {
        return Ok(store.password.clone().unwrap_or_else(|| Secret::new("")));
    };
    let text = fs::read_to_string(path)
        .map_err(|error| FileProblem::from(error).of("password file", path))?;
    Ok(Secret::new(text.strip_suffix('\n').unwrap_or(&text)))
}

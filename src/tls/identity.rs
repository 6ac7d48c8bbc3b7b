//! Our own keys and certificates, and which of them to show a peer.

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use rustls::SignatureScheme;
use rustls::client::ResolvesClientCert;
use rustls::crypto::ring::sign::any_supported_type;
use rustls::pki_types::PrivateKeyDer;
use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::CertifiedKey;
use x509_parser::certificate::X509Certificate;
use x509_parser::oid_registry::OID_KEY_TYPE_EC_PUBLIC_KEY;
use x509_parser::time::ASN1Time;

use super::store::{self, KeyEntry};
use super::trust::Role;
use super::{FileProblem, Settings, TlsError, der, subject};

const KEY_STORE: &str = "key store";
const CERTIFICATE_FILE: &str = "certificate file";

/// Empty only for a client with no key store.
#[derive(Debug)]
pub(super) struct Identities(Vec<Identity>);

#[derive(Debug)]
pub(super) struct Identity {
    key: Arc<CertifiedKey>,
    roles: Vec<Role>,
    /// The encoded name of each issuer in the chain.
    issuers: Vec<Vec<u8>>,
    valid: RangeInclusive<SystemTime>,
}

impl Identities {
    pub fn load_if_named(settings: &Settings) -> Result<Self, TlsError> {
        match settings.key_store.location {
            Some(_) => Self::load(settings),
            None => Ok(Self(Vec::new())),
        }
    }

    pub fn load(settings: &Settings) -> Result<Self, TlsError> {
        let path = settings.key_store.location.as_ref().ok_or(TlsError::NoKeyStore)?;
        let mut entries = store::read(KEY_STORE, path, &settings.key_store)?.keys;
        if let Some(file) = &settings.certificate_file {
            let chain = store::read_certificates(CERTIFICATE_FILE, file)?;
            entries.iter_mut().for_each(|entry| entry.chain = chain.clone());
        }
        let blame = |problem: FileProblem| match (&problem, &settings.certificate_file) {
            (FileProblem::UnsupportedKey, _) | (_, None) => problem.of(KEY_STORE, path),
            (_, Some(file)) => problem.of(CERTIFICATE_FILE, file),
        };
        let (mut usable, mut problems, mut early) = (Vec::new(), Vec::new(), Vec::new());
        for entry in entries {
            match Identity::new(entry) {
                Ok((identity, not_yet)) => {
                    usable.push(identity);
                    early.extend(not_yet.map(blame));
                }
                Err(problem) => problems.push(blame(problem)),
            }
        }
        // A key whose time has not come is kept for then, but cannot serve alone.
        if usable.len() == early.len() {
            let no_key = || FileProblem::Missing("private key").of(KEY_STORE, path);
            return Err(early.pop().or(problems.pop()).unwrap_or_else(no_key));
        }
        for problem in problems {
            tracing::warn!("{problem}; the store's other keys are used");
        }
        Ok(Self(usable))
    }

    pub fn expires_at(&self) -> SystemTime {
        self.0.iter().map(|identity| *identity.valid.end()).min().unwrap_or(SystemTime::UNIX_EPOCH)
    }

    /// A poor fit is still offered when there is no better, so that the peer can say what is wrong.
    pub fn choose(
        &self,
        now: SystemTime,
        role: Role,
        schemes: &[SignatureScheme],
        wanted_issuers: &[&[u8]],
    ) -> Option<Arc<CertifiedKey>> {
        let faults = |identity: &&Identity| {
            [
                identity.key.key.choose_scheme(schemes).is_none(),
                !identity.valid.contains(&now),
                !identity.roles.contains(&role),
                !identity.issuers.iter().any(|issuer| wanted_issuers.contains(&&issuer[..])),
            ]
        };
        self.0.iter().min_by_key(faults).map(|identity| identity.key.clone())
    }
}

impl Identity {
    /// Also tells if it is too early for it.
    pub fn new(
        KeyEntry { key, chain }: KeyEntry,
    ) -> Result<(Self, Option<FileProblem>), FileProblem> {
        let parsed: Option<Vec<_>> = chain.iter().map(|link| der::certificate(link)).collect();
        let parsed = parsed.ok_or(FileProblem::Malformed("X.509"))?;
        let leaf = parsed.first().ok_or(FileProblem::Missing("certificate for its key"))?;
        let subject = subject::spell(leaf.subject());
        let (validity, now) = (leaf.validity(), ASN1Time::now());
        if now > validity.not_after {
            return Err(FileProblem::Expired { subject, since: validity.not_after.to_string() });
        }
        let signer = any_supported_type(&key)
            .ok()
            .or_else(|| any_supported_type(&with_public_point(&key, leaf)?).ok())
            .ok_or(FileProblem::UnsupportedKey)?;
        if signer.public_key().is_none_or(|public| *public != *leaf.public_key().raw) {
            return Err(FileProblem::KeyMismatch(subject));
        }
        let time = |at: ASN1Time| {
            SystemTime::UNIX_EPOCH + Duration::from_secs(at.timestamp().max(0) as u64)
        };
        let identity = Self {
            roles: [Role::Server, Role::Client].into_iter().filter(|r| r.suits(leaf)).collect(),
            issuers: parsed.iter().map(|link| link.issuer().as_raw().to_vec()).collect(),
            valid: time(validity.not_before)..=time(validity.not_after),
            key: Arc::new(CertifiedKey::new(chain.clone(), signer)),
        };
        let until = validity.not_before.to_string();
        Ok((
            identity,
            (now < validity.not_before).then_some(FileProblem::NotYetValid { subject, until }),
        ))
    }
}

/// Java writes an EC key without its public point, which ring requires. This takes the point from
/// the certificate; ring then checks that the two belong together.
fn with_public_point(
    key: &PrivateKeyDer,
    leaf: &X509Certificate,
) -> Option<PrivateKeyDer<'static>> {
    if leaf.public_key().algorithm.algorithm != OID_KEY_TYPE_EC_PUBLIC_KEY {
        return None;
    }
    let sec1 = match key {
        PrivateKeyDer::Pkcs8(_) => der::fields(key.secret_der()).nth(2)?,
        _ => key.secret_der(),
    };
    let point = &leaf.public_key().subject_public_key.data[..];
    // Old releases of Java write the scalar in as few bytes as it needs.
    let width = point.len() / 2;
    let padded = [&vec![0; width], der::fields(sec1).nth(1)?].concat();
    let fields = [
        der::element(&[0x02], &[1]),
        der::element(&[0x04], &padded[padded.len() - width..]),
        der::element(&[0xa1], &der::element(&[0x03], &[&[0], point].concat())),
    ];
    Some(PrivateKeyDer::Sec1(der::element(&[0x30], &fields.concat()).into()))
}

impl ResolvesServerCert for Identities {
    fn resolve(&self, hello: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        self.choose(SystemTime::now(), Role::Server, hello.signature_schemes(), &[])
    }
}

impl ResolvesClientCert for Identities {
    fn resolve(&self, issuers: &[&[u8]], schemes: &[SignatureScheme]) -> Option<Arc<CertifiedKey>> {
        self.choose(SystemTime::now(), Role::Client, schemes, issuers)
    }

    fn has_certs(&self) -> bool {
        !self.0.is_empty()
    }
}

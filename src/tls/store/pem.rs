//! PEM files: certificates, and at most one key, which may be encrypted.

use ::pkcs12::kdf::{Pkcs12KeyType, derive_key_utf8};
use ::pkcs12::pbe_params::{EncryptedPrivateKeyInfo, Pkcs12PbeParams};
use cbc::cipher::block_padding::Pkcs7;
use cbc::cipher::{BlockModeDecrypt, KeyIvInit};
use pkcs8::der::Decode;
use pkcs8::{EncryptedPrivateKeyInfoRef, PrivateKeyInfoRef};
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use sha1::Sha1;
use x509_parser::pem::Pem;

use super::{Contents, KeyEntry};
use crate::tls::FileProblem;

/// As for PKCS12 stores. It keeps a damaged count from stalling start-up or a reload.
const MAX_ITERATIONS: u32 = 1_000_000;
const MALFORMED: FileProblem = FileProblem::Malformed("PEM");

pub(in crate::tls) fn is_pem(bytes: &[u8]) -> bool {
    String::from_utf8_lossy(bytes).contains("-----BEGIN ")
}

pub(in crate::tls) fn sections(bytes: &[u8]) -> Result<Vec<Pem>, FileProblem> {
    let text = String::from_utf8_lossy(bytes);
    if text.contains("Proc-Type: 4,ENCRYPTED") {
        return Err(FileProblem::UnsupportedEncryption);
    }
    // Java is not troubled by indentation or a byte order mark.
    let lines: Vec<&str> = text.trim_start_matches('\u{feff}').lines().map(str::trim).collect();
    let text = lines.join("\n");
    Pem::iter_from_buffer(text.as_bytes()).collect::<Result<_, _>>().map_err(|_| MALFORMED)
}

pub(super) fn certificates(sections: &[Pem]) -> Vec<CertificateDer<'static>> {
    sections
        .iter()
        .filter(|section| matches!(&*section.label, "CERTIFICATE" | "X509 CERTIFICATE"))
        .map(|section| section.contents.clone().into())
        .collect()
}

pub(super) fn parse(bytes: &[u8], password: &str) -> Result<Contents, FileProblem> {
    let sections = sections(bytes)?;
    let trusted = certificates(&sections);
    let key = sections.into_iter().find(|section| section.label.ends_with("PRIVATE KEY"));
    let key = key.map(|section| private_key(section, password)).transpose()?;
    let entry = key.map(|key| KeyEntry { key, chain: trusted.clone() });
    Ok(Contents { keys: entry.into_iter().collect(), trusted })
}

fn private_key(section: Pem, password: &str) -> Result<PrivateKeyDer<'static>, FileProblem> {
    let Pem { label, contents } = section;
    Ok(match &*label {
        "PRIVATE KEY" => PrivateKeyDer::Pkcs8(contents.into()),
        "RSA PRIVATE KEY" => PrivateKeyDer::Pkcs1(contents.into()),
        "EC PRIVATE KEY" => PrivateKeyDer::Sec1(contents.into()),
        "ENCRYPTED PRIVATE KEY" => PrivateKeyDer::Pkcs8(decrypt(&contents, password)?.into()),
        _ => return Err(FileProblem::UnsupportedKey),
    })
}

fn decrypt(der: &[u8], password: &str) -> Result<Vec<u8>, FileProblem> {
    let sealed = EncryptedPrivateKeyInfo::from_der(der).map_err(|_| MALFORMED)?;
    let key = match sealed.encryption_algorithm.oid {
        ::pkcs12::PKCS_12_PBE_WITH_SHAAND3_KEY_TRIPLE_DES_CBC => {
            let parameters = sealed.encryption_algorithm.parameters.ok_or(MALFORMED)?;
            let parameters: Pkcs12PbeParams = parameters.decode_as().map_err(|_| MALFORMED)?;
            check_iterations(parameters.iterations.try_into().ok())?;
            decrypt_triple_des(sealed.encrypted_data.as_bytes(), &parameters, password)
        }
        _ => {
            let sealed = EncryptedPrivateKeyInfoRef::from_der(der)
                .map_err(|_| FileProblem::UnsupportedEncryption)?;
            let kdf = sealed.encryption_algorithm.pbes2().and_then(|scheme| scheme.kdf.pbkdf2());
            check_iterations(kdf.map(|kdf| kdf.iteration_count))?;
            sealed.decrypt(password).ok().map(|key| key.as_bytes().to_vec())
        }
    };
    // A wrong password sometimes yields good padding.
    key.filter(|key| PrivateKeyInfoRef::from_der(key).is_ok()).ok_or(FileProblem::WrongPassword)
}

fn check_iterations(count: Option<u32>) -> Result<(), FileProblem> {
    match count {
        Some(1..=MAX_ITERATIONS) => Ok(()),
        _ => Err(FileProblem::UnsupportedEncryption),
    }
}

/// The `pkcs8` crate lacks this old scheme, which is the usual one for keys made for ZooKeeper.
fn decrypt_triple_des(sealed: &[u8], pbe: &Pkcs12PbeParams, password: &str) -> Option<Vec<u8>> {
    let derive = |kind, length| {
        derive_key_utf8::<Sha1>(password, pbe.salt.as_bytes(), kind, pbe.iterations, length).ok()
    };
    let (key, iv) = (derive(Pkcs12KeyType::EncryptionKey, 24)?, derive(Pkcs12KeyType::Iv, 8)?);
    let cipher = cbc::Decryptor::<des::TdesEde3>::new_from_slices(&key, &iv).ok()?;
    cipher.decrypt_padded_vec::<Pkcs7>(sealed).ok()
}

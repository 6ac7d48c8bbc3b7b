//! Java's own key store format.

use nom::bytes::complete::{tag, take};
use nom::multi::length_data;
use nom::number::complete::{be_u16, be_u32};
use nom::{IResult, Parser};
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use sha1::{Digest, Sha1};
use subtle::ConstantTimeEq;

use super::{Contents, KeyEntry};
use crate::tls::{FileProblem, der};

pub(super) const MAGIC: [u8; 4] = [0xfe, 0xed, 0xfe, 0xed];
const VERSION: [u8; 4] = [0, 0, 0, 2];
const KEY_ENTRY: u32 = 1;
const TRUSTED_ENTRY: u32 = 2;
const DIGEST_LENGTH: usize = 20;
/// The format hashes these words between the password and the contents.
const DIGEST_PHRASE: &[u8] = b"Mighty Aphrodite";
const MALFORMED: FileProblem = FileProblem::Malformed("JKS");

type Parsed<'a, T> = IResult<&'a [u8], T, ()>;

enum Entry<'a> {
    Key { protected: &'a [u8], chain: Vec<CertificateDer<'static>> },
    Trusted(CertificateDer<'static>),
}

pub(super) fn parse(bytes: &[u8], password: &str) -> Result<Contents, FileProblem> {
    let (body, digest) = bytes.split_last_chunk::<DIGEST_LENGTH>().ok_or(MALFORMED)?;
    if !bool::from(hash(password, &[DIGEST_PHRASE, body]).ct_eq(digest)) {
        return Err(FileProblem::WrongPassword);
    }
    parse_body(body, password)
}

pub(in crate::tls) fn parse_body(body: &[u8], password: &str) -> Result<Contents, FileProblem> {
    let Ok(([], entries)) = entries(body) else { return Err(MALFORMED) };
    let mut contents = Contents::default();
    for entry in entries {
        match entry {
            Entry::Key { protected, chain } => {
                contents.keys.push(KeyEntry { key: unprotect(protected, password)?, chain });
            }
            Entry::Trusted(certificate) => contents.trusted.push(certificate),
        }
    }
    Ok(contents)
}

fn entries(input: &[u8]) -> Parsed<'_, Vec<Entry<'_>>> {
    let (input, _) = (tag(&MAGIC[..]), tag(&VERSION[..])).parse(input)?;
    counted(input, entry)
}

fn entry(input: &[u8]) -> Parsed<'_, Entry<'_>> {
    let (input, (kind, _alias, _created)) =
        (be_u32, length_data(be_u16), take(8_usize)).parse(input)?;
    match kind {
        KEY_ENTRY => {
            let (input, protected) = length_data(be_u32).parse(input)?;
            let (input, chain) = counted(input, certificate)?;
            Ok((input, Entry::Key { protected, chain }))
        }
        TRUSTED_ENTRY => certificate.map(Entry::Trusted).parse(input),
        _ => Err(nom::Err::Error(())),
    }
}

fn certificate(input: &[u8]) -> Parsed<'_, CertificateDer<'static>> {
    let (input, (_kind, der)) = (length_data(be_u16), length_data(be_u32)).parse(input)?;
    Ok((input, der.to_vec().into()))
}

/// Grows with the items found, not with the count announced.
fn counted<'a, T>(input: &'a [u8], item: fn(&'a [u8]) -> Parsed<'a, T>) -> Parsed<'a, Vec<T>> {
    let (mut input, count) = be_u32(input)?;
    let mut items = Vec::new();
    for _ in 0..count {
        let (rest, found) = item(input)?;
        items.push(found);
        input = rest;
    }
    Ok((input, items))
}

/// A protected key is a salt, the key masked by a chain of hashes from that salt, and a check.
fn unprotect(protected: &[u8], password: &str) -> Result<PrivateKeyDer<'static>, FileProblem> {
    let sealed = der::fields(protected).nth(1).ok_or(MALFORMED)?;
    let (salt, sealed) = sealed.split_first_chunk::<DIGEST_LENGTH>().ok_or(MALFORMED)?;
    let (masked, check) = sealed.split_last_chunk::<DIGEST_LENGTH>().ok_or(MALFORMED)?;
    let masks = std::iter::successors(Some(*salt), |last| Some(hash(password, &[last])));
    let key: Vec<u8> = masked.iter().zip(masks.skip(1).flatten()).map(|(a, b)| a ^ b).collect();
    if !bool::from(hash(password, &[&key]).ct_eq(check)) {
        return Err(FileProblem::KeyPassword);
    }
    Ok(PrivateKeyDer::Pkcs8(key.into()))
}

fn hash(password: &str, parts: &[&[u8]]) -> [u8; DIGEST_LENGTH] {
    let mut hasher = Sha1::new();
    password.encode_utf16().for_each(|unit| hasher.update(unit.to_be_bytes()));
    parts.iter().for_each(|part| hasher.update(part));
    hasher.finalize().into()
}

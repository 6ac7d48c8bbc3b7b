//! The little DER that the libraries leave to us.

use x509_parser::asn1_rs::{Any, FromDer};
use x509_parser::certificate::X509Certificate;

pub(super) fn certificate(der: &[u8]) -> Option<X509Certificate<'_>> {
    let (rest, certificate) = X509Certificate::from_der(der).ok()?;
    rest.is_empty().then_some(certificate)
}

/// The contents of each element of a SEQUENCE, in order, up to the first that is malformed.
pub(super) fn fields(sequence: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut rest = Any::from_der(sequence).map_or(&[][..], |(_, outer)| outer.data);
    std::iter::from_fn(move || {
        let (after, field) = Any::from_der(rest).ok()?;
        rest = after;
        Some(field.data)
    })
}

pub(super) fn element(tag: &[u8], contents: &[u8]) -> Vec<u8> {
    let length = contents.len().to_be_bytes();
    let digits = &length[contents.len().leading_zeros() as usize / 8..];
    match u8::try_from(contents.len()) {
        Ok(short @ ..0x80) => [tag, &[short], contents].concat(),
        _ => [tag, &[0x80 | digits.len() as u8], digits, contents].concat(),
    }
}

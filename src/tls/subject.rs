//! A distinguished name as Java 25's `X500Principal.getName()` spells it. ACLs compare this text.

use std::borrow::Cow;

use x509_parser::asn1_rs::{Any, Tag};
use x509_parser::x509::{AttributeTypeAndValue, X509Name};

use super::der;

const TEXT_TAGS: [Tag; 6] = [
    Tag::Utf8String,
    Tag::PrintableString,
    Tag::T61String,
    Tag::Ia5String,
    Tag::GeneralString,
    Tag::BmpString,
];

pub(super) fn spell(name: &X509Name) -> String {
    let mut parts: Vec<String> =
        name.iter().map(|part| part.iter().map(attribute).collect::<Vec<_>>().join("+")).collect();
    parts.reverse();
    parts.join(",")
}

fn attribute(attribute: &AttributeTypeAndValue) -> String {
    let oid = attribute.attr_type().to_id_string();
    let value = attribute.attr_value();
    let tag = value.header.raw_tag().unwrap_or_default();
    let is_text = TEXT_TAGS.iter().any(|text| tag == [text.0 as u8]);
    match keyword(&oid) {
        Some(keyword) if is_text => format!("{keyword}={}", escape(&text(value))),
        keyword => {
            format!("{}=#{}", keyword.unwrap_or(&oid), hex::encode(der::element(tag, value.data)))
        }
    }
}

fn text<'a>(value: &Any<'a>) -> Cow<'a, str> {
    match value.tag() {
        Tag::T61String => encoding_rs::mem::decode_latin1(value.data),
        Tag::BmpString => encoding_rs::UTF_16BE.decode_without_bom_handling(value.data).0,
        _ => String::from_utf8_lossy(value.data),
    }
}

fn keyword(oid: &str) -> Option<&'static str> {
    Some(match oid {
        "2.5.4.3" => "CN",
        "2.5.4.6" => "C",
        "2.5.4.7" => "L",
        "2.5.4.8" => "ST",
        "2.5.4.9" => "STREET",
        "2.5.4.10" => "O",
        "2.5.4.11" => "OU",
        "0.9.2342.19200300.100.1.1" => "UID",
        "0.9.2342.19200300.100.1.25" => "DC",
        _ => return None,
    })
}

fn escape(text: &str) -> String {
    const BLANKS: [char; 2] = [' ', '\r'];
    let inner =
        text.len() - text.trim_start_matches(BLANKS).len()..text.trim_end_matches(BLANKS).len();
    let mut escaped = String::with_capacity(text.len());
    for (at, character) in text.char_indices() {
        if character == '\0' {
            escaped.push_str("\\00");
            continue;
        }
        if !inner.contains(&at) || ",=+<>#;\"\\".contains(character) {
            escaped.push('\\');
        }
        escaped.push(character);
    }
    escaped
}

//! A distinguished name as Java 17's `X500Principal.getName()` spells it. ACLs compare this text.

use x509_parser::asn1_rs::Tag;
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
        // Java reads every kind of string as UTF-8, even those that are not.
        Some(keyword) if is_text => {
            format!("{keyword}={}", escape(&String::from_utf8_lossy(value.data)))
        }
        keyword => {
            let hex: String =
                der::element(tag, value.data).iter().map(|byte| format!("{byte:02x}")).collect();
            format!("{}=#{hex}", keyword.unwrap_or(&oid))
        }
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

//! Which ids an `x509` ACL may hold: the distinguished names that Java's `X500Principal` parses.

use x509_parser::asn1_rs::{Any, FromDer};

const KEYWORDS: &str = "CN C L S ST O OU T IP STREET DC DNQ DNQUALIFIER SURNAME GIVENNAME \
                        INITIALS GENERATION EMAIL EMAILADDRESS UID SERIALNUMBER";
const SEPARATORS: [char; 3] = [',', ';', '+'];
const BLANKS: [char; 2] = [' ', '\n'];

pub fn is_valid_subject(name: &str) -> bool {
    if name.is_empty() {
        return true;
    }
    let mut rest = name;
    while let Some(after) = skip_attribute(rest) {
        match after.strip_prefix(SEPARATORS) {
            Some(next) => rest = next,
            None => return after.is_empty(),
        }
    }
    false
}

fn skip_attribute(text: &str) -> Option<&str> {
    let (key, value) = text.split_once('=')?;
    if !is_key(&key.trim_matches(|c| c <= ' ').to_ascii_uppercase()) {
        return None;
    }
    let value = value.trim_start_matches(BLANKS);
    if let Some(hex) = value.strip_prefix('#') {
        let (hex, rest) = hex.split_at(hex.find(SEPARATORS).unwrap_or(hex.len()));
        let bytes: Vec<u8> = hex.as_bytes().chunks(2).map(hex_byte).collect::<Option<_>>()?;
        matches!(Any::from_der(&bytes), Ok(([], _))).then_some(rest)
    } else if let Some(quoted) = value.strip_prefix('"') {
        Some(skip_text(quoted, "\"")?.strip_prefix('"')?.trim_start_matches(BLANKS))
    } else {
        skip_text(value, ",;+\"<>")
    }
}

fn is_key(key: &str) -> bool {
    KEYWORDS.split(' ').any(|keyword| keyword == key)
        || is_oid(key.strip_prefix("OID.").unwrap_or(key))
}

fn is_oid(text: &str) -> bool {
    let is_number = |arc: &str| !arc.is_empty() && arc.bytes().all(|byte| byte.is_ascii_digit());
    let mut arcs = text.split('.').map(|arc| arc.parse::<u8>().unwrap_or(u8::MAX));
    text.split('.').all(is_number)
        && matches!((arcs.next(), arcs.next()), (Some(0 | 1), Some(..40)) | (Some(2), Some(_)))
}

/// What is left from the first unescaped one of `ends`, or `None` after a bad escape.
fn skip_text<'a>(mut text: &'a str, ends: &str) -> Option<&'a str> {
    loop {
        text = text.trim_start_matches(|c| c != '\\' && !ends.contains(c));
        let Some(escaped) = text.strip_prefix('\\') else { return Some(text) };
        text = match escaped.strip_prefix(|c| ",=\n+<>#;\\\" ".contains(c)) {
            Some(rest) => rest,
            None => hex_byte(escaped.as_bytes().get(..2)?).map(|_| &escaped[2..])?,
        };
    }
}

fn hex_byte(pair: &[u8]) -> Option<u8> {
    let &[high, low] = pair else { return None };
    Some((char::from(high).to_digit(16)? * 16 + char::from(low).to_digit(16)?) as u8)
}

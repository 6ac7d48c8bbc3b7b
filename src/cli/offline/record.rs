//! One line of a listing, which prints as `name=value` pairs or as a JSON object.

use std::fmt::{self, Display, Write};

use base64::display::Base64Display;
use base64::engine::general_purpose::STANDARD;
use serde::{Serialize, Serializer};

use crate::jute::{self, Nullable};
use crate::proto::{AclEntry, AclList, perm};

/// In text, these go without their names.
const UNNAMED: [&str; 4] = ["zxid", "time", "type", "path"];

pub enum Field<'a> {
    Number(i64),
    /// A string in JSON too, where many readers would round a number of 64 bits.
    Hex(i64),
    Time(i64),
    Word(&'static str),
    Text(&'a [u8]),
    /// Base64 in JSON.
    Data(Nullable<'a>),
    Acl(AclList<'a>),
    List(Vec<Field<'a>>),
    Record(Record<'a>),
}

pub struct Record<'a>(Vec<(&'static str, Field<'a>)>);

impl<'a> Record<'a> {
    pub fn new() -> Self {
        Self(Vec::with_capacity(16))
    }

    pub fn add(&mut self, name: &'static str, field: Field<'a>) -> &mut Self {
        self.0.push((name, field));
        self
    }

    pub fn number(&mut self, name: &'static str, value: impl Into<i64>) -> &mut Self {
        self.add(name, Field::Number(value.into()))
    }

    /// The size, and the bytes themselves only if they `are_wanted`: nodes often hold secrets.
    pub fn data(&mut self, data: Nullable<'a>, are_wanted: bool) -> &mut Self {
        self.number("bytes", jute::length(data) as i64);
        if are_wanted { self.add("data", Field::Data(data)) } else { self }
    }
}

impl Display for Record<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        joined(f, &self.0, " ", |f, (name, field)| {
            if !UNNAMED.contains(name) {
                f.write_str(name).and_then(|()| f.write_char('='))?;
            }
            field.fmt(f)
        })
    }
}

impl Serialize for Record<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(name, field)| (name, field)))
    }
}

impl Display for Field<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(f),
            Self::Hex(number) => write!(f, "{number:#x}"),
            Self::Time(millis) => match jiff::Timestamp::from_millisecond(*millis) {
                Ok(time) => write!(f, "{time:.3}"),
                Err(_) => millis.fmt(f),
            },
            Self::Word(word) => f.write_str(word),
            Self::Text(bytes) => match str::from_utf8(bytes) {
                Ok(text) if is_plain(text) => f.write_str(text),
                _ => quote(f, bytes),
            },
            Self::Data(Some(bytes)) => quote(f, bytes),
            Self::Data(None) => f.write_str("null"),
            Self::Acl(list) => {
                joined(f, list.iter(), ",", |f, entry| Field::Text(&spell(entry)).fmt(f))
            }
            Self::List(items) => {
                f.write_char('[')?;
                joined(f, items, "; ", |f, item| item.fmt(f))?;
                f.write_char(']')
            }
            Self::Record(record) => record.fmt(f),
        }
    }
}

impl Serialize for Field<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Number(number) => serializer.serialize_i64(*number),
            Self::Hex(_) | Self::Time(_) | Self::Word(_) => serializer.collect_str(self),
            Self::Text(bytes) => serializer.serialize_str(&String::from_utf8_lossy(bytes)),
            Self::Data(Some(bytes)) => {
                serializer.collect_str(&Base64Display::new(bytes, &STANDARD))
            }
            Self::Data(None) => serializer.serialize_none(),
            Self::Acl(list) => serializer.collect_seq(
                list.iter().map(|entry| String::from_utf8_lossy(&spell(entry)).into_owned()),
            ),
            Self::List(items) => items.serialize(serializer),
            Self::Record(record) => record.serialize(serializer),
        }
    }
}

/// As zkCli takes it: `scheme:id:cdrwa`.
fn spell(entry: AclEntry) -> Vec<u8> {
    let mut text =
        [entry.who.scheme, entry.who.id, None].map(Option::unwrap_or_default).join(&b':');
    text.extend(perm::letters(entry.perms).bytes());
    text
}

/// Whether it can stand without quotes, and pass for no other part of a line.
fn is_plain(text: &str) -> bool {
    let is_plain = |character: char| match character {
        '"' | '\\' | ',' | ';' | '[' | ']' => false,
        _ => {
            character.is_ascii_graphic()
                || (character.is_alphanumeric() && character.escape_debug().len() == 1)
        }
    };
    !text.is_empty() && text.chars().all(is_plain)
}

fn quote(f: &mut fmt::Formatter<'_>, bytes: &[u8]) -> fmt::Result {
    f.write_char('"')?;
    for chunk in bytes.utf8_chunks() {
        let is_safe = |byte| matches!(byte, b' '..=b'~') && !matches!(byte, b'"' | b'\\');
        if chunk.valid().bytes().all(is_safe) {
            f.write_str(chunk.valid())?;
        } else {
            chunk.valid().escape_debug().fmt(f)?;
        }
        chunk.invalid().escape_ascii().fmt(f)?;
    }
    f.write_char('"')
}

fn joined<T>(
    f: &mut fmt::Formatter<'_>,
    items: impl IntoIterator<Item = T>,
    separator: &str,
    show: impl Fn(&mut fmt::Formatter<'_>, T) -> fmt::Result,
) -> fmt::Result {
    items.into_iter().enumerate().try_for_each(|(position, item)| {
        f.write_str(if position == 0 { "" } else { separator }).and_then(|()| show(f, item))
    })
}

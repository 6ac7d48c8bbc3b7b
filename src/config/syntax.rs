//! The two file syntaxes: Java properties and TOML.

use std::fs;
use std::path::Path;

use encoding_rs::UTF_8;
use java_properties::{LineContent, PropertiesIter};
use serde::Deserialize;
use serde::de::IntoDeserializer;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::entry::{ConfigError, Entry, Origin};
use super::setting::{Kind, Setting};

pub(super) fn is_toml(file: &Path) -> bool {
    file.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml"))
}

pub(super) fn decode(bytes: &[u8]) -> String {
    UTF_8.decode(bytes).0.into_owned()
}

pub(super) fn read_text(file: &Path) -> Result<String, ConfigError> {
    fs::read(file)
        .map(|bytes| decode(&bytes))
        .map_err(|error| ConfigError::in_file(file, format_args!("cannot be read: {error}")))
}

/// The entries of a static configuration file, in the syntax that its name tells.
pub(super) fn read_entries(file: &Path) -> Result<Vec<Entry>, ConfigError> {
    if !is_toml(file) {
        return read_properties(file);
    }
    let mut entries = Vec::new();
    for Property { line, key, value } in read_toml(file)? {
        let mut entry = Entry::new(&key, "", Origin::Toml { file: file.to_owned(), line });
        let text = toml_value_text(&key, &value)
            .ok_or_else(|| entry.error("takes one value: a string, a number, true or false"))?;
        entry.value = text.trim().to_owned();
        entries.push(entry);
    }
    Ok(entries)
}

pub(super) fn read_properties(file: &Path) -> Result<Vec<Entry>, ConfigError> {
    let origin = |line| Origin::Properties { file: file.to_owned(), line };
    let properties = parse_properties(&read_text(file)?)
        .map_err(|error| ConfigError::new(origin(error.line), error))?;
    Ok(properties.iter().map(|p| Entry::new(&p.key, &p.value, origin(p.line))).collect())
}

pub(super) struct Property<V = String> {
    pub line: usize,
    pub key: String,
    pub value: V,
}

#[derive(Debug, thiserror::Error)]
#[error(r"\u must be followed by the four hex digits of a character; write a backslash as \\")]
pub(super) struct BadEscape {
    pub line: usize,
}

pub(super) fn parse_properties(text: &str) -> Result<Vec<Property>, BadEscape> {
    // The parser drops a last line that ends in a continuation unless another line follows.
    let text = text.replace("\r\n", "\n").replace('\r', "\n") + "\n";
    let lines: Vec<&str> = text.split('\n').collect();
    let mut properties = Vec::new();
    for parsed in PropertiesIter::new_with_encoding(text.as_bytes(), UTF_8) {
        match parsed {
            Ok(parsed) => {
                let line = parsed.line_number();
                if let LineContent::KVPair(key, value) = parsed.consume_content() {
                    properties.push(Property { line, key, value });
                }
            }
            Err(error) => {
                // Unlike Java, the parser reads escapes in comments too, as in `# C:\users`.
                let line = error.line_number().unwrap_or(1);
                if !lines[line - 1].trim_start().starts_with(['#', '!']) {
                    return Err(BadEscape { line });
                }
            }
        }
    }
    Ok(properties)
}

/// One line of a properties file.
///
/// Start scripts grep these lines, so only what would otherwise be misread is escaped. The
/// library's writer also escapes every blank and colon in a value.
pub(super) fn property_line(key: &str, value: &str) -> String {
    format!("{}={}\n", escape(key, " :=#!"), escape(value, ""))
}

fn escape(text: &str, separators: &str) -> String {
    let mut escaped = String::new();
    for c in text.chars() {
        match c {
            c if c == '\\' || separators.contains(c) => escaped.extend(['\\', c]),
            // The parser takes no surrogate pairs, so characters that need one stay as they are.
            ' '..='~' | '\u{10000}'.. => escaped.push(c),
            c => escaped += &format!("\\u{:04x}", u32::from(c)),
        }
    }
    escaped
}

/// The values of a TOML file, with tables flattened into dotted keys.
pub(super) fn read_toml(file: &Path) -> Result<Vec<Property<toml::Value>>, ConfigError> {
    let text = read_text(file)?;
    let line_ends: Vec<usize> = text.match_indices('\n').map(|(offset, _)| offset).collect();
    let line_at = |offset| 1 + line_ends.partition_point(|&end| end < offset);
    let mut values = Vec::new();
    let read = DeTable::parse(&text)
        .and_then(|table| flatten("", table.into_inner(), &line_at, &mut values));
    // The error's own `Display` quotes the line, which may hold a secret.
    read.map(|()| values).map_err(|error| {
        let line = line_at(error.span().map_or(0, |span| span.start));
        let is_lookalike = |c: &char| !c.is_ascii() && (c.is_whitespace() || "“”‘’".contains(*c));
        let lookalike = text.lines().nth(line - 1).and_then(|line| line.chars().find(is_lookalike));
        let hint = lookalike.map(|c| {
            format!(
                "; this line has U+{:04X} where a plain blank or quote may be meant",
                u32::from(c)
            )
        });
        ConfigError::new(
            Origin::Toml { file: file.to_owned(), line },
            format_args!("not valid TOML: {}{}", error.message(), hint.unwrap_or_default()),
        )
    })
}

fn flatten(
    prefix: &str,
    table: DeTable,
    line_at: &impl Fn(usize) -> usize,
    values: &mut Vec<Property<toml::Value>>,
) -> Result<(), toml::de::Error> {
    for (name, value) in table {
        let (key, span) = (format!("{prefix}{}", name.get_ref()), value.span());
        match value.into_inner() {
            DeValue::Table(inner) => flatten(&format!("{key}."), inner, line_at, values)?,
            value => {
                let line = line_at(span.start);
                let value =
                    toml::Value::deserialize(Spanned::new(span, value).into_deserializer())?;
                values.push(Property { line, key, value });
            }
        }
    }
    Ok(())
}

/// A TOML value as a `zoo.cfg` would spell it, if its type suits the key.
fn toml_value_text(key: &str, value: &toml::Value) -> Option<String> {
    use toml::Value::{Array, Boolean, String as Text};
    let kind = Setting::find(key).map(|setting| setting.kind);
    match (value, kind) {
        (Text(text), _) => Some(text.clone()),
        (Boolean(on), Some(Kind::YesNo)) => Some(if *on { "yes" } else { "no" }.to_owned()),
        (Array(items), Some(Kind::List(separator))) => {
            let items = items.iter().map(|item| toml_value_text(key, item));
            Some(items.collect::<Option<Vec<_>>>()?.join(separator))
        }
        (Array(_), Some(kind)) if kind != Kind::Unread => None,
        (other, _) => Some(other.to_string()),
    }
}

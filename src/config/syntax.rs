//! The two file syntaxes: Java properties and TOML.

use std::fs;
use std::path::Path;

use encoding_rs::UTF_8;
use java_properties::{LineContent, PropertiesIter};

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
    for (key, value) in read_toml(file)? {
        let mut entry = Entry::new(&key, "", Origin::Toml(file.to_owned()));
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

pub(super) struct Property {
    pub line: usize,
    pub key: String,
    pub value: String,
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
pub(super) fn read_toml(file: &Path) -> Result<Vec<(String, toml::Value)>, ConfigError> {
    let text = read_text(file)?;
    // The error's own `Display` quotes the line, which may hold a secret.
    let table: toml::Table = toml::from_str(&text).map_err(|error| {
        let offset = error.span().map_or(0, |span| span.start);
        let line = 1 + text.bytes().take(offset).filter(|&byte| byte == b'\n').count();
        ConfigError::new(
            format_args!("{}:{line}", file.display()),
            format_args!("not valid TOML: {}", error.message()),
        )
    })?;
    let mut values = Vec::new();
    flatten("", table, &mut values);
    Ok(values)
}

fn flatten(prefix: &str, table: toml::Table, values: &mut Vec<(String, toml::Value)>) {
    for (name, value) in table {
        match value {
            toml::Value::Table(inner) => flatten(&format!("{prefix}{name}."), inner, values),
            value => values.push((format!("{prefix}{name}"), value)),
        }
    }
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

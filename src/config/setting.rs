//! What the table says about one setting, and how values of each kind are read.

use super::entry::quoted;
use super::table::TABLE;

/// Each row under the first prefix serves the second too.
const CLIENT_TLS: &str = "ssl.";
const PEER_TLS: &str = "ssl.quorum.";

#[derive(Debug)]
pub(super) struct Setting {
    /// A final `*` stands for any ending.
    pub key: &'static str,
    pub scope: Scope,
    pub kind: Kind,
    /// For a setting without effect, the value that asks for what Rookery does anyway.
    pub default: Option<&'static str>,
    /// A smaller number is raised to this instead of being refused.
    pub floor: Option<i64>,
    pub status: Status,
    /// What it does, why it has no effect, or what it asks for, according to `status`.
    pub doc: &'static str,
}

/// Where ZooKeeper looks for a key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Scope {
    File,
    /// The file, or `-Dzookeeper.<key>`.
    Property,
    /// As `Property`, and also `-D<key>`.
    Anywhere,
    /// `-D<key>` only.
    Flag,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Status {
    Honoured,
    NoEffect,
    /// Stops start-up when it is switched on or given a value.
    Refused,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// A number in an inclusive range.
    Decimal(i64, i64),
    /// As `Decimal`, in any form of Java's `Integer.decode`: `0x` or `#` for hex, `0` for octal.
    Integer(i64, i64),
    /// `true` or `false` in any letter case.
    Bool,
    /// As `Bool`, but any other word is false.
    LaxBool,
    /// Exactly `yes` or `no`; any other word is the default.
    YesNo,
    /// One of these, in any letter case.
    Choice(&'static [&'static str]),
    /// One of these classes of `org.apache.zookeeper`.
    Class(&'static [&'static str]),
    /// Text with items between this separator, or a TOML array.
    List(&'static str),
    Path,
    Text,
    /// Never looked at.
    Unread,
}

#[derive(Clone, PartialEq, Eq)]
pub(super) enum Value {
    Number(i64),
    Switch(bool),
    Text(String),
}

/// A value, and a warning if it probably does not mean what its writer meant.
pub(super) struct Reading {
    pub value: Value,
    pub doubt: Option<String>,
}

impl Setting {
    pub const fn raised_to(self, floor: i64) -> Self {
        Self { floor: Some(floor), ..self }
    }

    pub fn find(key: &str) -> Option<&'static Self> {
        if let Some(ending) = key.strip_prefix(PEER_TLS) {
            return TABLE
                .iter()
                .find(|setting| setting.key.strip_prefix(CLIENT_TLS) == Some(ending));
        }
        let has_stem = |setting: &&Self| setting.stem().is_some_and(|stem| key.starts_with(stem));
        TABLE.iter().find(|setting| setting.key == key).or_else(|| TABLE.iter().find(has_stem))
    }

    /// The known key that `key` was most likely meant to be.
    pub fn likely(key: &str) -> Option<String> {
        const CLOSE_ENOUGH: f64 = 0.75;
        if let Some(ending) =
            key.strip_prefix(PEER_TLS).filter(|ending| !ending.starts_with("quorum."))
        {
            return Self::likely(&format!("{CLIENT_TLS}{ending}"))
                .map(|key| key.replacen(CLIENT_TLS, PEER_TLS, 1));
        }
        let folded = key.to_ascii_lowercase();
        let candidates = TABLE.iter().filter_map(|setting| {
            let candidate = match setting.stem() {
                Some(stem) if stem.ends_with('.') => format!("{stem}{}", key.split_once('.')?.1),
                Some(stem) => format!("{stem}.{}", key.split_once('.')?.1),
                None => setting.key.to_owned(),
            };
            let likeness = match setting.stem() {
                // The ending is the user's own, so it must not count as a likeness.
                Some(stem) => likeness(folded.split('.').next()?, stem.trim_end_matches('.')),
                None if setting.key.to_ascii_lowercase().ends_with(&format!(".{folded}")) => {
                    CLOSE_ENOUGH
                }
                None => likeness(&folded, setting.key),
            };
            (likeness >= CLOSE_ENOUGH).then_some((likeness, candidate))
        });
        // Reversed, so that the earlier row wins a tie.
        candidates.rev().max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, candidate)| candidate)
    }

    fn stem(&self) -> Option<&'static str> {
        self.key.strip_suffix('*')
    }

    /// `text` in the one spelling that says what it was taken for.
    pub fn spell(&self, text: &str, value: &Value) -> String {
        match (self.kind, value) {
            (Kind::YesNo, Value::Switch(on)) => if *on { "yes" } else { "no" }.to_owned(),
            (_, Value::Switch(on)) => on.to_string(),
            (_, Value::Number(number)) => number.to_string(),
            (_, Value::Text(_)) => text.to_owned(),
        }
    }

    pub fn read(&self, text: &str) -> Result<Reading, String> {
        if text.contains(char::REPLACEMENT_CHARACTER) {
            return Err("the value is not UTF-8; save the file as UTF-8".to_owned());
        }
        let mut doubt = None;
        let value = match self.kind {
            Kind::Decimal(min, max) => number(text, text.parse().ok(), min, max)?,
            Kind::Integer(min, max) => number(text, decode_integer(text), min, max)?,
            Kind::Bool => Value::Switch(
                boolean(text).ok_or_else(|| mismatch(text, "neither true nor false"))?,
            ),
            Kind::LaxBool => Value::Switch(boolean(text).unwrap_or_else(|| {
                doubt = Some(counts_as(text, "false", "true or false"));
                false
            })),
            Kind::YesNo if matches!(text, "yes" | "no") => Value::Switch(text == "yes"),
            Kind::YesNo => {
                let default = self.default.unwrap_or("no");
                doubt = Some(counts_as(text, default, "yes or no"));
                Value::Switch(default == "yes")
            }
            Kind::Choice(choices) => choice(text, choices)?,
            Kind::Class(classes) => class(text, classes)?,
            Kind::Path if text.is_empty() => return Err("the path is empty".to_owned()),
            Kind::Path => {
                if text.starts_with(['"', '\'', '~']) || text.contains(['$', '#']) {
                    doubt = Some(format!(
                        "{} is taken literally: a value has no quotes, comments or variables",
                        quoted(text)
                    ));
                }
                Value::Text(text.to_owned())
            }
            Kind::List(_) | Kind::Text | Kind::Unread => Value::Text(text.to_owned()),
        };
        match (value, self.floor) {
            (Value::Number(number), Some(floor)) if number < floor => {
                let doubt = Some(format!("{number} is raised to {floor}, the least allowed"));
                Ok(Reading { value: Value::Number(floor), doubt })
            }
            (value, _) => Ok(Reading { value, doubt }),
        }
    }
}

fn likeness(folded: &str, key: &str) -> f64 {
    strsim::normalized_damerau_levenshtein(folded, &key.to_ascii_lowercase())
}

fn mismatch(text: &str, what: &str) -> String {
    let hint = if text.contains(" #") { "; a comment needs a line of its own" } else { "" };
    format!("{} is {what}{hint}", quoted(text))
}

fn counts_as(text: &str, meaning: &str, spellings: &str) -> String {
    format!("{} counts as {meaning}, as in ZooKeeper; write {spellings}", quoted(text))
}

fn boolean(text: &str) -> Option<bool> {
    text.to_ascii_lowercase().parse().ok()
}

fn number(text: &str, parsed: Option<i64>, min: i64, max: i64) -> Result<Value, String> {
    match parsed {
        Some(number) if (min..=max).contains(&number) => Ok(Value::Number(number)),
        Some(number) => Err(format!("{number} is not between {min} and {max}")),
        None => Err(mismatch(text, "not a whole number")),
    }
}

fn decode_integer(text: &str) -> Option<i64> {
    let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
    let hex = ["0x", "0X", "#"].iter().find_map(|prefix| unsigned.strip_prefix(prefix));
    let (digits, radix) = match hex {
        Some(digits) => (digits, 16),
        None if unsigned.starts_with('0') => (unsigned, 8),
        None => (unsigned, 10),
    };
    if digits.starts_with(['-', '+']) {
        return None;
    }
    let magnitude = i64::from_str_radix(digits, radix).ok()?;
    Some(if text.starts_with('-') { -magnitude } else { magnitude })
}

fn choice(text: &str, choices: &[&str]) -> Result<Value, String> {
    match choices.iter().find(|choice| choice.eq_ignore_ascii_case(text)) {
        Some(&choice) => Ok(Value::Text(choice.to_owned())),
        None => Err(mismatch(text, &format!("not one of {choices:?}"))),
    }
}

fn class(text: &str, classes: &[&str]) -> Result<Value, String> {
    const PACKAGE: &str = "org.apache.zookeeper.";
    match text.strip_prefix(PACKAGE).filter(|class| classes.contains(class)) {
        Some(class) => Ok(Value::Text(class.to_owned())),
        None => Err(format!(
            "Rookery has no counterpart of the Java class {}, and will not start without it; \
             it knows {PACKAGE}{{{}}}",
            quoted(text),
            classes.join(", ")
        )),
    }
}

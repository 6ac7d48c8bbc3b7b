//! The checked value of every setting, from whichever entry wins.

use std::collections::BTreeMap;
use std::fmt::{Debug, Display};

use super::effective::Effective;
use super::entry::{ConfigError, Entry};
use super::model::Secret;
use super::placement::{Placement, place};
use super::setting::{Setting, Status, Value};
use super::table::{BARE_DEFAULTS, TABLE};

#[derive(Default)]
pub(super) struct Settings {
    /// What to name in an error about a key that is absent.
    source: String,
    given: BTreeMap<String, (Entry, Value)>,
    /// Defaults that win over the table's.
    assumed: &'static [(&'static str, &'static str)],
    /// Entries that set nothing, by the key they were probably meant for.
    strays: BTreeMap<String, Entry>,
    /// Every `-D` flag, known or not, by its full name.
    pub flags: BTreeMap<String, Secret>,
    /// What was given and does nothing.
    idle: Vec<Effective>,
    pub warnings: Vec<String>,
}

impl Settings {
    /// Of two entries for one key, the later wins, and only the winner has to be valid.
    pub fn new(source: String, entries: Vec<Entry>, has_file: bool) -> Result<Self, ConfigError> {
        let mut settings = Self { source, ..Self::default() };
        let mut winners: Vec<(String, &Setting, Entry)> = Vec::new();
        for entry in entries {
            if entry.origin.is_flag() {
                settings.flags.insert(entry.key.clone(), Secret::new(&entry.value));
            }
            match place(&entry, has_file) {
                Placement::Sets(key, setting) => {
                    if let Some(index) = winners.iter().position(|(other, ..)| *other == key) {
                        let (.., loser) = winners.remove(index);
                        if loser.value != entry.value {
                            let text = format_args!("no effect: {} overrides it", entry.origin);
                            settings.warnings.push(loser.warning(text));
                        }
                    }
                    winners.push((key, setting, entry));
                }
                Placement::Stray { reason, meant } => {
                    settings.warnings.push(entry.warning(reason));
                    settings.idle.push(Effective::given(&entry.key, &entry, false));
                    settings.strays.extend(meant.map(|key| (key, entry)));
                }
                Placement::Foreign => {}
            }
        }
        for (key, setting, entry) in winners {
            settings.admit(key, setting, entry)?;
        }
        Ok(settings)
    }

    fn admit(&mut self, key: String, setting: &Setting, entry: Entry) -> Result<(), ConfigError> {
        let reading = setting.read(&entry.value).map_err(|cause| entry.error(cause))?;
        self.warnings.extend(reading.doubt.map(|doubt| entry.warning(doubt)));
        match setting.status {
            Status::Honoured => {
                let value = setting.spell(&entry.value, &reading.value);
                self.given.insert(key, (Entry { value, ..entry }, reading.value));
            }
            Status::NoEffect => {
                if !setting.default.is_some_and(|done| done.eq_ignore_ascii_case(&entry.value)) {
                    self.warnings.push(entry.warning(format_args!("no effect: {}", setting.doc)));
                    self.idle.push(Effective::given(&key, &entry, false));
                }
            }
            Status::Refused if entry.value.is_empty() || reading.value == Value::Switch(false) => {}
            Status::Refused => {
                return Err(entry.error(format_args!(
                    "asks for {}, which Rookery does not support; it will not start without it",
                    setting.doc
                )));
            }
        }
        Ok(())
    }

    pub fn with_bare_defaults(self) -> Self {
        Self { assumed: BARE_DEFAULTS, ..self }
    }

    fn default_text(&self, setting: &Setting) -> Option<&'static str> {
        let assumed = self.assumed.iter().find(|(key, _)| *key == setting.key);
        assumed.map(|&(_, text)| text).or(setting.default)
    }

    fn value(&self, key: &str) -> Option<Value> {
        let setting = Setting::find(key).expect("only keys of the table are read");
        let default =
            || Some(setting.read(self.default_text(setting)?).expect("defaults are valid").value);
        self.given.get(key).map(|(_, value)| value.clone()).or_else(default)
    }

    /// The table's range for `key` must fit `T`.
    pub fn optional_number<T: TryFrom<i64, Error: Debug>>(&self, key: &str) -> Option<T> {
        match self.value(key)? {
            Value::Number(number) => Some(T::try_from(number).expect("the range fits the type")),
            _ => panic!("{key} is not a number"),
        }
    }

    pub fn number<T: TryFrom<i64, Error: Debug>>(&self, key: &str) -> T {
        self.optional_number(key).expect("the table has a default")
    }

    /// A number for which anything below 1 means "none".
    pub fn positive<T: TryFrom<i64, Error: Debug>>(&self, key: &str) -> Option<T> {
        self.optional_number::<i64>(key).filter(|&number| number > 0).map(|_| self.number(key))
    }

    pub fn switch(&self, key: &str) -> bool {
        self.optional_switch(key).expect("the table has a default")
    }

    pub fn optional_switch(&self, key: &str) -> Option<bool> {
        match self.value(key)? {
            Value::Switch(on) => Some(on),
            _ => panic!("{key} is not a switch"),
        }
    }

    /// Text for which empty means unset.
    pub fn filled(&self, key: &str) -> Option<String> {
        self.text(key).filter(|text| !text.is_empty())
    }

    /// The items between commas.
    pub fn list(&self, key: &str) -> Vec<String> {
        let text = self.text(key).unwrap_or_default();
        text.split(',').map(str::trim).filter(|item| !item.is_empty()).map(String::from).collect()
    }

    pub fn text(&self, key: &str) -> Option<String> {
        match self.value(key)? {
            Value::Text(text) => Some(text),
            _ => panic!("{key} is not text"),
        }
    }

    pub fn is_given(&self, key: &str) -> bool {
        self.given.contains_key(key)
    }

    /// What was given, then the defaults that apply, then what does nothing.
    pub fn effective(&self) -> Vec<Effective> {
        let given = self.given.iter().map(|(key, (entry, _))| Effective::given(key, entry, true));
        let defaults = TABLE
            .iter()
            .filter(|setting| setting.status == Status::Honoured && !self.is_given(setting.key))
            .filter_map(|setting| {
                Some(Effective::by_default(setting.key, self.default_text(setting)?))
            });
        given.chain(defaults).chain(self.idle.iter().cloned()).collect()
    }

    /// Every key that was given, with its text.
    pub fn pairs(&self) -> impl Iterator<Item = (&str, &str)> {
        self.given.iter().map(|(key, (entry, _))| (key.as_str(), entry.value.as_str()))
    }

    pub fn warn(&mut self, key: &str, text: impl Display) {
        self.warnings.extend(self.given.get(key).map(|(entry, _)| entry.warning(text)));
    }

    pub fn error(&self, key: &str, cause: impl Display) -> ConfigError {
        match self.given.get(key) {
            Some((entry, _)) => entry.error(cause),
            None => ConfigError::new(format_args!("{}: {key}", self.source), cause),
        }
    }

    pub fn general_error(&self, cause: impl Display) -> ConfigError {
        ConfigError::new(&self.source, cause)
    }

    /// Warnings are lost with an error, so this one names a near miss itself.
    pub fn missing(&self, key: &str, need: &str) -> ConfigError {
        let hint = self.strays.get(key).map(|stray| format!(" ({stray} does not set it)"));
        self.error(key, format_args!("is not set{}; {need}", hint.unwrap_or_default()))
    }
}

//! The settings as they may be shown to an operator.

use super::entry::Entry;
use super::setting::{Scope, Setting};

const MASK: &str = "********";

#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
pub struct Effective {
    pub key: String,
    /// Masked if it is, or may be, a secret.
    pub value: String,
    /// Where it was set. None for a default.
    pub origin: Option<String>,
    pub has_effect: bool,
}

impl Effective {
    pub(super) fn given(key: &str, entry: &Entry, has_effect: bool) -> Self {
        // A misspelt key may hold a password, and a stray backslash joins the next line to a value.
        let is_hidden = Setting::find(key).is_none()
            || names_secret(key)
            || entry.value.rsplit_once('=').is_some_and(|(keys, _)| names_secret(keys));
        Self {
            key: key.split('=').next().unwrap_or_default().to_owned(),
            value: if is_hidden { MASK } else { &entry.value }.to_owned(),
            origin: Some(entry.origin.to_string()),
            has_effect,
        }
    }

    /// Its name as a Java system property.
    pub fn property_name(&self) -> String {
        let is_bare = Setting::find(&self.key).is_some_and(|setting| setting.scope == Scope::Flag);
        format!(
            "{}{}",
            if is_bare { "" } else { "zookeeper." },
            self.key.trim_start_matches("zookeeper.")
        )
    }

    pub(super) fn by_default(key: &str, value: &str) -> Self {
        Self { key: key.to_owned(), value: value.to_owned(), origin: None, has_effect: true }
    }
}

fn names_secret(key: &str) -> bool {
    let key = key.to_ascii_lowercase();
    ["password", "superdigest", "secret"].iter().any(|word| key.contains(word))
        && !key.ends_with("passwordpath")
}

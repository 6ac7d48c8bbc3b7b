//! Decides which setting an entry sets, given where and under what name it was written.

use super::entry::{Entry, Origin, printable};
use super::setting::{Kind, Scope, Setting};

const PREFIX: &str = "zookeeper.";

pub(super) enum Placement {
    /// The entry sets this key.
    Sets(String, &'static Setting),
    /// The entry sets nothing, for this reason, but was probably meant for a key.
    Stray { reason: String, meant: Option<String> },
    /// A flag for the JVM or for another program.
    Foreign,
}

pub(super) fn place(entry: &Entry, has_file: bool) -> Placement {
    let key = entry.key.strip_prefix(PREFIX).unwrap_or(&entry.key);
    let prefixed = key.len() < entry.key.len();
    // Any Java program on the machine may share these variables.
    let maybe_foreign = !prefixed && matches!(entry.origin, Origin::Variable(_));

    let Some(setting) = Setting::find(key) else {
        let meant = Setting::likely(key);
        let only_case_differs = meant.as_ref().is_some_and(|m| m.eq_ignore_ascii_case(key));
        let setting = meant.as_deref().and_then(Setting::find);
        if maybe_foreign && !only_case_differs && setting.is_none_or(|s| s.scope != Scope::Flag) {
            return Placement::Foreign;
        }
        let reason = match meant.as_deref().map(printable) {
            Some(meant) if only_case_differs => {
                format!("no effect: keys are case-sensitive; did you mean {meant}?")
            }
            Some(meant) => format!("unknown key, ignored; did you mean {meant}?"),
            None => "unknown key, ignored".to_owned(),
        };
        return Placement::Stray { reason, meant };
    };

    let counts = match (&entry.origin, setting.scope) {
        _ if setting.kind == Kind::Unread => true,
        (Origin::Properties { .. }, Scope::Flag) => false,
        (Origin::Properties { .. } | Origin::Toml { .. } | Origin::Arguments, _) => !prefixed,
        // With no file there is no other place for a setting, so any spelling will do.
        (Origin::CommandLine, _) if !has_file => true,
        (_, Scope::File) => prefixed && !has_file,
        (_, Scope::Property) => prefixed,
        (_, Scope::Anywhere) => true,
        (_, Scope::Flag) => !prefixed,
    };
    if counts {
        Placement::Sets(key.to_owned(), setting)
    } else if maybe_foreign && setting.key.ends_with('*') && setting.scope == Scope::File {
        Placement::Foreign
    } else {
        let reason = format!("no effect here; {}", remedy(&entry.origin, key, setting.scope));
        Placement::Stray { reason, meant: Some(key.to_owned()) }
    }
}

fn remedy(origin: &Origin, key: &str, scope: Scope) -> String {
    let key = printable(key);
    match (origin, scope) {
        (Origin::Toml { .. }, _) => format!("write it as {key}"),
        (_, Scope::Flag) => format!("pass it as -D{key}"),
        (Origin::Properties { .. }, _) => format!("write it as {key}"),
        (_, Scope::File) => format!("set {key} in the configuration file"),
        (_, Scope::Property | Scope::Anywhere) => format!("pass it as -D{PREFIX}{key}"),
    }
}

//! The manual and the examples against the code.

use std::fmt::Write;
use std::path::Path;

use super::*;
use crate::config::setting::{Kind, Scope, Setting, Status};
use crate::config::table::TABLE;

const MARKER_END: &str = "cargo test --lib manual -->\n";

fn in_repository(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(name)
}

fn with_status(status: Status) -> impl Iterator<Item = &'static Setting> {
    TABLE.iter().filter(move |setting| setting.status == status)
}

fn code_list<'a>(items: impl Iterator<Item = &'a str>) -> String {
    let items = items.filter(|item| !item.is_empty()).map(|item| format!("`{item}`"));
    items.collect::<Vec<_>>().join(", ")
}

fn honoured_row(setting: &Setting) -> String {
    let scope = match setting.scope {
        Scope::File => "file",
        Scope::Property => "both",
        Scope::Anywhere => "any",
        Scope::Flag => "flag",
    };
    let kind = match setting.kind {
        Kind::Decimal(..) => "decimal".to_owned(),
        Kind::Integer(..) => "integer".to_owned(),
        Kind::Bool | Kind::LaxBool => "boolean".to_owned(),
        Kind::YesNo => "`yes`, `no`".to_owned(),
        Kind::Choice(choices) => code_list(choices.iter().copied()),
        Kind::Class(_) => "Java class".to_owned(),
        Kind::List(_) => "list".to_owned(),
        Kind::Path => "path".to_owned(),
        Kind::Text | Kind::Unread => "text".to_owned(),
    };
    let default = code_list(setting.default.into_iter());
    let doc = setting.doc.replace('|', "\\|");
    format!("| `{}` | {scope} | {kind} | {default} | {doc} |\n", setting.key)
}

/// One row for each reason, with the keys that share it.
fn rows_by_reason(status: Status) -> String {
    let mut rows = String::new();
    let mut seen = std::collections::HashSet::new();
    for reason in with_status(status).map(|setting| setting.doc).filter(|doc| seen.insert(*doc)) {
        let keys = with_status(status).filter(|setting| setting.doc == reason).map(|s| s.key);
        writeln!(rows, "| {} | {reason} |", code_list(keys)).unwrap();
    }
    rows
}

fn generated_part() -> String {
    let honoured: String = with_status(Status::Honoured).map(honoured_row).collect();
    let class_keys = with_status(Status::NoEffect).filter(|s| matches!(s.kind, Kind::Class(_)));
    format!(
        "
## Settings

A final `*` stands for any ending. An *integer* may also be hex (`0x100000`) or, with a leading 0, octal.

| Key | Set in | Value | Default | Meaning |
|---|---|---|---|---|
{honoured}
## Refused settings

The server does not start if one of these is `true` or has a value. Nor does it if one of
{} names a Java class that is not ZooKeeper's own.

| Keys | They ask for |
|---|---|
{}
## Settings without effect

These are accepted with a warning. A `*` leaves out the keys that are listed above.

| Keys | Why |
|---|---|
{}",
        code_list(class_keys.map(|setting| setting.key)),
        rows_by_reason(Status::Refused),
        rows_by_reason(Status::NoEffect),
    )
}

#[test]
fn the_manual_lists_the_table_of_settings() {
    let file = in_repository("docs/configuration.md");
    let manual = fs::read_to_string(&file).unwrap();
    let (prose, _) = manual.split_once(MARKER_END).unwrap();
    let expected = format!("{prose}{MARKER_END}{}", generated_part());
    if std::env::var_os("UPDATE_DOCS").is_some() {
        fs::write(&file, &expected).unwrap();
    }
    let current = fs::read_to_string(&file).unwrap() == expected;
    assert!(current, "the manual is stale; run: UPDATE_DOCS=1 cargo test --lib manual");
}

#[test]
fn the_toml_in_the_manual_loads() {
    let manual = fs::read_to_string(in_repository("docs/configuration.md")).unwrap();
    let example = manual.split("```").find_map(|block| block.strip_prefix("toml")).unwrap();
    let site = Site::new();
    site.write("rookery.toml", example);
    let Loaded { config, warnings, .. } = site.load("rookery.toml", &Flags::default()).unwrap();
    assert_eq!(warnings, [""; 0]);
    assert_eq!((config.data.max_frame, config.data.max_record), (4 << 20, (4 << 20) + 1024));
    assert_eq!(config.storage.purge, Purge::Every { hours: 1 });
}

#[test]
fn both_examples_mean_the_same_and_stay_on_loopback() {
    let [cfg, toml] = ["conf/zoo.cfg", "conf/rookery.toml"].map(|name| {
        let loaded = load(Source::File(in_repository(name)), &Flags::default()).unwrap();
        assert_eq!(loaded.warnings, [""; 0]);
        Config { file: None, ..loaded.config }
    });
    assert_eq!(cfg, toml);
    assert_eq!(cfg.client.listen.clone().unwrap().to_string(), "127.0.0.1:2181");
}

#[test]
fn no_row_of_the_table_hides_another() {
    for setting in TABLE {
        let found = Setting::find(&setting.key.replace('*', "1")).unwrap();
        assert!(std::ptr::eq(found, setting), "{} is hidden by {}", setting.key, found.key);
    }
}

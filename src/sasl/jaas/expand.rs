//! `${property}` in the JAAS file's values and in its path.

use std::collections::BTreeMap;
use std::env;

use crate::config::Secret;

/// Errors leave the property unnamed, since it may be part of a password that merely holds `${`.
pub fn expand(text: &str, properties: &BTreeMap<String, Secret>) -> Result<String, &'static str> {
    let mut expanded = String::new();
    let mut rest = text;
    while let Some((before, after)) = rest.split_once("${") {
        let is_literal = after.starts_with('{');
        let Some((name, after)) = after.split_once(if is_literal { "}}" } else { "}" }) else {
            break;
        };
        if is_literal {
            expanded += &rest[..rest.len() - after.len()];
        } else {
            let given = properties.get(name).map(|value| value.expose().to_owned());
            expanded += before;
            expanded += &given
                .or_else(|| built_in(name))
                .ok_or("a ${...} names a property that no -D flag sets")?;
        }
        rest = after;
    }
    expanded += rest;
    if expanded.is_empty() && !text.is_empty() {
        return Err("a ${...} expands to an empty value");
    }
    Ok(expanded)
}

/// The properties that a JVM has without being told.
fn built_in(name: &str) -> Option<String> {
    match name {
        "/" | "file.separator" => Some("/".into()),
        "java.io.tmpdir" => Some("/tmp".into()),
        "user.home" => env::home_dir()?.to_str().map(Into::into),
        "user.dir" => env::current_dir().ok()?.to_str().map(Into::into),
        "user.name" => Some(crate::account::own_user().to_owned()),
        _ => None,
    }
}

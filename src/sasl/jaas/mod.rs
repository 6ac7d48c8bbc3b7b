//! Reads one section of a JAAS file.

mod expand;
mod syntax;
mod tokens;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use encoding_rs::UTF_8;

use self::expand::expand;
pub use self::syntax::Module;
use super::{SaslError, Settings};
use crate::config::Secret;

const FILE_KEY: &str = "java.security.auth.login.config";

#[derive(Debug)]
pub struct Section {
    file: PathBuf,
    /// Never empty: a section with no module counts as absent.
    pub modules: Vec<Module>,
}

impl Section {
    pub fn load(settings: &Settings, name: &str) -> Result<Option<Self>, SaslError> {
        let Some(file) = locate(settings)? else { return Ok(None) };
        let bytes = fs::read(&file).map_err(|error| SaslError::unreadable(&file, error))?;
        Self::parse(&file, &bytes, name, &settings.properties)
    }

    pub fn require(settings: &Settings, name: &str) -> Result<Self, SaslError> {
        let cause = format!("authentication between servers needs a JAAS section named {name:?}");
        match (Self::load(settings, name)?, locate(settings)?) {
            (Some(section), _) => Ok(section),
            (None, Some(file)) => Err(SaslError::File { file, cause }),
            (None, None) => Err(SaslError::Setting { key: FILE_KEY, cause }),
        }
    }

    /// Only this section is expanded: the others may use properties of the programs they are for.
    pub fn parse(
        file: &Path,
        bytes: &[u8],
        name: &str,
        properties: &BTreeMap<String, Secret>,
    ) -> Result<Option<Self>, SaslError> {
        let at =
            |line, cause: &str| SaslError::Line { file: file.into(), line, cause: cause.into() };
        let mut sections =
            syntax::parse(&UTF_8.decode(bytes).0).map_err(|error| at(error.line, error.cause))?;
        let mut modules = sections.remove(name).unwrap_or_default();
        for value in modules.iter_mut().flat_map(|module| module.options.values_mut()) {
            let text = expand(value.text.expose(), properties);
            value.text = Secret::new(text.map_err(|cause| at(value.line, cause))?);
        }
        Ok((!modules.is_empty()).then(|| Self { file: file.into(), modules }))
    }

    pub fn kerberos_module(&self) -> Option<&Module> {
        self.modules.iter().find(|module| module.class.ends_with(".Krb5LoginModule"))
    }

    /// The passwords in `user_<name>` options, whatever their module.
    pub fn users(&self) -> BTreeMap<String, Secret> {
        let options = self.modules.iter().flat_map(|module| &module.options);
        options
            .filter_map(|(key, value)| {
                Some((key.strip_prefix("user_")?.into(), value.text.clone()))
            })
            .collect()
    }

    pub fn error(&self, module: &Module, cause: impl ToString) -> SaslError {
        SaslError::Line { file: self.file.clone(), line: module.line, cause: cause.to_string() }
    }
}

impl Module {
    pub fn option(&self, key: &str) -> Option<&str> {
        self.options.get(key).map(|value| value.text.expose())
    }

    pub fn is_on(&self, key: &str) -> bool {
        self.option(key).is_some_and(|value| value.eq_ignore_ascii_case("true"))
    }
}

/// Java also takes a `file:` URL, and a leading `=` to mean "this file alone".
fn locate(settings: &Settings) -> Result<Option<PathBuf>, SaslError> {
    let Some(text) = settings.jaas_file.as_deref().and_then(Path::to_str) else {
        return Ok(settings.jaas_file.clone());
    };
    let text = expand(text.strip_prefix('=').unwrap_or(text), &settings.properties)
        .map_err(|cause| SaslError::Setting { key: FILE_KEY, cause: cause.into() })?;
    let path = text.strip_prefix("file://").or(text.strip_prefix("file:")).unwrap_or(&text);
    Ok(Some(path.into()))
}

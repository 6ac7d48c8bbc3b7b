//! From the name that a client proved to the id in its ACLs.

use super::principal::Principal;
use super::rules::Rules;
use super::{SaslError, Settings};

#[derive(Debug)]
pub struct Identities {
    rules: Rules,
    default_realm: String,
    remove_host: bool,
    remove_realm: bool,
}

impl Identities {
    pub fn new(settings: &Settings, default_realm: String) -> Result<Self, SaslError> {
        Ok(Self {
            rules: Rules::parse(&settings.auth_to_local)?,
            default_realm,
            remove_host: settings.remove_host,
            remove_realm: settings.remove_realm,
        })
    }

    pub fn of(&self, name: &str) -> Result<String, SaslError> {
        let principal =
            Principal::parse(name).ok_or_else(|| SaslError::InvalidName(name.into()))?;
        // With no rule nothing is removed, so a foreign realm's user is never taken for a local one.
        let Some(mut id) = self.rules.short_name(principal, &self.default_realm) else {
            return Ok(name.into());
        };
        if let Some(host) = principal.host.filter(|_| !self.remove_host) {
            id.extend(["/", host]);
        }
        if let Some(realm) = principal.realm.filter(|_| !self.remove_realm) {
            id.extend(["@", realm]);
        }
        Ok(id)
    }
}

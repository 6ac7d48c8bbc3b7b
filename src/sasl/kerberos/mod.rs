//! Kerberos in both roles, through the system's GSSAPI library.

mod credentials;
mod exchange;
mod native;

use std::fs;

pub use self::credentials::{Keytab, Tickets};
#[cfg(test)]
pub use self::exchange::Context;
pub use self::exchange::{Client, Server};
use super::{SaslError, Settings};

/// Makes the GSSAPI library read the file that `java.security.krb5.conf` names.
///
/// The library can be told only through the environment, so call this before any thread starts.
pub fn select_krb5_conf(settings: &Settings) -> Result<(), SaslError> {
    settings.krb5_conf.as_deref().map_or(Ok(()), native::set_configuration_file)
}

pub fn default_realm() -> Option<String> {
    native::Gssapi::get().ok()?.default_realm()
}

/// The library passes over a configuration file that it cannot read, and then fails obscurely.
fn check_configuration_file() -> Result<(), SaslError> {
    match native::configuration_file() {
        Some(file) => fs::read(file).map(drop).map_err(|error| SaslError::unreadable(file, error)),
        None => Ok(()),
    }
}

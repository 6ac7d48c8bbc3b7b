//! What the operator says about SASL outside the JAAS file.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::Secret;
use super::settings::Settings;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SaslSettings {
    /// `java.security.auth.login.config`
    pub jaas_file: Option<PathBuf>,
    /// Every `-D` property by its full name, for `${...}` in the JAAS file. Any may be a password.
    pub properties: BTreeMap<String, Secret>,
    /// `sasl.serverconfig`
    pub client_section: String,
    /// `quorum.auth.learner.saslLoginContext`
    pub dialler_section: String,
    /// `quorum.auth.server.saslLoginContext`
    pub acceptor_section: String,
    /// `java.security.krb5.conf`
    pub krb5_conf: Option<PathBuf>,
    /// `security.auth_to_local`
    pub auth_to_local: String,
    /// `kerberos.removeHostFromPrincipal`
    pub remove_host: bool,
    /// `kerberos.removeRealmFromPrincipal`
    pub remove_realm: bool,
    /// `SASLAuthenticationProvider.superPassword`: replaces that of `user_super` in the JAAS file.
    pub super_password: Option<Secret>,
    /// `quorum.auth.kerberos.servicePrincipal`
    pub peer_principal: String,
    /// `kerberos.canonicalizeHostNames`
    pub canonicalize_hosts: bool,
}

impl SaslSettings {
    pub(super) fn read(settings: &Settings) -> Self {
        let text = |key| settings.text(key).expect("the table has a default");
        Self {
            jaas_file: settings
                .filled("java.security.auth.login.config")
                .map(|file| file.trim_start_matches('=').trim_start_matches("file:").into()),
            properties: settings.flags.clone(),
            client_section: text("sasl.serverconfig"),
            dialler_section: text("quorum.auth.learner.saslLoginContext"),
            acceptor_section: text("quorum.auth.server.saslLoginContext"),
            krb5_conf: settings.filled("java.security.krb5.conf").map(PathBuf::from),
            auth_to_local: text("security.auth_to_local"),
            remove_host: text("kerberos.removeHostFromPrincipal") == "true",
            remove_realm: text("kerberos.removeRealmFromPrincipal") == "true",
            super_password: settings
                .filled("SASLAuthenticationProvider.superPassword")
                .map(Secret::new),
            peer_principal: text("quorum.auth.kerberos.servicePrincipal"),
            canonicalize_hosts: settings.switch("kerberos.canonicalizeHostNames"),
        }
    }
}

#[cfg(test)]
impl Default for SaslSettings {
    fn default() -> Self {
        Self::read(&Settings::default())
    }
}

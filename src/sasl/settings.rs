//! What the operator says about SASL outside the JAAS file.

use std::collections::BTreeMap;
use std::path::PathBuf;

use crate::config::Secret;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Settings {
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

impl Default for Settings {
    fn default() -> Self {
        Self {
            jaas_file: None,
            properties: BTreeMap::new(),
            client_section: "Server".into(),
            dialler_section: "QuorumLearner".into(),
            acceptor_section: "QuorumServer".into(),
            krb5_conf: None,
            auth_to_local: "DEFAULT".into(),
            remove_host: false,
            remove_realm: false,
            super_password: None,
            peer_principal: "zkquorum/localhost".into(),
            canonicalize_hosts: false,
        }
    }
}

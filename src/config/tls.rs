//! What the keys under `ssl.` or under `ssl.quorum.` say.

use std::path::PathBuf;

use super::Secret;
use super::settings::Settings;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TlsSettings {
    pub key_store: Store,
    /// The PEM chain for a PEM key store that holds only the key.
    pub certificate_file: Option<PathBuf>,
    pub trust_store: Store,
    /// The newest version to speak, unless `enabled_protocols` lists some.
    pub protocol: Option<String>,
    /// Java's names. Empty means TLS 1.3 and 1.2.
    pub enabled_protocols: Vec<String>,
    /// Java's names, best first. Empty means all that are supported.
    pub cipher_suites: Vec<String>,
    pub client_auth: ClientAuth,
    /// Check the names of servers that we dial. Off, it turns off the check of clients too.
    pub hostname_verification: bool,
    pub client_hostname_verification: bool,
    pub allow_reverse_dns_lookup: bool,
    /// Refuse a certificate unless `crl_file` has a current list from its issuer.
    pub crl: bool,
    /// Revocation lists, PEM or DER. What they list is refused whatever `crl` says.
    pub crl_file: Option<PathBuf>,
    /// Not supported: it stops start-up rather than go unheeded.
    pub ocsp: bool,
}

/// ZooKeeper's defaults under `ssl.`.
impl Default for TlsSettings {
    fn default() -> Self {
        Self::for_clients(&Settings::default())
    }
}

impl TlsSettings {
    pub(super) fn for_clients(settings: &Settings) -> Self {
        let mut tls = Self::read(settings, "ssl.", false);
        // On the client port ZooKeeper 3.9.5 speaks only this version, and 3.9.6 ignores the key.
        // So it can rule out the older version, and never the newer.
        if tls.protocol.take().as_deref() == Some("TLSv1.3") && tls.enabled_protocols.is_empty() {
            tls.enabled_protocols.push("TLSv1.3".into());
        }
        tls
    }

    pub(super) fn for_peers(settings: &Settings) -> Self {
        Self::read(settings, "ssl.quorum.", true)
    }

    fn read(settings: &Settings, prefix: &str, is_for_peers: bool) -> Self {
        let text = |key: &str| settings.filled(&format!("{prefix}{key}"));
        let path = |key: &str| text(key).map(PathBuf::from);
        // The table has no default for the switches that are on only between servers.
        let switch =
            |key: &str| settings.optional_switch(&format!("{prefix}{key}")).unwrap_or(is_for_peers);
        let store = |name: &str| Store {
            location: path(&format!("{name}.location")),
            format: text(&format!("{name}.type")).and_then(|name| StoreFormat::from_name(&name)),
            password: text(&format!("{name}.password")).map(Secret::new),
            password_path: path(&format!("{name}.passwordPath")),
        };
        Self {
            key_store: store("keyStore"),
            certificate_file: path("keyStore.certificateFile"),
            trust_store: store("trustStore"),
            protocol: text("protocol"),
            enabled_protocols: settings.list(&format!("{prefix}enabledProtocols")),
            cipher_suites: settings.list(&format!("{prefix}ciphersuites")),
            client_auth: text("clientAuth")
                .and_then(|name| ClientAuth::from_name(&name))
                .unwrap_or(ClientAuth::Need),
            hostname_verification: switch("hostnameVerification"),
            client_hostname_verification: switch("clientHostnameVerification"),
            allow_reverse_dns_lookup: switch("allowReverseDnsLookup"),
            crl: switch("crl"),
            crl_file: path("crlFile"),
            ocsp: switch("ocsp"),
        }
    }

    /// ZooKeeper's defaults under `ssl.quorum.`.
    pub fn quorum() -> Self {
        Self::for_peers(&Settings::default())
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Store {
    pub location: Option<PathBuf>,
    /// `None` lets the contents decide.
    pub format: Option<StoreFormat>,
    pub password: Option<Secret>,
    /// Wins over `password`.
    pub password_path: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StoreFormat {
    Jks,
    Pkcs12,
    Pem,
    /// Known only to be refused with a way to convert it.
    Bcfks,
}

impl StoreFormat {
    pub fn from_name(name: &str) -> Option<Self> {
        match name.to_ascii_uppercase().as_str() {
            "JKS" => Some(Self::Jks),
            "PKCS12" => Some(Self::Pkcs12),
            "PEM" => Some(Self::Pem),
            "BCFKS" => Some(Self::Bcfks),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ClientAuth {
    Need,
    Want,
    None,
}

impl ClientAuth {
    pub fn from_name(name: &str) -> Option<Self> {
        match name.to_ascii_lowercase().as_str() {
            "need" | "" => Some(Self::Need),
            "want" => Some(Self::Want),
            "none" => Some(Self::None),
            _ => None,
        }
    }
}

//! The schemes by which clients are known, and who has special rights.

use super::entry::{ConfigError, quoted};
use super::model::Secret;
use super::settings::Settings;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AccessConfig {
    pub skip_acl: bool,
    pub digest_enabled: bool,
    pub digest_algorithm: DigestAlgorithm,
    pub super_digest: Option<Secret>,
    pub sasl_enabled: bool,
    pub sasl_super_users: Vec<String>,
    /// The id in a `sasl` ACL entry that stands for everyone who has logged in.
    pub any_sasl_user: Option<String>,
    pub allow_failed_sasl: bool,
    pub x509_enabled: bool,
    pub x509_super_user: Option<String>,
    /// Some if the `ensemble` scheme is on. With no names, every name passes.
    pub ensemble_names: Option<Vec<String>>,
    /// Unless this is empty, a client needs an identity of one of these schemes.
    pub required_schemes: Vec<String>,
    pub audit: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DigestAlgorithm {
    Sha1,
    Sha256,
    Sha384,
    Sha512,
    Sha3_256,
    Sha3_384,
    Sha3_512,
}

impl AccessConfig {
    pub(super) fn read(settings: &mut Settings) -> Result<Self, ConfigError> {
        const SUPER_DIGEST: &str = "DigestAuthenticationProvider.superDigest";
        let super_digest = settings.text(SUPER_DIGEST).filter(|digest| !digest.is_empty());
        if super_digest.as_ref().is_some_and(|digest| !digest.contains(':')) {
            settings.warn(SUPER_DIGEST, "no login can match it: it must have the form user:hash");
        }
        let is_listed = |provider| {
            settings
                .pairs()
                .any(|(key, class)| key.starts_with("authProvider.") && class.ends_with(provider))
        };
        let algorithm = settings.text("DigestAuthenticationProvider.digestAlg");
        let access = Self {
            skip_acl: settings.switch("skipACL"),
            digest_enabled: is_listed(".DigestAuthenticationProvider")
                || settings.switch("DigestAuthenticationProvider.enabled"),
            digest_algorithm: match algorithm.as_deref() {
                Some("SHA-256" | "SHA256") => DigestAlgorithm::Sha256,
                Some("SHA-384" | "SHA384") => DigestAlgorithm::Sha384,
                Some("SHA-512" | "SHA512") => DigestAlgorithm::Sha512,
                Some("SHA3-256") => DigestAlgorithm::Sha3_256,
                Some("SHA3-384") => DigestAlgorithm::Sha3_384,
                Some("SHA3-512") => DigestAlgorithm::Sha3_512,
                _ => DigestAlgorithm::Sha1,
            },
            super_digest: super_digest.map(Secret::new),
            sasl_enabled: is_listed(".SASLAuthenticationProvider"),
            sasl_super_users: settings
                .pairs()
                .filter(|(key, _)| key.split('.').next() == Some("superUser"))
                .map(|(_, user)| user.to_owned())
                .collect(),
            any_sasl_user: settings.filled("letAnySaslUserDoX"),
            allow_failed_sasl: settings.switch("allowSaslFailedClients"),
            x509_enabled: is_listed(".X509AuthenticationProvider")
                || super::security::clients_use_tls(settings),
            x509_super_user: settings.filled("X509AuthenticationProvider.superUser"),
            ensemble_names: is_listed(".EnsembleAuthenticationProvider")
                .then(|| settings.list("ensembleAuthName")),
            required_schemes: Vec::new(),
            audit: settings.switch("audit.enable"),
        };
        if access.ensemble_names.is_none() {
            settings.warn(
                "ensembleAuthName",
                "no effect: no authProvider key names EnsembleAuthenticationProvider",
            );
        }
        Ok(Self { required_schemes: access.required_schemes(settings)?, ..access })
    }

    fn required_schemes(&self, settings: &Settings) -> Result<Vec<String>, ConfigError> {
        let (key, schemes) = if settings.switch("sessionRequireClientSASLAuth") {
            ("sessionRequireClientSASLAuth", vec!["sasl".to_owned()])
        } else if settings.switch("enforce.auth.enabled") {
            ("enforce.auth.schemes", settings.list("enforce.auth.schemes"))
        } else {
            return Ok(Vec::new());
        };
        let offered = [
            ("ip", true),
            ("digest", self.digest_enabled),
            ("sasl", self.sasl_enabled),
            ("x509", self.x509_enabled),
        ];
        match schemes.iter().find(|scheme| !offered.contains(&(scheme, true))) {
            Some(scheme) => Err(settings.error(
                key,
                format_args!("no authProvider key turns on the scheme {}", quoted(scheme)),
            )),
            None if schemes.is_empty() => {
                Err(settings.missing(key, "enforce.auth.enabled needs at least one scheme"))
            }
            None => Ok(schemes),
        }
    }
}

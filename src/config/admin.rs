//! The HTTP ports: the AdminServer's and Prometheus's.

use super::endpoint::{Endpoint, parse_host};
use super::entry::{ConfigError, quoted};

use super::security::TlsUse;
use super::settings::Settings;
use super::tls::{ClientAuth, TlsSettings};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AdminConfig {
    /// None if the AdminServer is off.
    pub listen: Option<Endpoint>,
    /// A port that nobody asked for may belong to another program.
    pub is_port_chosen: bool,
    /// With no slash at its end.
    pub command_url: String,
    pub idle_timeout_ms: u64,
    pub tls: Option<TlsUse>,
    pub forces_tls: bool,
    pub allows_snapshot: bool,
    pub allows_restore: bool,
    pub rate_limit_ms: u64,
    pub trusts_forwarded_for: bool,
    /// Some with the Prometheus provider.
    pub metrics_listen: Option<Endpoint>,
    pub jmx_prefix: Option<String>,
}

pub(super) fn admin_uses_tls(settings: &Settings) -> bool {
    settings.switch("admin.enableServer")
        && (settings.switch("admin.forceHttps") || settings.switch("admin.portUnification"))
}

impl AdminConfig {
    pub(super) fn read(settings: &Settings) -> Result<Self, ConfigError> {
        let endpoint = |host_key, port_key| {
            parse_host(&settings.text(host_key).unwrap_or_default())
                .map(|host| Endpoint::new(host, settings.number(port_key)))
                .map_err(|cause| settings.error(host_key, cause))
        };
        let has_prometheus = settings
            .text("metricsProvider.className")
            .is_some_and(|class| class.ends_with(".PrometheusMetricsProvider"));
        Ok(Self {
            listen: settings
                .switch("admin.enableServer")
                .then(|| endpoint("admin.serverAddress", "admin.serverPort"))
                .transpose()?,
            is_port_chosen: settings.is_given("admin.serverPort"),
            command_url: command_url(settings)?,
            idle_timeout_ms: settings.number("admin.idleTimeout"),
            tls: admin_uses_tls(settings).then(|| tls(settings)),
            forces_tls: settings.switch("admin.forceHttps"),
            allows_snapshot: settings.switch("admin.snapshot.enabled"),
            allows_restore: settings.switch("admin.restore.enabled"),
            rate_limit_ms: settings.number("admin.rateLimiterIntervalInMS"),
            trusts_forwarded_for: settings.switch("IPAuthenticationProvider.usexforwardedfor"),
            metrics_listen: has_prometheus
                .then(|| endpoint("metricsProvider.httpHost", "metricsProvider.httpPort"))
                .transpose()?,
            jmx_prefix: jmx_prefix(settings)?,
        })
    }
}

fn command_url(settings: &Settings) -> Result<String, ConfigError> {
    const KEY: &str = "admin.commandURL";
    let url = settings.text(KEY).unwrap_or_default();
    if !url.starts_with('/') || !url.chars().all(|c| c.is_alphanumeric() || "/-._~".contains(c)) {
        return Err(settings.error(KEY, format!("{} is not a path like /commands", quoted(&url))));
    }
    Ok(url.trim_end_matches('/').to_owned())
}

fn jmx_prefix(settings: &Settings) -> Result<Option<String>, ConfigError> {
    const KEY: &str = "metricsProvider.jmxPrefix";
    match settings.filled(KEY) {
        Some(prefix) if !prefix.chars().all(|c| c.is_ascii_alphabetic() || c == '_') => {
            Err(settings.error(KEY, "it may hold only letters and underscores"))
        }
        prefix => Ok(prefix),
    }
}

/// As in ZooKeeper, the peers' stores serve this port too.
fn tls(settings: &Settings) -> TlsUse {
    let needs_certificate = settings.switch("admin.needClientAuth");
    TlsUse {
        settings: TlsSettings {
            client_auth: if needs_certificate { ClientAuth::Need } else { ClientAuth::None },
            client_hostname_verification: false,
            protocol: None,
            ..TlsSettings::for_peers(settings)
        },
        reloads: settings.switch("sslQuorumReloadCertFiles"),
        detection_ms: settings.number("ssl.quorum.handshakeDetectionTimeoutMillis"),
    }
}

//! Which ports use TLS, and which demand a login.

use super::endpoint::{ALL_ADDRESSES, Endpoint, parse_host};
use super::entry::ConfigError;
use super::sasl::SaslSettings;
use super::settings::Settings;
use super::tls::TlsSettings;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SecurityConfig {
    pub secure_listen: Option<Endpoint>,
    /// The plain client port takes TLS too.
    pub unifies_client_port: bool,
    /// Some if any client port takes TLS.
    pub client_tls: Option<TlsUse>,
    /// Peers are dialled with TLS and, unless their ports are unified, must use it.
    pub dials_with_tls: bool,
    pub unifies_peer_ports: bool,
    /// Some if either of those is on.
    pub peer_tls: Option<TlsUse>,
    pub peer_login: PeerLogin,
    pub sasl: SaslSettings,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TlsUse {
    pub settings: TlsSettings,
    pub reloads: bool,
    /// On a unified port, a peer that is silent for this long is taken for plain.
    pub detection_ms: u64,
}

/// The steps by which an ensemble turns logins on, one rolling restart each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum PeerLogin {
    Off,
    Accepted,
    Offered,
    Required,
}

pub(super) fn clients_use_tls(settings: &Settings) -> bool {
    settings.optional_number::<u16>("secureClientPort").is_some()
        || settings.switch("client.portUnification")
}

impl SecurityConfig {
    pub(super) fn read(settings: &mut Settings) -> Result<Self, ConfigError> {
        let (dials_with_tls, unifies_peer_ports) =
            (settings.switch("sslQuorum"), settings.switch("portUnification"));
        let tls_use = |tls, reload_key, prefix| TlsUse {
            settings: tls,
            reloads: settings.switch(reload_key),
            detection_ms: settings.number(&format!("{prefix}handshakeDetectionTimeoutMillis")),
        };
        let security = Self {
            secure_listen: secure_endpoint(settings)?,
            unifies_client_port: settings.switch("client.portUnification"),
            client_tls: clients_use_tls(settings)
                .then(|| tls_use(TlsSettings::for_clients(settings), "client.certReload", "ssl.")),
            dials_with_tls,
            unifies_peer_ports,
            peer_tls: (dials_with_tls || unifies_peer_ports).then(|| {
                tls_use(TlsSettings::for_peers(settings), "sslQuorumReloadCertFiles", "ssl.quorum.")
            }),
            peer_login: peer_login(settings)?,
            sasl: SaslSettings::read(settings),
        };
        security.warn_of_idle_keys(settings);
        Ok(security)
    }

    /// Stores and logins that are set up but not switched on protect nothing.
    fn warn_of_idle_keys(&self, settings: &mut Settings) {
        if self.client_tls.is_none() {
            settings.warn(
                "ssl.keyStore.location",
                "no effect: neither secureClientPort nor client.portUnification is set",
            );
        }
        if self.peer_tls.is_none() && !super::admin::admin_uses_tls(settings) {
            settings.warn(
                "ssl.quorum.keyStore.location",
                "no effect: neither sslQuorum nor portUnification is true",
            );
        }
    }
}

fn secure_endpoint(settings: &Settings) -> Result<Option<Endpoint>, ConfigError> {
    const ADDRESS: &str = "secureClientPortAddress";
    let host = settings
        .filled(ADDRESS)
        .map(|text| parse_host(&text))
        .transpose()
        .map_err(|cause| settings.error(ADDRESS, cause))?;
    match (settings.optional_number("secureClientPort"), host) {
        (None, Some(_)) => {
            Err(settings.missing("secureClientPort", "secureClientPortAddress needs it"))
        }
        (port, host) => {
            Ok(port.map(|port| Endpoint::new(host.as_deref().unwrap_or(ALL_ADDRESSES), port)))
        }
    }
}

fn peer_login(settings: &Settings) -> Result<PeerLogin, ConfigError> {
    const KEYS: [&str; 3] = [
        "quorum.auth.enableSasl",
        "quorum.auth.learnerRequireSasl",
        "quorum.auth.serverRequireSasl",
    ];
    let needs =
        |key: usize| Err(settings.error(KEYS[key], format_args!("needs {}=true", KEYS[key - 1])));
    match KEYS.map(|key| settings.switch(key)) {
        [false, true, _] => needs(1),
        [_, false, true] => needs(2),
        [false, false, false] => Ok(PeerLogin::Off),
        [true, false, false] => Ok(PeerLogin::Accepted),
        [true, true, false] => Ok(PeerLogin::Offered),
        [true, true, true] => Ok(PeerLogin::Required),
    }
}

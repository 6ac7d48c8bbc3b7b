//! Whether a certificate names the host that presents it: by address first, then by name.

use std::io;
use std::net::IpAddr;
use std::time::Duration;

use tokio::sync::Semaphore;
use x509_parser::certificate::X509Certificate;
use x509_parser::extensions::GeneralName;

use super::{Settings, Stream, subject};

const LOOKUP_TIMEOUT: Duration = Duration::from_secs(5);
/// A lookup cannot be cancelled, so this bounds the threads that a dead resolver can hold.
static LOOKUPS: Semaphore = Semaphore::const_new(8);

/// Checks the peer's certificate, if it sent one. `dialled` is the host that we asked for.
pub(super) async fn check(
    settings: &Settings,
    stream: &Stream,
    dialled: Option<&str>,
) -> io::Result<()> {
    let Some(names) = stream.peer_certificate().as_ref().map(Names::of) else { return Ok(()) };
    let address = stream.tcp().peer_addr()?.ip().to_canonical();
    let host = dialled.filter(|host| !is_address(host));
    if names.has_address(address) || host.is_some_and(|host| names.has_host(host)) {
        return Ok(());
    }
    let look_up = host.is_none() && settings.allow_reverse_dns_lookup;
    if look_up && reverse_lookup(address).await.is_some_and(|host| names.has_host(&host)) {
        return Ok(());
    }
    let peer = host.map_or_else(|| address.to_string(), |host| format!("{host:?} at {address}"));
    let Names { subject, hosts, addresses, .. } = names;
    let why = format!(
        "the peer's certificate {subject:?} does not name {peer}; \
         its alternative names are {hosts:?} and {addresses:?}"
    );
    Err(io::Error::new(io::ErrorKind::InvalidData, why))
}

fn is_address(host: &str) -> bool {
    host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
}

async fn reverse_lookup(address: IpAddr) -> Option<String> {
    let lookup = async {
        let permit = LOOKUPS.acquire().await.ok()?;
        let blocking = tokio::task::spawn_blocking(move || {
            let _permit = permit;
            crate::dns::confirmed_name(address).filter(|host| !is_address(host))
        });
        blocking.await.ok()?
    };
    tokio::time::timeout(LOOKUP_TIMEOUT, lookup).await.ok()?
}

#[derive(Default)]
pub(super) struct Names {
    subject: String,
    hosts: Vec<String>,
    addresses: Vec<IpAddr>,
    /// Set only for a certificate with no alternative host or address.
    pub common_name: Option<String>,
}

impl Names {
    pub fn of(certificate: &X509Certificate) -> Self {
        let mut names = Self { subject: subject::spell(certificate.subject()), ..Self::default() };
        let Ok(alternatives) = certificate.subject_alternative_name() else { return names };
        for name in alternatives.iter().flat_map(|extension| &extension.value.general_names) {
            match *name {
                GeneralName::DNSName(host) => names.hosts.push(host.to_owned()),
                GeneralName::IPAddress(bytes) => names.addresses.extend(
                    <[u8; 4]>::try_from(bytes)
                        .map(IpAddr::from)
                        .or_else(|_| <[u8; 16]>::try_from(bytes).map(IpAddr::from)),
                ),
                _ => {}
            }
        }
        if names.hosts.is_empty() && names.addresses.is_empty() {
            let most_specific = certificate.subject().iter_common_name().last();
            names.common_name = most_specific.and_then(|name| Some(name.as_str().ok()?.to_owned()));
        }
        names
    }

    pub fn has_address(&self, address: IpAddr) -> bool {
        let written = self.common_name.as_ref().and_then(|name| name.parse().ok());
        self.addresses.iter().chain(&written).any(|named| named.to_canonical() == address)
    }

    pub fn has_host(&self, host: &str) -> bool {
        self.hosts.iter().chain(&self.common_name).any(|pattern| matches_host(pattern, host))
    }
}

/// One `*` stands for any part of one label.
pub(super) fn matches_host(pattern: &str, host: &str) -> bool {
    let (pattern, host) = (pattern.to_ascii_lowercase(), host.to_ascii_lowercase());
    match pattern.split_once('*') {
        Some((prefix, suffix)) => host
            .strip_prefix(prefix)
            .and_then(|rest| rest.strip_suffix(suffix))
            .is_some_and(|covered| !covered.contains('.')),
        None => pattern == host,
    }
}

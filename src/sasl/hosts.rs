//! The host part of peers' principals. Everything here may ask the resolver.

use std::net::IpAddr;

use super::SaslError;
use super::principal::Principal;

/// `quorum.auth.kerberos.servicePrincipal`: whom a dialler expects to answer.
#[derive(Clone, Debug)]
pub struct PeerService {
    pub name: String,
    host: String,
    pub realm: Option<String>,
    canonicalize: bool,
}

impl PeerService {
    pub fn parse(text: &str, canonicalize: bool) -> Result<Self, SaslError> {
        let (local, realm) =
            text.split_once('@').map_or((text, None), |(l, r)| (l, Some(r.into())));
        let (name, host) = local.split_once('/').ok_or_else(|| SaslError::Setting {
            key: "quorum.auth.kerberos.servicePrincipal",
            cause: format!("{text:?} is neither service/host nor service/_HOST"),
        })?;
        Ok(Self { name: name.into(), host: host.into(), realm, canonicalize })
    }

    pub fn host_for(&self, peer: &str) -> String {
        let is_per_peer = self.host == "_HOST";
        let host = if is_per_peer { peer } else { &self.host }.to_lowercase();
        // Unasked, Java lets the resolver complete a short name but never replace it.
        canonical_name(&host)
            .filter(|full| {
                is_per_peer && self.canonicalize || full.starts_with(&format!("{host}."))
            })
            .unwrap_or(host)
    }
}

pub fn names_a_member(principal: &str, member_hosts: &[String], canonicalize: bool) -> bool {
    let Some(host) = Principal::parse(principal).and_then(|name| name.host) else { return false };
    let is_host = |member: &String| member.eq_ignore_ascii_case(host);
    member_hosts.iter().any(is_host)
        || canonicalize
            && member_hosts.iter().filter_map(|member| canonical_name(member)).any(|m| is_host(&m))
}

/// The reverse name of the host's address, provided that it leads back to that address.
fn canonical_name(host: &str) -> Option<String> {
    let address = dns_lookup::lookup_host(host).ok()?.min_by_key(IpAddr::is_ipv6)?;
    Some(crate::dns::confirmed_name(address)?.to_lowercase())
}

//! Reverse look-ups that can be believed.

use std::net::IpAddr;

/// Whoever owns an address writes its PTR record, so the name counts only if it leads back. Blocks.
pub fn confirmed_name(address: IpAddr) -> Option<String> {
    let name = dns_lookup::lookup_addr(&address).ok()?;
    dns_lookup::lookup_host(&name).ok()?.any(|back| back == address).then_some(name)
}

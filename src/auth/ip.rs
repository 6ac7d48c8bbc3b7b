//! The `ip` scheme: an address, or a network as `address/bits`.

use std::net::IpAddr;

use ipnet::IpNet;

/// Java writes all eight groups of an IPv6 address, and a mapped IPv4 address as IPv4.
pub fn java_spelling(address: IpAddr) -> String {
    match address.to_canonical() {
        IpAddr::V4(address) => address.to_string(),
        IpAddr::V6(address) => address.segments().map(|group| format!("{group:x}")).join(":"),
    }
}

pub fn network(id: &[u8]) -> Option<IpNet> {
    let text = str::from_utf8(id).ok()?;
    match text.split_once('/') {
        Some((text, bits)) => IpNet::new(address(text)?, bits.parse().ok()?).ok(),
        None => address(text).map(IpNet::from),
    }
}

pub fn matches(id: &[u8], granted: &[u8]) -> bool {
    network(granted).zip(network(id)).is_some_and(|(granted, id)| granted.contains(&id))
}

/// Unlike `std`, ZooKeeper allows leading zeros in IPv4 and no IPv4 tail in IPv6.
fn address(text: &str) -> Option<IpAddr> {
    if !text.contains('.') {
        return text.parse().ok();
    }
    let octets: Vec<u8> = text.split('.').map(|octet| octet.parse().ok()).collect::<Option<_>>()?;
    <[u8; 4]>::try_from(octets).ok().map(IpAddr::from)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_matches_networks_of_its_own_family() {
        assert!(matches(b"10.1.2.3", b"10.1.9.9/16") && matches(b"10.1.2.3", b"010.001.2.3"));
        assert!(!matches(b"10.2.2.3", b"10.1.0.0/16") && !matches(b"10.1.2.3", b"::/0"));
        assert!(matches(java_spelling("::1".parse().unwrap()).as_bytes(), b"::1"));
        assert_eq!(java_spelling("::ffff:1.2.3.4".parse().unwrap()), "1.2.3.4");
        assert_eq!(network(b"1.2.3.4/33"), None);
    }
}

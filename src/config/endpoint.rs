//! A host and a port, never resolved here.

use std::fmt;
use std::net::{IpAddr, Ipv6Addr};
use std::str::FromStr;

use super::entry::quoted;

pub(super) const ALL_ADDRESSES: &str = "0.0.0.0";

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Endpoint {
    /// A name or an IP address, without brackets.
    pub host: String,
    pub port: u16,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum AddressError {
    #[error("{} is not a host name or an IP address", quoted(.0))]
    Host(String),
    #[error("{} is not a port from 0 to 65535", quoted(.0))]
    Port(String),
    #[error("{} does not have the form {form} (an IPv6 address needs brackets)", quoted(.text))]
    Form { text: String, form: &'static str },
}

impl Endpoint {
    pub fn new(host: impl Into<String>, port: u16) -> Self {
        Self { host: host.into(), port }
    }

    pub fn is_wildcard(&self) -> bool {
        self.ip().is_some_and(|ip| ip.is_unspecified())
    }

    /// Judged by its text: a name other than `localhost` does not count.
    pub fn is_loopback(&self) -> bool {
        self.host.eq_ignore_ascii_case("localhost") || self.ip().is_some_and(|ip| ip.is_loopback())
    }

    pub(super) fn ip(&self) -> Option<IpAddr> {
        self.host.parse().ok()
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.host.contains(':') {
            write!(f, "[{}]:{}", self.host, self.port)
        } else {
            write!(f, "{}:{}", self.host, self.port)
        }
    }
}

impl FromStr for Endpoint {
    type Err = AddressError;

    fn from_str(text: &str) -> Result<Self, AddressError> {
        match fields(text)[..] {
            [host, port] => Ok(Self { host: parse_host(host)?, port: parse_port(port)? }),
            _ => Err(AddressError::Form { text: text.to_owned(), form: "host:port" }),
        }
    }
}

/// Splits at colons, except those of a leading bracketed address.
pub(super) fn fields(text: &str) -> Vec<&str> {
    let mut in_brackets = false;
    let is_separator = |c| {
        in_brackets = c == '[' || (in_brackets && c != ']');
        c == ':' && !in_brackets
    };
    text.split(is_separator).map(str::trim).collect()
}

pub(super) fn parse_port(text: &str) -> Result<u16, AddressError> {
    text.parse().map_err(|_| AddressError::Port(text.to_owned()))
}

/// Drops brackets, and gives each IPv6 address one spelling so that equal hosts compare equal.
pub(super) fn parse_host(text: &str) -> Result<String, AddressError> {
    let host = text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or(text);
    let is_name = |name: &str| {
        !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c))
    };
    match split_ipv6(host) {
        Some((ip, "")) => Ok(ip.to_canonical().to_string()),
        Some((ip, zone)) if is_name(&zone[1..]) => Ok(format!("{ip}{zone}")),
        None if is_name(host) => Ok(host.to_owned()),
        _ => Err(AddressError::Host(text.to_owned())),
    }
}

/// An IPv6 address and its zone, which is empty or starts with `%`.
pub(super) fn split_ipv6(host: &str) -> Option<(Ipv6Addr, &str)> {
    let (address, zone) = host.split_at(host.find('%').unwrap_or(host.len()));
    Some((address.parse().ok()?, zone))
}

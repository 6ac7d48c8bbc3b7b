//! Connect strings, and paths under their chroot.

use std::str::FromStr;

use anyhow::ensure;

use super::Error;
use crate::config::Endpoint;
use crate::proto::path;

const DEFAULT_PORT: u16 = 2181;

/// `host[:port][,host[:port]...][/chroot]`
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Target {
    /// At least one.
    pub(super) servers: Vec<Endpoint>,
    pub(super) chroot: Chroot,
}

impl Target {
    pub fn servers(&self) -> &[Endpoint] {
        &self.servers
    }
}

impl From<Endpoint> for Target {
    fn from(server: Endpoint) -> Self {
        Self { servers: vec![server], chroot: Chroot::default() }
    }
}

impl FromStr for Target {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Self> {
        let (hosts, root) = text.find('/').map_or((text, "/"), |slash| text.split_at(slash));
        check_path(root)?;
        let hosts = hosts.split(',').map(str::trim).filter(|host| !host.is_empty());
        let servers: Vec<_> = hosts.map(endpoint).collect::<Result<_, _>>()?;
        ensure!(!servers.is_empty(), "{text:?} names no server");
        Ok(Self { servers, chroot: Chroot(root.trim_end_matches('/').to_owned()) })
    }
}

fn endpoint(text: &str) -> Result<Endpoint, crate::config::AddressError> {
    let text = text.strip_suffix(':').unwrap_or(text);
    if text.ends_with(']') || !text.contains(':') {
        format!("{text}:{DEFAULT_PORT}").parse()
    } else {
        text.parse()
    }
}

/// Empty for the real root.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Chroot(String);

impl Chroot {
    pub fn on_server(&self, path: &str) -> String {
        if path == "/" && !self.0.is_empty() { self.0.clone() } else { [&self.0, path].concat() }
    }

    /// A path from outside, such as that of the configuration, stays as it is.
    pub fn on_client<'a>(&self, path: &'a str) -> &'a str {
        match path.strip_prefix(&self.0) {
            Some("") => "/",
            Some(inside) if inside.starts_with('/') => inside,
            _ => path,
        }
    }
}

pub fn check_path(text: &str) -> Result<(), Error> {
    if path::is_valid(text.as_bytes()) { Ok(()) } else { Err(Error::BadPath(fault(text))) }
}

/// What the Java client says of an invalid path.
fn fault(text: &str) -> String {
    match text.strip_prefix('/') {
        None if text.is_empty() => "Path length must be > 0".into(),
        None => "Path must start with / character".into(),
        Some(_) if text.ends_with('/') => "Path must not end with / character".into(),
        Some(names) => {
            let (what, place) = first_fault(names).unwrap_or(("invalid character", 0));
            format!("Invalid path string \"{text}\" caused by {what} @{place}")
        }
    }
}

fn first_fault(names: &str) -> Option<(&'static str, usize)> {
    let mut start = 1;
    names.split('/').find_map(|name| {
        let forbidden = name.chars().enumerate().find(|&(_, c)| !path::is_allowed(c));
        let fault = match (name, forbidden) {
            ("", _) => Some(("empty node name specified", start)),
            ("." | "..", _) => Some(("relative paths not allowed", start + name.len() - 1)),
            (_, Some((offset, '\0'))) => Some(("null character not allowed", start + offset)),
            (_, other) => other.map(|(offset, _)| ("invalid character", start + offset)),
        };
        start += name.chars().count() + 1;
        fault
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_connect_string_has_default_ports_and_a_chroot() {
        let target: Target = "a, b:1,[::1],[::1]:2,c:/app".parse().unwrap();
        let servers: Vec<_> = target.servers.iter().map(Endpoint::to_string).collect();
        assert_eq!(servers, ["a:2181", "b:1", "[::1]:2181", "[::1]:2", "c:2181"]);
        assert_eq!(["/", "/x"].map(|path| target.chroot.on_server(path)), ["/app", "/app/x"]);
        let seen = ["/app", "/app/x", "/apple"].map(|path| target.chroot.on_client(path));
        assert_eq!(seen, ["/", "/x", "/apple"]);
        for bad in ["", "/app", "a:b", "a:1/app/", "a:99999"] {
            assert!(bad.parse::<Target>().is_err(), "{bad}");
        }
    }
}

//! One member: the value of a `server.N` line.

use std::fmt;

use crate::config::endpoint::{
    ALL_ADDRESSES, AddressError, Endpoint, fields, parse_host, parse_port, split_ipv6,
};
use crate::config::entry::quoted;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Member {
    /// At least one.
    pub addresses: Vec<PeerAddress>,
    pub observer: bool,
    /// Only if the line itself has it, not when it comes from `clientPort`.
    pub client: Option<Endpoint>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PeerAddress {
    pub host: String,
    pub quorum_port: u16,
    pub election_port: u16,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum LineError {
    #[error(transparent)]
    Address(#[from] AddressError),
    #[error("the role {} is neither participant nor observer", quoted(.0))]
    Role(String),
    #[error("its addresses have different roles")]
    MixedRoles,
    #[error("the quorum port and the election port are both {0}; they must differ")]
    SamePorts(u16),
}

impl Member {
    pub fn quorum_endpoints(&self) -> Vec<Endpoint> {
        self.addresses.iter().map(|at| Endpoint::new(&at.host, at.quorum_port)).collect()
    }

    pub fn election_endpoints(&self) -> Vec<Endpoint> {
        self.addresses.iter().map(|at| Endpoint::new(&at.host, at.election_port)).collect()
    }

    pub(super) fn parse(line: &str) -> Result<Self, LineError> {
        let (peers, client) = line.split_once(';').unwrap_or((line, ""));
        let mut addresses = Vec::new();
        let mut observer = None;
        for peer in peers.trim_end_matches('|').split('|') {
            let (address, role) = parse_peer(peer)?;
            if role.is_some() && observer.is_some() && role != observer {
                return Err(LineError::MixedRoles);
            }
            observer = observer.or(role);
            addresses.push(address);
        }
        addresses.sort_by_key(|at| (java_host(&at.host), at.quorum_port, at.election_port));
        addresses.dedup();
        let client = match client.trim_end_matches(';').trim() {
            "" => None,
            endpoint if endpoint.contains(':') => Some(endpoint.parse()?),
            port => Some(Endpoint::new(ALL_ADDRESSES, parse_port(port)?)),
        };
        Ok(Self { addresses, observer: observer.unwrap_or(false), client })
    }
}

/// An address, and whether it says observer if it names a role.
fn parse_peer(text: &str) -> Result<(PeerAddress, Option<bool>), LineError> {
    let (host, quorum, election, role) = match fields(text.trim_end_matches(':'))[..] {
        [host, quorum, election] => (host, quorum, election, None),
        [host, quorum, election, role] => (host, quorum, election, Some(role)),
        _ => {
            let form = "host:quorumPort:electionPort[:role]";
            return Err(AddressError::Form { text: text.to_owned(), form }.into());
        }
    };
    let address = PeerAddress {
        host: parse_host(host)?,
        quorum_port: parse_port(quorum)?,
        election_port: parse_port(election)?,
    };
    if address.quorum_port == address.election_port {
        return Err(LineError::SamePorts(address.quorum_port));
    }
    let observer = role.map(|role| match role.to_ascii_lowercase().as_str() {
        "observer" => Ok(true),
        "participant" => Ok(false),
        _ => Err(LineError::Role(role.to_owned())),
    });
    Ok((address, observer.transpose()?))
}

/// Java writes all eight groups of an IPv6 address.
fn java_host(host: &str) -> String {
    match split_ipv6(host) {
        Some((ip, zone)) => ip.segments().map(|group| format!("{group:x}")).join(":") + zone,
        None => host.to_owned(),
    }
}

/// The line as ZooKeeper writes it.
impl fmt::Display for Member {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, at) in self.addresses.iter().enumerate() {
            let separator = if index == 0 { "" } else { "|" };
            let quorum = Endpoint::new(java_host(&at.host), at.quorum_port);
            write!(f, "{separator}{quorum}:{}", at.election_port)?;
        }
        f.write_str(if self.observer { ":observer" } else { ":participant" })?;
        match &self.client {
            Some(client) => write!(f, ";{}", Endpoint::new(java_host(&client.host), client.port)),
            None => Ok(()),
        }
    }
}

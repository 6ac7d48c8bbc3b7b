//! Asking each member of an ensemble how it is, with `srvr`, which every ZooKeeper answers.

use std::time::Duration;

use serde::Serialize;

use crate::admin::NOT_SERVING;
use crate::client::Dialler;
use crate::config::{Endpoint, Member, Membership};
use crate::proto::Zxid;

const PATIENCE: Duration = Duration::from_secs(2);

#[derive(Clone, Debug, Serialize)]
pub struct Serving {
    pub mode: String,
    pub implementation: String,

    pub zxid: Zxid,
    pub connections: u64,
    pub nodes: u64,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "snake_case", tag = "state")]
pub enum Answer {
    Serving(Serving),
    NotServing,
    Unreachable {
        cause: String,
    },
    /// The configuration does not say where it takes clients.
    Unasked,
}

#[derive(Clone, Debug, Serialize)]
pub struct Row {
    /// None if the members are not known.
    pub id: Option<i64>,
    pub address: String,

    #[serde(flatten)]
    pub answer: Answer,
    /// Transactions behind the leader.
    pub lag: Option<u64>,
}

impl Answer {
    pub fn serving(&self) -> Option<&Serving> {
        if let Self::Serving(serving) = self { Some(serving) } else { None }
    }

    pub fn parse(text: &str) -> Self {
        let field = |name: &str| text.lines().find_map(|line| line.strip_prefix(name));
        let serving = || {
            let version = field("Zookeeper version: ")?.split(',').next()?;
            let implementation = match version.split_once("-rookery-") {
                Some((_, own)) => format!("Rookery {own}"),
                None => format!("ZooKeeper {}", version.split('-').next()?),
            };
            Some(Serving {
                mode: field("Mode: ")?.escape_debug().to_string(),
                implementation: implementation.escape_debug().to_string(),
                zxid: Zxid(i64::from_str_radix(field("Zxid: 0x")?, 16).ok()?),
                // Less the one that asked.
                connections: field("Connections: ")?.parse::<u64>().ok()?.saturating_sub(1),
                nodes: field("Node count: ")?.parse().ok()?,
            })
        };
        match serving() {
            Some(serving) => Self::Serving(serving),
            None if text.starts_with(NOT_SERVING) => Self::NotServing,
            None => Self::Unreachable {
                cause: "it does not answer as ZooKeeper does; it may take only TLS".into(),
            },
        }
    }
}

pub async fn ask(server: &Endpoint, dialler: &Dialler) -> Answer {
    match tokio::time::timeout(PATIENCE, dialler.word(server, "srvr")).await {
        Ok(Ok(text)) => Answer::parse(&text),
        Ok(Err(cause)) => Answer::Unreachable { cause: cause.to_string() },
        Err(_) => Answer::Unreachable { cause: format!("no answer in {PATIENCE:?}") },
    }
}

/// `port` and `dialler` reach one member, and serve for those whose line has no other port.
/// The member in `known` is not asked.
pub async fn survey(
    members: &Membership,
    port: u16,
    dialler: &Dialler,
    known: Option<(i64, Answer)>,
) -> Vec<Row> {
    let all: Vec<_> = members.members().map(|(id, it)| (id, client_endpoint(it, port))).collect();
    let servers = all.iter().map(|(id, endpoint)| {
        // An answer from an address that several share could be from any of them.
        let is_shared = all.iter().any(|other| other.0 != *id && other.1 == *endpoint);
        let known = known.clone().filter(|known| known.0 == *id).map(|known| known.1);
        (Some(*id), endpoint.clone(), known.or(is_shared.then_some(Answer::Unasked)))
    });
    let servers: Vec<_> = servers.collect();
    ask_all(
        servers,
        |server| if server.port == port { dialler.clone() } else { Dialler::over(None) },
    )
    .await
}

/// Asks at once all that have no answer yet.
pub async fn ask_all(
    servers: impl IntoIterator<Item = (Option<i64>, Endpoint, Option<Answer>)>,
    dialler: impl Fn(&Endpoint) -> Dialler,
) -> Vec<Row> {
    let mut asked = Vec::new();
    for (id, server, known) in servers {
        let dialler = dialler(&server);
        asked.push(tokio::spawn(async move {
            let answer = match known {
                Some(answer) => answer,
                None => ask(&server, &dialler).await,
            };
            Row { id, address: server.to_string(), answer, lag: None }
        }));
    }
    let mut rows = Vec::new();
    for row in asked {
        rows.extend(row.await);
    }
    let serving = rows.iter().filter_map(|row| row.answer.serving());
    let leader = serving.filter(|it| it.mode == "leader").map(|it| it.zxid).max();
    for row in &mut rows {
        row.lag = leader.zip(row.answer.serving()).map(|(leader, own)| lag(leader, own.zxid));
    }
    rows
}

fn client_endpoint(member: &Member, port: u16) -> Endpoint {
    let peer = Endpoint::new(member.addresses[0].host.clone(), port);
    match member.client.clone() {
        Some(client) if client.is_wildcard() => Endpoint { port: client.port, ..peer },
        // Loopback on another machine is not ours.
        Some(client) if !client.is_loopback() || peer.is_loopback() => client,
        _ => peer,
    }
}

/// A member that serves holds all of the epochs before its leader's.
fn lag(leader: Zxid, member: Zxid) -> u64 {
    (leader.0 - member.max(Zxid::epoch_start(leader.epoch())).0).max(0) as u64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_member_is_asked_where_others_can_reach_it() {
        let text = b"server.1=a:1:2;0.0.0.0:3\nserver.2=b:1:2;127.0.0.1:3\nserver.3=c:1:2\nserver.4=d:1:2;e:3";
        let members = Membership::parse(text).unwrap();
        let found = members.members().map(|(_, it)| client_endpoint(it, 9).to_string());
        assert_eq!(found.collect::<Vec<_>>(), ["a:3", "b:9", "c:9", "e:3"]);
    }

    #[test]
    fn lag_counts_only_the_leaders_epoch() {
        assert_eq!(lag(Zxid(0x2_0000_0000), Zxid(0x1_0000_0009)), 0);
        assert_eq!(lag(Zxid(0x2_0000_0005), Zxid(0x1_0000_0009)), 5);
        assert_eq!(lag(Zxid(0x2_0000_0005), Zxid(0x2_0000_0006)), 0);
    }
}

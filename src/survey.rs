//! Asking each member of an ensemble how it is, with `srvr`, which every ZooKeeper answers.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::task::JoinSet;

use crate::admin::NOT_SERVING;
use crate::config::{Endpoint, Member, Membership};
use crate::proto::Zxid;
use crate::tls::{Context, Stream};

const PATIENCE: Duration = Duration::from_secs(2);
const LONGEST_ANSWER: u64 = 4096;

#[derive(Clone, Debug, Serialize)]
pub struct Serving {
    pub mode: String,
    pub implementation: String,
    #[serde(serialize_with = "as_text")]
    pub zxid: Zxid,
    pub connections: u64,
    pub nodes: u64,
}

fn as_text<S: serde::Serializer>(zxid: &Zxid, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(zxid)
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
    pub id: i64,
    pub address: String,
    pub is_voter: bool,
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
            None => Self::Unreachable { cause: "it does not answer as ZooKeeper does".into() },
        }
    }
}

pub async fn ask(server: &Endpoint, tls: Option<&Context>) -> Answer {
    let exchange = async {
        let tcp = TcpStream::connect((server.host.as_str(), server.port)).await?;
        let mut stream = match tls {
            Some(tls) => tls.connect(tcp, &server.host).await?,
            None => Stream::plain(tcp),
        };
        stream.write_all(b"srvr").await?;
        stream.flush().await?;
        let mut text = Vec::new();
        stream.take(LONGEST_ANSWER).read_to_end(&mut text).await?;
        io::Result::Ok(text)
    };
    match tokio::time::timeout(PATIENCE, exchange).await {
        Ok(Ok(text)) => Answer::parse(&String::from_utf8_lossy(&text)),
        Ok(Err(cause)) => Answer::Unreachable { cause: cause.to_string() },
        Err(_) => Answer::Unreachable { cause: format!("no answer in {PATIENCE:?}") },
    }
}

/// `port` and `tls` are how one member takes clients, and serve for those whose line does not say.
/// The member in `known` is not asked.
pub async fn survey(
    members: &Membership,
    port: u16,
    tls: Option<Arc<Context>>,
    known: Option<(i64, Answer)>,
) -> Vec<Row> {
    let endpoints: Vec<_> =
        members.members().map(|(id, it)| (id, client_endpoint(it, port))).collect();
    let mut asked = JoinSet::new();
    for (id, endpoint) in endpoints.iter().cloned() {
        // An answer from an address that several share could be from any of them.
        let is_shared = endpoints.iter().any(|other| other.0 != id && other.1 == endpoint);
        let known = known.clone().filter(|known| known.0 == id);
        let (is_voter, tls) = (members.is_voter(id), tls.clone().filter(|_| endpoint.port == port));
        asked.spawn(async move {
            let answer = match known {
                Some((_, answer)) => answer,
                None if is_shared => Answer::Unasked,
                None => ask(&endpoint, tls.as_deref()).await,
            };
            let address = if is_shared { endpoint.host } else { endpoint.to_string() };
            Row { id, address, is_voter, answer, lag: None }
        });
    }
    let mut rows = Vec::new();
    while let Some(row) = asked.join_next().await {
        rows.extend(row);
    }
    rows.sort_by_key(|row| row.id);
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

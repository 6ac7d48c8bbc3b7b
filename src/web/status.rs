//! The status page, and the figures that it polls.

use std::time::{Duration, Instant};

use hyper::StatusCode;
use hyper::header::{self, HeaderValue};
use serde_json::{Value, json};
use tokio::sync::Mutex;

use super::reply::{self, Reply};
use super::visitor::Visitor;
use super::{Site, probes};
use crate::admin::{self, Call, Server};
use crate::metrics::{self, Sample};
use crate::net::Console;

const SHOWN: usize = 10;
const SURVEY_KEPT: Duration = Duration::from_secs(1);
/// A census is kept for so many times as long as it took, which bounds its share of a core.
const CENSUS_KEPT: u32 = 200;

/// With when it goes stale.
pub type LastCensus = Mutex<Option<(Instant, Value)>>;

pub fn asset(path: &str) -> Option<Reply> {
    let (kind, body) = match path {
        "/" => (reply::HTML, include_str!("page/index.html")),
        "/status.css" => ("text/css", include_str!("page/status.css")),
        "/status.js" => ("text/javascript", include_str!("page/status.js")),
        _ => return None,
    };
    Some(reply::whole(StatusCode::OK, kind, body))
}

/// Makes a browser ask for a digest user and password.
pub fn login(site: &Site, visitor: &Visitor) -> Reply {
    let (status, name, value) = match site.trust(visitor) {
        Ok(()) => (StatusCode::SEE_OTHER, header::LOCATION, "./"),
        Err(_) => (StatusCode::UNAUTHORIZED, header::WWW_AUTHENTICATE, "Basic realm=\"Rookery\""),
    };
    let mut reply = reply::text(status, "log in as a digest user with every permission on /");
    reply.headers_mut().insert(name, HeaderValue::from_static(value));
    reply
}

pub async fn figures(site: &Site, visitor: &Visitor) -> Reply {
    let is_trusted = site.trust(visitor).is_ok();
    let now = Instant::now();
    let members = probes::members(site, now.checked_sub(SURVEY_KEPT).unwrap_or(now)).await;
    let (mut figures, _) =
        site.console.run(false, move |console| own_figures(console, is_trusted)).await;
    figures["members"] = json!(members);
    if is_trusted {
        figures["subtrees"] = subtrees(site).await;
    }
    reply::whole(StatusCode::OK, "application/json", figures.to_string())
}

fn own_figures(console: &Console, is_trusted: bool) -> Value {
    let (call, mut open) = (Call::new(console, is_trusted), console.connections());
    let mut figures = json!({
        "id": call.report.members.as_ref().map(|_| console.shared.config.server_id),
        "version": env!("CARGO_PKG_VERSION"),
        "mode": call.mode_name(),
        "cause": call.report.cause_of_election,
        "zxid": call.zxid().to_string(),
        "connections": open.len(),
        "seconds": metrics::now() as f64 / 1e6,
    });
    let state = console.shared.state.read();
    figures["nodes"] = json!(state.database.tree.node_count());
    figures["bytes"] = json!(state.database.tree.content_bytes());
    figures["watches"] = json!(state.watchers.lock().watches.count());
    drop(state);
    if is_trusted {
        // The page works out who is busy now from the counts of the most recently active.
        open.retain(|connection| connection.session != 0);
        open.sort_by_key(|connection| std::cmp::Reverse(connection.traffic.last_answered));
        let clients = open.iter().take(20 * SHOWN).map(|connection| {
            json!({
                "address": connection.peer.to_string(),
                "session": format!("{:#x}", connection.session),
                "requests": connection.traffic.received,
                "queued": connection.queued,
                "latency": connection.traffic.latency.mean() / 1000.0,
            })
        });
        figures["clients"] = clients.collect();
    }
    let tally = metrics::collect();
    for (name, sample) in [("reads", Sample::ReadLatency), ("writes", Sample::UpdateLatency)] {
        let all = tally.summary(sample).all;
        figures[name] = json!({"count": all.count, "milliseconds": all.sum as f64 / 1000.0});
    }
    figures
}

async fn subtrees(site: &Site) -> Value {
    let mut last = site.subtrees.lock().await;
    if let Some((_, subtrees)) = last.as_ref().filter(|(stale, _)| Instant::now() < *stale) {
        return subtrees.clone();
    }
    let count = |console: &Console| {
        let began = Instant::now();
        let largest = admin::largest_subtrees(&console.shared, SHOWN).into_iter().map(|subtree| {
            json!({"path": String::from_utf8_lossy(&subtree.path), "nodes": subtree.nodes, "bytes": subtree.bytes})
        });
        (began + began.elapsed() * CENSUS_KEPT, largest.collect())
    };
    last.insert(site.console.run(true, count).await.0).1.clone()
}

//! Questions that a supervisor asks, answered by the HTTP status.

use std::time::Instant;

use hyper::StatusCode;
use tokio::sync::Mutex;

use super::Site;
use super::reply::{self, Reply};
use crate::admin::{Call, Command, Server};
use crate::client::Dialler;
use crate::net::Console;
use crate::survey::{self, Answer, Row};
use crate::zab::{Mode, Report};

/// With when it began. Those who wait together share the next one.
pub type LastSurvey = Mutex<Option<(Instant, Vec<Row>)>>;

fn verdict(outcome: Result<&str, &str>) -> Reply {
    match outcome {
        Ok(why) => reply::text(StatusCode::OK, why),
        Err(why) => reply::text(StatusCode::SERVICE_UNAVAILABLE, why),
    }
}

/// A server whose replica or tree is stuck does not answer.
pub async fn live(site: &Site) -> Reply {
    let _ = site.console.run(false, |console| Call::new(console, false).zxid()).await;
    verdict(Ok("live"))
}

pub async fn ready(site: &Site) -> Reply {
    let (report, _) = site.console.run(false, Console::report).await;
    verdict(match report.mode {
        _ if report.is_stopping => Err("this server is stopping"),
        None if report.leader.is_some() => Err("this server is not yet in step with a quorum"),
        None | Some(Mode::ReadOnly) => Err("this server has no quorum"),
        Some(_) => Ok("ready"),
    })
}

pub async fn safe_to_stop(site: &Site) -> Reply {
    let rows = members(site, Instant::now()).await;
    let (report, own) = (site.console.report(), site.console.shared.config.server_id);
    let Some(members) = &report.members else { return verdict(Err("this is the only server")) };
    let others: Vec<_> = rows
        .iter()
        .filter(|row| is_in_quorum(row, &report))
        .filter_map(|row| row.id.filter(|&id| id != own))
        .collect();
    if !members.is_voter(own) {
        verdict(Ok("this server does not vote"))
    } else if members.is_quorum(|id| others.contains(&id)) {
        verdict(Ok(&format!("servers {others:?} are a quorum")))
    } else {
        verdict(Err(&format!("of the other voters, only {others:?} are known to be serving")))
    }
}

/// A leader knows who follows it, but only asking shows who has stopped answering just now.
fn is_in_quorum(row: &Row, report: &Report) -> bool {
    let leads = report.mode == Some(Mode::Leader);
    let follows_us = report
        .learners
        .iter()
        .any(|it| Some(it.id) == row.id && it.is_up_to_date && !it.is_observer);
    match &row.answer {
        Answer::Serving(serving) if leads => follows_us && serving.mode == "follower",
        Answer::Serving(serving) => matches!(&*serving.mode, "leader" | "follower"),
        Answer::Unasked => follows_us,
        Answer::NotServing | Answer::Unreachable { .. } => false,
    }
}

/// The members, from a survey that began no earlier than `since`. None for a standalone server.
pub async fn members(site: &Site, since: Instant) -> Vec<Row> {
    let mut last = site.members.lock().await;
    if let Some((_, rows)) = last.as_ref().filter(|(began, _)| *began >= since) {
        return rows.clone();
    }
    let (began, console) = (Instant::now(), &site.console);
    let own_answer = |console: &Console| {
        let call = Call::new(console, false);
        let mut answer =
            Answer::parse(&Command::by_word(b"srvr").expect("it is in the table").as_word(&call));
        if let Answer::Serving(serving) = &mut answer {
            serving.connections = console.connections().len() as u64;
        }
        (answer, call.report.members)
    };
    let ((answer, Some(members)), _) = console.run(false, own_answer).await else {
        return Vec::new();
    };
    let (port, tls) = match console.ports() {
        [Some(plain), _] => (plain, None),
        [None, secure] => (secure.unwrap_or_default(), console.gate.context()),
    };
    let rows = survey::survey(
        &members,
        port,
        &Dialler::over(tls),
        Some((console.shared.config.server_id, answer)),
    )
    .await;
    last.insert((began, rows)).1.clone()
}

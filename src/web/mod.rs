//! The HTTP ports: the AdminServer's commands, probes, the status page and Prometheus's metrics.

mod backup;
mod listener;
mod probes;
mod reply;
mod status;
mod visitor;

use std::sync::Arc;

use hyper::body::Incoming;
use hyper::{Method, Request, StatusCode};
use serde_json::json;

use crate::admin::{self, COMMANDS, Call, Command, NOT_SERVING, Reach, Server};
use crate::config::AdminConfig;
use crate::net::Console;
pub use listener::{Purpose, serve};
use reply::{Refusal, Reply};
use visitor::Visitor;

pub struct Site {
    console: Arc<Console>,
    limits: backup::Limits,
    members: probes::LastSurvey,
    subtrees: status::LastCensus,
}

impl Site {
    pub fn new(console: Arc<Console>) -> Arc<Self> {
        let (limits, members, subtrees) = Default::default();
        Arc::new(Self { console, limits, members, subtrees })
    }

    fn config(&self) -> &AdminConfig {
        &self.console.shared.config.admin
    }

    async fn answer(
        &self,
        purpose: Purpose,
        visitor: Visitor,
        request: Request<Incoming>,
    ) -> Reply {
        let path = request.uri().path().to_owned();
        if ![Method::GET, Method::HEAD, Method::POST].contains(request.method()) {
            return reply::text(StatusCode::METHOD_NOT_ALLOWED, "use GET or POST");
        }
        let below_commands = path.strip_prefix(&self.config().command_url);
        match (purpose, path.as_str()) {
            // Whoever opens this port means its readers to have all of the metrics.
            (Purpose::Metrics, "/metrics") => self.metrics(true).await,
            (Purpose::Metrics, _) => reply::text(StatusCode::NOT_FOUND, "try /metrics"),
            (_, "/metrics") => self.metrics(self.trust(&visitor).is_ok()).await,
            (_, "/live") => probes::live(self).await,
            (_, "/ready") => probes::ready(self).await,
            (_, "/safe-to-stop") => probes::safe_to_stop(self).await,
            (_, "/status.json") => status::figures(self, &visitor).await,
            (_, "/login") => status::login(self, &visitor),
            _ => match (status::asset(&path), below_commands) {
                (Some(asset), _) => asset,
                (None, Some("" | "/")) => self.list_commands(),
                (None, Some(name)) if name.starts_with('/') => self
                    .command(&name[1..], &visitor, request)
                    .await
                    .unwrap_or_else(|Refusal(status, error)| {
                        reply::json(status, &admin::envelope(&name[1..], json!({"error": error})))
                    }),
                _ => reply::text(StatusCode::NOT_FOUND, "there is no such page"),
            },
        }
    }

    fn trust(&self, visitor: &Visitor) -> Result<(), Refusal> {
        visitor.may_see_secrets(&self.console.shared)
    }

    async fn metrics(&self, is_trusted: bool) -> Reply {
        let render = move |console: &Console| admin::prometheus(&Call::new(console, is_trusted));
        let (text, _) = self.console.run(false, render).await;
        reply::whole(StatusCode::OK, "text/plain; version=0.0.4; charset=utf-8", text)
    }

    fn list_commands(&self) -> Reply {
        let url = &self.config().command_url;
        let link =
            |command: &Command| format!("<a href=\"{url}/{0}\">{0}</a>\n<br/>\n", command.names[0]);
        reply::whole(StatusCode::OK, reply::HTML, COMMANDS.iter().map(link).collect::<String>())
    }

    /// As in ZooKeeper, most failures have the status 200 and say so only in their body.
    async fn command(
        &self,
        name: &str,
        visitor: &Visitor,
        request: Request<Incoming>,
    ) -> Result<Reply, Refusal> {
        let command = Command::by_name(name)
            .ok_or_else(|| Refusal(StatusCode::OK, format!("Unknown command: {name}")))?;
        if command.needs_service && self.console.report().mode.is_none() {
            // A backup script must not take this for a snapshot.
            let status = match command.names[0] {
                "monitor" => StatusCode::INTERNAL_SERVER_ERROR,
                _ if command.reach == Reach::Owner => StatusCode::SERVICE_UNAVAILABLE,
                _ => StatusCode::OK,
            };
            return Err(Refusal::new(status, NOT_SERVING));
        }
        let query = request.uri().query().unwrap_or_default().to_owned();
        let parameter = |wanted| {
            let mut pairs = form_urlencoded::parse(query.as_bytes());
            pairs.find(|(name, _)| name == wanted).map(|(_, value)| value.into_owned())
        };
        match command.reach {
            Reach::Anyone => {}
            Reach::Trusted => self.trust(visitor)?,
            Reach::Owner => visitor.may_own_tree(&self.console.shared)?,
        }
        match (command.names[0], request.method() == Method::POST) {
            ("restore", true) => backup::restore(self, request.into_body()).await,
            ("restore", false) => Err(Refusal::new(StatusCode::METHOD_NOT_ALLOWED, "use POST")),
            (_, true) => Err(Refusal::new(StatusCode::METHOD_NOT_ALLOWED, "use GET")),
            ("snapshot", _) => {
                let streams =
                    parameter("streaming").is_none_or(|it| it.eq_ignore_ascii_case("true"));
                backup::snapshot(self, streams).await
            }
            _ => {
                let (is_trusted, mask) = (self.trust(visitor).is_ok(), parameter("traceMask"));
                let answer = move |console: &Console| {
                    let call =
                        Call { trace_mask: mask.as_deref(), ..Call::new(console, is_trusted) };
                    reply::json(StatusCode::OK, &command.as_json(&call))
                };
                Ok(self.console.run(command.is_long, answer).await.0)
            }
        }
    }
}

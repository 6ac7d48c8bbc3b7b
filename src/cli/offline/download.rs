//! Asking a server's admin port for a snapshot.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use bytes::Bytes;
use http_body_util::{BodyExt, Empty, Limited};
use hyper::client::conn::http1;
use hyper::{Request, Uri, header};
use hyper_util::rt::TokioIo;
use tokio::time::timeout;

use super::output::Printable;
use crate::client::{self, Dialler};
use crate::config::Endpoint;
use crate::storage::{Directory, Snapshot, Upload};

const DIAL_LIMIT: Duration = Duration::from_secs(10);
/// The server sends nothing until it has written the whole snapshot.
const SILENCE_LIMIT: Duration = Duration::from_secs(600);

#[derive(clap::Args)]
#[group(id = "download")]
#[command(next_help_heading = "From a URL")]
pub struct Options {
    /// A file with the login, such as `digest root:secret`
    #[arg(long, value_name = "FILE")]
    auth_file: Option<PathBuf>,
    #[command(flatten)]
    client: client::Options,
}

impl Options {
    /// `directory` holds the download while it is checked.
    pub fn snapshot(&self, url: &str, directory: &Arc<Directory>) -> Result<Snapshot> {
        let mut client = self.client.clone();
        client.defines.push(format!("zookeeper.client.secure={}", url.starts_with("https:")));
        let dialler = client.load()?;
        let login = match &self.auth_file {
            Some(file) => std::fs::read_to_string(file)
                .with_context(|| format!("cannot read {}", file.display()))?,
            None => "ip".into(),
        };
        let login = login.trim_start_matches('\u{feff}').trim();
        let mut upload = Upload::create(directory)?;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        runtime
            .block_on(receive(dialler, url, login, &mut upload))
            .with_context(|| format!("cannot get a snapshot from {url}"))?;
        upload.load().with_context(|| format!("{url} did not send a whole snapshot"))
    }
}

async fn receive(dialler: Dialler, url: &str, login: &str, upload: &mut Upload) -> Result<()> {
    let url: Uri = url.parse()?;
    let dialler = match url.scheme_str() {
        Some("http") => Dialler::over(None),
        Some("https") if dialler.uses_tls() => dialler,
        Some("https") => bail!("https cannot be used with zookeeper.client.secure=false"),
        _ => bail!("the scheme must be http or https"),
    };
    let host = format!("{}:{}", url.host().unwrap_or_default(), url.port_u16().unwrap_or(8080));
    let commands = Some(url.path().trim_end_matches('/')).filter(|path| !path.is_empty());
    let request = Request::get(format!("{}/snapshot", commands.unwrap_or("/commands")))
        .header(header::HOST, &host)
        .header(header::AUTHORIZATION, login.as_bytes())
        .body(Empty::<Bytes>::new())
        .context("the login must be one line")?;

    let stream = timeout(DIAL_LIMIT, dialler.open(&host.parse::<Endpoint>()?)).await??;
    let (mut sender, connection) = http1::handshake(TokioIo::new(stream)).await?;
    tokio::spawn(connection);
    let reply = timeout(SILENCE_LIMIT, sender.send_request(request)).await?;
    let reply = reply.context(if dialler.uses_tls() {
        "it did not answer"
    } else {
        "it did not answer in HTTP; try https"
    })?;
    let (status, mut body) = (reply.status(), reply.into_body());
    if !status.is_success() {
        let said = timeout(DIAL_LIMIT, Limited::new(body, 4096).collect()).await?;
        let said = said.map(|body| body.to_bytes()).unwrap_or_default();
        let json: serde_json::Value = serde_json::from_slice(&said).unwrap_or_default();
        ensure!(
            status != 401 && status != 403,
            "{status}: --auth-file must name a super user, or one whom the ACL of / names with every permission"
        );
        bail!("{status}: {}", Printable(json["error"].as_str().unwrap_or_default()));
    }
    while let Some(frame) = timeout(SILENCE_LIMIT, body.frame()).await? {
        frame?.data_ref().map_or(Ok(()), |bytes| upload.append(bytes))?;
    }
    Ok(())
}

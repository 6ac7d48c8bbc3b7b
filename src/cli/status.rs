//! `rookery status`: the whole ensemble in one table.

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::bail;

use crate::client::{self, Dialler, Session, SessionOptions, Target};
use crate::config::tls::TlsSettings;
use crate::config::{self, Endpoint, Flags, Membership, Source};
use crate::survey::{self, Answer, Row};
use crate::tls::Context;

const PATIENCE: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
pub struct Options {
    /// Any member, or several with commas between them
    #[arg(value_name = "HOST[:PORT]", default_value = "localhost")]
    target: Target,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Ask only the server of this configuration file, and answer as zkServer.sh does
    #[arg(long, value_name = "FILE", conflicts_with_all = ["target", "json"])]
    local: Option<PathBuf>,
    #[command(flatten)]
    client: client::Options,
}

/// Succeeds if some server leads or is standalone or, where not all can be asked, follows.
pub fn run(options: Options) -> anyhow::Result<ExitCode> {
    let dialler = options.client.load()?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let is_well = match options.local {
        Some(file) => runtime.block_on(local(file, dialler)),
        None => runtime.block_on(ensemble(&options.target, &dialler, options.json)),
    };
    // A name look-up may still be stuck.
    runtime.shutdown_background();
    Ok(if is_well? { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

async fn ensemble(target: &Target, dialler: &Dialler, as_json: bool) -> anyhow::Result<bool> {
    let given = target.servers().iter().map(|server| (None, server.clone(), None));
    let mut rows = survey::ask_all(given, |_| dialler.clone()).await;
    let unreachable = |row: &Row| match &row.answer {
        Answer::Unreachable { cause } => Some(format!("{}: {cause}", row.address)),
        _ => None,
    };
    if let Some(causes) = rows.iter().map(unreachable).collect::<Option<Vec<_>>>() {
        bail!("cannot reach {}", causes.join("; "));
    }
    let is_member = |row: &Row| row.answer.serving().is_some_and(|it| it.mode != "standalone");
    let mut has_all = false;
    if let Some(server) = rows.iter().position(is_member).map(|index| &target.servers()[index]) {
        match members(server, dialler).await {
            Ok(members) => {
                let all = survey::survey(&members, server.port, dialler, None).await;
                if all.iter().any(|row| matches!(row.answer, Answer::Unasked)) {
                    eprintln!(
                        "rookery: the server lines lack client ports; name each member to see it, with commas between"
                    );
                } else {
                    (rows, has_all) = (all, true);
                }
            }
            Err(cause) => eprintln!("rookery: cannot read the members from {server}: {cause:#}"),
        }
    }
    println!("{}", if as_json { serde_json::to_string(&rows)? } else { table(&rows) });
    let mut serving = rows.iter().filter_map(|row| row.answer.serving());
    Ok(serving.any(|it| match &*it.mode {
        "follower" | "observer" => !has_all,
        mode => matches!(mode, "leader" | "standalone"),
    }))
}

async fn members(server: &Endpoint, dialler: &Dialler) -> anyhow::Result<Membership> {
    let options = SessionOptions { accepts_read_only: true, ..SessionOptions::new(PATIENCE) };
    let session = Session::connect(dialler, server.clone().into(), options).await?;
    let node = session.get_config(false).await;
    // A session that is not closed expires by itself.
    let _ = session.close().await;
    Ok(Membership::parse(&node?.data.unwrap_or_default())?)
}

fn table(rows: &[Row]) -> String {
    fn or_dash(value: Option<impl ToString>) -> String {
        value.map_or("-".into(), |value| value.to_string())
    }
    let heading = ["ID", "ADDRESS", "ROLE", "IMPLEMENTATION", "ZXID", "LAG", "CONNECTIONS", ""];
    let cells = |row: &Row| {
        let serving = row.answer.serving();
        let (role, note) = match &row.answer {
            Answer::Serving(serving) => (&*serving.mode, ""),
            Answer::NotServing => ("not serving", ""),
            Answer::Unreachable { cause } => ("unreachable", &**cause),
            Answer::Unasked => ("unknown", ""),
        };
        [
            or_dash(row.id),
            row.address.clone(),
            role.into(),
            or_dash(serving.map(|it| &it.implementation)),
            or_dash(serving.map(|it| it.zxid)),
            or_dash(row.lag),
            or_dash(serving.map(|it| it.connections)),
            note.into(),
        ]
    };
    let lines: Vec<_> =
        [heading.map(String::from)].into_iter().chain(rows.iter().map(cells)).collect();
    let width = |column: usize| lines.iter().map(|line| line[column].len() + 2).max().unwrap_or(0);
    let padded = lines.iter().map(|line| {
        let cells =
            line.iter().enumerate().map(|(column, cell)| format!("{cell:0$}", width(column)));
        cells.collect::<String>().trim_end().to_owned()
    });
    padded.collect::<Vec<_>>().join("\n")
}

async fn local(file: PathBuf, given: Dialler) -> anyhow::Result<bool> {
    let flags = Flags::collect(&[], |name| std::env::var(name).ok());
    let config = config::load(Source::File(file), &flags)?.config;
    let security = config.security;
    let (mut server, dialler) =
        match (config.client.listen, security.secure_listen.zip(security.client_tls)) {
            (Some(plain), _) => (plain, Dialler::over(None)),
            (None, Some((secure, _))) if given.uses_tls() => (secure, given),
            (None, Some((secure, tls))) => {
                // The server's own certificate need not name the address at which it is asked.
                let own = TlsSettings { hostname_verification: false, ..tls.settings };
                (secure, Dialler::over(Some(Context::load(&own)?)))
            }
            (None, None) => unreachable!("the settings need a client port"),
        };
    if server.is_wildcard() {
        server.host = "localhost".into();
    }
    let (Endpoint { host, port }, uses_tls) = (&server, dialler.uses_tls());
    println!("Client port found: {port}. Client address: {host}. Client SSL: {uses_tls}.");
    let answer = survey::ask(&server, &dialler).await;
    match answer.serving() {
        Some(serving) => println!("Mode: {}", serving.mode),
        None => println!("Error contacting service. It is probably not running."),
    }
    Ok(answer.serving().is_some())
}

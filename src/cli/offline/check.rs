//! `rookery check`: the steps of a start, in the server's order, with nothing changed.

use std::fmt;
use std::process::ExitCode;
use std::time::{Duration, SystemTime};

use anyhow::Result;
use serde::Serialize;

use super::output::{self, Format, Printable};
use super::overheard::overhear;
use super::ports::Ports;
use super::verify::Examination;
use crate::cli::server::{BAD_CONFIGURATION, Settings};
use crate::config::{Config, Effective, EnsembleConfig, Loaded};
use crate::net::{AdminGate, ClientGate, PeerGate, SecurityError};
use crate::pipeline::sync::MembershipStore;
use crate::server::{MemberFiles, ServerError, warn_of_open_peer_ports};
use crate::storage::{Directory, Rights};
use crate::{account, sasl, tls};

const DAY: Duration = Duration::from_secs(24 * 60 * 60);
const EXPIRY_NOTICE_DAYS: u64 = 30;

#[derive(clap::Args)]
#[command(mut_arg("arguments", |file| file.required(true)))]
pub struct Options {
    #[command(flatten)]
    settings: Settings,
    /// Show the settings that are left at their defaults too
    #[arg(long)]
    defaults: bool,
    /// Read only the snapshot and logs that a start would read
    #[arg(long)]
    quick: bool,
    #[command(flatten)]
    format: Format,
}

#[derive(Default, Serialize)]
struct Report {
    would_start: bool,
    /// That of the first error, with which the server would exit.
    status: u8,
    /// Whose rights were tried.
    user: &'static str,
    role: Option<String>,
    settings: Vec<Effective>,
    certificates: Vec<Certificate>,
    data: Option<Examination>,
    warnings: Vec<String>,
    errors: Vec<String>,
}

#[derive(Serialize)]
struct Certificate {
    serves: &'static str,
    key_store: String,
    /// The earliest, if the store has several.
    expires: String,
    days_left: u64,
}

pub fn run(Options { settings, defaults, quick, format }: Options) -> Result<ExitCode> {
    let mut report = Report { user: account::own_user(), ..Report::default() };
    match settings.load() {
        Ok(Loaded { config, warnings, mut effective }) => {
            effective.retain(|setting| defaults || format.json || setting.origin.is_some());
            (report.settings, report.warnings) = (effective, warnings);
            report.role = Some(role(&config));
            report.rehearse(&config, quick)?;
        }
        Err(error) => report.fail(error, BAD_CONFIGURATION),
    }
    report.would_start = report.errors.is_empty();
    output::report(format, &report)?;
    Ok(report.status.into())
}

fn role(config: &Config) -> String {
    let Some(EnsembleConfig { membership, .. }) = &config.ensemble else {
        return "a standalone server".into();
    };
    let (id, voters) = (config.server_id, membership.voters().count());
    let role = if membership.is_voter(id) { "one of" } else { "an observer of" };
    format!("server {id}, {role} {voters} voters")
}

impl Report {
    fn rehearse(&mut self, config: &Config, quick: bool) -> Result<()> {
        self.step(|| sasl::select_krb5_conf(&config.security.sasl).map_err(SecurityError::from));
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let mut ports = Ports::default();
        self.step(|| runtime.block_on(ports.try_clients(config)));
        let http_ports = runtime.block_on(ports.try_http(&config.admin));
        let peer_ports = runtime.block_on(ports.try_peers(config));
        self.warnings.append(&mut ports.warnings);
        drop(ports);

        self.step(|| ClientGate::load(config).map(drop));
        if let Some(ensemble) = &config.ensemble {
            self.step(|| PeerGate::load(config, ensemble).map(drop));
        }
        self.step(|| http_ports);
        self.read_certificates(config);
        overhear(&mut self.warnings, || warn_of_open_peer_ports(config));

        let (data, refusal) = Examination::new(Directory::frozen(config, Rights::Checked), !quick);
        self.data = Some(data);
        self.step(|| refusal.map_or(Ok(()), Err));
        if let Some(ensemble) = &config.ensemble {
            self.try_rewriting(config, ensemble);
        }
        self.step(|| peer_ports);
        Ok(())
    }

    fn step<E: Into<ServerError>>(&mut self, work: impl FnOnce() -> Result<(), E>) {
        if let Err(error) = overhear(&mut self.warnings, work).map_err(E::into) {
            self.fail(&error, error.exit_code());
        }
    }

    fn fail(&mut self, error: impl fmt::Display, status: u8) {
        if self.errors.is_empty() {
            self.status = status;
        }
        if !self.errors.contains(&error.to_string()) {
            self.errors.push(error.to_string());
        }
    }

    fn read_certificates(&mut self, config: &Config) {
        let uses = [
            ("clients", "ssl.", config.security.client_tls.as_ref()),
            (
                "peers",
                "ssl.quorum.",
                config.ensemble.as_ref().and(config.security.peer_tls.as_ref()),
            ),
            ("the admin port", AdminGate::KEYS, config.admin.tls.as_ref()),
        ];
        for (serves, prefix, tls) in uses {
            let Some(tls) = tls else { continue };
            let expires = match tls::Context::load(&tls.settings) {
                Ok(context) => context.expires_at(),
                Err(cause) => {
                    self.step(|| Err(SecurityError::Tls { prefix, cause }));
                    continue;
                }
            };
            let left = expires.duration_since(SystemTime::now()).unwrap_or_default();
            let days_left = left.as_secs() / DAY.as_secs();
            if days_left < EXPIRY_NOTICE_DAYS {
                self.warnings
                    .push(format!("the certificate for {serves} has {days_left} days left"));
            }
            let location = tls.settings.key_store.location.clone().unwrap_or_default();
            self.certificates.push(Certificate {
                serves,
                key_store: location.display().to_string(),
                // Certificates for ever end a day after the last time that the library has.
                expires: jiff::Timestamp::try_from(expires)
                    .unwrap_or(jiff::Timestamp::MAX)
                    .to_string(),
                days_left,
            });
        }
    }

    /// With `reconfigEnabled`, a member writes beside its configuration file.
    fn try_rewriting(&mut self, config: &Config, ensemble: &EnsembleConfig) {
        let opened = MemberFiles::open(config, Directory::frozen(config, Rights::Checked).into());
        let changed = opened.map(|mut files| files.activate(&ensemble.membership));
        if let Ok(Err(error)) = &changed {
            self.warnings.push(format!("{error}; the server would exit at a change of members"));
        }
        self.step(|| changed.map(drop));
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let pair = |setting: &Effective| {
            Printable(format_args!("{}={}", setting.key, setting.value)).to_string()
        };
        let width = self.settings.iter().map(|s| pair(s).len()).max().unwrap_or(0).min(60);
        for (title, has_effect) in [("Settings", true), ("Settings with no effect", false)] {
            let mut rows = self.settings.iter().filter(|s| s.has_effect == has_effect).peekable();
            if rows.peek().is_some() {
                writeln!(f, "{title}")?;
                for setting in rows {
                    let origin = Printable(setting.origin.as_deref().unwrap_or("default"));
                    writeln!(f, "  {:width$}  ({origin})", pair(setting))?;
                }
                writeln!(f)?;
            }
        }
        for Certificate { serves, key_store, expires, days_left } in &self.certificates {
            let store = Printable(key_store);
            writeln!(
                f,
                "The certificate for {serves} in {store} expires at {expires}, in {days_left} days."
            )?;
        }
        self.data.iter().try_for_each(|data| data.fmt(f))?;
        output::write_lines(f, "Warning: ", &self.warnings)?;
        output::write_lines(f, "Error: ", &self.errors)?;
        match &self.role {
            Some(role) if self.would_start => {
                write!(f, "Run by {}, Rookery would start as {role}.", Printable(self.user))
            }
            _ => write!(f, "Rookery would not start: it would exit with status {}.", self.status),
        }
    }
}

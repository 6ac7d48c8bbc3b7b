//! `rookery server`.

use std::io::IsTerminal;
use std::net::{Ipv4Addr, SocketAddr};
use std::process::ExitCode;

use tracing_subscriber::EnvFilter;
use tracing_subscriber::filter::LevelFilter;

use super::fail;
use crate::config::{self, ConfigError, Flags, Loaded, Source};
use crate::{audit, server};

/// The status with which ZooKeeper exits on a bad configuration.
pub const BAD_CONFIGURATION: u8 = 2;

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    settings: Settings,
    /// How to write the log. ROOKERY_LOG=debug makes it say more.
    #[arg(long, value_enum, default_value_t, env = "ROOKERY_LOG_FORMAT")]
    log_format: LogFormat,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum LogFormat {
    #[default]
    Text,
    /// One object on each line.
    Json,
}

/// Where a server's settings come from.
#[derive(clap::Args)]
pub struct Settings {
    /// A zoo.cfg or a .toml file, or: PORT DATA_DIR [TICK_TIME [MAX_CLIENT_CNXNS]]
    #[arg(value_name = "FILE")]
    arguments: Vec<String>,
    /// A setting as a Java system property, such as -Djute.maxbuffer=8388608
    #[arg(short = 'D', value_name = "NAME=VALUE")]
    defines: Vec<String>,
}

impl Settings {
    pub fn load(self) -> Result<Loaded, ConfigError> {
        config::load(self.source(), &self.flags())
    }

    pub fn look_up(self, key: &str) -> Result<String, ConfigError> {
        config::look_up(&self.source(), &self.flags(), key)
    }

    fn source(&self) -> Source {
        match self.arguments.as_slice() {
            [] => Source::Defaults,
            [file] => Source::File(file.into()),
            arguments => Source::Arguments(arguments.to_vec()),
        }
    }

    fn flags(&self) -> Flags {
        Flags::collect(&self.defines, |name| std::env::var(name).ok())
    }
}

pub fn run(Options { settings, log_format }: Options) -> ExitCode {
    start_logging(log_format);
    // A replica that has half applied a transaction must stop, whichever thread it was on.
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        report(panic);
        std::process::abort();
    }));

    let loaded = match settings.load() {
        Ok(loaded) => loaded,
        Err(error) => return fail(error, BAD_CONFIGURATION),
    };
    loaded.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
    let data_dir = loaded.config.storage.data_dir.clone();
    let listening = |address: SocketAddr| {
        let reachable = if address.ip().is_unspecified() {
            (Ipv4Addr::LOCALHOST, address.port()).into()
        } else {
            address
        };
        tracing::info!(
            "Rookery {} is listening on {address}, with its data in {}",
            env!("CARGO_PKG_VERSION"),
            data_dir.display()
        );
        tracing::info!(
            "Connect with any ZooKeeper client, for example: zkCli.sh -server {reachable}"
        );
    };
    server::run(loaded.config, loaded.effective, listening)
        .map_or_else(|error| fail(&error, error.exit_code()), |()| ExitCode::SUCCESS)
}

fn start_logging(format: LogFormat) {
    let filter = EnvFilter::builder()
        .with_default_directive(LevelFilter::INFO.into())
        .with_env_var("ROOKERY_LOG")
        .from_env_lossy()
        .add_directive(format!("{}=info", audit::TARGET).parse().expect("a valid directive"));
    let log = tracing_subscriber::fmt().with_env_filter(filter).with_writer(std::io::stderr);
    match format {
        LogFormat::Text => log.with_target(false).with_ansi(std::io::stderr().is_terminal()).init(),
        LogFormat::Json => log.json().flatten_event(true).init(),
    }
}

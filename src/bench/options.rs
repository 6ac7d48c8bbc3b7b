//! The command line of `rookery bench`.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use clap::value_parser;

use super::Workload;
use crate::config::Endpoint;
use crate::proto::path;
use crate::tls;

/// Keeps a multi of the largest values far below the protocol's limit of 2 GiB.
const LARGEST_VALUE: i64 = 64 << 20;

#[derive(Clone, Debug, clap::Args)]
pub struct Options {
    /// Servers to load; connections go to each in turn
    #[arg(long = "server", value_name = "HOST:PORT", value_delimiter = ',')]
    #[arg(default_value = "127.0.0.1:2181")]
    pub(super) servers: Vec<Endpoint>,

    #[arg(long, value_enum, default_value = "get")]
    pub(super) workload: Workload,

    /// Connections, each with its own session
    #[arg(long, default_value_t = 16, value_parser = value_parser!(u32).range(1..))]
    pub(super) connections: u32,

    /// Requests that each connection keeps unanswered
    #[arg(long, default_value_t = 64, value_parser = value_parser!(u32).range(1..))]
    pub(super) in_flight: u32,

    /// Bytes of data in each node
    #[arg(long, default_value_t = 100, value_parser = value_parser!(u32).range(..=LARGEST_VALUE))]
    pub(super) value_size: u32,

    /// Nodes to spread the requests over, or for fill to create
    #[arg(long, default_value_t = 10_000, value_parser = value_parser!(u32).range(1..))]
    pub(super) nodes: u32,

    /// How long to measure (fill takes as long as it needs)
    #[arg(long, default_value = "10", value_parser = positive_seconds)]
    pub(super) seconds: Duration,

    /// How long to run before measuring (not for fill)
    #[arg(long, value_name = "SECONDS", default_value = "2", value_parser = seconds)]
    pub(super) warmup: Duration,

    /// Give up when a server owes a reply and sends none for this long
    #[arg(long, value_name = "SECONDS", default_value = "30", value_parser = positive_seconds)]
    pub(super) timeout: Duration,

    /// Threads that share the connections
    #[arg(long, default_value_t = 1, value_parser = value_parser!(u32).range(1..))]
    pub(super) threads: u32,

    /// Connect with TLS, trusting the certificates in this JKS, PKCS12 or PEM file
    #[arg(long, value_name = "FILE", requires = "key_store")]
    trust_store: Option<PathBuf>,

    /// Our own key and certificate for TLS
    #[arg(long, value_name = "FILE", requires = "trust_store")]
    key_store: Option<PathBuf>,

    /// A file with the password of both stores
    #[arg(long, value_name = "FILE", requires = "trust_store")]
    store_password_file: Option<PathBuf>,

    #[arg(skip)]
    pub(super) tls: Option<Tls>,

    /// Parent of the nodes, which must not exist yet [default: a new name under /]
    #[arg(long, value_name = "PATH", value_parser = node_path)]
    root: Option<String>,

    #[arg(skip = format!("/bench-{:08x}", fastrand::u32(..)))]
    fresh_root: String,

    /// Print one JSON object instead of text
    #[arg(long)]
    pub(super) json: bool,
}

#[derive(Clone)]
pub(super) struct Tls(pub Arc<tls::Context>);

impl std::fmt::Debug for Tls {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Tls")
    }
}

impl Options {
    pub(super) fn open_stores(&mut self) -> Result<(), tls::TlsError> {
        let store = |location: &Option<PathBuf>| tls::Store {
            location: location.clone(),
            password_path: self.store_password_file.clone(),
            ..tls::Store::default()
        };
        let settings = tls::Settings {
            key_store: store(&self.key_store),
            trust_store: store(&self.trust_store),
            ..tls::Settings::default()
        };
        self.tls = self
            .trust_store
            .as_ref()
            .map(|_| tls::Context::load(&settings).map(Tls))
            .transpose()?;
        Ok(())
    }

    pub(super) fn root(&self) -> &str {
        self.root.as_ref().unwrap_or(&self.fresh_root)
    }
}

fn node_path(text: &str) -> Result<String, &'static str> {
    if path::is_valid(text.as_bytes()) && text != "/" {
        Ok(text.to_owned())
    } else {
        Err("expected the path of a new node, such as /bench")
    }
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    const YEAR: f64 = 365.0 * 86_400.0;
    let seconds = text.parse().ok().filter(|seconds| (0.0..=YEAR).contains(seconds));
    seconds.map(Duration::from_secs_f64).ok_or("expected seconds, such as 10 or 0.5, up to a year")
}

fn positive_seconds(text: &str) -> Result<Duration, &'static str> {
    Some(seconds(text)?).filter(|duration| !duration.is_zero()).ok_or("must be more than 0")
}

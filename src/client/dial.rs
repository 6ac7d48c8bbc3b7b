//! How to reach servers: the user's settings, with their stores and credentials opened.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::wire;
use crate::config::{DialSettings, Endpoint};
use crate::sasl::Login;
use crate::tls::{self, Stream};

const LONGEST_ANSWER: u64 = 64 << 20;

#[derive(Clone, Debug, Default, clap::Args)]
#[group(id = "client")]
pub struct Options {
    /// A client setting as zkCli takes it, such as -Dzookeeper.client.secure=true
    #[arg(short = 'D', value_name = "NAME=VALUE")]
    pub defines: Vec<String>,

    /// A properties file with such settings
    #[arg(long, value_name = "FILE")]
    pub client_configuration: Option<PathBuf>,
}

impl Options {
    /// Also reads `CLIENT_JVMFLAGS` and `JVMFLAGS`, and prints any warnings.
    /// Call it before any thread starts, since Kerberos is set up through the environment.
    pub fn load(&self) -> anyhow::Result<Dialler> {
        let file = self.client_configuration.as_deref();
        let settings = DialSettings::load(&self.defines, file, |name| std::env::var(name).ok())?;
        settings.warnings.iter().for_each(|warning| eprintln!("rookery: {warning}"));
        Ok(Dialler {
            tls: settings.tls.as_ref().map(tls::Context::load_for_dialling).transpose()?,
            login: settings.login.as_ref().map(Login::load).transpose()?.flatten().map(Arc::new),
            request_timeout: settings.request_timeout,
            restores_watches: settings.restores_watches,
        })
    }
}

#[derive(Clone)]
pub struct Dialler {
    pub(super) tls: Option<Arc<tls::Context>>,
    pub(super) login: Option<Arc<Login>>,
    pub(super) request_timeout: Option<Duration>,
    pub(super) restores_watches: bool,
}

impl Dialler {
    /// With no login.
    pub fn over(tls: Option<Arc<tls::Context>>) -> Self {
        Self { tls, login: None, request_timeout: None, restores_watches: true }
    }

    pub fn uses_tls(&self) -> bool {
        self.tls.is_some()
    }

    /// Sets no limit on the time.
    pub async fn open(&self, server: &Endpoint) -> io::Result<Stream> {
        let tcp = TcpStream::connect((server.host.as_str(), server.port)).await?;
        wire::secure(tcp, self.tls.as_deref(), &server.host).await
    }

    /// Sends a four-letter word and returns the whole answer. Sets no limit on the time.
    pub async fn word(&self, server: &Endpoint, word: &str) -> io::Result<String> {
        let mut stream = self.open(server).await?;
        stream.write_all(word.as_bytes()).await?;
        stream.flush().await?;
        let mut answer = Vec::new();
        match stream.take(LONGEST_ANSWER).read_to_end(&mut answer).await {
            Err(error) if answer.is_empty() || !wire::is_closure(&error) => Err(error),
            _ => Ok(String::from_utf8_lossy(&answer).into_owned()),
        }
    }
}

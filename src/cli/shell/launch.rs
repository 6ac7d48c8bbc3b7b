//! The flags before the command. They have one dash and long names, which clap cannot express.

use std::time::Duration;

use anyhow::{Context, bail};

use crate::client::{self, Target};

pub const HELP: &str = "\
Flags:
  -server HOST[:PORT],...[/CHROOT]  Where to connect [default: localhost:2181]
  -timeout MILLISECONDS             The session's timeout, and the time to connect [default: 30000]
  -waitforconnection                Keep trying until then, instead of trying each server once
  -r                                Accept a server that is read-only
  -DNAME=VALUE                      A client setting, such as -Dzookeeper.client.secure=true
  -client-configuration FILE        A properties file with such settings

CLIENT_JVMFLAGS and JVMFLAGS may hold -D flags too. `rookery cli help` lists the commands.";

#[derive(Clone)]
pub struct Launch {
    pub server: String,
    pub timeout: Duration,
    pub waits: bool,
    pub accepts_read_only: bool,
    pub client: client::Options,
    pub command: Vec<String>,
}

impl Launch {
    pub fn parse(words: Vec<String>) -> anyhow::Result<Self> {
        let mut launch = Self {
            server: "localhost:2181".into(),
            timeout: Duration::from_secs(30),
            waits: false,
            accepts_read_only: false,
            client: client::Options::default(),
            command: Vec::new(),
        };
        let mut words = words.into_iter().peekable();
        while let Some(flag) = words.next_if(|word| word.starts_with('-')) {
            let mut value = || words.next().with_context(|| format!("{flag} needs a value"));
            match flag.trim_start_matches('-') {
                "server" => launch.server = value()?,
                "timeout" => launch.timeout = milliseconds(&value()?)?,
                "waitforconnection" => launch.waits = true,
                "r" => launch.accepts_read_only = true,
                "client-configuration" => {
                    launch.client.client_configuration = Some(value()?.into())
                }
                "D" => launch.client.defines.push(value()?),
                name if name.starts_with('D') => launch.client.defines.push(name[1..].into()),
                _ => {
                    // What follows the sign may be a secret.
                    let name = flag.split('=').next().unwrap_or_default();
                    bail!("{name:?} is not a flag; see `rookery cli --help`")
                }
            }
        }
        if let Err(error) = launch.server.parse::<Target>() {
            bail!("-server: {error}");
        }
        launch.command = words.collect();
        Ok(launch)
    }
}

fn milliseconds(text: &str) -> anyhow::Result<Duration> {
    match text.parse::<i32>() {
        Ok(count @ 1..) => Ok(Duration::from_millis(count.unsigned_abs().into())),
        _ => bail!("-timeout: {text:?} is not a positive number of milliseconds"),
    }
}

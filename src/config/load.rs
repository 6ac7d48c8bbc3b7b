//! From a source and flags to a [`Config`].

use std::path::{Path, PathBuf};

use super::effective::Effective;
use super::endpoint::{ALL_ADDRESSES, Endpoint, parse_host};
use super::ensemble::{EnsembleConfig, read_membership};
use super::entry::{ConfigError, Entry, Origin, quoted};
use super::flags::Flags;
use super::membership::Membership;
use super::model::Config;
use super::settings::Settings;
use super::syntax;

#[derive(Clone, Debug)]
pub enum Source {
    /// [`Config::default`], changed only by flags.
    Defaults,
    /// TOML if the name ends in `.toml`, otherwise a `zoo.cfg`.
    File(PathBuf),
    /// `port dataDir [tickTime [maxClientCnxns]]`
    Arguments(Vec<String>),
}

#[derive(Clone, Debug)]
pub struct Loaded {
    pub config: Config,
    /// One line each, for the log.
    pub warnings: Vec<String>,
    pub effective: Vec<Effective>,
}

pub fn load(source: Source, flags: &Flags) -> Result<Loaded, ConfigError> {
    let mut settings = read_settings(&source, flags)?;

    let file = match source {
        Source::File(file) => Some(file),
        Source::Defaults | Source::Arguments(_) => None,
    };

    let data_dir = match settings.text("dataDir") {
        Some(directory) => PathBuf::from(directory),

        None => return Err(settings.missing("dataDir", "it names the directory for the data")),
    };
    let membership = read_membership(&settings)?;
    let server_id = server_id(&data_dir, membership.as_ref(), &settings)?;
    let in_server_line =
        membership.as_ref().and_then(|members| members.member(server_id)?.client.clone());
    let listen = client_endpoint(&settings, in_server_line)?;
    let ensemble = membership
        .filter(|members| is_ensemble(members, &settings))
        .map(|members| EnsembleConfig::read(&mut settings, members, server_id, file.as_deref()))
        .transpose()?;

    if !flags.has_sourced_scripts {
        settings.warnings.extend(file.iter().flat_map(|file| unread_scripts(file)));
    }
    let standalone = Config::standalone(&mut settings, listen, data_dir)?;

    Ok(Loaded {
        effective: settings.effective(),
        config: Config { file, server_id, ensemble, ..standalone },
        warnings: [flags.warnings.clone(), settings.warnings].concat(),
    })
}

impl Default for Config {
    fn default() -> Self {
        let mut settings = Settings::default().with_bare_defaults();
        let data_dir = settings.text("dataDir").unwrap_or_default().into();
        client_endpoint(&settings, None)
            .and_then(|listen| Self::standalone(&mut settings, listen, data_dir))
            .expect("the defaults agree with each other")
    }
}

/// One setting, for scripts. Unlike [`load`], this needs no `myid`.
pub fn look_up(source: &Source, flags: &Flags, key: &str) -> Result<String, ConfigError> {
    let settings = read_settings(source, flags)?;
    let key = if key == "dataLogDir" && !settings.is_given(key) { "dataDir" } else { key };
    let found = settings.effective().into_iter().find(|found| found.key == key && found.has_effect);
    found
        .map(|found| found.value)
        .ok_or_else(|| settings.general_error(format_args!("{} is not set", quoted(key))))
}

fn read_settings(source: &Source, flags: &Flags) -> Result<Settings, ConfigError> {
    if let Some(error) = &flags.error {
        return Err(error.clone());
    }
    // As in ZooKeeper, the file wins over flags.
    let mut entries = flags.entries.clone();
    let command_line = Origin::CommandLine.to_string();
    match source {
        Source::File(file) => {
            entries.extend(syntax::read_entries(file)?);
            Settings::new(file.display().to_string(), entries, true)
        }
        Source::Arguments(arguments) => {
            entries.extend(argument_entries(arguments)?);
            Settings::new(command_line, entries, false)
        }
        Source::Defaults => Ok(Settings::new(command_line, entries, false)?.with_bare_defaults()),
    }
}

/// ZooKeeper's start script runs these, and security flags often live there.
fn unread_scripts(file: &Path) -> impl Iterator<Item = String> {
    let scripts = ["zookeeper-env.sh", "java.env"].map(|name| file.with_file_name(name));
    let has_flags = |script: &PathBuf| {
        std::fs::read(script).is_ok_and(|text| text.windows(2).any(|pair| pair == b"-D"))
    };
    let advice = "Rookery does not run this script; its -D flags count only under zkServer.sh, or if you export them";
    scripts
        .into_iter()
        .filter(has_flags)
        .map(move |script| format!("{}: {advice}", script.display()))
}

fn argument_entries(arguments: &[String]) -> Result<Vec<Entry>, ConfigError> {
    const KEYS: [&str; 4] = ["clientPort", "dataDir", "tickTime", "maxClientCnxns"];
    if !(2..=KEYS.len()).contains(&arguments.len()) {
        let cause = "expected a configuration file, or: port dataDir [tickTime [maxClientCnxns]]";
        return Err(ConfigError::new(Origin::Arguments, cause));
    }
    let pairs = KEYS.iter().zip(arguments);
    Ok(pairs.map(|(key, value)| Entry::new(key, value, Origin::Arguments)).collect())
}

fn is_ensemble(membership: &Membership, settings: &Settings) -> bool {
    membership.voters().count() > 1 || !settings.switch("standaloneEnabled")
}

fn server_id(
    data_dir: &Path,
    membership: Option<&Membership>,
    settings: &Settings,
) -> Result<i64, ConfigError> {
    let file = data_dir.join("myid");
    let ensemble = membership.filter(|members| is_ensemble(members, settings));
    if ensemble.is_none() && !file.is_file() {
        return Ok(0);
    }
    let error = |cause: String| {
        let need = "it must hold the N of this server's server.N line";
        ConfigError::in_file(&file, format_args!("{cause}; {need}"))
    };
    let bytes = std::fs::read(&file).map_err(|cause| error(format!("cannot be read: {cause}")))?;
    let text = syntax::decode(&bytes);
    let line = text.lines().next().unwrap_or_default().trim();
    let id = line.parse().map_err(|_| error(format!("{} is not a number", quoted(line))))?;
    if ensemble.is_some_and(|members| members.member(id).is_none()) {
        return Err(error(format!("there is no server.{id}")));
    }
    Ok(id)
}

fn client_endpoint(
    settings: &Settings,
    in_server_line: Option<Endpoint>,
) -> Result<Option<Endpoint>, ConfigError> {
    let port: Option<u16> = settings.optional_number("clientPort");
    let host = settings.text("clientPortAddress").map(|text| parse_host(&text)).transpose();
    let host = host.map_err(|cause| settings.error("clientPortAddress", cause))?;

    let Some(line) = in_server_line else {
        let need = "set it, or end this server's server.N line in ;port (N is in dataDir/myid)";

        if port.is_none() && settings.optional_number::<u16>("secureClientPort").is_some() {
            return Ok(None);
        }
        let port = port.ok_or_else(|| settings.missing("clientPort", need))?;

        return Ok(Some(Endpoint::new(host.as_deref().unwrap_or(ALL_ADDRESSES), port)));
    };
    let disagrees = |key| {
        settings.error(key, format_args!("differs from {line} in this server's server.N line"))
    };
    if settings.is_given("clientPort") && port != Some(line.port) {
        return Err(disagrees("clientPort"));
    }
    if settings.is_given("clientPortAddress")
        && host.is_some_and(|host| !may_be_same(&Endpoint::new(host, line.port), &line))
    {
        return Err(disagrees("clientPortAddress"));
    }
    Ok(Some(line))
}

/// Names are not resolved here, so a name may stand for any single address.
fn may_be_same(asked: &Endpoint, line: &Endpoint) -> bool {
    let has_name = asked.ip().is_none() || line.ip().is_none();
    asked == line || asked.is_wildcard() || (has_name && !line.is_wildcard())
}

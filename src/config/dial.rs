//! A client's settings, from the places and under the names that ZooKeeper's Java client has.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use super::entry::{ConfigError, Entry, quoted};
use super::flags::Flags;
use super::model::Secret;
use super::sasl::SaslSettings;
use super::settings::Settings;
use super::syntax;
use super::tls::TlsSettings;

/// In rising order of precedence.
const VARIABLES: [&str; 2] = ["CLIENT_JVMFLAGS", "JVMFLAGS"];
const PREFIX: &str = "zookeeper.";
const SASL_FILES: [&str; 2] = ["java.security.auth.login.config", "java.security.krb5.conf"];

#[derive(Clone, Debug)]
pub struct DialSettings {
    /// Some if `zookeeper.client.secure` is true.
    pub tls: Option<TlsSettings>,
    /// Some unless `zookeeper.sasl.client` is false.
    pub login: Option<LoginSettings>,
    pub request_timeout: Option<Duration>,
    pub restores_watches: bool,
    /// One line each.
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct LoginSettings {
    pub sasl: SaslSettings,
    /// The JAAS section, if the user named one.
    pub section: Option<String>,
    /// `service/host[@realm]`, where the host may be `_HOST`.
    pub server_principal: String,
    pub canonicalize_host: bool,
}

impl DialSettings {
    /// As in ZooKeeper, the file wins over flags. The command line wins over the environment.
    pub fn load(
        defines: &[String],
        file: Option<&Path>,
        env: impl Fn(&str) -> Option<String>,
    ) -> Result<Self, ConfigError> {
        let Flags { mut entries, error, .. } = Flags::collect_from(&VARIABLES, defines, env);
        error.map_or(Ok(()), Err)?;
        entries.extend(file.map(syntax::read_properties).transpose()?.unwrap_or_default());
        let given = Given(entries);

        let is_secure = given.switch("client.secure", false)?;
        let shared = given.shared_with_servers(|key| {
            SASL_FILES.contains(&key)
                || is_secure && key.starts_with("zookeeper.ssl.") && !key.contains(".quorum.")
        })?;
        let request_timeout = given.parsed("request.timeout", "a number of milliseconds")?;
        Ok(Self {
            tls: is_secure.then(|| TlsSettings::for_clients(&shared)),
            login: given.switch("sasl.client", true)?.then(|| given.login(&shared)).transpose()?,
            request_timeout: request_timeout.filter(|&ms| ms > 0).map(Duration::from_millis),
            restores_watches: !given.switch("disableAutoWatchReset", false)?,
            warnings: shared.warnings,
        })
    }
}

/// Of two entries for one key, the later wins. Keys for other programs are never looked at.
struct Given(Vec<Entry>);

impl Given {
    fn entry(&self, key: &str) -> Option<&Entry> {
        let last = self.0.iter().rfind(|entry| entry.key.strip_prefix(PREFIX) == Some(key));
        last.filter(|entry| !entry.value.is_empty())
    }

    fn text(&self, key: &str) -> Option<&str> {
        self.entry(key).map(|entry| entry.value.as_str())
    }

    fn parsed<T: std::str::FromStr>(
        &self,
        key: &str,
        what: &str,
    ) -> Result<Option<T>, ConfigError> {
        let parse = |entry: &Entry| {
            let value = entry.value.to_ascii_lowercase().parse();
            value.map_err(|_| entry.error(format_args!("{} is not {what}", quoted(&entry.value))))
        };
        self.entry(key).map(parse).transpose()
    }

    /// Java takes any other word for false, which would turn TLS off without a sign.
    fn switch(&self, key: &str, default: bool) -> Result<bool, ConfigError> {
        Ok(self.parsed(key, "true or false")?.unwrap_or(default))
    }

    /// Judges some entries by the server's table. A client's file has the prefix, unlike zoo.cfg.
    fn shared_with_servers(&self, wanted: impl Fn(&str) -> bool) -> Result<Settings, ConfigError> {
        let winners: BTreeMap<_, _> = self.0.iter().map(|entry| (&entry.key, entry)).collect();
        let entries = winners.into_values().filter(|entry| wanted(&entry.key)).map(|entry| {
            let key = entry.key.strip_prefix(PREFIX).filter(|_| !entry.origin.is_flag());
            Entry::new(key.unwrap_or(&entry.key), &entry.value, entry.origin.clone())
        });
        Settings::new("client settings".to_owned(), entries.collect(), true)
    }

    fn login(&self, shared: &Settings) -> Result<LoginSettings, ConfigError> {
        let mut sasl = SaslSettings::read(shared);
        let flags = self.0.iter().filter(|entry| entry.origin.is_flag());
        sasl.properties = flags.map(|flag| (flag.key.clone(), Secret::new(&flag.value))).collect();

        let service = self.text("sasl.client.username").unwrap_or("zookeeper");
        let mut server_principal =
            self.text("server.principal").map_or_else(|| format!("{service}/_HOST"), String::from);
        if let Some(realm) = self.text("server.realm").filter(|_| !server_principal.contains('@')) {
            server_principal.extend(["@", realm]);
        }
        Ok(LoginSettings {
            sasl,
            section: self.text("sasl.clientconfig").map(String::from),
            server_principal,
            canonicalize_host: self.switch("sasl.client.canonicalize.hostname", true)?,
        })
    }
}

//! `-D` flags from the command line and from the variables that ZooKeeper's scripts pass to Java.

use super::entry::{ConfigError, Entry, Origin};

/// In rising order of precedence.
const VARIABLES: [&str; 5] =
    ["JAVA_OPTS", "SERVER_JVMFLAGS", "JVMFLAGS", "KAFKA_OPTS", "EXTRA_ARGS"];

/// The `-D` flags of one start. What is wrong with them is reported by [`load`](super::load).
#[derive(Clone, Debug, Default)]
pub struct Flags {
    pub(super) entries: Vec<Entry>,
    pub(super) warnings: Vec<String>,
    pub(super) error: Option<ConfigError>,
    /// A start script has run `zookeeper-env.sh` and `java.env`.
    pub(super) has_sourced_scripts: bool,
}

impl Flags {
    /// Gathers `name=value` definitions. The command line wins over the environment.
    pub fn collect(command_line_defines: &[String], env: impl Fn(&str) -> Option<String>) -> Self {
        Self::collect_from(&VARIABLES, command_line_defines, env)
    }

    /// Later variables win over earlier ones.
    pub(super) fn collect_from(
        variables: &[&'static str],
        command_line_defines: &[String],
        env: impl Fn(&str) -> Option<String>,
    ) -> Self {
        let has_sourced_scripts = env("ROOKERY_ENV_SOURCED").is_some();
        let mut flags = Self { has_sourced_scripts, ..Self::default() };
        for &variable in variables {
            if let Some(text) = env(variable) {
                flags.read_variable(variable, &text);
            }
        }
        for definition in command_line_defines {
            flags.define(definition, Origin::CommandLine);
        }
        flags
    }

    fn read_variable(&mut self, variable: &'static str, text: &str) {
        let Some(words) = shlex::split(text) else {
            self.error = Some(ConfigError::new(variable, "a quote is not closed"));
            return;
        };
        for word in words {
            if let Some(definition) = word.strip_prefix("-D") {
                self.define(definition, Origin::Variable(variable));
            } else if word.starts_with("-javaagent:") {
                self.warnings.push(format!(
                    "{variable}: -javaagent: no effect: monitoring through a Java agent gets no data"
                ));
            }
        }
    }

    fn define(&mut self, definition: &str, origin: Origin) {
        let (name, value) = definition.split_once('=').unwrap_or((definition, ""));
        self.entries.push(Entry::new(name, value, origin));
    }
}

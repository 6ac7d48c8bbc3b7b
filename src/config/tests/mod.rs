mod ensembles;
mod flags;
mod manual;
mod membership;
mod membership_files;
mod syntax;
mod values;

use std::fs;
use std::path::PathBuf;

use tempfile::TempDir;

use super::*;

const THREE_SERVERS: &str = "initLimit=10\nsyncLimit=5\nserver.1=a.example:2888:3888\n\
                             server.2=b.example:2888:3888\nserver.3=c.example:2888:3888\n";

/// A directory for configuration files, which is also the `dataDir` of server 1.
struct Site(TempDir);

impl Site {
    fn new() -> Self {
        let site = Self(TempDir::new().unwrap());
        site.write("myid", "1\n");
        site
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.path(name), contents).unwrap();
    }

    fn read(&self, name: &str) -> String {
        self.localise(fs::read_to_string(self.path(name)).unwrap())
    }

    fn localise(&self, text: String) -> String {
        text.replace(&format!("{}/", self.0.path().display()), "")
    }

    /// Messages name files relative to the site.
    fn load(&self, name: &str, flags: &Flags) -> Result<Loaded, String> {
        let loaded = load(Source::File(self.path(name)), flags);
        let Loaded { config, warnings, effective } =
            loaded.map_err(|e| self.localise(e.to_string()))?;
        Ok(Loaded {
            config,
            effective,
            warnings: warnings.into_iter().map(|w| self.localise(w)).collect(),
        })
    }

    /// Loads `lines` followed by a `dataDir`, so that line numbers start at 1.
    fn load_lines(&self, lines: &str, flags: &Flags) -> Result<Loaded, String> {
        self.write("zoo.cfg", format!("{lines}\ndataDir={}\n", self.0.path().display()));
        self.load("zoo.cfg", flags)
    }
}

fn defines(definitions: &[&str]) -> Flags {
    let definitions: Vec<String> = definitions.iter().map(|text| text.to_string()).collect();
    Flags::collect(&definitions, |_| None)
}

fn load_with(lines: &str, flags: &Flags) -> Result<Loaded, String> {
    let port = if lines.contains("clientPort=") { "" } else { "\nclientPort=2181" };
    Site::new().load_lines(&format!("{lines}{port}"), flags)
}

/// The configuration of `lines`, which must draw no warning.
#[track_caller]
fn config(lines: &str) -> Config {
    let loaded = load_with(lines, &Flags::default()).unwrap();
    assert_eq!(loaded.warnings, [""; 0]);
    loaded.config
}

#[track_caller]
fn warnings(lines: &str) -> String {
    load_with(lines, &Flags::default()).unwrap().warnings.join("\n")
}

#[track_caller]
fn error(lines: &str) -> String {
    load_with(lines, &Flags::default()).unwrap_err()
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "expected {part:?} in {text:?}");
}

fn members(text: &str) -> Membership {
    Membership::parse(text.as_bytes()).unwrap()
}

//! What operators can ask: one table of commands, answered as four-letter words and as JSON.
//!
//! Tools parse the answers by position and spelling, so both are ZooKeeper's.

mod connections;
mod ensemble;
mod exposition;
mod figures;
mod json;
mod listings;
mod process;
mod settings;
mod statistics;
mod table;

use std::fmt;
use std::net::SocketAddr;
use std::time::SystemTime;

use serde_json::{Value, json};

use crate::config::Effective;
use crate::connection::Summary;
use crate::pipeline::Shared;
use crate::proto::SessionId;
use crate::session::Millis;
use crate::storage::Directory;
use crate::zab::{LinkId, Mode, Report};
pub use exposition::prometheus;
pub use json::to_text as json_text;
pub use listings::largest_subtrees;
pub use table::COMMANDS;

/// Tools compare what stands before the first dash with ZooKeeper's versions.
pub const VERSION: &str =
    concat!("3.9.6-rookery-", env!("CARGO_PKG_VERSION"), ", built on ", env!("ROOKERY_BUILT_ON"));
pub const NOT_SERVING: &str = "This ZooKeeper instance is not currently serving requests";

/// The running server, as far as commands need it.
pub trait Server: Send + Sync {
    fn shared(&self) -> &Shared;
    fn directory(&self) -> &Directory;
    fn settings(&self) -> &[Effective];
    fn report(&self) -> Report;
    fn session_deadlines(&self) -> Vec<(SessionId, Millis)>;
    /// The plain client port and the secure one.
    fn ports(&self) -> [Option<u16>; 2];
    fn connections(&self) -> Vec<Summary>;
    fn link_address(&self, link: LinkId) -> Option<SocketAddr>;
    fn handshakes_under_way(&self) -> usize;
    /// For each use of TLS, when this server's certificate runs out.
    fn certificates(&self) -> Vec<(&'static str, SystemTime)>;
    fn reset_connections(&self);
    fn reset_observers(&self);
}

/// One use of a command. Answering may block, but never holds up requests for long.
pub struct Call<'a> {
    pub server: &'a dyn Server,
    pub report: Report,
    /// If not, answers that anyone may have leave out paths and clients' addresses.
    pub is_trusted: bool,
    pub trace_mask: Option<&'a str>,
}

impl<'a> Call<'a> {
    pub fn new(server: &'a dyn Server, is_trusted: bool) -> Self {
        Self { server, report: server.report(), is_trusted, trace_mask: None }
    }

    pub fn mode_name(&self) -> Option<&'static str> {
        self.report.mode.map(|mode| match mode {
            Mode::Leader => "leader",
            Mode::Follower => "follower",
            Mode::Observer => "observer",
            Mode::ReadOnly => "read-only",
            Mode::Standalone => "standalone",
        })
    }

    fn is(&self, mode: Mode) -> bool {
        self.report.mode == Some(mode)
    }
}

/// Who may use a command over HTTP. The whitelist decides for the words.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    Anyone,
    /// It shows paths, clients or settings, or changes something.
    Trusted,
    /// It needs every permission on the root, and the HTTP server carries it out itself.
    Owner,
}

type Word = (&'static str, fn(&Call, &mut String) -> fmt::Result);

pub struct Command {
    /// The first is the one that answers name.
    pub names: &'static [&'static str],
    pub reach: Reach,
    pub needs_service: bool,
    /// Its answer grows with the tree or the watches.
    pub is_long: bool,
    json: fn(&Call) -> Value,
    word: Option<Word>,
}

impl Command {
    pub fn by_name(name: &str) -> Option<&'static Self> {
        COMMANDS.iter().find(|command| command.names.contains(&name))
    }

    pub fn by_word(word: &[u8]) -> Option<&'static Self> {
        COMMANDS.iter().find(|command| command.word.is_some_and(|(own, _)| own.as_bytes() == word))
    }

    pub fn as_word(&self, call: &Call) -> String {
        let (word, write) = self.word.expect("it was found by its word");
        if !call.server.shared().config.client.words.allows(word) {
            return format!("{word} is not executed because it is not in the whitelist.\n");
        }
        // Probes rely on these two answering with no quorum.
        if self.needs_service && call.report.mode.is_none() && !matches!(word, "ruok" | "isro") {
            return format!("{NOT_SERVING}\n");
        }
        let mut out = String::new();
        write(call, &mut out).expect("writing to a string cannot fail");
        out
    }

    pub fn as_json(&self, call: &Call) -> Value {
        envelope(self.names[0], (self.json)(call))
    }
}

/// `fields` is an object, which may hold an error.
pub fn envelope(command: &str, mut fields: Value) -> Value {
    let object = fields.as_object_mut().expect("commands give objects");
    object.insert("command".into(), json!(command));
    object.entry("error").or_insert(Value::Null);
    fields
}

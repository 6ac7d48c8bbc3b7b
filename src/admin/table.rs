//! Every command.

use std::fmt::{self, Write};

use serde_json::{Value, json};

use super::Reach::{self, Anyone, Owner, Trusted};
use super::{Call, Command, connections, ensemble, exposition, listings, settings, statistics};

#[rustfmt::skip]
pub static COMMANDS: &[Command] = &[
    command(&["configuration", "conf", "config"], Anyone, settings::configuration).word("conf", settings::conf),
    command(&["connection_stat_reset", "crst"], Trusted, connections::reset).word("crst", connections::crst),
    command(&["connections", "cons"], Trusted, connections::connections).word("cons", connections::cons),
    command(&["dirs"], Anyone, statistics::directories).word("dirs", statistics::dirs),
    command(&["dump"], Trusted, listings::sessions).word("dump", listings::dump).long(),
    command(&["environment", "env", "envi"], Trusted, settings::environment).word("envi", settings::envi).always(),
    command(&["get_trace_mask", "gtmk"], Anyone, settings::trace_mask).word("gtmk", settings::gtmk).always(),
    command(&["hash"], Anyone, statistics::digests).word("hash", statistics::hash),
    command(&["initial_configuration", "icfg"], Trusted, settings::initial_configuration),
    command(&["is_read_only", "isro"], Anyone, statistics::is_read_only).word("isro", statistics::isro),
    command(&["last_snapshot", "lsnp"], Anyone, statistics::last_snapshot),
    command(&["leader", "lead"], Anyone, ensemble::leader),
    command(&["monitor", "mntr"], Anyone, exposition::monitor).word("mntr", exposition::mntr),
    command(&["observer_connection_stat_reset", "orst"], Trusted, ensemble::reset_observers),
    command(&["observers", "obsr"], Anyone, ensemble::observers),
    command(&["restore", "rest"], Owner, nothing),
    command(&["ruok"], Anyone, nothing).word("ruok", |_, out| out.write_str("imok")),
    command(&["server_stats", "srvr"], Anyone, statistics::server_stats).word("srvr", statistics::srvr),
    command(&["set_trace_mask", "stmk"], Trusted, settings::set_trace_mask).word("stmk", settings::stmk).always(),
    command(&["snapshot", "snap"], Owner, nothing),
    command(&["stat_reset", "srst"], Trusted, statistics::reset).word("srst", statistics::srst),
    command(&["stats", "stat"], Anyone, statistics::stats).word("stat", statistics::stat),
    command(&["system_properties", "sysp"], Trusted, settings::system_properties).always(),
    command(&["voting_view"], Anyone, ensemble::voting_view),
    command(&["watch_summary", "wchs"], Anyone, listings::watch_summary).word("wchs", listings::wchs).long(),
    command(&["watches", "wchc"], Trusted, listings::watches).word("wchc", listings::wchc).long(),
    command(&["watches_by_path", "wchp"], Trusted, listings::watches_by_path).word("wchp", listings::wchp).long(),
    command(&["zabstate"], Anyone, ensemble::zab_state).always(),
];

fn nothing(_: &Call) -> Value {
    json!({})
}

const fn command(
    names: &'static [&'static str],
    reach: Reach,
    json: fn(&Call) -> Value,
) -> Command {
    Command { names, reach, needs_service: true, is_long: false, json, word: None }
}

impl Command {
    const fn word(self, word: &'static str, write: fn(&Call, &mut String) -> fmt::Result) -> Self {
        Self { word: Some((word, write)), ..self }
    }

    const fn always(self) -> Self {
        Self { needs_service: false, ..self }
    }

    const fn long(self) -> Self {
        Self { is_long: true, ..self }
    }
}

#[test]
fn the_whitelist_knows_exactly_these_words() {
    let words = COMMANDS.iter().filter_map(|command| Some(command.word.as_ref()?.0));
    let mut words: Vec<_> = words.collect();
    words.sort_unstable();
    assert_eq!(words, crate::config::WORDS);
}

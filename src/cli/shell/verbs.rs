//! The table of commands.

use super::arguments::Arguments;
use super::console::Console;
use super::failure::Outcome;
use super::interpreter::Shell;
use super::{acl, membership, nodes, quota, subtree, watches};
use crate::admin::VERSION;
use crate::client::Session;

pub struct Verb {
    pub name: &'static str,
    pub syntax: &'static str,
    /// Follows the syntax in a complaint.
    pub help: &'static str,
    /// Those that end in `=` take a value.
    pub flags: &'static [&'static str],
    pub takes_one_flag: bool,
    /// A dash makes no flag.
    pub takes_any_words: bool,
    pub action: Action,
}

pub enum Action {
    /// Needs a session that is alive.
    Request(fn(&mut Job) -> Outcome),
    Local(fn(&mut Shell, &Arguments) -> Outcome),
}

/// One run of a command that talks to the server.
pub struct Job<'a> {
    pub session: &'a Session,
    pub console: &'a Console,
    pub arguments: &'a Arguments<'a>,
    pub has_made_ephemerals: &'a mut bool,
}

const fn request(
    name: &'static str,
    syntax: &'static str,
    flags: &'static [&'static str],
    run: fn(&mut Job) -> Outcome,
) -> Verb {
    let action = Action::Request(run);
    Verb { name, syntax, help: "", flags, takes_one_flag: false, takes_any_words: false, action }
}

const fn local(
    name: &'static str,
    syntax: &'static str,
    run: fn(&mut Shell, &Arguments) -> Outcome,
) -> Verb {
    let action = Action::Local(run);
    Verb {
        name,
        syntax,
        help: "",
        flags: &[],
        takes_one_flag: false,
        takes_any_words: true,
        action,
    }
}

const GET_HELP: &str = "
 -b   Output data in base64 format
 -s   Print znode stats additionally
 -w   Watch for changes on the znode
 -x   Output data in hexdump format
";
const SET_HELP: &str = "
 -b         Supply data in base64 format
 -s         Print znode stats additionally
 -v <arg>   Set with an expected version
";
const ADD_WATCH: &str = "[-m mode] path # optional mode is one of \
                         [PERSISTENT, PERSISTENT_RECURSIVE] - default is PERSISTENT_RECURSIVE";
const RECONFIG: &str = "[-s] [-v version] [[-file path] | \
                        [-members serverID=host:port1:port2;port3[,...]*]] | \
                        [-add serverId=host:port1:port2;port3[,...]]* [-remove serverId[,...]*]";

/// In the order of zkCli's usage message.
pub static VERBS: [Verb; 28] = [
    request("addWatch", ADD_WATCH, &["m="], watches::add),
    request("addauth", "scheme auth", &[], acl::add_auth),
    Verb { takes_any_words: true, ..request("close", "", &[], close) },
    request("config", "[-c] [-w] [-s]", &["c", "w", "s"], membership::show),
    local("connect", "host:port", Shell::reconnect),
    request(
        "create",
        "[-s] [-e] [-c] [-t ttl] path [data] [acl]",
        &["s", "e", "c", "t="],
        nodes::create,
    ),
    request("delete", "[-v version] path", &["v="], nodes::delete),
    request("deleteall", "path [-b batch size]", &["b="], subtree::delete),
    Verb {
        takes_one_flag: true,
        ..request("delquota", "[-n|-b|-N|-B] path", &["n", "b", "N", "B"], quota::delete)
    },
    Verb {
        help: GET_HELP,
        ..request("get", "[-s] [-w] [-b] [-x] path", &["s", "w", "b", "x"], nodes::get)
    },
    request("getAcl", "[-s] path", &["s"], acl::get),
    request("getAllChildrenNumber", "path", &[], nodes::count),
    request("getEphemerals", "path", &[], nodes::ephemerals),
    local("history", "", Shell::history),
    request("listquota", "path", &[], quota::list),
    request("ls", "[-s] [-w] [-R] path", &["s", "w", "R", "?"], nodes::list),
    local("printwatches", "on|off", Shell::print_watches),
    local("quit", "", Shell::quit),
    request(
        "reconfig",
        RECONFIG,
        &["s", "v=", "file=", "members=", "add=", "remove="],
        membership::change,
    ),
    local("redo", "cmdno", Shell::redo),
    request(
        "removewatches",
        "path [-c|-d|-a] [-l]",
        &["c", "d", "p", "r", "a", "l"],
        watches::remove,
    ),
    Verb {
        help: SET_HELP,
        ..request("set", "path data [-s] [-v version] [-b]", &["s", "v=", "b"], nodes::set)
    },
    request("setAcl", "[-s] [-v version] [-R] path acl", &["s", "v=", "R"], acl::set),
    Verb {
        takes_one_flag: true,
        ..request("setquota", "-n|-b|-N|-B val path", &["n=", "b=", "N=", "B="], quota::set)
    },
    request("stat", "[-w] path", &["w"], nodes::stat),
    request("sync", "path", &[], nodes::sync),
    Verb { takes_any_words: false, ..local("version", "", version) },
    Verb { takes_any_words: true, ..request("whoami", "", &[], acl::who_am_i) },
];

pub fn find(name: &str) -> Option<&'static Verb> {
    VERBS.iter().find(|verb| verb.name == name)
}

pub fn needs_server(name: &str) -> bool {
    find(name).is_some_and(|verb| matches!(verb.action, Action::Request(_)))
}

pub fn usage() -> String {
    let mut text =
        "ZooKeeper -server host:port -client-configuration properties-file cmd args".to_owned();
    text.extend(VERBS.iter().flat_map(|verb| ["\n\t", verb.name, " ", verb.syntax]));
    text
}

fn close(job: &mut Job) -> Outcome {
    // If no server heard it, the session expires instead.
    let _ = job.session.close().wait();
    Ok(())
}

fn version(shell: &mut Shell, arguments: &Arguments) -> Outcome {
    if !arguments.operands.is_empty() {
        return Err(arguments.usage());
    }
    shell.console.out(format_args!("ZooKeeper CLI version: {VERSION}"));
    Ok(())
}

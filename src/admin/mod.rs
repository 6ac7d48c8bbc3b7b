//! The four-letter words. Tools parse these by position and spelling, so both are ZooKeeper's.

use std::fmt::{self, Write};

use crate::auth::java_spelling;
use crate::config::{Endpoint, Member};
use crate::connection::Summary;
use crate::metrics::Traffic;
use crate::pipeline::Shared;
use crate::proto::Zxid;
use crate::storage::Directory;
use crate::zab::{Mode, Report};

/// Tools compare what stands before the first dash with ZooKeeper's versions.
pub const VERSION: &str =
    concat!("3.9.6-rookery-", env!("CARGO_PKG_VERSION"), ", built on ", env!("ROOKERY_BUILT_ON"));

/// The server at one moment.
pub struct View<'a> {
    pub shared: &'a Shared,
    pub directory: &'a Directory,
    pub report: Report,
    /// The plain client port and the secure one.
    pub ports: [Option<u16>; 2],
    pub connections: Vec<Summary>,
    /// That of connections which have closed.
    pub past_traffic: Traffic,
}

pub struct Command {
    word: &'static str,
    needs_service: bool,
    write: fn(&View, &mut String) -> fmt::Result,
}

const COMMANDS: &[Command] = &[
    Command { word: "ruok", needs_service: false, write: |_, out| out.write_str("imok") },
    Command { word: "isro", needs_service: false, write: is_read_only },
    Command { word: "envi", needs_service: false, write: environment },
    Command { word: "srvr", needs_service: true, write: |view, out| statistics(view, false, out) },
    Command { word: "stat", needs_service: true, write: |view, out| statistics(view, true, out) },
    Command { word: "conf", needs_service: true, write: configuration },
];

impl Command {
    pub fn find(word: &[u8]) -> Option<&'static Self> {
        COMMANDS.iter().find(|command| command.word.as_bytes() == word)
    }

    pub fn answer(&self, view: &View) -> String {
        if !view.shared.config.client.words.allows(self.word) {
            return format!("{} is not executed because it is not in the whitelist.\n", self.word);
        }
        if self.needs_service && view.report.mode.is_none() {
            return "This ZooKeeper instance is not currently serving requests\n".into();
        }
        let mut out = String::new();
        (self.write)(view, &mut out).expect("writing to a string cannot fail");
        out
    }
}

fn is_read_only(view: &View, out: &mut String) -> fmt::Result {
    out.write_str(
        view.report.mode.map_or("null", |mode| if mode == Mode::ReadOnly { "ro" } else { "rw" }),
    )
}

fn environment(_: &View, out: &mut String) -> fmt::Result {
    let system = rustix::system::uname();
    let home = std::env::var("HOME").unwrap_or_else(|_| "<NA>".into());
    writeln!(out, "Environment:\nzookeeper.version={VERSION}")?;
    writeln!(out, "host.name={}", system.nodename().to_string_lossy())?;
    writeln!(out, "os.name={}", system.sysname().to_string_lossy())?;
    writeln!(out, "os.arch={}", system.machine().to_string_lossy())?;
    writeln!(out, "os.version={}", system.release().to_string_lossy())?;
    writeln!(out, "user.name={}\nuser.home={}", crate::account::own_user(), home)?;
    writeln!(out, "user.dir={}", std::env::current_dir().unwrap_or_default().display())
}

fn statistics(view: &View, with_clients: bool, out: &mut String) -> fmt::Result {
    writeln!(out, "Zookeeper version: {VERSION}")?;
    if view.report.mode == Some(Mode::ReadOnly) {
        writeln!(out, "READ-ONLY mode; serving only read-only clients")?;
    }
    if with_clients {
        writeln!(out, "Clients:")?;
        for Summary { peer, queued, traffic } in &view.connections {
            let peer = Endpoint::new(java_spelling(peer.ip()), peer.port());
            writeln!(
                out,
                " /{peer}[1](queued={queued},recved={},sent={})",
                traffic.received, traffic.sent
            )?;
        }
        writeln!(out)?;
    }
    let mut traffic = view.past_traffic;
    view.connections.iter().for_each(|connection| traffic.add(&connection.traffic));
    let (least, mean, greatest) = traffic.latency_ms();
    writeln!(out, "Latency min/avg/max: {least}/{mean:.4}/{greatest}")?;
    writeln!(
        out,
        "Received: {}\nSent: {}\nConnections: {}",
        traffic.received,
        traffic.sent,
        view.connections.len()
    )?;
    writeln!(
        out,
        "Outstanding: {}",
        view.connections.iter().map(|connection| connection.queued).sum::<usize>()
    )?;
    let mode = match view.report.mode {
        Some(Mode::Leader) => "leader",
        Some(Mode::Follower) => "follower",
        Some(Mode::Observer) => "observer",
        Some(Mode::ReadOnly) => "read-only",
        Some(Mode::Standalone) | None => "standalone",
    };
    let database = &view.shared.state.read().database;
    // Tools read the epoch from a leader's zxid.
    let epoch = if view.report.mode == Some(Mode::Leader) { view.report.epoch } else { 0 };
    let zxid = database.last_zxid.max(Zxid::epoch_start(epoch));
    // ZooKeeper counts the root twice.
    writeln!(out, "Zxid: {zxid}\nMode: {mode}\nNode count: {}", database.tree.node_count() + 1)?;
    if view.report.mode == Some(Mode::Leader) {
        let sizes = view
            .report
            .proposal_sizes
            .0
            .map(|(last, least, greatest)| format!("{last}/{least}/{greatest}"));
        writeln!(out, "Proposal sizes last/min/max: {}", sizes.as_deref().unwrap_or("-1/-1/-1"))?;
    }
    Ok(())
}

fn configuration(view: &View, out: &mut String) -> fmt::Result {
    let config = &view.shared.config;
    let absolute = |path| std::path::absolute(path).unwrap_or_default();
    let [(data_dir, data_size), (log_dir, log_size)] = view.directory.sizes();
    let [plain, secure] = view.ports.map(|port| port.map_or(-1, i32::from));
    writeln!(out, "clientPort={plain}\nsecureClientPort={secure}")?;
    writeln!(out, "dataDir={}\ndataDirSize={data_size}", absolute(data_dir).display())?;
    writeln!(out, "dataLogDir={}\ndataLogSize={log_size}", absolute(log_dir).display())?;
    writeln!(out, "tickTime={}\nmaxClientCnxns={}", config.tick_ms, config.client.max_per_address)?;
    writeln!(out, "minSessionTimeout={}", config.client.min_session_timeout_ms)?;
    writeln!(out, "maxSessionTimeout={}", config.client.max_session_timeout_ms)?;
    writeln!(out, "clientPortListenBacklog={}", config.client.backlog.map_or(-1, i64::from))?;
    let (Some(ensemble), Some(members)) = (&config.ensemble, &view.report.members) else {
        return writeln!(out, "serverId=0");
    };
    let ticks = |ms: u64| ms / u64::from(config.tick_ms);
    let own = members.member(config.server_id).or(ensemble.membership.member(config.server_id));
    let ports = |endpoints: fn(&Member) -> Vec<Endpoint>| {
        own.map(endpoints)
            .iter()
            .flatten()
            .map(|endpoint| endpoint.port.to_string())
            .collect::<Vec<_>>()
            .join("|")
    };
    writeln!(out, "serverId={}", config.server_id)?;
    writeln!(
        out,
        "initLimit={}\nsyncLimit={}",
        ticks(ensemble.init_limit_ms),
        ticks(ensemble.sync_limit_ms)
    )?;
    writeln!(out, "electionAlg=3\nelectionPort={}", ports(Member::election_endpoints))?;
    writeln!(out, "quorumPort={}", ports(Member::quorum_endpoints))?;
    writeln!(out, "peerType={}", u8::from(view.report.mode == Some(Mode::Observer)))?;
    write!(out, "membership: \n{members}")
}

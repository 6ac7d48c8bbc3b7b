//! How the server is set up. No answer holds a secret.

use std::fmt::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use serde_json::{Value, json};

use super::{Call, VERSION};
use crate::config::{Effective, Endpoint, Member};
use crate::zab::Mode;

/// Kept for the tools that read and set it. `ROOKERY_LOG` is what chooses the log's detail.
static TRACE_MASK: AtomicI64 = AtomicI64::new(306);

fn absolute(path: &Path) -> PathBuf {
    std::path::absolute(path).unwrap_or_default()
}

pub fn configuration(call: &Call) -> Value {
    let config = &call.server.shared().config;
    let [(data_dir, _), (log_dir, _)] = call.server.directory().sizes();
    let shown = |path| if call.is_trusted { absolute(path) } else { PathBuf::new() };
    json!({
        "client_port": call.server.ports()[0].map_or(-1, i32::from),
        "data_dir": shown(data_dir).to_string_lossy(),
        "data_log_dir": shown(log_dir).to_string_lossy(),
        "tick_time": config.tick_ms,
        "max_client_cnxns": config.client.max_per_address,
        "min_session_timeout": config.client.min_session_timeout_ms,
        "max_session_timeout": config.client.max_session_timeout_ms,
        "server_id": config.ensemble.as_ref().map_or(0, |_| config.server_id),
        "client_port_listen_backlog": config.client.backlog.map_or(-1, i64::from),
    })
}

pub fn conf(call: &Call, out: &mut String) -> fmt::Result {
    let config = &call.server.shared().config;
    let [(data_dir, data_size), (log_dir, log_size)] = call.server.directory().sizes();
    let [plain, secure] = call.server.ports().map(|port| port.map_or(-1, i32::from));
    writeln!(out, "clientPort={plain}\nsecureClientPort={secure}")?;
    writeln!(out, "dataDir={}\ndataDirSize={data_size}", absolute(data_dir).display())?;
    writeln!(out, "dataLogDir={}\ndataLogSize={log_size}", absolute(log_dir).display())?;
    writeln!(out, "tickTime={}\nmaxClientCnxns={}", config.tick_ms, config.client.max_per_address)?;
    writeln!(out, "minSessionTimeout={}", config.client.min_session_timeout_ms)?;
    writeln!(out, "maxSessionTimeout={}", config.client.max_session_timeout_ms)?;
    writeln!(out, "clientPortListenBacklog={}", config.client.backlog.map_or(-1, i64::from))?;
    let (Some(ensemble), Some(members)) = (&config.ensemble, &call.report.members) else {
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
    writeln!(out, "peerType={}", u8::from(call.is(Mode::Observer)))?;
    write!(out, "membership: \n{members}")
}

fn surroundings() -> [(&'static str, String); 11] {
    let system = rustix::system::uname();
    [
        ("zookeeper.version", VERSION.into()),
        ("host.name", system.nodename().to_string_lossy().into()),
        // Tools look for these. This is what ZooKeeper gives for a property that is not set.
        ("java.version", "<NA>".into()),
        ("java.vendor", "<NA>".into()),
        ("java.home", "<NA>".into()),
        ("os.name", system.sysname().to_string_lossy().into()),
        ("os.arch", system.machine().to_string_lossy().into()),
        ("os.version", system.release().to_string_lossy().into()),
        ("user.name", crate::account::own_user().into()),
        ("user.home", std::env::var("HOME").unwrap_or_else(|_| "<NA>".into())),
        ("user.dir", absolute(Path::new(".")).to_string_lossy().into()),
    ]
}

pub fn environment(_: &Call) -> Value {
    surroundings().into_iter().collect()
}

pub fn envi(_: &Call, out: &mut String) -> fmt::Result {
    writeln!(out, "Environment:")?;
    surroundings().iter().try_for_each(|(name, value)| writeln!(out, "{name}={value}"))
}

fn given<'a>(call: &Call<'a>) -> impl Iterator<Item = &'a Effective> {
    call.server.settings().iter().filter(|setting| setting.origin.is_some())
}

pub fn system_properties(call: &Call) -> Value {
    let own = given(call).map(|setting| (setting.property_name(), setting.value.clone()));
    let system = surroundings().map(|(name, value)| (name.to_owned(), value));
    let mut properties: Value = own.chain(system).collect();
    properties.sort_all_objects();
    properties
}

pub fn initial_configuration(call: &Call) -> Value {
    let lines = given(call).map(|Effective { key, value, .. }| format!("{key}={value}\n"));
    json!({"initial_configuration": lines.collect::<String>()})
}

pub fn trace_mask(_: &Call) -> Value {
    json!({"tracemask": TRACE_MASK.load(Relaxed)})
}

pub fn gtmk(_: &Call, out: &mut String) -> fmt::Result {
    write!(out, "{}", TRACE_MASK.load(Relaxed))
}

pub fn set_trace_mask(call: &Call) -> Value {
    const NEED: &str = "setTraceMask requires long traceMask argument";
    match call.trace_mask.map(|text| text.parse().map_err(|_| text)) {
        Some(Ok(mask)) => TRACE_MASK.store(mask, Relaxed),
        Some(Err(text)) => return json!({"error": format!("{NEED}, got {text}")}),
        None => return json!({"error": NEED}),
    }
    trace_mask(call)
}

pub fn stmk(call: &Call, out: &mut String) -> fmt::Result {
    if call.trace_mask.is_none() {
        return writeln!(out, "stmk needs the mask after it, in eight bytes");
    }
    set_trace_mask(call);
    gtmk(call, out)
}

//! The short summaries of a server.

use std::fmt::{self, Write};

use serde_json::{Value, json};

use super::figures::mean_ms;
use super::{Call, VERSION, connections};
use crate::connection::Summary;
use crate::metrics::{self, Count, Run, Sample};
use crate::proto::Zxid;
use crate::proto::txn::DIGEST_VERSION;
use crate::zab::Mode;

impl Call<'_> {
    /// Tools read the epoch from a leader's zxid.
    pub fn zxid(&self) -> Zxid {
        let epoch = if self.is(Mode::Leader) { self.report.epoch } else { 0 };
        self.server.shared().state.read().database.last_zxid.max(Zxid::epoch_start(epoch))
    }

    /// ZooKeeper counts the root twice.
    pub fn node_count(&self) -> usize {
        self.server.shared().state.read().database.tree.node_count() + 1
    }
}

pub fn outstanding(connections: &[Summary]) -> usize {
    connections.iter().map(|connection| connection.queued).sum()
}

/// The last, least and greatest.
pub fn sizes(run: Run) -> [i64; 3] {
    [run.last, run.min, run.max].map(|size| if run.count == 0 { -1 } else { size as i64 })
}

pub fn srvr(call: &Call, out: &mut String) -> fmt::Result {
    write_summary(call, false, out)
}

pub fn stat(call: &Call, out: &mut String) -> fmt::Result {
    write_summary(call, true, out)
}

fn write_summary(call: &Call, with_clients: bool, out: &mut String) -> fmt::Result {
    let (open, zxid, nodes) = (call.server.connections(), call.zxid(), call.node_count());
    writeln!(out, "Zookeeper version: {VERSION}")?;
    if call.is(Mode::ReadOnly) {
        writeln!(out, "READ-ONLY mode; serving only read-only clients")?;
    }
    if with_clients {
        writeln!(out, "Clients:")?;
        connections::write_lines(&open, false, out)?;
    }
    let tally = metrics::collect();
    let latency = tally.latency();
    let (least, greatest) = (latency.min / 1000, latency.max / 1000);
    writeln!(out, "Latency min/avg/max: {least}/{:.4}/{greatest}", mean_ms(latency))?;
    writeln!(out, "Received: {}", tally.counted(Count::PacketsReceived))?;
    writeln!(out, "Sent: {}", tally.counted(Count::PacketsSent))?;
    writeln!(out, "Connections: {}\nOutstanding: {}", open.len(), outstanding(&open))?;
    writeln!(out, "Zxid: {zxid}\nMode: {}", call.mode_name().unwrap_or_default())?;
    writeln!(out, "Node count: {nodes}")?;
    if call.is(Mode::Leader) {
        let [last, least, greatest] = sizes(tally.summary(Sample::ProposalSize).all);
        writeln!(out, "Proposal sizes last/min/max: {last}/{least}/{greatest}")?;
    }
    Ok(())
}

pub fn server_stats(call: &Call) -> Value {
    let (open, zxid, nodes) = (call.server.connections(), call.zxid(), call.node_count());
    let [(_, data_size), (_, log_size)] = call.server.directory().sizes();
    let tally = metrics::collect();
    let buffers = |sample| {
        let [last, min, max] = sizes(tally.summary(sample).all);
        json!({"last_buffer_size": last, "min_buffer_size": min, "max_buffer_size": max})
    };
    let mut fields = json!({
        "version": VERSION,
        "read_only": call.is(Mode::ReadOnly),
        "server_stats": {
            "packets_sent": tally.counted(Count::PacketsSent),
            "packets_received": tally.counted(Count::PacketsReceived),
            "fsync_threshold_exceed_count": tally.counted(Count::SlowFsyncs),
            "client_response_stats": buffers(Sample::ResponseSize),
            "provider_null": false,
            "server_state": call.mode_name(),
            "outstanding_requests": outstanding(&open),
            "min_latency": tally.latency().min / 1000,
            "avg_latency": mean_ms(tally.latency()),
            "max_latency": tally.latency().max / 1000,
            "data_dir_size": data_size,
            "log_dir_size": log_size,
            "last_processed_zxid": zxid.0,
            "num_alive_client_connections": open.len(),
            "uptime": call.report.uptime / 1000,
            "auth_failed_count": tally.counted(Count::AuthFailures),
            "non_mtlsremote_conn_count": tally.counted(Count::PlainRemoteConnections),
            "non_mtlslocal_conn_count": tally.counted(Count::PlainLocalConnections),
        },
        "client_response": buffers(Sample::ResponseSize),
    });
    if call.is(Mode::Leader) {
        fields["proposal_stats"] = buffers(Sample::ProposalSize);
    }
    fields["node_count"] = json!(nodes);
    fields
}

pub fn stats(call: &Call) -> Value {
    let mut fields = server_stats(call);
    let shown = if call.is_trusted { call.server.connections() } else { Vec::new() };
    connections::add_lists(&shown, false, &mut fields);
    fields
}

pub fn reset(_: &Call) -> Value {
    metrics::reset();
    json!({})
}

pub fn srst(call: &Call, out: &mut String) -> fmt::Result {
    reset(call);
    writeln!(out, "Server stats reset.")
}

pub fn is_read_only(call: &Call) -> Value {
    json!({"read_only": call.is(Mode::ReadOnly)})
}

pub fn isro(call: &Call, out: &mut String) -> fmt::Result {
    let when_serving = if call.is(Mode::ReadOnly) { "ro" } else { "rw" };
    out.write_str(call.report.mode.map_or("null", |_| when_serving))
}

pub fn directories(call: &Call) -> Value {
    let [(_, data), (_, log)] = call.server.directory().sizes();
    json!({"datadir_size": data, "logdir_size": log})
}

pub fn dirs(call: &Call, out: &mut String) -> fmt::Result {
    let [(_, data), (_, log)] = call.server.directory().sizes();
    writeln!(out, "datadir_size: {data}\nlogdir_size: {log}")
}

pub fn digests(call: &Call) -> Value {
    let digests = call.server.shared().state.read().digests.clone();
    let entry = |&(zxid, digest): &(Zxid, i64)| json!({"zxid": zxid.0, "digest": digest, "digest_version": DIGEST_VERSION});
    json!({"digests": digests.iter().map(entry).collect::<Value>()})
}

pub fn hash(call: &Call, out: &mut String) -> fmt::Result {
    let digests = call.server.shared().state.read().digests.clone();
    digests.iter().try_for_each(|(zxid, digest)| writeln!(out, "{:x}: {digest}", zxid.0))
}

pub fn last_snapshot(call: &Call) -> Value {
    let newest = call.server.directory().snapshot_files().unwrap_or_default().pop();
    let written = newest.as_ref().and_then(|file| file.path.metadata().ok()?.modified().ok());
    let written = written.and_then(|time| jiff::Timestamp::try_from(time).ok());
    json!({
        "zxid": format!("{:x}", newest.map_or(Zxid::NONE, |file| file.zxid).0),
        "timestamp": written.map_or(-1, |time| time.as_second()),
    })
}

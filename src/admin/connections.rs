//! The clients' connections.

use std::fmt::{self, Write};
use std::net::SocketAddr;

use serde_json::{Value, json};

use super::{Call, process};
use crate::auth::java_spelling;
use crate::config::Endpoint;
use crate::connection::Summary;
use crate::proto::op;

pub fn address(peer: SocketAddr) -> Endpoint {
    Endpoint::new(java_spelling(peer.ip()), peer.port())
}

pub fn cons(call: &Call, out: &mut String) -> fmt::Result {
    write_lines(&call.server.connections(), true, out)
}

pub fn write_lines(connections: &[Summary], is_full: bool, out: &mut String) -> fmt::Result {
    for connection @ Summary { peer, queued, traffic, session, timeout_ms, .. } in connections {
        let (received, sent) = (traffic.received, traffic.sent);
        write!(out, " /{}[1](queued={queued},recved={received},sent={sent}", address(*peer))?;
        if is_full && *session != 0 {
            let (op, opened) = (op_name(traffic.last_op), process::wall_ms(connection.opened));
            write!(out, ",sid={session:#x},lop={op},est={opened},to={timeout_ms}")?;
            if let Some(xid) = traffic.last_xid {
                write!(out, ",lcxid={xid:#x}")?;
            }
            let [last, min, mean, max] = latencies(connection);
            write!(out, ",lzxid={},lresp={}", traffic.last_zxid, traffic.last_answered / 1000)?;
            write!(out, ",llat={last},minlat={min},avglat={mean},maxlat={max}")?;
        }
        writeln!(out, ")")?;
    }
    writeln!(out)
}

pub fn connections(call: &Call) -> Value {
    let mut fields = json!({});
    add_lists(&call.server.connections(), true, &mut fields);
    fields
}

pub fn add_lists(connections: &[Summary], is_full: bool, fields: &mut Value) {
    for (name, is_secure) in [("connections", false), ("secure_connections", true)] {
        let listed = connections.iter().filter(|connection| connection.is_secure == is_secure);
        fields[name] = listed.map(|connection| describe(connection, is_full)).collect();
    }
}

fn describe(connection: &Summary, is_full: bool) -> Value {
    let traffic = &connection.traffic;
    let mut fields = json!({
        "remote_socket_address": address(connection.peer).to_string(),
        "interest_ops": 1,
        "outstanding_requests": connection.queued,
        "packets_received": traffic.received,
        "packets_sent": traffic.sent,
    });
    if is_full {
        fields["session_id"] = json!(connection.session);
        fields["last_operation"] = json!(op_name(traffic.last_op));
        fields["established"] = json!(process::wall_ms(connection.opened));
        fields["session_timeout"] = json!(connection.timeout_ms);
        fields["last_cxid"] = json!(traffic.last_xid.unwrap_or(-1));
        fields["last_zxid"] = json!(traffic.last_zxid.0);
        fields["last_response_time"] = json!(traffic.last_answered / 1000);
        for (name, ms) in ["last", "min", "avg", "max"].into_iter().zip(latencies(connection)) {
            fields[format!("{name}_latency")] = json!(ms);
        }
    }
    fields
}

pub fn reset(call: &Call) -> Value {
    call.server.reset_connections();
    json!({})
}

pub fn crst(call: &Call, out: &mut String) -> fmt::Result {
    reset(call);
    writeln!(out, "Connection stats reset.")
}

/// The last, least, mean and greatest, in whole milliseconds.
fn latencies(connection: &Summary) -> [u64; 4] {
    let run = connection.traffic.latency;
    [run.last, run.min, run.mean() as u64, run.max].map(|micros| micros / 1000)
}

fn op_name(op: Option<i32>) -> &'static str {
    match op.unwrap_or(op::ERROR) {
        op::CREATE | op::CREATE2 | op::CREATE_CONTAINER | op::CREATE_TTL => "CREA",
        op::GET_CHILDREN | op::GET_CHILDREN2 => "GETC",
        op::CREATE_SESSION => "SESS",
        op::CLOSE_SESSION => "CLOS",
        op::PING => "PING",
        op::MULTI => "MULT",
        op::MULTI_READ => "MLTR",
        op::DELETE => "DELE",
        op::SET_DATA => "SETD",
        op::RECONFIG => "RECO",
        op::SET_ACL => "SETA",
        op::SYNC => "SYNC",
        op::EXISTS => "EXIS",
        op::GET_DATA => "GETD",
        op::SET_WATCHES => "SETW",
        op::SET_WATCHES2 => "STW2",
        op::ADD_WATCH => "ADDW",
        op::GET_ACL => "GETA",
        op::GET_ALL_CHILDREN_NUMBER => "GETACN",
        op::CHECK_WATCHES => "CHKW",
        op::REMOVE_WATCHES => "REMW",
        op::WHO_AM_I => "HOMI",
        op::GET_EPHEMERALS => "GETE",
        _ => "NA",
    }
}

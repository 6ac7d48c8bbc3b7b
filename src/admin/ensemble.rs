//! This server's place among the members.

use serde_json::{Value, json};

use super::{Call, connections, process};
use crate::config::{Endpoint, Member};
use crate::zab::{LearnerReport, Mode};

fn texts(endpoints: &[Endpoint]) -> Vec<String> {
    endpoints.iter().map(Endpoint::to_string).collect()
}

pub fn leader(call: &Call) -> Value {
    let Some(members) = &call.report.members else {
        return json!({"error": "server is not initialized"});
    };
    let line = call.report.leader.and_then(|leader| members.member(leader));
    let hosts = line.iter().flat_map(|line| &line.addresses).map(|address| &*address.host);
    json!({
        "is_leader": call.is(Mode::Leader),
        "leader_id": call.report.leader.unwrap_or(-1),
        "leader_ip": hosts.collect::<Vec<_>>().join("|"),
    })
}

pub fn voting_view(call: &Call) -> Value {
    let view = |(id, member): (i64, &Member)| {
        let view = json!({
            "server_addresses": texts(&member.quorum_endpoints()),
            "election_addresses": texts(&member.election_endpoints()),
            "client_address": member.client.as_ref().map(Endpoint::to_string).unwrap_or_default(),
            "learner_type": "participant",
        });
        (id.to_string(), view)
    };
    let members = call.report.members.iter().flat_map(|members| members.members());
    json!({"current_config": members.filter(|(_, it)| !it.observer).map(view).collect::<Value>()})
}

pub fn zab_state(call: &Call) -> Value {
    let Some(members) = call.report.members.as_ref().filter(|_| call.report.mode.is_some()) else {
        return json!({"voting": false, "zabstate": ""});
    };
    let (id, zxid) = (call.server.shared().config.server_id, call.zxid());
    let own = members.member(id);
    json!({
        "myid": id,
        "is_leader": call.is(Mode::Leader),
        "quorum_address": own.map(|own| addresses(&own.quorum_endpoints())),
        "election_address": own.map(|own| addresses(&own.election_endpoints())),
        "client_address": own.and_then(|own| own.client.as_ref()).map(Endpoint::to_string),
        "voting": members.is_voter(id),
        "last_zxid": zxid.to_string(),
        "zab_epoch": zxid.epoch(),
        "zab_counter": zxid.counter(),
        "zabstate": if call.is(Mode::ReadOnly) { "election" } else { "broadcast" },
    })
}

/// These are this server's own, so all count as reachable.
fn addresses(endpoints: &[Endpoint]) -> Value {
    let all = texts(endpoints);
    let each = |field: fn(&Endpoint) -> Value| endpoints.iter().map(field).collect::<Value>();
    json!({
        "empty": all.is_empty(),
        "all_addresses": all,
        "wildcard_addresses": each(|endpoint| json!(format!("0.0.0.0:{}", endpoint.port))),
        "all_ports": each(|endpoint| json!(endpoint.port)),
        "all_host_strings": each(|endpoint| json!(endpoint.host)),
        "reachable_address": all.first(),
        "all_reachable_addresses": all,
        "all_reachable_addresses_or_all": all,
        "reachable_or_one": all.first(),
        "one": all.first(),
    })
}

pub fn observers(call: &Call) -> Value {
    let describe = |observer: &LearnerReport| {
        let address = call.server.link_address(observer.link).map(connections::address);
        json!({
            "remote_socket_address": address.map(|address| format!("/{address}")),
            "sid": observer.id,
            "established": process::wall_ms(observer.connected),
            "queued_packets": observer.sent.packets_queued,
            "queued_packets_size": observer.sent.bytes_queued,
            "packets_received": observer.received,
            "packets_sent": observer.sent.packets,
            "requests": observer.requests,
            "last_zxid": observer.last_zxid.0,
        })
    };
    let synced = call.report.learners.iter().filter(|it| it.is_observer && it.is_up_to_date);
    let observers: Vec<_> = synced.map(describe).collect();
    json!({"synced_observers": observers.len(), "observers": observers})
}

pub fn reset_observers(call: &Call) -> Value {
    call.server.reset_observers();
    json!({})
}

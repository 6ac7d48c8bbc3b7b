//! The metrics as `mntr`, `monitor` and Prometheus show them.

use std::fmt::{self, Write};

use serde_json::{Value, json};

use super::figures::{self, Figure, QUANTILES, Reading};
use super::{Call, VERSION};
use crate::metrics::Unit;
use crate::zab::Mode;

/// What the JMX exporter calls some of them.
const JMX_NAMES: [(&str, &str); 10] = [
    ("quorum_size", "quorumsize"),
    ("num_alive_connections", "numaliveconnections"),
    ("outstanding_requests", "outstandingrequests"),
    ("min_latency", "minrequestlatency"),
    ("avg_latency", "avgrequestlatency"),
    ("max_latency", "maxrequestlatency"),
    ("packets_sent", "packetssent"),
    ("packets_received", "packetsreceived"),
    ("znode_count", "inmemorydatatree_nodecount"),
    ("watch_count", "inmemorydatatree_watchcount"),
];

fn scale(unit: Unit) -> u64 {
    if unit == Unit::Micros { 1000 } else { 1 }
}

/// Parsers of `mntr` take only word characters in a name.
fn as_word(key: &str) -> String {
    key.replace(|c: char| !c.is_ascii_alphanumeric(), "_")
}

fn as_label(key: &str) -> String {
    key.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n")
}

/// A figure's series in Prometheus's form.
fn series(figure: &Figure, escape: fn(&str) -> String) -> Vec<(String, f64)> {
    let key = figure.key.as_ref().map(|(label, key)| format!("{label}=\"{}\"", escape(key)));
    let named = |suffix: &str, quantile: Option<f64>| {
        let quantile = quantile.map(|at| format!("quantile=\"{at}\""));
        match key.iter().cloned().chain(quantile).collect::<Vec<_>>().join(",").as_str() {
            "" => format!("{}{suffix}", figure.name),
            labels => format!("{}{suffix}{{{labels}}}", figure.name),
        }
    };
    match figure.value {
        Reading::Counter(value) | Reading::Fraction(value) => vec![(named("", None), value)],
        Reading::Gauge(value) => vec![(named("", None), value as f64)],
        Reading::Summary { all, unit, is_detailed, quantiles } => {
            let shown: &[f64] = if is_detailed { &[0.5, 0.9, 0.99] } else { &[0.5] };
            let scaled = |value: u64| value as f64 / scale(unit) as f64;
            let quantiles =
                QUANTILES.into_iter().zip(quantiles).filter(|(at, _)| shown.contains(at));
            quantiles
                .map(|(at, value)| (named("", Some(at)), value.map_or(f64::NAN, scaled)))
                .chain([
                    (named("_count", None), all.count as f64),
                    (named("_sum", None), scaled(all.sum)),
                ])
                .collect()
        }
    }
}

/// A figure as ZooKeeper's default provider names it. Only means have fractions.
fn flattened(figure: &Figure) -> Vec<(String, Value)> {
    let key = figure.key.as_ref().map(|(_, key)| as_word(key) + "_").unwrap_or_default();
    let name = format!("{key}{}", figure.name);
    match figure.value {
        Reading::Counter(value) => vec![(name, json!(value as u64))],
        Reading::Gauge(value) => vec![(name, json!(value))],
        Reading::Fraction(value) => vec![(name, json!(value))],
        Reading::Summary { all, unit, is_detailed, quantiles: [p50, _, p95, p99, p999] } => {
            let whole = |value: u64| json!(value / scale(unit));
            let mean = json!((all.mean() / scale(unit) as f64 * 1e4).round() / 1e4);
            let (min, max, sum) = (whole(all.min), whole(all.max), whole(all.sum));
            let basic = [
                ("avg", mean),
                ("min", min),
                ("max", max),
                ("cnt", json!(all.count)),
                ("sum", sum),
            ];
            let upper = [("p50", p50), ("p95", p95), ("p99", p99), ("p999", p999)];
            let upper = upper.map(|(prefix, value)| (prefix, whole(value.unwrap_or(0))));
            let all = basic.into_iter().chain(upper.into_iter().filter(|_| is_detailed));
            all.map(|(prefix, value)| (format!("{prefix}_{name}"), value)).collect()
        }
    }
}

fn monitored(call: &Call) -> Vec<(String, Value)> {
    let mut values =
        vec![("version".into(), json!(VERSION)), ("server_state".into(), json!(call.mode_name()))];
    let peer_state = match call.report.mode {
        Some(Mode::Leader) => Some("leading - broadcast"),
        Some(Mode::Follower) => Some("following - broadcast"),
        Some(Mode::Observer) => Some("observing - broadcast"),
        Some(Mode::Standalone | Mode::ReadOnly) | None => None,
    };
    values.extend(peer_state.map(|state| ("peer_state".into(), json!(state))));
    let has_prometheus = call.server.shared().config.admin.metrics_listen.is_some();
    for figure in figures::read(call) {
        if has_prometheus {
            let as_json = |value: f64| if value.is_nan() { json!("NaN") } else { json!(value) };
            values
                .extend(series(&figure, as_word).into_iter().map(|(name, it)| (name, as_json(it))));
        } else {
            values.extend(flattened(&figure));
        }
    }
    values
}

pub fn monitor(call: &Call) -> Value {
    monitored(call).into_iter().collect()
}

pub fn mntr(call: &Call, out: &mut String) -> fmt::Result {
    monitored(call).iter().try_for_each(|(name, value)| match value.as_str() {
        Some(text) => writeln!(out, "zk_{name}\t{text}"),
        None => writeln!(out, "zk_{name}\t{value}"),
    })
}

pub fn prometheus(call: &Call) -> String {
    let prefix = &call.server.shared().config.admin.jmx_prefix;
    let mut lines = Vec::new();
    for family in figures::read(call).chunk_by(|a, b| a.name == b.name) {
        let Figure { name, value, .. } = family[0];
        let kind = match value {
            Reading::Counter(_) => "counter",
            Reading::Gauge(_) | Reading::Fraction(_) => "gauge",
            Reading::Summary { .. } => "summary",
        };
        let all: Vec<_> = family.iter().flat_map(|figure| series(figure, as_label)).collect();
        lines.push(format!("# TYPE {name} {kind}\n"));
        lines.extend(all.iter().map(|(series, value)| format!("{series} {value}\n")));
        let alias = JMX_NAMES.iter().find(|(own, _)| *own == name);
        if let Some((prefix, (_, alias))) = prefix.as_ref().zip(alias) {
            lines.push(format!("# TYPE {prefix}{alias} gauge\n{prefix}{alias} {}\n", all[0].1));
        }
    }
    lines.concat()
}

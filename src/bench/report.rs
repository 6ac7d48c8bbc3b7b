//! The figures of a run, as text or JSON.

use std::fmt;

use clap::ValueEnum;
use indicatif::HumanCount;
use serde::Serialize;

use super::load::Measurement;
use super::{Options, Workload};

#[derive(Debug, Serialize)]
pub(super) struct Report {
    workload: Workload,
    connections: u32,
    in_flight: u32,
    value_size: u32,
    nodes: u32,
    threads: u32,
    root: String,
    operations: u64,
    seconds: f64,
    /// Operations per second.
    rate: f64,
    latency_us: Latency,
}

#[derive(Debug, Serialize)]
struct Latency {
    p50: f64,
    p90: f64,
    p99: f64,
    p999: f64,
    max: f64,
}

impl Report {
    pub fn new(options: &Options, measurement: Measurement) -> Self {
        let Measurement { operations, duration, latency_ns } = measurement;
        let at = |quantile| latency_ns.value_at_quantile(quantile) as f64 / 1000.0;
        Self {
            workload: options.workload,
            connections: options.connections,
            in_flight: options.in_flight,
            value_size: options.value_size,
            nodes: options.node_count(),
            threads: options.threads.min(options.connections),
            root: options.root().to_owned(),
            operations,
            seconds: duration.as_secs_f64(),
            rate: operations as f64 / duration.as_secs_f64(),
            latency_us: Latency {
                p50: at(0.5),
                p90: at(0.9),
                p99: at(0.99),
                p999: at(0.999),
                max: at(1.0),
            },
        }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { connections, in_flight, value_size, seconds, .. } = self;
        let Latency { p50, p90, p99, p999, max } = self.latency_us;
        let workload = self.workload.to_possible_value().expect("no workload is hidden");
        let workload = workload.get_name();
        let nodes = HumanCount(self.nodes.into());
        let (rate, operations) = (HumanCount(self.rate as u64), HumanCount(self.operations));
        write!(
            f,
            "workload  {workload}, {connections} connections x {in_flight} in flight, \
             {nodes} nodes of {value_size} bytes\n\
             rate      {rate} per second ({operations} in {seconds:.2} s)\n\
             latency   p50 {p50:.0}, p90 {p90:.0}, p99 {p99:.0}, p99.9 {p999:.0}, max {max:.0} µs"
        )?;
        if self.workload == Workload::Fill {
            write!(f, "\nnodes     left under {}", self.root)?;
        }
        Ok(())
    }
}

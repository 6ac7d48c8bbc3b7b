//! Every metric's present value.

use std::collections::BTreeMap;

use super::statistics::{outstanding, sizes};
use super::{Call, process};
use crate::metrics::{self, Count, Family, Run, Sample, Summary, Tally, Unit};
use crate::zab::{LearnerReport, Mode};

/// All that any format shows.
pub const QUANTILES: [f64; 5] = [0.5, 0.9, 0.95, 0.99, 0.999];

pub struct Figure {
    pub name: &'static str,
    /// For a member of a family, its label and value.
    pub key: Option<(&'static str, String)>,
    pub value: Reading,
}

#[derive(Clone, Copy)]
pub enum Reading {
    Counter(f64),
    Gauge(i64),
    Fraction(f64),
    /// Only the median is known unless it is detailed.
    Summary {
        all: Run,
        unit: Unit,
        is_detailed: bool,
        quantiles: [Option<u64>; QUANTILES.len()],
    },
}

/// To four places, as ZooKeeper gives it.
pub fn mean_ms(micros: Run) -> f64 {
    (micros.mean() * 10.0).round() / 10_000.0
}

#[derive(Default)]
struct Figures(Vec<Figure>);

/// The members of a family are next to each other.
pub fn read(call: &Call) -> Vec<Figure> {
    let mut figures = Figures::default();
    figures.of_service(call);
    figures.of_ensemble(call);
    figures.of_process(call);
    if call.is_trusted {
        figures.of_quotas(call);
    }
    figures.of_tally(call, &metrics::collect());
    figures.0
}

impl Figures {
    fn add(&mut self, name: &'static str, value: Reading) {
        self.0.push(Figure { name, key: None, value });
    }

    fn gauge(&mut self, name: &'static str, value: impl TryInto<i64>) {
        self.add(name, Reading::Gauge(value.try_into().unwrap_or(i64::MAX)));
    }

    fn of_namespace(&mut self, name: &'static str, namespace: &[u8], value: Reading) {
        let key = Some(("key", String::from_utf8_lossy(namespace).into_owned()));
        self.0.push(Figure { name, key, value });
    }

    fn of_service(&mut self, call: &Call) {
        let open = call.server.connections();
        self.gauge("uptime", call.report.mode.map_or(0, |_| call.report.uptime / 1000));
        self.gauge("num_alive_connections", open.len());
        self.gauge("outstanding_requests", outstanding(&open));
        self.gauge("outstanding_tls_handshake", call.server.handshakes_under_way());
        self.add("connection_drop_probability", Reading::Fraction(call.report.drop_probability));
        self.gauge("local_sessions", call.report.local_sessions);
        self.gauge("znode_count", call.node_count());
        let state = call.server.shared().state.read();
        self.gauge("global_sessions", state.database.sessions.len());
        self.gauge("ephemerals_count", state.database.tree.ephemeral_count());
        self.gauge("approximate_data_size", state.database.tree.content_bytes());
        self.gauge("watch_count", state.watchers.lock().watches.count());
    }

    fn of_ensemble(&mut self, call: &Call) {
        let report = &call.report;
        self.gauge("rookery_serving", report.mode.is_some_and(|mode| mode != Mode::ReadOnly));
        self.gauge("rookery_leader", call.is(Mode::Leader));
        let Some(members) = &report.members else { return };
        let synced = |is_counted: &dyn Fn(&LearnerReport) -> bool| {
            report.learners.iter().filter(|it| it.is_up_to_date && is_counted(it)).count()
        };
        self.gauge("quorum_size", members.voters().count());
        self.gauge("rookery_zxid_headroom", report.zxid_headroom);
        let settings = call.server.shared().config.ensemble.as_ref();
        let has_masters = settings.is_some_and(|settings| settings.observer_master_port.is_some());
        if call.is(Mode::Leader) || (call.is(Mode::Follower) && has_masters) {
            self.gauge("synced_observers", synced(&|it| it.is_observer));
        }
        if let Some(source) = report.source.filter(|_| call.is(Mode::Observer)) {
            self.gauge("observer_master_id", source);
        }
        if call.is(Mode::Leader) {
            self.gauge("learners", report.learners.len());
            self.gauge("synced_followers", synced(&|it| !it.is_observer));
            let votes_not = |it: &LearnerReport| !it.is_observer && !members.is_voter(it.id);
            self.gauge("synced_non_voting_followers", synced(&votes_not));
            self.gauge("pending_syncs", report.pending_syncs);
            self.gauge("leader_uptime", report.uptime / 1000);
        }
    }

    fn of_process(&mut self, call: &Call) {
        let (open, most) = (process::open_descriptors(), process::max_descriptors());
        let space = call.server.directory().space();
        for (name, value) in [
            ("open_file_descriptor_count", open),
            ("max_file_descriptor_count", most),
            ("process_open_fds", open),
            ("process_max_fds", most),
            ("process_resident_memory_bytes", process::memory("VmRSS:")),
            ("process_virtual_memory_bytes", process::memory("VmSize:")),
            ("process_start_time_seconds", Some(process::wall_ms(0) / 1000)),
            ("rookery_disk_free_bytes", space.map(|(free, _)| free as i64)),
            ("rookery_disk_bytes", space.map(|(_, all)| all as i64)),
        ] {
            value.into_iter().for_each(|value| self.gauge(name, value));
        }
        if let Some(seconds) = process::cpu_seconds() {
            self.add("process_cpu_seconds_total", Reading::Counter(seconds));
        }
        for (port, expiry) in call.server.certificates() {
            let seconds = jiff::Timestamp::try_from(expiry).map_or(0, |time| time.as_second());
            let (name, key) = ("rookery_certificate_expiry_seconds", Some(("port", port.into())));
            self.0.push(Figure { name, key, value: Reading::Gauge(seconds) });
        }
    }

    fn of_quotas(&mut self, call: &Call) {
        const NAMES: [&str; 4] = [
            "quota_count_limit_per_namespace",
            "quota_bytes_limit_per_namespace",
            "quota_count_usage_per_namespace",
            "quota_bytes_usage_per_namespace",
        ];
        let mut sums = BTreeMap::<_, [Option<i64>; 4]>::new();
        for quota in call.server.shared().state.read().database.tree.quota_states() {
            let namespace = quota.path.split(|&byte| byte == b'/').nth(1).unwrap_or_default();
            let values = [quota.limit.count, quota.limit.bytes, quota.used.count, quota.used.bytes];
            for (sum, value) in sums.entry(namespace.to_vec()).or_default().iter_mut().zip(values) {
                *sum = if value < 0 { *sum } else { Some(value.saturating_add(sum.unwrap_or(0))) };
            }
        }
        for (index, name) in NAMES.into_iter().enumerate() {
            for (namespace, sums) in &sums {
                self.of_namespace(name, namespace, Reading::Gauge(sums[index].unwrap_or(-1)));
            }
        }
    }

    fn of_tally(&mut self, call: &Call, tally: &Tally) {
        self.add("avg_latency", Reading::Fraction(mean_ms(tally.latency())));
        self.gauge("min_latency", tally.latency().min / 1000);
        self.gauge("max_latency", tally.latency().max / 1000);
        for &count in Count::ALL {
            self.add(count.info(), Reading::Counter(tally.counted(count) as f64));
        }
        let commits = tally.summary(Sample::AgeAtQuorum).all.count;
        self.add("commit_count", Reading::Counter(commits as f64));
        for &sample in Sample::ALL {
            let ((name, unit, is_detailed), summary) = (sample.info(), tally.summary(sample));
            let size_names = match sample {
                Sample::ResponseSize => [
                    "last_client_response_size",
                    "min_client_response_size",
                    "max_client_response_size",
                ],
                Sample::ProposalSize if call.is(Mode::Leader) => {
                    ["last_proposal_size", "min_proposal_size", "max_proposal_size"]
                }
                Sample::ProposalSize => continue,
                _ => {
                    self.add(name, spread(summary, unit, is_detailed));
                    continue;
                }
            };
            size_names
                .into_iter()
                .zip(sizes(summary.all))
                .for_each(|(name, size)| self.gauge(name, size));
        }
        for &family in Family::ALL.iter().filter(|_| call.is_trusted) {
            for (namespace, summary) in tally.family(family) {
                let value = match family {
                    Family::QuotaExceeded => Reading::Counter(summary.all.count as f64),
                    Family::Reads | Family::Writes => spread(summary, Unit::Plain, false),
                };
                self.of_namespace(family.info(), namespace, value);
            }
        }
    }
}

fn spread(summary: &Summary, unit: Unit, is_detailed: bool) -> Reading {
    let quantiles =
        QUANTILES.map(|at| (is_detailed || at == 0.5).then(|| summary.quantile(at)).flatten());
    Reading::Summary { all: summary.all, unit, is_detailed, quantiles }
}

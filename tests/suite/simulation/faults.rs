//! What a seed chooses: the ensemble, its limits, and the faults.

use fastrand::Rng;
use rookery::config::{Compression, Config, EnsembleConfig, Membership, Purge};
use rookery::jute::Jute;
use rookery::zab::{Limits, Mode, Replica, ServerId};

use super::driver::Work;
use super::network::End;
use super::world::{Event, World};
use crate::support::disk::{HARMS, SimDisk};
use crate::support::ledger;

pub struct Plan {
    pub servers: Vec<Config>,
    pub limits: Limits,
    pub reconfigures: bool,
    pub wipes: bool,
    pub fault_gap_ms: u64,
    pub network_ms: u64,
    pub disk_ms: u64,
}

fn members(
    roles: impl IntoIterator<Item = (ServerId, bool)>,
    moved: u16,
    separator: &str,
) -> String {
    let line = |(id, votes): (ServerId, bool)| {
        let role = if votes { "participant" } else { "observer" };
        format!(
            "server.{id}=host{id}:{}:3888:{role};2181",
            if id == 1 { 2888 + moved } else { 2888 }
        )
    };
    roles.into_iter().map(line).collect::<Vec<_>>().join(separator)
}

impl Plan {
    pub fn new(rng: &mut Rng, is_standalone: bool) -> Self {
        let mut config = Config { tick_ms: 100, ..Config::default() };
        (config.client.min_session_timeout_ms, config.client.max_session_timeout_ms) = (200, 2000);
        config.access.skip_acl = true;
        let storage = &mut config.storage;
        (storage.data_dir, storage.log_dir) =
            ("/data".into(), if rng.bool() { "/log" } else { "/data" }.into());
        (storage.snap_count, storage.prealloc_bytes) = (rng.u64(20..400), 1024);
        storage.compression =
            if rng.usize(..10) == 0 { Compression::Snappy } else { Compression::None };
        storage.purge = if rng.bool() { Purge::WhenLarge } else { Purge::Never };

        let (voters, observers) =
            if is_standalone { (1, 0) } else { ([3, 3, 3, 4, 5][rng.usize(..5)], rng.i64(0..=2)) };
        let reconfigures = !is_standalone && rng.usize(..3) == 0;
        if !is_standalone {
            let text = members((0..voters + observers).map(|id| (id, id < voters)), 0, "\n");
            let local_sessions = rng.usize(..5) == 0;
            config.ensemble = Some(EnsembleConfig {
                reconfig: reconfigures,
                local_sessions,
                local_session_upgrade: local_sessions,
                read_only_mode: rng.bool(),
                observer_master_port: (rng.usize(..3) == 0).then_some(2191),
                ..EnsembleConfig::new(Membership::parse(text.as_bytes()).unwrap(), config.tick_ms)
            });
        }
        let mut size =
            |small: usize, large: usize| if rng.bool() { rng.usize(1..small) } else { large };
        let (window, log_diff) = (size(5000, 1 << 20), size(20_000, 1 << 20));
        let limits = Limits {
            window,
            log_diff,
            sync_chunk: size(2000, 1 << 16),
            learner_backlog: window + 2 * log_diff + size(20_000, 1 << 24),
            epoch_length: if size(2, 2) + size(2, 2) == 2 { 150 } else { u32::MAX },
            ..Limits::default()
        };
        Self {
            servers: (0..voters + observers)
                .map(|server_id| Config { server_id, ..config.clone() })
                .collect(),
            limits,
            reconfigures,
            wipes: !is_standalone && !reconfigures && rng.bool(),
            fault_gap_ms: rng.u64(100..900),
            network_ms: rng.u64(1..12),
            disk_ms: rng.u64(1..25),
        }
    }

    /// Three voters with ZooKeeper's defaults, but for frequent snapshots.
    pub fn plain(limits: Limits) -> Self {
        let mut config = Config { tick_ms: 100, ..ledger::config() };
        (config.client.min_session_timeout_ms, config.client.max_session_timeout_ms) = (200, 2000);
        config.storage.snap_count = 100;
        let voters = Membership::parse(members((0..3).map(|id| (id, true)), 0, "\n").as_bytes());
        config.ensemble = Some(EnsembleConfig::new(voters.unwrap(), config.tick_ms));
        Self {
            servers: (0..3).map(|server_id| Config { server_id, ..config.clone() }).collect(),
            limits,
            reconfigures: false,
            wipes: false,
            fault_gap_ms: 1,
            network_ms: 3,
            disk_ms: 5,
        }
    }

    /// Two to five voters. Each other server observes or is left out, and one may change its port.
    pub fn other_members(&self, rng: &mut Rng) -> String {
        let mut ids: Vec<_> = (0..self.servers.len() as ServerId).collect();
        rng.shuffle(&mut ids);
        let voters = rng.usize(2..=ids.len().min(5));
        ids.truncate(rng.usize(voters..=ids.len()));
        members(
            ids.into_iter().enumerate().map(|(place, id)| (id, place < voters)),
            rng.u16(..2),
            ",",
        )
    }
}

impl World {
    pub fn inject_fault(&mut self) {
        let count = self.nodes.len() as ServerId;
        let is_leader = |&id: &ServerId| {
            self.process(id).is_some_and(|process| process.replica.mode() == Some(Mode::Leader))
        };
        let leader = (0..count).find(is_leader);
        let victim = leader.filter(|_| self.rng.usize(..3) == 0).unwrap_or(self.rng.i64(0..count));
        let other = self.rng.i64(0..count);
        let fault = self.rng.usize(..22);
        tracing::info!("At {}, fault {fault} on {victim} and {other}", self.now);
        match fault {
            0..3 => self.crash(victim, None),
            3 => (0..count).for_each(|id| self.crash(id, Some(true))),
            4..7 => self.nodes[victim as usize].disk.fail_after(self.rng.usize(1..30)),
            7 => self.nodes[victim as usize].paused_until = self.now + self.rng.u64(..1500),
            8 => {
                self.network.blocked.extend((0..count).flat_map(|id| [(id, victim), (victim, id)]))
            }
            9 => self.network.blocked.extend(
                (0..count).map(|id| if other % 2 == 0 { (id, victim) } else { (victim, id) }),
            ),
            10 => self.network.blocked.extend([(victim, other), (other, victim)]),
            11 => self.network.blocked.clear(),
            12 | 13 => {
                let ends: Vec<End> = self
                    .network
                    .open
                    .keys()
                    .copied()
                    .filter(|end| end.server() == Some(victim))
                    .collect();
                if let Some(end) = self.rng.choice(ends) {
                    self.reset(end);
                }
            }
            14 => {
                self.nodes[victim as usize].clock_skew = self.rng.i64(-100_000..100_000);
                self.nodes[other as usize].disk.set_nearly_full(true);
            }
            15 => self.wipe(victim),
            16..19 => self.damage(victim),
            19 => self.nodes[victim as usize].disk_hangs_until = self.now + self.rng.u64(..2000),
            _ if self.process(victim).is_some() && self.pause_left(Some(victim)) == 0 => {
                self.turn(victim, Replica::begin_stop);
                self.later(victim, 0, Work::Stop(self.now + 500));
            }
            _ => {}
        }
        if (8..11).contains(&fault) {
            let duration = self.rng.u64(..3000);
            self.schedule(duration, Event::Heal);
        }
    }

    /// Harms any file of one server at a time, but not where the mark does not yet vouch for the log.
    fn damage(&mut self, victim: ServerId) {
        if !self.plan.wipes || self.with_history.len() < self.nodes.len() {
            return;
        }
        self.crash(victim, None);
        let disk = self.nodes[victim as usize].disk.clone();
        // A failure that was meant for the server must not strike the harm.
        disk.kill();
        let paths = disk.live_paths();
        let named = |name: &str| paths.iter().find(|path| path.ends_with(name));
        let text = |name| named(name).map(|path| disk.contents(path)).unwrap_or_default();
        let mark = text("rookery.mark");
        let Some(fields) = mark.get(8..56) else { return };
        let [log, offset, _, _, accepted, current] =
            std::array::from_fn(|n| i64::decode(&fields[8 * n..]).unwrap());
        let is_current = [("acceptedEpoch", accepted), ("currentEpoch", current)]
            .iter()
            .all(|(name, epoch)| text(name) == epoch.to_string().as_bytes());
        // The newest files are the ones that recovery needs.
        let needed: Vec<_> =
            paths.iter().rev().take(self.rng.usize(1..30)).chain(named("currentEpoch")).collect();
        let is_newest_log = self.rng.bool();
        let newest_log = named(&format!("log.{log:x}"));
        let path = newest_log.filter(|_| is_newest_log).unwrap_or(self.rng.choice(needed).unwrap());
        let span = if Some(path) == newest_log { offset as usize } else { disk.used(path) };
        let harm = self.rng.choice(HARMS).unwrap();
        if is_current && span > 0 {
            tracing::info!("At {}, {harm:?} {path:?} on server {victim}", self.now);
            self.judge.count("damage");
            self.with_history.remove(&victim);
            disk.harm(path, harm, self.rng.usize(..span));
        }
    }

    /// One server at a time, once all have some history on disk. Before that, an emptied server
    /// and one that never logged anything look just like a new ensemble.
    fn wipe(&mut self, victim: ServerId) {
        if self.plan.wipes && self.with_history.len() == self.nodes.len() {
            self.judge.count("wipe");
            self.with_history.remove(&victim);
            self.crash(victim, None);
            self.nodes[victim as usize].disk = SimDisk::default();
        }
    }
}

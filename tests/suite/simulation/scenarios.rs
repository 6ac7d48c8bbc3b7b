//! Faults that have cost ZooKeeper data, each aimed at its moment. The judge watches throughout.

use fastrand::Rng;
use rookery::proto::Zxid;
use rookery::zab::{Limits, Mode, ServerId};

use super::faults::Plan;
use super::world::{Event, World};
use crate::support::disk::Harm;

fn by_snap() -> Limits {
    Limits { window: 1, log_diff: 1, sync_chunk: 300, ..Limits::default() }
}

impl World {
    /// Three servers under load, with no fault but those that the test brings.
    fn calm(seed: u64, limits: Limits) -> Self {
        let mut world = Self::with(Plan::plain(limits), Rng::with_seed(seed), None);
        world.calm_from = 0;
        world.begin();
        world.run_until("service", |world| world.modes().all(|mode| mode.is_some()));
        world.write(5);
        world
    }

    fn write(&mut self, count: i32) {
        let goal = self.judge.newest_version() + count;
        self.run_until("writes", |world| {
            world.judge.newest_version() >= goal && world.leader().is_some()
        });
    }

    fn wait(&mut self, span: u64) {
        let end = self.now + span;
        self.run_until("time", |world| world.now >= end);
    }

    fn mode(&self, server: ServerId) -> Option<Mode> {
        self.modes().nth(server as usize).unwrap()
    }

    fn leader(&self) -> Option<ServerId> {
        (0..3).find(|&server| self.mode(server) == Some(Mode::Leader))
    }

    /// The leader, then the followers.
    fn roles(&self) -> [ServerId; 3] {
        [0, 1, 2].map(|step| (self.leader().unwrap() + step) % 3)
    }

    fn last_zxid(&self, server: ServerId) -> Zxid {
        self.process(server).unwrap().shared.state.read().database.last_zxid
    }

    fn take_down(&mut self, server: ServerId) {
        self.kept_down.insert(server);
        self.crash(server, Some(true));
    }

    fn bring_up(&mut self, server: ServerId) {
        self.kept_down.remove(&server);
        self.run_until("a start", |world| world.process(server).is_some());
    }

    fn lose_newest_log(&mut self, server: ServerId) {
        self.take_down(server);
        let disk = &self.nodes[server as usize].disk;
        let is_log = |path: &_| format!("{path:?}").contains("/log.");
        disk.harm(&disk.live_paths().into_iter().rfind(is_log).unwrap(), Harm::Remove, 0);
    }
}

#[test]
fn a_follower_that_dies_at_any_file_operation_of_a_sync_restarts_unaided_with_its_epochs_history() {
    for limits in [Limits::default(), by_snap()] {
        for steps in 1.. {
            let mut world = World::calm(steps, limits);
            let [leader, follower, _] = world.roles();
            world.take_down(follower);
            world.write(10);
            world.crash(leader, None);
            world.write(1);
            world.bring_up(follower);
            world.nodes[follower as usize].disk.fail_after(steps as usize);
            world.run_until("a death or a sync", |world| {
                world.process(follower).is_none() || world.mode(follower).is_some()
            });
            let has_survived = world.process(follower).is_some();
            assert!(!world.finish().contains_key("files set aside"));
            if has_survived {
                assert!(steps > 15);
                break;
            }
        }
    }
}

#[test]
fn what_a_new_leader_served_outlives_a_power_cut_and_that_leader() {
    for seed in 0..20 {
        let mut world =
            World::calm(seed, if seed % 2 == 0 { Limits::default() } else { by_snap() });
        let [leader, lagging, other] = world.roles();
        world.take_down(lagging);
        world.write(10);
        world.take_down(other);
        world.run_until("no leader", |world| world.leader().is_none());
        world.bring_up(lagging);
        world.run_until("a leader", |world| world.leader() == Some(leader));
        world.take_down(leader);
        world.crash(lagging, Some(true));
        // Only what the follower has on disk is left.
        world.nodes[other as usize].disk = Default::default();
        world.nodes[leader as usize].disk = Default::default();
        world.finish();
    }
}

#[test]
fn a_server_that_caught_up_leads_and_hands_on_a_history_without_a_hole() {
    for limits in [Limits::default(), by_snap()] {
        let mut world = World::calm(1, limits);
        let [leader, first, second] = world.roles();
        world.take_down(first);
        world.write(10);
        world.bring_up(first);
        world.run_until("a sync", |world| world.mode(first).is_some());
        world.take_down(second);
        world.write(10);
        world.take_down(leader);
        world.bring_up(second);
        world.write(5);
        assert_eq!(world.leader(), Some(first));
        world.finish();
    }
}

#[test]
fn a_damaged_member_does_not_help_a_lagging_one_to_lead() {
    let mut world = World::calm(2, Limits::default());
    let [leader, damaged, lagging] = world.roles();
    world.take_down(lagging);
    world.write(10);
    world.take_down(leader);
    world.lose_newest_log(damaged);
    [damaged, lagging].into_iter().for_each(|server| world.bring_up(server));
    world.wait(5000);
    assert_eq!(world.leader(), None);
    assert!(world.finish().contains_key("files set aside"));
}

#[test]
fn a_damaged_majority_waits_for_an_operator() {
    let mut world = World::calm(3, Limits::default());
    let [leader, follower, lagging] = world.roles();
    world.take_down(lagging);
    world.write(10);
    [leader, follower].into_iter().for_each(|server| world.lose_newest_log(server));
    (0..3).for_each(|server| world.bring_up(server));
    world.wait(10_000);
    assert!(world.modes().all(|mode| mode.is_none()));
}

#[test]
fn a_leader_whose_disk_hangs_gives_way() {
    let mut world = World::calm(4, Limits::default());
    let [leader, ..] = world.roles();
    let well_again = world.now + 5000;
    world.nodes[leader as usize].disk_hangs_until = well_again;
    world.run_until("another leader", |world| world.leader().is_some_and(|it| it != leader));
    world.write(10);
    assert!(world.now < well_again);
    world.finish();
}

#[test]
fn a_counter_that_runs_out_begins_a_new_epoch_and_ends_no_session() {
    let mut world = World::calm(5, Limits { epoch_length: 60, ..Limits::default() });
    let before = world.last_zxid(0).epoch();
    world.run_until("new epochs", |world| world.last_zxid(0).epoch() >= before + 3);
    let reached = world.finish();
    assert!(!reached.contains_key("expired session") && !reached.contains_key("kill"));
}

#[test]
fn members_that_start_together_need_no_timeout_to_begin_an_ensemble() {
    // In seed 9311 one settles on leading just as the two others start to abstain.
    for seed in 9000..9500 {
        let mut plan = Plan::plain(Limits::default());
        for config in &mut plan.servers {
            config.ensemble.as_mut().unwrap().init_limit_ms = 1 << 40;
        }
        let mut world = World::with(plan, Rng::with_seed(seed), None);
        world.calm_from = 0;
        for server in 0..3 {
            let delay = world.rng.u64(..1 + seed % [5, 10, 60][server as usize]);
            world.schedule(delay, Event::Start(server));
        }
        let what = format!("service with seed {seed}");
        world.run_until(&what, |world| world.modes().all(|mode| mode.is_some()));
    }
}

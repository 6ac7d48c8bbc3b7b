//! The event loop, which does for the simulated servers what the tokio drivers do for real ones.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::ControlFlow;
use std::sync::Arc;

use fastrand::Rng;
use rookery::connection::{Connection, Status};
use rookery::jute::Jute;
use rookery::pipeline::background::{Task, TaskResult};
use rookery::pipeline::sync::{Job, Synced};
use rookery::proto::Zxid;
use rookery::proto::frame::Frames;
use rookery::proto::quorum::{Packet, kind};
use rookery::zab::{Effect, LinkId, Mode, Now, Port, Replica, ServerId};

use super::client::{Client, TIMEOUT_MS};
use super::faults::Plan;
use super::judge::Judge;
use super::network::{End, Network, WireId};
use super::node::{Bug, Node, Process, Socket};

const FAULTS_END: u64 = 6000;
/// Once faults end, every server must serve and every client write within this time.
const RECOVERY_LIMIT: u64 = 20_000;
const CLIENTS: usize = 3;

pub enum Event {
    Deliver(WireId, usize),
    Act(usize),
    Fault,
    Heal,
    Start(ServerId),
    At { server: ServerId, boot: u64, work: Work },
}

pub enum Work {
    Timer(u64),
    TakeJobs,
    RunJobs(Vec<Job>),
    JobsDone(Synced),
    Step(Task),
    TaskDone(TaskResult),
    Flush(LinkId),
    Pump(u64),
    Dial { link: LinkId, to: ServerId, port: Port },
    DialVotes(ServerId),
}

pub struct World {
    pub now: u64,
    pub rng: Rng,
    pub plan: Plan,
    pub nodes: Vec<Node>,
    pub network: Network,
    pub judge: Judge,
    pub with_history: BTreeSet<ServerId>,
    clients: Vec<Client>,
    events: BTreeMap<(u64, u64), Event>,
    serial: u64,
    bug: Option<Bug>,
}

impl World {
    pub fn new(seed: u64, is_standalone: bool, bug: Option<Bug>) -> Self {
        let mut rng = Rng::with_seed(seed);
        let plan = Plan::new(&mut rng, is_standalone);
        Self {
            now: 0,
            rng,
            nodes: plan.servers.iter().cloned().map(Node::new).collect(),
            plan,
            network: Network::default(),
            judge: Judge::default(),
            with_history: BTreeSet::new(),
            clients: (0..CLIENTS).map(|_| Client::default()).collect(),
            events: BTreeMap::new(),
            serial: 0,
            bug,
        }
    }

    pub fn run(mut self) -> BTreeMap<&'static str, u64> {
        for id in 0..self.nodes.len() as ServerId {
            let delay = self.rng.u64(..300);
            self.schedule(delay, Event::Start(id));
        }
        (0..CLIENTS).for_each(|client| self.schedule(0, Event::Act(client)));
        self.schedule(200, Event::Fault);
        self.run_until("the end of the faults", |world| world.now >= FAULTS_END);

        self.network.blocked.clear();
        for node in &mut self.nodes {
            node.disk.heal();
        }
        let is_serving = |world: &Self| {
            world.modes().all(|mode| mode.is_some_and(|mode| mode != Mode::ReadOnly))
        };
        self.run_until("progress", |world| {
            is_serving(world)
                && world.clients.iter().all(|client| client.last_write_at > FAULTS_END)
        });

        // With no more writes, all servers must come to the same complete state.
        self.events.retain(|_, event| !matches!(event, Event::Act(_)));
        let quiet_from = self.now + 200;
        let last_zxid = |node: &Node| {
            node.process.as_ref().map(|process| process.shared.state.read().database.last_zxid)
        };
        let agree = |world: &Self| {
            world.nodes.iter().all(|node| last_zxid(node) == last_zxid(&world.nodes[0]))
        };
        self.run_until("agreement", |world| {
            world.now > quiet_from && is_serving(world) && agree(world)
        });
        for id in 0..self.nodes.len() as ServerId {
            self.judge
                .holds_everything(id, &self.process(id).unwrap().shared.state.read().database);
        }
        self.nodes.iter_mut().for_each(Node::stop);
        self.judge.reached
    }

    fn run_until(&mut self, what: &str, is_done: impl Fn(&Self) -> bool) {
        let limit = self.now + RECOVERY_LIMIT;
        while !is_done(self) {
            let ((time, _), event) = self.events.pop_first().unwrap();
            assert!(time < limit, "no {what} by {time}: {:?}", self.modes().collect::<Vec<_>>());
            self.now = time;
            self.handle(event);
        }
    }

    fn modes(&self) -> impl Iterator<Item = Option<Mode>> {
        self.nodes
            .iter()
            .map(|node| node.process.as_ref().and_then(|process| process.replica.mode()))
    }

    pub fn process(&self, server: ServerId) -> Option<&Process> {
        self.nodes[server as usize].process.as_ref()
    }

    fn running(&mut self, server: ServerId) -> &mut Process {
        self.nodes[server as usize].process.as_mut().unwrap()
    }

    pub fn schedule(&mut self, delay: u64, event: Event) {
        self.serial += 1;
        self.events.insert((self.now + delay, self.serial), event);
    }

    fn later(&mut self, server: ServerId, delay: u64, work: Work) {
        self.schedule(delay, Event::At { server, boot: self.nodes[server as usize].boot, work });
    }

    /// Mostly up to `usual`, and now and then, while faults last, far longer.
    fn delay(&mut self, usual: u64) -> u64 {
        if self.now < FAULTS_END && self.rng.usize(..200) == 0 {
            self.rng.u64(..400)
        } else {
            self.rng.u64(..=usual)
        }
    }

    fn pause_left(&self, server: Option<ServerId>) -> u64 {
        server.map_or(0, |server| self.nodes[server as usize].paused_until.saturating_sub(self.now))
    }

    fn clock(&self, server: ServerId) -> Now {
        Now {
            monotonic: self.now,
            wall: 1_000_000 + self.now as i64 + self.nodes[server as usize].clock_skew,
        }
    }

    fn handle(&mut self, event: Event) {
        match event {
            Event::Deliver(wire, side) => self.deliver(wire, side),
            Event::Act(client) => self.act(client),
            Event::Fault if self.now < FAULTS_END => {
                self.inject_fault();
                let gap = self.rng.u64(..self.plan.fault_gap_ms);
                self.schedule(gap, Event::Fault);
            }
            Event::Fault => {}
            Event::Heal => self.network.blocked.clear(),
            Event::Start(server) => self.start(server),
            Event::At { server, boot, .. } if boot != self.nodes[server as usize].boot => {}
            Event::At { server, .. } if self.pause_left(Some(server)) > 0 => {
                self.schedule(self.pause_left(Some(server)), event)
            }
            Event::At { server, work, .. } => self.work(server, work),
        }
    }

    fn start(&mut self, server: ServerId) {
        let _span = tracing::info_span!("", server, t = self.now).entered();
        let (now, rng) = (self.clock(server), self.rng.fork());
        let node = &mut self.nodes[server as usize];
        if self.now < FAULTS_END && self.rng.usize(..3) == 0 {
            node.disk.fail_after(self.rng.usize(1..120));
        }
        match node.start(self.plan.limits, now, rng, self.bug) {
            Ok(epoch) => {
                let shared = self.running(server).shared.clone();
                let database = &shared.state.read().database;
                self.judge.recovered(server, epoch, database.last_zxid);
                if self.nodes.len() == 1 {
                    self.judge.holds_everything(server, database);
                }
            }
            Err(error) => {
                assert!(node.disk.has_failed(), "server {server} cannot start: {error}");
                return self.die(server, None);
            }
        }
        self.turn(server, |_| {});
    }

    pub fn crash(&mut self, server: ServerId, loses_power: Option<bool>) {
        if self.process(server).is_some() {
            self.die(server, loses_power);
        }
    }

    fn die(&mut self, server: ServerId, loses_power: Option<bool>) {
        let node = &mut self.nodes[server as usize];
        node.stop();
        let loses_power = loses_power.unwrap_or(self.rng.bool());
        tracing::info!("At {}, server {server} dies; loses power: {loses_power}", self.now);
        if loses_power {
            node.disk.cut_power(&mut self.rng)
        } else {
            node.disk.kill()
        }
        self.judge.count(if loses_power { "power cut" } else { "kill" });
        for end in self
            .network
            .open
            .keys()
            .copied()
            .filter(|end| end.server() == Some(server))
            .collect::<Vec<_>>()
        {
            self.send(end, None);
        }
        let downtime = if self.rng.bool() { self.rng.u64(..100) } else { self.rng.u64(..2500) };
        self.schedule(downtime, Event::Start(server));
    }

    /// Drops what is in flight, and ends the stream at both ends.
    pub fn reset(&mut self, end: End) {
        let (id, _) = self.network.open[&end];
        for side in 0..2 {
            self.network.wires.get_mut(&id).unwrap().towards[side] = [None].into();
            let delay = self.delay(50);
            self.schedule(delay, Event::Deliver(id, side));
        }
    }

    fn send(&mut self, from: End, mut bytes: Option<Vec<u8>>) {
        let is_stream = !matches!(from, End::Votes { .. });
        if let Some(bytes) =
            bytes.as_mut().filter(|bytes| is_stream && bytes.len() > 1 && self.rng.usize(..4) == 0)
        {
            let head = bytes.drain(..self.rng.usize(1..bytes.len())).collect();
            self.send(from, Some(head));
        }
        if bytes.as_ref().is_none_or(|bytes| !bytes.is_empty())
            && let Some((wire, side)) = self.network.send(from, bytes)
        {
            let delay = self.delay(self.plan.network_ms);
            self.schedule(delay, Event::Deliver(wire, side));
        }
    }

    fn deliver(&mut self, id: WireId, side: usize) {
        let ends = self.network.wires[&id].ends;
        let end = ends[side];
        if self.network.open.get(&end) != Some(&(id, side)) {
            return;
        }
        if self.network.is_blocked(ends[1 - side].server(), end.server())
            || self.pause_left(end.server()) > 0
        {
            return self.schedule(100, Event::Deliver(id, side));
        }
        let Some(bytes) = self.network.wires.get_mut(&id).unwrap().towards[side].pop_front() else {
            return;
        };
        if bytes.is_none() {
            self.network.open.remove(&end);
        }
        match (end, bytes) {
            (End::Link(server, link), Some(bytes)) => {
                self.turn(server, |replica| replica.link_received(link, &bytes))
            }
            (End::Link(server, link), None) => {
                self.turn(server, |replica| replica.link_closed(link, "closed"))
            }
            (End::Votes { at, peer }, Some(bytes)) => {
                self.turn(at, |replica| replica.notified(peer, &bytes))
            }
            (End::Votes { at, peer }, None) => {
                self.turn(at, |replica| replica.election_link_down(peer))
            }
            (End::Connection(server, id), Some(bytes)) => {
                self.running(server).sockets.get_mut(&id).unwrap().input.extend_from_slice(&bytes);
                self.pump(server, id);
            }
            (End::Connection(server, id), None) => self.hang_up(server, id),
            (End::Client(client), Some(bytes)) => {
                let answer = self.clients[client].receive(&bytes, self.now, &mut self.judge);
                self.send(end, Some(answer));
            }
            (End::Client(_), None) => {}
        }
    }

    fn act(&mut self, index: usize) {
        let (end, has_faults) = (End::Client(index), self.now < FAULTS_END);
        let mut gap = self.rng.u64(1..80);
        let client = &mut self.clients[index];
        if !self.network.open.contains_key(&end) {
            self.connect(index);
        } else if self.now - client.heard > TIMEOUT_MS as u64 * 2 / 3
            || (has_faults && self.rng.usize(..40) == 0)
        {
            match self.rng.usize(..10) {
                0 if has_faults => gap = 2 * TIMEOUT_MS as u64,
                1 => client.abandon_session(),
                _ => {}
            }
            self.send(end, None);
        } else {
            let reconfigures = has_faults && self.plan.reconfigures && self.rng.usize(..15) == 0;
            let members = reconfigures.then(|| self.plan.other_members(&mut self.rng));
            let requests = client.act(&mut self.rng, &self.judge, members);
            self.send(end, Some(requests));
        }
        self.schedule(gap, Event::Act(index));
    }

    fn connect(&mut self, client: usize) {
        let server = self.rng.i64(0..self.nodes.len() as ServerId);
        let Some(process) = &mut self.nodes[server as usize].process else { return };
        self.serial += 1;
        let connection =
            Connection::new(self.serial, ([127, 0, 0, 1], 1).into(), process.shared.clone(), || {});
        process.sockets.insert(
            self.serial,
            Socket { connection, input: Default::default(), frames: Frames::default() },
        );
        self.network.connect([End::Client(client), End::Connection(server, self.serial)]);
        let handshake = self.clients[client].connect(self.now);
        self.send(End::Client(client), Some(handshake));
    }

    fn pump(&mut self, server: ServerId, id: u64) {
        let now = self.now;
        while let Some(socket) = self.running(server).sockets.get_mut(&id) {
            if socket.frames.is_empty() {
                socket.frames =
                    Frames::cut(&mut socket.input, 1 << 20).unwrap().unwrap_or_default();
            }
            let (connection, mut requests, mut output) =
                (socket.connection.clone(), Vec::new(), Vec::new());
            let took_any = connection.receive(&mut socket.frames, now, &mut requests);
            if !requests.is_empty() {
                self.turn(server, |replica| {
                    replica.submit(&(connection.clone() as Arc<_>), requests)
                });
            }
            let status = connection.take_output(&mut output);
            self.send(End::Connection(server, id), Some(output));
            if status == Status::Closed {
                self.hang_up(server, id);
            } else if !took_any {
                break;
            }
        }
    }

    fn hang_up(&mut self, server: ServerId, id: u64) {
        let socket = self.running(server).sockets.remove(&id).unwrap();
        self.turn(server, |replica| replica.detach(&*socket.connection, "closed"));
        self.send(End::Connection(server, id), None);
    }

    fn work(&mut self, server: ServerId, work: Work) {
        let (bug, slice) = (self.bug, self.rng.usize(1..1500));
        let process = self.running(server);
        match work {
            Work::Timer(armed) if armed == process.armed => {
                process.armed = u64::MAX;
                self.turn(server, |_| {});
            }
            Work::Timer(_) => {}
            Work::TakeJobs => self.take_jobs(server),
            Work::RunJobs(jobs) => {
                let rewinds = jobs.iter().any(|job| matches!(job, Job::Rewind(_)));
                let stored =
                    if slice < 300 { process.stage.storage.marker().store() } else { Ok(()) };
                match stored.and_then(|()| process.run_jobs(jobs, bug)) {
                    Ok(synced) => {
                        let news = [
                            (rewinds && synced.database.is_some(), "rewind"),
                            (synced.published, "snapshot"),
                        ];
                        news.into_iter()
                            .filter(|news| news.0)
                            .for_each(|(_, what)| self.judge.count(what));
                        let delay = self.delay(1);
                        self.later(server, delay, Work::JobsDone(synced));
                    }
                    Err(error) => {
                        assert!(
                            self.nodes[server as usize].disk.has_failed(),
                            "server {server} failed by itself: {error}"
                        );
                        self.judge.count("death in a disk operation");
                        self.die(server, None);
                    }
                }
            }
            Work::JobsDone(synced) => {
                self.turn(server, |replica| replica.disk_done(synced));
                self.take_jobs(server);
            }
            Work::Step(mut task) => {
                let next =
                    match task.step(&process.shared, process.stage.storage.directory(), slice) {
                        ControlFlow::Continue(()) => Work::Step(task),
                        ControlFlow::Break(result) => Work::TaskDone(result),
                    };
                let delay = self.delay(self.plan.disk_ms);
                self.later(server, delay, next);
            }
            Work::TaskDone(result) => {
                if matches!(result, TaskResult::History { txns: Some(_), .. }) {
                    self.judge.count("DIFF from the log");
                }
                self.turn(server, |replica| replica.task_done(result));
            }
            Work::Flush(link) if self.network.in_flight_from(End::Link(server, link)) > 8 => {
                self.later(server, 10, Work::Flush(link))
            }
            Work::Flush(link) => {
                let mut output = Vec::new();
                self.turn(server, |replica| replica.take_output(link, &mut output));
                if let Ok(Packet { kind: opening @ kind::DIFF..=kind::SNAP, .. }) =
                    Packet::decode(&output)
                {
                    self.judge.count(kind::sync_name(opening));
                }
                self.send(End::Link(server, link), Some(output));
            }
            Work::Pump(id) => self.pump(server, id),
            Work::Dial { link, to, port } => self.dial(server, link, to, port),
            Work::DialVotes(peer) => self.dial_votes(server, peer),
        }
    }

    fn take_jobs(&mut self, server: ServerId) {
        let mut jobs = Vec::new();
        self.running(server).replica.take_jobs(&mut jobs);
        if !jobs.is_empty() {
            let delay = self.delay(self.plan.disk_ms);
            self.later(server, delay, Work::RunJobs(jobs));
        }
    }

    fn is_reachable(&self, from: ServerId, to: ServerId) -> bool {
        self.network.can_dial(from, to)
            && self.process(to).is_some()
            && self.pause_left(Some(to)) == 0
    }

    fn dial(&mut self, server: ServerId, link: LinkId, to: ServerId, port: Port) {
        if !self.is_reachable(server, to) {
            return self.turn(server, |replica| replica.link_closed(link, "unreachable"));
        }
        if port == Port::ObserverMaster {
            self.judge.count("observer master");
        }
        let clock = self.clock(to);
        self.running(to).replica.set_time(clock);
        let accepted = self.running(to).replica.link_accepted(port);
        self.network.connect([End::Link(server, link), End::Link(to, accepted)]);
        self.turn(to, |_| {});
        self.turn(server, |replica| replica.link_opened(link));
    }

    fn dial_votes(&mut self, server: ServerId, peer: ServerId) {
        let ends = [End::Votes { at: server, peer }, End::Votes { at: peer, peer: server }];
        if self.network.open.contains_key(&ends[0]) {
            return;
        }
        if !self.is_reachable(server, peer) {
            return self.turn(server, |replica| replica.election_link_down(peer));
        }
        self.network.open.remove(&ends[1]);
        self.network.connect(ends);
        self.turn(peer, |replica| replica.election_link_up(server));
        self.turn(server, |replica| replica.election_link_up(peer));
    }

    fn turn(&mut self, server: ServerId, event: impl FnOnce(&mut Replica)) {
        let _span = tracing::info_span!("", server, t = self.now).entered();
        let (clock, mut effects, mut to_wake) = (self.clock(server), Vec::new(), Vec::new());
        let process = self.running(server);
        let before = process.replica.mode();
        process.replica.set_time(clock);
        event(&mut process.replica);
        process.replica.advance();
        process.replica.take_effects(&mut effects, &mut to_wake);
        let deadline = process.replica.deadline();
        if deadline < process.armed {
            process.armed = deadline;
            assert!(deadline > self.now, "server {server} would spin");
            self.later(server, deadline - self.now, Work::Timer(deadline));
        }
        self.inspect(server, before);
        for client in to_wake {
            self.later(server, 0, Work::Pump(client.id()));
        }
        for effect in effects {
            self.carry_out(server, effect);
        }
    }

    fn inspect(&mut self, server: ServerId, before: Option<Mode>) {
        let process = self.nodes[server as usize].process.as_ref().unwrap();
        assert_eq!(
            process.shared.digest_mismatches.get(),
            0,
            "server {server} has a digest mismatch"
        );
        let (mode, database) = (process.replica.mode(), &process.shared.state.read().database);
        match mode.filter(|_| mode != before) {
            Some(Mode::Leader) => {
                self.judge.leads(server, process.replica.report().epoch, database)
            }
            Some(Mode::Observer) => self.judge.count("observer"),
            Some(Mode::ReadOnly) => self.judge.count("read-only"),
            _ => {}
        }
        if mode.is_some_and(|mode| mode != Mode::ReadOnly) {
            self.judge.serves(server, database);
            if mode != before && database.last_zxid > Zxid::ZERO {
                self.with_history.insert(server);
            }
        }
    }

    fn carry_out(&mut self, server: ServerId, effect: Effect) {
        let network_delay = self.delay(self.plan.network_ms);
        match effect {
            Effect::WakeDisk => self.later(server, 0, Work::TakeJobs),
            Effect::WakeLink(link) => self.later(server, 0, Work::Flush(link)),
            Effect::Dial { link, server: to, addresses } => {
                let port = if addresses.iter().any(|address| address.port == 2191) {
                    Port::ObserverMaster
                } else {
                    Port::Quorum
                };
                self.later(server, network_delay, Work::Dial { link, to, port });
            }
            Effect::Close { link, unsent } => {
                self.send(End::Link(server, link), Some(unsent));
                self.send(End::Link(server, link), None);
            }
            Effect::Notify { server: peer, notification } => {
                match (End::Votes { at: server, peer }) {
                    end if self.network.open.contains_key(&end) => {
                        self.send(end, Some(notification))
                    }
                    _ => self.later(server, network_delay, Work::DialVotes(peer)),
                }
            }
            Effect::Members { .. } => {}
            Effect::Run(task) => self.later(server, 0, Work::Step(task)),
        }
    }
}

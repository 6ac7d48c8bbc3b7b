//! One run: the clock and its queue of events, the clients, and machines that start and die.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use rookery::connection::Connection;
use rookery::proto::frame::Frames;
use rookery::zab::{Mode, Now, ServerId};

use super::client::{Client, TIMEOUT_MS};
use super::driver::Work;
use super::faults::Plan;
use super::judge::Judge;
use super::network::{End, Network, WireId};
use super::node::{Bug, Node, Process, Socket};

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

pub struct World {
    pub now: u64,
    pub rng: Rng,
    pub plan: Plan,
    pub nodes: Vec<Node>,
    pub network: Network,
    pub judge: Judge,
    pub with_history: BTreeSet<ServerId>,
    /// Ends whose kernel knows that the other side has gone. A client that times out is not among
    /// them: its goodbye may come as late as any packet.
    pub hung_up: BTreeSet<End>,
    clients: Vec<Client>,
    events: BTreeMap<(u64, u64), Event>,
    serial: u64,
    pub bug: Option<Bug>,
    /// When random faults end.
    pub calm_from: u64,
    pub kept_down: BTreeSet<ServerId>,
}

impl World {
    pub fn new(seed: u64, is_standalone: bool, bug: Option<Bug>) -> Self {
        let mut rng = Rng::with_seed(seed);
        let plan = Plan::new(&mut rng, is_standalone);
        Self::with(plan, rng, bug)
    }

    pub fn with(plan: Plan, rng: Rng, bug: Option<Bug>) -> Self {
        Self {
            calm_from: 6000,
            kept_down: BTreeSet::new(),
            now: 0,
            rng,
            nodes: plan.servers.iter().cloned().map(Node::new).collect(),
            plan,
            network: Network::default(),
            judge: Judge::default(),
            with_history: BTreeSet::new(),
            hung_up: BTreeSet::new(),
            clients: (0..CLIENTS).map(|_| Client::default()).collect(),
            events: BTreeMap::new(),
            serial: 0,
            bug,
        }
    }

    fn has_faults(&self) -> bool {
        self.now < self.calm_from
    }

    pub fn run(mut self) -> BTreeMap<&'static str, u64> {
        self.begin();
        self.run_until("the end of the faults", |world| !world.has_faults());
        self.finish()
    }

    pub fn begin(&mut self) {
        for id in 0..self.nodes.len() as ServerId {
            let delay = self.rng.u64(..300);
            self.schedule(delay, Event::Start(id));
        }
        (0..CLIENTS).for_each(|client| self.schedule(0, Event::Act(client)));
        self.schedule(200, Event::Fault);
    }

    /// Heals all, and demands progress and one state that lacks nothing.
    pub fn finish(mut self) -> BTreeMap<&'static str, u64> {
        let healed = self.now;
        self.kept_down.clear();
        self.network.blocked.clear();
        for node in &mut self.nodes {
            node.disk.heal();
        }
        let is_serving = |world: &Self| {
            world.modes().all(|mode| mode.is_some_and(|mode| mode != Mode::ReadOnly))
        };
        self.run_until("progress", |world| {
            is_serving(world) && world.clients.iter().all(|client| client.last_write_at > healed)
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

    pub fn run_until(&mut self, what: &str, is_done: impl Fn(&Self) -> bool) {
        let limit = self.now + RECOVERY_LIMIT;
        while !is_done(self) {
            let ((time, _), event) = self.events.pop_first().unwrap();
            assert!(time < limit, "no {what} by {time}: {:?}", self.modes().collect::<Vec<_>>());
            self.now = time;
            self.handle(event);
        }
    }

    pub fn modes(&self) -> impl Iterator<Item = Option<Mode>> {
        self.nodes
            .iter()
            .map(|node| node.process.as_ref().and_then(|process| process.replica.mode()))
    }

    pub fn process(&self, server: ServerId) -> Option<&Process> {
        self.nodes[server as usize].process.as_ref()
    }

    pub fn running(&mut self, server: ServerId) -> &mut Process {
        self.nodes[server as usize].process.as_mut().unwrap()
    }

    pub fn schedule(&mut self, delay: u64, event: Event) {
        self.serial += 1;
        self.events.insert((self.now + delay, self.serial), event);
    }

    pub fn later(&mut self, server: ServerId, delay: u64, work: Work) {
        self.schedule(delay, Event::At { server, boot: self.nodes[server as usize].boot, work });
    }

    /// Mostly up to `usual`, and now and then, while faults last, far longer.
    pub fn delay(&mut self, usual: u64) -> u64 {
        if self.has_faults() && self.rng.usize(..200) == 0 {
            self.rng.u64(..400)
        } else {
            self.rng.u64(..=usual)
        }
    }

    pub fn pause_left(&self, server: Option<ServerId>) -> u64 {
        server.map_or(0, |server| self.nodes[server as usize].paused_until.saturating_sub(self.now))
    }

    pub fn clock(&self, server: ServerId) -> Now {
        Now {
            monotonic: self.now,
            wall: 1_000_000 + self.now as i64 + self.nodes[server as usize].clock_skew,
        }
    }

    fn handle(&mut self, event: Event) {
        match event {
            Event::Deliver(wire, side) => self.deliver(wire, side),
            Event::Act(client) => self.act(client),
            Event::Fault if self.has_faults() => {
                self.inject_fault();
                let gap = self.rng.u64(..self.plan.fault_gap_ms);
                self.schedule(gap, Event::Fault);
            }
            Event::Fault => {}
            Event::Heal => self.network.blocked.clear(),
            Event::Start(server) if self.kept_down.contains(&server) => self.schedule(20, event),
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
        let (has_faults, node) = (self.has_faults(), &mut self.nodes[server as usize]);
        if has_faults && self.rng.usize(..3) == 0 {
            node.disk.fail_after(self.rng.usize(1..120));
        }
        match node.start(self.plan.limits, now, rng, self.bug) {
            Ok(epochs) => {
                if epochs.has_lost_history {
                    self.judge.count("files set aside");
                }
                let shared = self.running(server).shared.clone();
                let database = &shared.state.read().database;
                self.judge.recovered(server, epochs.current, database.last_zxid);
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

    pub fn die(&mut self, server: ServerId, loses_power: Option<bool>) {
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
        self.hung_up.extend(self.network.wires[&id].ends);
        for side in 0..2 {
            self.network.wires.get_mut(&id).unwrap().towards[side] = [None].into();
            let delay = self.delay(50);
            self.schedule(delay, Event::Deliver(id, side));
        }
    }

    pub fn send(&mut self, from: End, mut bytes: Option<Vec<u8>>) {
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
        let (end, has_faults) = (End::Client(index), self.has_faults());
        let mut gap = self.rng.u64(1..80);
        let client = &mut self.clients[index];
        if !self.network.open.contains_key(&end) {
            self.connect(index);
        } else if self.now - client.heard > TIMEOUT_MS as u64 * 2 / 3
            || (has_faults && self.rng.usize(..40) == 0)
        {
            if self.now - client.heard <= TIMEOUT_MS as u64 * 2 / 3 {
                self.hung_up.extend(self.network.wires[&self.network.open[&end].0].ends);
            }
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
}

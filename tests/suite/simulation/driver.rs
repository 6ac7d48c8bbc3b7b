//! Does for a simulated server what the tokio drivers do for a real one.

use std::ops::ControlFlow;
use std::sync::Arc;

use rookery::connection::Status;
use rookery::jute::Jute;
use rookery::pipeline::background::{Task, TaskResult};
use rookery::pipeline::sync::{Job, Synced};
use rookery::proto::Zxid;
use rookery::proto::frame::Frames;
use rookery::proto::quorum::{Packet, kind};
use rookery::zab::{Effect, LinkId, Mode, Port, Replica, ServerId};

use super::network::End;
use super::world::World;

pub enum Work {
    Timer(u64),
    /// Ends the process once it has drained, or at this time.
    Stop(u64),
    TakeJobs,
    RunJobs(Vec<Job>),
    JobsDone(Synced),
    Step(Task),
    TaskDone(TaskResult),
    Flush(LinkId),
    Pump(u64),
    Dial {
        link: LinkId,
        to: ServerId,
        port: Port,
    },
    DialVotes(ServerId),
}

impl World {
    pub fn pump(&mut self, server: ServerId, id: u64) {
        let now = self.now;
        let has_hung_up = self.hung_up.contains(&End::Connection(server, id));
        while let Some(socket) = self.running(server).sockets.get_mut(&id) {
            if socket.frames.is_empty() {
                socket.frames =
                    Frames::cut(&mut socket.input, 1 << 20).unwrap().unwrap_or_default();
            }
            let (connection, mut requests, mut output) =
                (socket.connection.clone(), Vec::new(), Vec::new());
            let was_held = connection.status() == Status::Held;
            requests.extend(connection.resume(now, || has_hung_up));
            let is_released = was_held && connection.status() == Status::Open;
            let took_any = connection.receive(&mut socket.frames, now, &mut requests);
            if is_released {
                self.judge.count("held through an election");
            }
            if !requests.is_empty() {
                self.turn(server, |replica| {
                    replica.submit(&(connection.clone() as Arc<_>), requests)
                });
            }
            let status = connection.take_output(&mut output, now);
            self.send(End::Connection(server, id), Some(output));
            if status == Status::Closed {
                self.hang_up(server, id);
            } else if !took_any {
                break;
            }
        }
    }

    pub fn hang_up(&mut self, server: ServerId, id: u64) {
        let socket = self.running(server).sockets.remove(&id).unwrap();
        self.turn(server, |replica| replica.detach(&*socket.connection, "closed"));
        self.send(End::Connection(server, id), None);
    }

    pub fn work(&mut self, server: ServerId, work: Work) {
        let (bug, slice, now) = (self.bug, self.rng.usize(1..1500), self.now);
        let hang_left = self.nodes[server as usize].disk_hangs_until.saturating_sub(now);
        let process = self.running(server);
        match work {
            Work::RunJobs(_) | Work::Step(_) if hang_left > 0 => {
                self.judge.count("hung disk");
                self.later(server, hang_left, work)
            }
            Work::Timer(armed) if armed == process.armed => {
                process.armed = u64::MAX;
                self.turn(server, |_| {});
            }
            Work::Timer(_) => {}
            Work::Stop(limit) if !process.replica.is_drained() && now < limit => {
                self.later(server, 1, Work::Stop(limit))
            }
            Work::Stop(_) => self.hand_over(server),
            Work::TakeJobs => self.take_jobs(server),
            Work::RunJobs(jobs) => {
                let rewinds = jobs.iter().any(|job| matches!(job, Job::Rewind(_)));
                let stored =
                    if slice < 300 { process.stage.storage.marker().store() } else { Ok(()) };
                match stored.and_then(|()| process.run_jobs(jobs, bug)) {
                    Ok(synced) => {
                        let news = [
                            (rewinds && synced.database.is_some(), "rewind"),
                            (!synced.published.is_empty(), "snapshot"),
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
                let serves = process.replica.mode().is_some_and(|mode| mode != Mode::ReadOnly);
                let has_committed = process.shared.state.read().database.last_zxid > Zxid::ZERO;
                if serves && has_committed && synced.log_end.is_some() {
                    self.with_history.insert(server);
                }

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

    /// A server that has drained has answered every write that it took.
    fn hand_over(&mut self, server: ServerId) {
        let process = self.running(server);
        if process.replica.is_drained() && process.replica.mode() == Some(Mode::Leader) {
            let applied = process.shared.state.read().database.last_zxid;
            let mut proposed = process.replica.report().learners.into_iter().map(|it| it.last_zxid);
            assert!(proposed.all(|zxid| zxid <= applied), "a leader left a proposal uncommitted");
            self.judge.count("handover");
        }
        self.turn(server, Replica::stop);
        let sockets: Vec<_> = self.running(server).sockets.keys().copied().collect();
        sockets.into_iter().for_each(|id| self.pump(server, id));
        self.die(server, Some(false));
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

    pub fn turn(&mut self, server: ServerId, event: impl FnOnce(&mut Replica)) {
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
        assert!(
            process.shared.state.read().database.diverged_after.is_none(),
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

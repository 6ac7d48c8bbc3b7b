//! Runs commands, and holds what lasts between them: the session, the history and the status.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use tokio::runtime::Handle;

use super::arguments::Arguments;
use super::console::Console;
use super::failure::{Failure, Outcome};
use super::launch::Launch;
use super::verbs::{self, Action, Job};
use super::words;
use crate::client::{Dialler, Session, SessionOptions, State};

const UNKNOWN_COMMAND: u8 = 127;
const HISTORY_SHOWN: usize = 11;
/// How long the exit waits to close a session that would expire anyway.
const PARTING: Duration = Duration::from_secs(1);

pub struct Shell {
    pub console: Arc<Console>,
    pub has_quit: bool,
    runtime: Handle,
    dialler: Dialler,
    launch: Launch,
    session: Option<Session>,
    has_made_ephemerals: bool,
    history: Vec<String>,
    /// That of the last command.
    status: u8,
}

impl Shell {
    pub fn new(runtime: Handle, dialler: Dialler, launch: Launch, console: Arc<Console>) -> Self {
        Self {
            console,
            has_quit: false,
            runtime,
            dialler,
            launch,
            session: None,
            has_made_ephemerals: false,
            history: Vec::new(),
            status: 0,
        }
    }

    pub fn connect(&mut self, server: &str) -> anyhow::Result<()> {
        let target = server.parse()?;
        self.close();
        (self.launch.server, self.session, self.has_made_ephemerals) =
            (server.to_owned(), None, false);
        let console = self.console.clone();
        let options = SessionOptions {
            timeout: self.launch.timeout,
            accepts_read_only: self.launch.accepts_read_only,
            waits: self.launch.waits,
            listener: Box::new(move |event| console.event(event)),
        };
        let connecting = Session::connect(&self.dialler, target, options);
        self.session = Some(self.runtime.block_on(connecting)?);
        self.console.print_events();
        Ok(())
    }

    pub fn live_session(&self) -> Option<&Session> {
        self.session.as_ref().filter(|session| session.state().is_alive())
    }

    pub fn prompt(&self) -> String {
        let state = match self.session.as_ref().map(Session::state) {
            Some(State::Connected) => "CONNECTED",
            Some(State::ReadOnly) => "CONNECTEDREADONLY",
            Some(State::Disconnected) => "CONNECTING",
            Some(State::AuthFailed) => "AUTH_FAILED",
            Some(State::Expired | State::Closed) | None => "CLOSED",
        };
        format!("[zk: {}({state}) {}] ", self.launch.server, self.history.len())
    }

    pub fn run_line(&mut self, line: &str) {
        let words = words::split(line);
        if !words.is_empty() {
            self.history.push(line.to_owned());
            self.run_words(&words);
        }
    }

    /// There must be at least a verb.
    pub fn run_words(&mut self, words: &[String]) {
        match self.dispatch(&words[0], &words[1..]) {
            Ok(()) if self.has_quit => {}
            Ok(()) => self.status = 0,
            Err(Failure { message, status }) => {
                self.console.err(message);
                self.status = status;
            }
        }
        self.console.print_events();
    }

    fn dispatch(&mut self, name: &str, words: &[String]) -> Outcome {
        let Some(verb) = verbs::find(name) else {
            self.console.err(verbs::usage());
            let message = format!("Command not found: Command not found {name}");
            return Err(Failure { message, status: UNKNOWN_COMMAND });
        };
        let session = self.session.as_ref().filter(|session| session.state().is_alive());
        match (&verb.action, session) {
            (Action::Request(run), Some(session)) => run(&mut Job {
                session,
                console: &self.console,
                arguments: &Arguments::parse(verb, words)?,
                has_made_ephemerals: &mut self.has_made_ephemerals,
            }),
            (Action::Request(_), None) => {
                self.console.out("Not connected");
                Ok(())
            }
            (Action::Local(run), _) => {
                run(self, &Arguments::parse(verb, words)?)?;
                if self.session.is_some() && self.live_session().is_none() && !self.has_quit {
                    self.console.out("Not connected");
                }
                Ok(())
            }
        }
    }

    /// zkCli leaves its session to expire, and scripts may count on its ephemeral nodes until then.
    /// Any other session is closed, which spares the server and shows nowhere.
    pub fn finish(self) -> u8 {
        self.console.prints_events.store(false, Ordering::Relaxed);
        if let Some(session) = self.live_session().filter(|_| !self.has_made_ephemerals) {
            let _ = self
                .runtime
                .block_on(async { tokio::time::timeout(PARTING, session.close()).await });
        }
        self.status
    }

    fn close(&self) {
        if let Some(session) = self.live_session() {
            // If no server heard it, the session expires instead.
            let _ = session.close().wait();
        }
    }

    pub fn reconnect(&mut self, arguments: &Arguments) -> Outcome {
        let server =
            arguments.operands.first().map_or(self.launch.server.clone(), |&text| text.into());
        self.connect(&server).map_err(|error| Failure::new(format!("rookery: {error}")))
    }

    pub fn quit(&mut self, _: &Arguments) -> Outcome {
        self.close();
        self.has_quit = true;
        Ok(())
    }

    pub fn history(&mut self, _: &Arguments) -> Outcome {
        let first = self.history.len().saturating_sub(HISTORY_SHOWN);
        for (number, line) in self.history.iter().enumerate().skip(first) {
            if words::is_secret(line) {
                self.console.out(format_args!("{number} - {} (hidden)", words::split(line)[0]));
            } else {
                self.console.out(format_args!("{number} - {line}"));
            }
        }
        Ok(())
    }

    pub fn redo(&mut self, arguments: &Arguments) -> Outcome {
        let Some(number) = arguments.operands.first() else { return Ok(()) };
        let own = self.history.len().saturating_sub(1);
        let number = number.parse::<usize>().ok().filter(|&number| number < own);
        let line = &self.history[number.ok_or(Failure::new("Command index out of range"))?];
        let words = words::split(line);
        if words[0] == "redo" {
            return Err(Failure::new("No redoing redos"));
        }
        self.history[own] = line.clone();
        self.run_words(&words);
        Ok(())
    }

    pub fn print_watches(&mut self, arguments: &Arguments) -> Outcome {
        let switch = &self.console.prints_events;
        match arguments.operands.first() {
            Some(&word) => switch.store(word == "on", Ordering::Relaxed),
            None if switch.load(Ordering::Relaxed) => self.console.out("printwatches is on"),
            None => self.console.out("printwatches is off"),
        }
        Ok(())
    }
}

//! Output. Events print as they come, and before the result of any request that followed them.

use std::borrow::Cow;
use std::fmt::Display;
use std::io::{self, ErrorKind, IsTerminal, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::{Condvar, Mutex};
use rustyline::ExternalPrinter;

use super::render;
use crate::client::Event;

pub struct Console {
    out_is_terminal: bool,
    err_is_terminal: bool,
    pub prints_events: AtomicBool,
    /// The session's thread only adds to this, so a slow reader cannot make the session expire.
    events: Mutex<String>,
    event_came: Condvar,
    /// Prints around the line that is being typed.
    above_prompt: Mutex<Option<Box<dyn ExternalPrinter + Send>>>,
    first_error: Mutex<Option<io::Error>>,
}

impl Console {
    pub fn start() -> Arc<Self> {
        let console = Arc::new(Self {
            out_is_terminal: io::stdout().is_terminal(),
            err_is_terminal: io::stderr().is_terminal(),
            prints_events: AtomicBool::new(true),
            events: Mutex::default(),
            event_came: Condvar::new(),
            above_prompt: Mutex::default(),
            first_error: Mutex::default(),
        });
        let shared = console.clone();
        std::thread::spawn(move || shared.print_events_as_they_come());
        console
    }

    pub fn share_with_prompt(&self, printer: impl ExternalPrinter + Send + 'static) {
        *self.above_prompt.lock() = Some(Box::new(printer));
    }

    pub fn out(&self, line: impl Display) {
        self.write(&format!("{line}\n"));
    }

    /// Adds no line break.
    pub fn write(&self, text: &str) {
        let mut stdout = io::stdout().lock();
        let events = std::mem::take(&mut *self.events.lock());
        let written = [&events, text]
            .iter()
            .try_for_each(|text| stdout.write_all(shown(text, self.out_is_terminal).as_bytes()));
        // As in zkCli, the commands go on when the reader has left.
        if let Err(error) = written.and_then(|()| stdout.flush())
            && error.kind() != ErrorKind::BrokenPipe
        {
            self.first_error.lock().get_or_insert(error);
        }
    }

    pub fn err(&self, line: impl Display) {
        self.print_events();
        let line = format!("{line}\n");
        // There is nowhere left to report a failure.
        let _ = io::stderr().write_all(shown(&line, self.err_is_terminal).as_bytes());
    }

    pub fn event(&self, event: Event) {
        if self.prints_events.load(Ordering::Relaxed) {
            self.events.lock().extend(["\nWATCHER::\n\n", &render::event(event), "\n"]);
            self.event_came.notify_one();
        }
    }

    pub fn print_events(&self) {
        self.write("");
    }

    pub fn finish(&self) -> io::Result<()> {
        self.print_events();
        self.first_error.lock().take().map_or(Ok(()), Err)
    }

    fn print_events_as_they_come(&self) {
        loop {
            self.event_came.wait_while(&mut self.events.lock(), |events| events.is_empty());
            match &mut *self.above_prompt.lock() {
                Some(printer) => {
                    let events = std::mem::take(&mut *self.events.lock());
                    if !events.is_empty() {
                        // The prompt will find that the terminal is gone.
                        let _ = printer.print(shown(&events, true).into_owned());
                    }
                }
                None => self.print_events(),
            }
        }
    }
}

/// A terminal gets no control character but line breaks and tabs.
pub fn shown(text: &str, to_terminal: bool) -> Cow<'_, str> {
    let is_dangerous = |c: char| c.is_control() && !matches!(c, '\n' | '\t');
    if !to_terminal || !text.contains(is_dangerous) {
        return text.into();
    }
    let mut safe = String::with_capacity(text.len());
    for c in text.chars() {
        if is_dangerous(c) { safe.extend(c.escape_default()) } else { safe.push(c) }
    }
    safe.into()
}

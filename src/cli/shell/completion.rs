//! What the Tab key offers: verbs, and the paths of nodes.

use rustyline::completion::{Completer, Pair};
use rustyline::highlight::Highlighter;
use rustyline::hint::Hinter;
use rustyline::validate::Validator;
use rustyline::{Context, Helper};

use super::verbs::VERBS;
use super::words::{self, QUOTES};
use crate::client::{Session, State};

/// Has the session, if that is alive.
pub struct Completion(pub Option<Session>);

impl Completer for Completion {
    type Candidate = Pair;

    fn complete(
        &self,
        line: &str,
        at: usize,
        _: &Context,
    ) -> rustyline::Result<(usize, Vec<Pair>)> {
        let start = words::last_start(&line[..at]);
        let word = &line[start..at];
        let is_first = line[..start].trim().is_empty();
        Ok((start, if is_first { verbs(word) } else { self.paths(word).unwrap_or_default() }))
    }
}

fn verbs(start: &str) -> Vec<Pair> {
    let names = VERBS.iter().map(|verb| verb.name).filter(|name| name.starts_with(start));
    names.map(|name| Pair { display: name.into(), replacement: format!("{name} ") }).collect()
}

impl Completion {
    fn paths(&self, word: &str) -> Option<Vec<Pair>> {
        let session = self.0.as_ref().filter(|session| session.state() != State::Disconnected)?;
        let (parent, start) = word.trim_matches(QUOTES).rsplit_once('/')?;
        let listing = session.children(if parent.is_empty() { "/" } else { parent }, false);
        let (mut names, _) = listing.wait().ok()?;
        names.retain(|name| name.starts_with(start) && !name.contains(char::is_control));

        let has = |c| parent.contains(c) || names.iter().any(|name| name.contains(c));
        let opening = match (word.starts_with(QUOTES) || has(' '), has('"')) {
            (false, _) => "",
            (true, false) => "\"",
            (true, true) => "'",
        };
        let closing = if names.len() == 1 { opening } else { "" };
        let pair = |name| Pair {
            replacement: format!("{opening}{parent}/{name}{closing}"),
            display: name,
        };
        Some(names.into_iter().map(pair).collect())
    }
}

impl Helper for Completion {}
impl Highlighter for Completion {}
impl Validator for Completion {}

impl Hinter for Completion {
    type Hint = String;
}

//! A command's flags and operands. zkCli takes flags anywhere, run together, and with their values.

use std::str::FromStr;

use super::failure::{Failure, Outcome};
use super::verbs::Verb;
use crate::proto::client::ANY_VERSION;

pub struct Arguments<'a> {
    verb: &'static Verb,
    flags: Vec<(&'static str, &'a str)>,
    pub operands: Vec<&'a str>,
}

impl<'a> Arguments<'a> {
    /// `words` come after the verb.
    pub fn parse(verb: &'static Verb, words: &'a [String]) -> Outcome<Self> {
        let mut parsed = Self { verb, flags: Vec::new(), operands: Vec::new() };
        let mut words = words.iter().map(String::as_str).peekable();
        while let Some(word) = words.next() {
            if word == "--" {
                parsed.operands.extend(&mut words);
            } else if word.len() < 2 || !word.starts_with('-') || verb.takes_any_words {
                parsed.operands.push(word);
            } else if let Some(name) = parsed.read_flags(word)? {
                let value = words.next_if(|next| *next != "--" && !parsed.looks_like_flag(next));
                let missing = format!("Missing argument for option: {name}");
                parsed.add(name, value.ok_or_else(|| complaint("MissingArgument", &missing))?)?;
            }
        }
        Ok(parsed)
    }

    /// Returns the last flag in the word if its value must be the next word.
    fn read_flags(&mut self, word: &'a str) -> Outcome<Option<&'static str>> {
        let unknown = || complaint("UnrecognizedOption", &format!("Unrecognized option: {word}"));
        let mut rest = &word[1..];
        if let Some((name, value)) = rest.split_once('=') {
            let flag = self.find(name).filter(|&(name, has_value)| has_value && name.len() == 1);
            return self.add(flag.ok_or_else(unknown)?.0, value).map(|()| None);
        }
        while !rest.is_empty() {
            let whole = self.find(&word[1..]);
            let (name, has_value) =
                whole.or_else(|| self.find(rest.get(..1)?)).ok_or_else(unknown)?;
            rest = &rest[name.len()..];
            match (has_value, rest) {
                (true, "") => return Ok(Some(name)),
                (true, _) => self.add(name, std::mem::take(&mut rest))?,
                (false, _) => self.add(name, "")?,
            }
        }
        Ok(None)
    }

    /// A flag's name, and whether it takes a value.
    fn find(&self, name: &str) -> Option<(&'static str, bool)> {
        let mut flags =
            self.verb.flags.iter().map(|flag| (flag.trim_end_matches('='), flag.ends_with('=')));
        flags.find(|(known, _)| *known == name)
    }

    fn looks_like_flag(&self, word: &str) -> bool {
        let Some(name) = word.strip_prefix('-') else { return false };
        self.find(name).or_else(|| self.find(name.get(..1)?)).is_some()
    }

    fn add(&mut self, name: &'static str, value: &'a str) -> Outcome {
        if let Some((earlier, _)) = self.flags.first()
            && self.verb.takes_one_flag
            && *earlier != name
        {
            let text = format!(
                "The option '{name}' was specified but an option from this group has already \
                 been selected: '{earlier}'"
            );
            return Err(complaint("AlreadySelected", &text));
        }
        self.flags.push((name, value));
        Ok(())
    }

    pub fn has(&self, name: &str) -> bool {
        self.value(name).is_some()
    }

    pub fn value(&self, name: &str) -> Option<&'a str> {
        self.flags.iter().find(|(flag, _)| *flag == name).map(|&(_, value)| value)
    }

    pub fn number<T: FromStr>(&self, name: &str, kind: &str) -> Outcome<Option<T>> {
        let bad = |_| Failure::new(format!("-{name} argument must be {kind} value"));
        self.value(name).map(|text| text.parse().map_err(bad)).transpose()
    }

    pub fn version(&self) -> Outcome<i32> {
        Ok(self.number("v", "an int")?.unwrap_or(ANY_VERSION))
    }

    /// The first `N` operands, which must be there. Any others are left for the command.
    pub fn required<const N: usize>(&self) -> Outcome<[&'a str; N]> {
        self.operands.first_chunk().copied().ok_or_else(|| self.usage())
    }

    pub fn usage(&self) -> Failure {
        let Verb { name, syntax, help, .. } = self.verb;
        Failure::new(format!("{name} {syntax}{help}"))
    }
}

/// zkCli shows its parser's exception, and scripts may look for it.
pub fn complaint(exception: &str, text: &str) -> Failure {
    Failure::new(format!("org.apache.commons.cli.{exception}Exception: {text}"))
}

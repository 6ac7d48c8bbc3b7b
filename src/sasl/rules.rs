//! `auth_to_local`: rules that shorten a principal.
//!
//! Patterns run on `regex_lite`, whose `\w`, `\d` and `(?i)` are ASCII-only, as Java's are.

use nom::branch::alt;
use nom::bytes::complete::{tag, take_till};
use nom::character::complete::{anychar, char, usize};
use nom::combinator::opt;
use nom::sequence::{delimited, preceded, terminated};
use nom::{IResult, Parser};
use regex_lite::{Captures, Regex};

use super::SaslError;
use super::principal::Principal;

#[derive(Debug)]
pub struct Rules(Vec<Rule>);

#[derive(Debug)]
enum Rule {
    Default,
    /// `RULE:[components:format](filter)s/from/to/g`
    Custom {
        components: usize,
        format: String,
        filter: Option<Regex>,
        edit: Option<Edit>,
    },
}

#[derive(Debug)]
struct Edit {
    from: Regex,
    to: Vec<Piece>,
    everywhere: bool,
}

#[derive(Debug)]
enum Piece {
    Literal(char),
    Group(usize),
}

impl Rules {
    pub fn parse(text: &str) -> Result<Self, SaslError> {
        let mut rules = Vec::new();
        let mut rest = text.trim();
        while !rest.is_empty() {
            let (after, rule) = Rule::parse(rest).map_err(|cause| SaslError::Setting {
                key: "security.auth_to_local",
                cause: format!("the rule that starts {rest:?} {cause}"),
            })?;
            rules.push(rule);
            rest = after.trim_start();
        }
        Ok(Self(rules))
    }

    /// Nothing if no rule applies, or the first that does leaves a host or a realm in the name.
    pub fn short_name(&self, name: Principal, default_realm: &str) -> Option<String> {
        let Some(realm) = name.realm else { return Some(name.service.into()) };
        let fields: Vec<_> = [realm, name.service].into_iter().chain(name.host).collect();
        let mut short = None;
        for rule in &self.0 {
            short = match rule {
                Rule::Default => (realm == default_realm).then(|| name.service.to_owned()),
                Rule::Custom { components, .. } if *components != fields.len() - 1 => None,
                Rule::Custom { format, filter, edit, .. } => Some(fill(format, &fields)?)
                    .filter(|text| filter.as_ref().is_none_or(|filter| filter.is_match(text)))
                    .map(|text| edit.as_ref().map(|edit| edit.apply(&text)).unwrap_or(text)),
            };
            if short.is_some() {
                break;
            }
        }
        short.filter(|short| !short.contains(['/', '@']))
    }
}

impl Rule {
    fn parse(input: &str) -> Result<(&str, Self), String> {
        if let Some(rest) = input.strip_prefix("DEFAULT") {
            return Ok((rest, Self::Default));
        }
        let (rest, (components, format, filter, edit)) = (
            delimited(tag("RULE:["), usize, char(':')),
            through(']'),
            opt(preceded(char('('), through(')'))),
            opt(preceded(tag("s/"), (through('/'), through('/'), opt(char('g'))))),
        )
            .parse(input)
            .map_err(|_| "is neither DEFAULT nor RULE:[n:format](filter)s/from/to/g")?;
        let filter = filter.map(|filter| compile(&format!("^(?:{filter})$"))).transpose()?;
        let edit = edit.map(|(from, to, flag)| Edit::new(from, to, flag.is_some())).transpose()?;
        Ok((rest, Self::Custom { components, format: format.into(), filter, edit }))
    }
}

fn through<'a>(end: char) -> impl Parser<&'a str, Output = &'a str, Error = ()> {
    terminated(take_till(move |c| c == end), char(end))
}

fn compile(pattern: &str) -> Result<Regex, String> {
    Regex::new(pattern).map_err(|error| format!("has a pattern that cannot be used: {error}"))
}

/// Puts the realm for `$0` and the components for `$1` and `$2`.
fn fill(format: &str, fields: &[&str]) -> Option<String> {
    let mut parts = format.split('$');
    let mut text = parts.next()?.to_owned();
    for part in parts {
        let (rest, index) = usize::<_, ()>(part).ok()?;
        text += fields.get(index)?;
        text += rest;
    }
    Some(text)
}

impl Edit {
    fn new(from: &str, mut to: &str, everywhere: bool) -> Result<Self, String> {
        let mut edit = Self { from: compile(from)?, to: Vec::new(), everywhere };
        while !to.is_empty() {
            let (rest, piece) =
                edit.piece(to).map_err(|_| "has a $ in its replacement that names no group")?;
            edit.to.push(piece);
            to = rest;
        }
        Ok(edit)
    }

    /// Java's notation: `$1x` is group 1 and an x, and `$12` is group 12 only if there is one.
    fn piece<'a>(&self, input: &'a str) -> IResult<&'a str, Piece, ()> {
        let Some(reference) = input.strip_prefix('$') else {
            return alt((preceded(char('\\'), anychar), anychar)).map(Piece::Literal).parse(input);
        };
        let digits = reference.bytes().take_while(u8::is_ascii_digit).count();
        let numbered = (1..=digits).rev().find_map(|length| {
            let group = reference[..length].parse().ok()?;
            (group < self.from.captures_len()).then(|| (&reference[length..], Piece::Group(group)))
        });
        let named = |name| self.from.capture_names().position(|group| group == Some(name));
        match numbered {
            Some(parsed) => Ok(parsed),
            None => {
                preceded(char('{'), through('}')).map_opt(named).map(Piece::Group).parse(reference)
            }
        }
    }

    /// Not `Regex::replace_all`, which skips an empty match right after another match. Java does not.
    fn apply(&self, text: &str) -> String {
        let mut edited = String::new();
        let (mut copied, mut search) = (0, 0);
        while let Some(groups) = self.from.captures_at(text, search) {
            let found = groups.get(0).expect("group 0 is the match").range();
            edited += &text[copied..found.start];
            self.write_replacement(&groups, &mut edited);
            copied = found.end;
            search = match text[copied..].chars().next() {
                _ if !self.everywhere => break,
                _ if !found.is_empty() => copied,
                Some(next) => copied + next.len_utf8(),
                None => break,
            };
        }
        edited + &text[copied..]
    }

    fn write_replacement(&self, groups: &Captures, out: &mut String) {
        for piece in &self.to {
            match *piece {
                Piece::Literal(c) => out.push(c),
                Piece::Group(index) => out.extend(groups.get(index).map(|group| group.as_str())),
            }
        }
    }
}

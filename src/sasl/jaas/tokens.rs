//! Cuts a JAAS file into tokens where Java's `StreamTokenizer` would.

use nom::branch::alt;
use nom::bytes::complete::{tag, take_till, take_until, take_while_m_n, take_while1};
use nom::character::complete::{anychar, char, one_of, satisfy};
use nom::combinator::{not, opt, recognize, rest};
use nom::multi::{fold_many0, many0_count};
use nom::sequence::{preceded, terminated};
use nom::{IResult, Parser};

#[derive(PartialEq)]
pub enum Token {
    Text(String),
    Mark(char),
    End,
}

pub struct Tokens<'a> {
    rest: &'a str,
    rest_line: usize,
    previous_was_equals: bool,
    /// Where the last token began.
    pub line: usize,
}

impl<'a> Tokens<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { rest: text, rest_line: 1, previous_was_equals: false, line: 1 }
    }

    pub fn take(&mut self) -> Token {
        // Java takes a lone slash for a comment too, which silently cuts a bare path or principal
        // short. In a value it is left to be reported.
        let is_value = self.previous_was_equals;
        if let Ok((rest, _)) = gap(self.rest, !is_value) {
            self.advance_to(rest);
        }
        let Ok((rest, token)) = token(self.rest, is_value) else { return Token::End };
        self.line = self.rest_line;
        self.previous_was_equals = token == Token::Mark('=');
        self.advance_to(rest);
        token
    }

    fn advance_to(&mut self, rest: &'a str) {
        let passed = &self.rest[..self.rest.len() - rest.len()];
        self.rest_line += passed.matches(ends_line).count() - passed.matches("\r\n").count();
        self.rest = rest;
    }
}

fn ends_line(c: char) -> bool {
    matches!(c, '\n' | '\r')
}

fn gap(input: &str, lone_slash_comments: bool) -> IResult<&str, usize> {
    let block = (tag("/*"), alt((terminated(take_until("*/"), tag("*/")), rest)));
    let line = (tag(if lone_slash_comments { "/" } else { "//" }), take_till(ends_line));
    many0_count(alt((take_while1(|c| c <= ' '), recognize(block), recognize(line)))).parse(input)
}

fn token(input: &str, is_value: bool) -> IResult<&str, Token> {
    let word =
        take_while1(|c: char| c.is_ascii_alphanumeric() || "$_-*.".contains(c) || c > '\u{9f}');
    let cut_by_slash = (satisfy(|c| is_value && c == '/'), not(one_of("/*")));
    // Pasted from a web page, these would silently become part of a password.
    let word = preceded(not(one_of("“”„‘’")), word);
    let bare = terminated(word, not(cut_by_slash)).map(str::to_owned);
    alt((alt((quoted, bare)).map(Token::Text), anychar.map(Token::Mark))).parse(input)
}

/// The end of the line closes a quote too.
fn quoted(input: &str) -> IResult<&str, String> {
    let (input, quote) = one_of("\"'")(input)?;
    let plain = satisfy(|c| c != quote && !ends_line(c));
    let text =
        fold_many0(alt((preceded(char('\\'), escape), plain)), String::new, |mut text, c| {
            text.push(c);
            text
        });
    terminated(text, opt(char(quote))).parse(input)
}

fn escape(input: &str) -> IResult<&str, char> {
    let longest = if input.starts_with(['0', '1', '2', '3']) { 3 } else { 2 };
    let octal = take_while_m_n(1, longest, |c: char| c.is_digit(8))
        .map_res(|digits| u8::from_str_radix(digits, 8).map(char::from));
    let letter = anychar.map(|c| match c {
        'a' => '\x07',
        'b' => '\x08',
        'f' => '\x0c',
        'n' => '\n',
        'r' => '\r',
        't' => '\t',
        'v' => '\x0b',
        other => other,
    });
    alt((octal, letter)).parse(input)
}

//! The `key=value, key="value"` lists that DIGEST-MD5's messages are made of.

use nom::branch::alt;
use nom::bytes::complete::{is_a, is_not};
use nom::character::complete::{char, multispace0};
use nom::combinator::{all_consuming, opt, verify};
use nom::multi::{many0, separated_list0};
use nom::number::complete::u8 as byte;
use nom::sequence::{delimited, preceded, separated_pair};
use nom::{IResult, Parser};

use crate::sasl::SaslError;

/// RFC 2831's limit for the longest of the messages.
const MAX_MESSAGE: usize = 4096;

pub struct Directives<'a>(Vec<(&'a [u8], Vec<u8>)>);

impl<'a> Directives<'a> {
    pub fn parse(message: &'a [u8]) -> Result<Self, SaslError> {
        if message.len() > MAX_MESSAGE {
            return Err(SaslError::Protocol("too long for DIGEST-MD5"));
        }
        let gap = || is_a(", \t\r\n");
        all_consuming(delimited(opt(gap()), separated_list0(gap(), directive), opt(gap())))
            .parse(message)
            .map(|(_, list)| Self(list))
            .map_err(|_| SaslError::Protocol("not DIGEST-MD5; is the other side using Kerberos?"))
    }

    pub fn get(&self, key: &str) -> Result<Option<&[u8]>, SaslError> {
        let mut found = self.0.iter().filter(|(name, _)| name.eq_ignore_ascii_case(key.as_bytes()));
        match (found.next(), found.next()) {
            (first, None) => Ok(first.map(|(_, value)| &value[..])),
            _ => Err(SaslError::Protocol("a DIGEST-MD5 directive is repeated")),
        }
    }

    pub fn require(&self, key: &str) -> Result<&[u8], SaslError> {
        self.get(key)?.ok_or(SaslError::Protocol("a DIGEST-MD5 directive is missing"))
    }
}

fn directive(input: &[u8]) -> IResult<&[u8], (&[u8], Vec<u8>), ()> {
    let quoted_byte = alt((preceded(char('\\'), byte), verify(byte, |&b| b != b'"')));
    let quoted = delimited(char('"'), many0(quoted_byte), char('"'));
    let value = alt((quoted, is_not("\", \t\r\n").map(<[u8]>::to_vec)));
    separated_pair(is_not("=\", \t\r\n"), (multispace0, char('='), multispace0), value).parse(input)
}

pub fn quote(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""))
}

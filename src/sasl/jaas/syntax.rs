//! The grammar: `Name { module flag key=value ...; ... };`, any number of times.

use std::collections::BTreeMap;

use super::tokens::{Token, Tokens};
use crate::config::Secret;

const FLAGS: [&str; 4] = ["required", "requisite", "sufficient", "optional"];

/// It repeats nothing from the file: after a stray quote, any token may be part of a password.
#[derive(Debug)]
pub struct SyntaxError {
    pub line: usize,
    pub cause: &'static str,
}

#[derive(Debug)]
pub struct Module {
    pub class: String,
    pub line: usize,
    pub options: BTreeMap<String, Value>,
}

#[derive(Debug)]
pub struct Value {
    pub text: Secret,
    pub line: usize,
}

pub fn parse(text: &str) -> Result<BTreeMap<String, Vec<Module>>, SyntaxError> {
    let mut tokens = Tokens::new(text);
    let mut sections = BTreeMap::new();
    loop {
        let name = match tokens.take() {
            Token::End => return Ok(sections),
            Token::Text(name) => name,
            Token::Mark(_) => {
                return fail(&tokens, "expected a section's name (comments start with // or /*)");
            }
        };
        if sections.contains_key(&name) {
            return fail(&tokens, "an earlier section has the same name");
        }
        sections.insert(name, section(&mut tokens)?);
    }
}

fn section(tokens: &mut Tokens) -> Result<Vec<Module>, SyntaxError> {
    expect(tokens, '{', "expected { after the section's name")?;
    let mut modules = Vec::new();
    loop {
        match tokens.take() {
            Token::Text(class) => modules.push(module(tokens, class)?),
            Token::Mark('}') => break,
            _ => return fail(tokens, "expected a login module's class or }"),
        }
    }
    let line = tokens.line;
    expect(tokens, ';', "expected ; after }").map_err(|error| SyntaxError { line, ..error })?;
    Ok(modules)
}

fn module(tokens: &mut Tokens, class: String) -> Result<Module, SyntaxError> {
    let mut module = Module { class, line: tokens.line, options: BTreeMap::new() };
    if !matches!(tokens.take(), Token::Text(flag) if FLAGS.contains(&&*flag.to_lowercase())) {
        return fail(
            tokens,
            "expected required, requisite, sufficient or optional after a login module's class \
             (only a module's last option ends in ;)",
        );
    }
    loop {
        let key = match tokens.take() {
            Token::Text(key) => key,
            Token::Mark(';') => return Ok(module),
            _ => {
                return fail(
                    tokens,
                    "expected an option or ; (values with punctuation need quotes)",
                );
            }
        };
        expect(
            tokens,
            '=',
            "expected = after an option's name (names with punctuation need quotes)",
        )?;
        let Token::Text(text) = tokens.take() else {
            return fail(tokens, "expected a value (values with punctuation need quotes)");
        };
        module.options.insert(key, Value { text: Secret::new(text), line: tokens.line });
    }
}

fn expect(tokens: &mut Tokens, mark: char, cause: &'static str) -> Result<(), SyntaxError> {
    if tokens.take() == Token::Mark(mark) { Ok(()) } else { fail(tokens, cause) }
}

fn fail<T>(tokens: &Tokens, cause: &'static str) -> Result<T, SyntaxError> {
    Err(SyntaxError { line: tokens.line, cause })
}

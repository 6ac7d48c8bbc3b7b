//! The commands about identities and access.

use super::console::Console;
use super::failure::Outcome;
use super::subtree::Subtree;
use super::verbs::Job;
use crate::client::{Acl, Pending};
use crate::proto::perm;

/// Reads `scheme:id:letters,...`. As in zkCli, what is wrong gets a line and is left out.
pub fn parse(console: &Console, text: &str) -> Vec<Acl> {
    let bit = |letter| {
        let known = perm::LETTERS.iter().find(|(known, _)| *known == letter);
        if known.is_none() {
            console.err(format_args!("Unknown perm type: {letter}"));
        }
        known.map_or(0, |&(_, bit)| bit)
    };
    let entry = |text: &str| {
        let (scheme, rest) = text.split_once(':')?;
        let (id, letters) = rest.rsplit_once(':')?;
        let perms = letters.chars().fold(0, |perms, letter| perms | bit(letter));
        Some(Acl { scheme: scheme.into(), id: id.into(), perms })
    };
    let entry_or_complaint = |text| {
        entry(text).or_else(|| {
            console.err(format_args!("{text} does not have the form scheme:id:perm"));
            None
        })
    };
    text.trim_end_matches(',').split(',').filter_map(entry_or_complaint).collect()
}

pub fn get(job: &mut Job) -> Outcome {
    let [path] = job.arguments.required()?;
    let (entries, stat) = job.session.get_acl(path).wait()?;
    for Acl { scheme, id, perms } in entries {
        let letters = perm::letters(perms);
        job.console.out(format_args!("'{},'{}\n: {letters}", escaped(&scheme), escaped(&id)));
    }
    job.print_stat_if_asked(&stat);
    Ok(())
}

/// As Jute's text form has it.
fn escaped(text: &str) -> String {
    let piece = |c| match c {
        '\0' | '\n' | '\r' | ',' | '}' | '%' => format!("%{:02X}", u32::from(c)),
        _ => c.to_string(),
    };
    text.chars().map(piece).collect()
}

pub fn set(job: &mut Job) -> Outcome {
    let [path, text] = job.arguments.required()?;
    let (acl, version) = (parse(job.console, text), job.arguments.version()?);
    let set = |path: &str| job.session.set_acl(path, &acl, version);
    if !job.arguments.has("R") {
        job.print_stat_if_asked(&set(path).wait()?);
        return Ok(());
    }
    let mut changes = Vec::new();
    let tree = Subtree::read(job.session, path, false, |path| changes.push(Some(set(path))))?;
    Ok(tree.visit(|place, _| {
        if let Some(Err(error)) = changes[place].take().map(Pending::wait) {
            job.console.write(&error.to_string());
        }
    })?)
}

pub fn add_auth(job: &mut Job) -> Outcome {
    let [scheme] = job.arguments.required()?;
    let credential = job.arguments.operands.get(1).map(|text| text.as_bytes());
    // A refusal shows as an event. After a lost connection, the next one is told.
    let _ = job.session.add_auth(scheme, credential).wait();
    Ok(())
}

pub fn who_am_i(job: &mut Job) -> Outcome {
    let identities = job.session.who_am_i().wait()?;
    job.console.out("Auth scheme: User");
    for (scheme, user) in identities {
        job.console.out(format_args!("{scheme}: {user}"));
    }
    Ok(())
}

//! The commands about quotas, which are nodes under `/zookeeper/quota`.

use super::arguments::complaint;
use super::failure::{Failure, Outcome, if_present};
use super::subtree::Subtree;
use super::verbs::Job;
use crate::client::{Acl, Error, NewNode, Session};
use crate::proto::client::{ANY_VERSION, CreateMode, Lifetime};
use crate::proto::{ErrorCode, path};
use crate::tree::{Figures, QUOTA_LIMITS, QUOTA_STATS};

const UNSET: i64 = -1;

/// Each flag, the limit that it names, and the usage that this limits.
const LIMITS: [(&str, &str, &str); 4] = [
    ("n", "count", "count"),
    ("b", "bytes", "bytes"),
    ("N", "countHardLimit", "count"),
    ("B", "byteHardLimit", "bytes"),
];

/// The nodes that hold the quota on a path.
struct Nodes {
    directory: String,
    limits: String,
    usage: String,
}

impl Nodes {
    fn of(target: &str) -> Self {
        let directory = format!("{}{target}", String::from_utf8_lossy(path::QUOTA));
        let child = |name| format!("{directory}/{}", String::from_utf8_lossy(name));
        Self { limits: child(QUOTA_LIMITS), usage: child(QUOTA_STATS), directory }
    }
}

fn figures(session: &Session, path: &str) -> Result<Figures, Error> {
    Ok(Figures::parse(session.get_data(path, false).wait()?.data.as_deref()))
}

fn exists(session: &Session, path: &str) -> Result<bool, Error> {
    Ok(if_present(session.stat(path, false).wait())?.is_some())
}

/// The path and those above it but the root, from the top down.
fn lineage(path: &str) -> impl DoubleEndedIterator<Item = &str> {
    let ends = path.match_indices('/').map(|(slash, _)| slash).filter(|&slash| slash > 0);
    ends.chain([path.len()]).map(|end| &path[..end])
}

pub fn list(job: &mut Job) -> Outcome {
    let [target] = job.arguments.required()?;
    let nodes = Nodes::of(target);
    job.console.err(format_args!("absolute path is {}", nodes.limits));
    let both = figures(job.session, &nodes.limits)
        .and_then(|limits| Ok((limits, figures(job.session, &nodes.usage)?)));
    match if_present(both)? {
        Some((limits, usage)) => {
            job.console.out(format_args!("Output quota for {target} {}", limits.text()));
            job.console.out(format_args!("Output stat for {target} {}", usage.text()));
        }
        None => job.console.err(format_args!("quota for {target} does not exist.")),
    }
    Ok(())
}

pub fn set(job: &mut Job) -> Outcome {
    let Some(&(flag, name, what)) = LIMITS.iter().find(|(flag, ..)| job.arguments.has(flag)) else {
        let text = "Missing required option: [-n num soft quota, -b bytes soft quota, \
                    -N num hard quota, -B bytes hard quota]";
        return Err(complaint("MissingOption", text));
    };
    let [target] = job.arguments.required()?;
    let value = match checked_limit(target, what, job.arguments.value(flag).unwrap_or_default()) {
        Ok(value) => value,
        Err(line) => {
            // zkCli counts these as success.
            job.console.err(line);
            return Ok(());
        }
    };
    let (session, nodes) = (job.session, Nodes::of(target));
    if !exists(session, target)? {
        return Err(Failure::new(format!("{target} does not exist.")));
    }
    refuse_nesting(session, target, &nodes)?;
    for directory in lineage(&nodes.directory) {
        if !exists(session, directory)? {
            create(session, directory, None).or_else(|error| {
                if error.is(ErrorCode::NODE_EXISTS) { Ok(()) } else { Err(error) }
            })?;
        }
    }

    let old = if_present(figures(session, &nodes.limits))?;
    let is_new = old.is_none();
    let mut limits = old.unwrap_or_else(|| with_each(LIMITS.map(|(_, name, _)| name), UNSET));
    limits.set(name, value);
    if is_new {
        create(session, &nodes.limits, Some(&limits))?;
        create(session, &nodes.usage, Some(&with_each(["count", "bytes"], 0)))?;
    }
    warn_if_passed(job, &limits, &figures(session, &nodes.usage)?);
    if !is_new {
        session.set_data(&nodes.limits, limits.text().as_bytes(), ANY_VERSION).wait()?;
    }
    Ok(())
}

fn checked_limit(target: &str, what: &str, text: &str) -> Result<i64, &'static str> {
    if target.as_bytes().starts_with(path::QUOTA) {
        return Err("cannot set a quota under the path: /zookeeper/quota");
    }
    let is_count = what == "count";
    match if is_count { text.parse::<i32>().map(i64::from) } else { text.parse() } {
        Err(_) => Err("NumberFormatException happens when parsing the option value"),
        Ok(..=0) if is_count => Err("the num quota must be greater than zero"),
        Ok(..0) => Err("the bytes quota must be greater than or equal to zero"),
        Ok(value) => Ok(value),
    }
}

fn refuse_nesting(session: &Session, target: &str, nodes: &Nodes) -> Outcome {
    let clash = |relation, other: &str| {
        Err(Failure::new(format!("{target} has a {relation} {other} which has a quota")))
    };
    let mut below = None;
    if let Some(tree) = if_present(Subtree::read(session, &nodes.directory, false, |_| {}))? {
        tree.visit(|_, node| {
            if let Some((directory, QUOTA_LIMITS)) = path::split(node.as_bytes())
                && node != nodes.limits
            {
                below.get_or_insert_with(|| node[path::QUOTA.len()..directory.len()].to_owned());
            }
        })?;
    }
    if let Some(child) = below {
        return clash("child", &child);
    }
    for parent in lineage(target).filter(|&parent| parent != target) {
        if exists(session, &Nodes::of(parent).limits)? {
            return clash("parent", parent);
        }
    }
    Ok(())
}

fn with_each<const N: usize>(names: [&str; N], value: i64) -> Figures {
    let mut figures = Figures::default();
    names.iter().for_each(|name| figures.set(name, value));
    figures
}

fn create(session: &Session, path: &str, figures: Option<&Figures>) -> Result<(), Error> {
    let text = figures.map(Figures::text);
    let mode = CreateMode { lifetime: Lifetime::Persistent, sequential: false };
    let data = text.as_deref().map(str::as_bytes);
    session.create(path, &NewNode { data, acl: &Acl::open(), mode, ttl_ms: 0 }).wait().map(drop)
}

fn warn_if_passed(job: &Job, limits: &Figures, usage: &Figures) {
    for what in ["count", "bytes"] {
        let used = usage.get(what);
        let mut concerned = LIMITS.iter().filter(|limit| limit.2 == what);
        if concerned.any(|(_, name, _)| (0..used).contains(&limits.get(name))) {
            job.console.out(format_args!(
                "[Warning]: the {what} quota you create is less than the existing {what}:{used}"
            ));
        }
    }
}

pub fn delete(job: &mut Job) -> Outcome {
    let [target] = job.arguments.required()?;
    let (session, nodes) = (job.session, Nodes::of(target));
    let Some(mut limits) = if_present(figures(session, &nodes.limits))? else {
        job.console.out(format_args!("Quota does not exist for {target}"));
        return Ok(());
    };
    if let Some((_, name, _)) = LIMITS.iter().find(|(flag, ..)| job.arguments.has(flag)) {
        limits.set(name, UNSET);
        session.set_data(&nodes.limits, limits.text().as_bytes(), ANY_VERSION).wait()?;
        return Ok(());
    }
    for name in session.children(&nodes.directory, false).wait()?.0 {
        session.delete(&format!("{}/{name}", nodes.directory), ANY_VERSION).wait()?;
    }
    for emptied in lineage(target).rev() {
        let directory = Nodes::of(emptied).directory;
        if session.stat(&directory, false).wait()?.num_children > 0 {
            break;
        }
        session.delete(&directory, ANY_VERSION).wait()?;
    }
    Ok(())
}

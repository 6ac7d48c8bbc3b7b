//! Whole subtrees. They are read level by level, so that many requests can be in flight.

use std::collections::VecDeque;
use std::ops::Range;

use super::failure::Outcome;
use super::verbs::Job;
use crate::client::{Error, Pending, Session};
use crate::proto::ErrorCode;
use crate::proto::client::ANY_VERSION;

/// Half of a server's default `globalOutstandingLimit`.
const LISTINGS_IN_FLIGHT: usize = 500;
const BATCHES_IN_FLIGHT: usize = 10;
const DEFAULT_BATCH: i32 = 1000;
/// Half of the default `jute.maxbuffer`, which leaves room for a chroot.
const BATCH_BYTES: usize = 512 << 10;
/// Headers, a length and a version.
const BYTES_PER_DELETE: usize = 17;
const PRINTED_AT_ONCE: usize = 64 << 10;

/// Parents come before their children, and the root is first.
pub struct Subtree(Vec<Entry>);

struct Entry {
    path: String,
    children: Range<usize>,
    is_unreadable: bool,
}

impl Subtree {
    /// `found` hears of each node before its children are asked for. A node that goes meanwhile
    /// counts as a leaf.
    pub fn read(
        session: &Session,
        root: &str,
        watch: bool,
        mut found: impl FnMut(&str),
    ) -> Result<Self, Error> {
        let mut entry = |path: String| {
            found(&path);
            Entry { path, children: 0..0, is_unreadable: false }
        };
        // Fails on a bad root before anything is done to it.
        session.get_data(root, watch).wait()?;
        let mut entries = vec![entry(root.to_owned())];
        let mut in_flight = VecDeque::new();
        for next in 0.. {
            // In bursts, since each wakes the session's thread.
            if in_flight.len() <= LISTINGS_IN_FLIGHT / 2 {
                let unasked = &entries[next + in_flight.len()..];
                let burst = unasked.iter().take(LISTINGS_IN_FLIGHT - in_flight.len());
                in_flight.extend(burst.map(|entry| session.children(&entry.path, watch)));
            }
            let Some(listing) = in_flight.pop_front() else { break };
            match listing.wait() {
                Ok((names, _)) => {
                    let parent = entries[next].path.trim_end_matches('/').to_owned();
                    entries[next].children = entries.len()..entries.len() + names.len();
                    entries.extend(names.iter().map(|name| entry([&parent, "/", name].concat())));
                }
                Err(error) if error.is(ErrorCode::NO_NODE) => {}
                Err(error) if error.is(ErrorCode::NO_AUTH) => entries[next].is_unreadable = true,
                Err(error) => return Err(error),
            }
        }
        Ok(Self(entries))
    }

    /// Goes in zkCli's order: all of a node's children, then what is below each. It stops at a node
    /// that cannot be listed. The number is a node's place in the order of finding.
    pub fn visit(&self, mut visitor: impl FnMut(usize, &str)) -> Result<(), Error> {
        visitor(0, &self.0[0].path);
        let mut stack = vec![0];
        while let Some(parent) = stack.pop() {
            let children = self.0[parent].readable()?.children.clone();
            children.clone().for_each(|child| visitor(child, &self.0[child].path));
            stack.extend(children.rev());
        }
        Ok(())
    }
}

impl Entry {
    fn readable(&self) -> Result<&Self, Error> {
        if self.is_unreadable {
            Err(Error::failed(ErrorCode::NO_AUTH, &self.path))
        } else {
            Ok(self)
        }
    }
}

pub fn print(job: &Job, root: &str, watch: bool) -> Outcome {
    let mut lines = String::new();
    let visited = Subtree::read(job.session, root, watch, |_| {})?.visit(|_, path| {
        lines.extend([path, "\n"]);
        if lines.len() >= PRINTED_AT_ONCE {
            job.console.write(&std::mem::take(&mut lines));
        }
    });
    job.console.write(&lines);
    Ok(visited?)
}

pub fn delete(job: &mut Job) -> Outcome {
    let [root] = job.arguments.required()?;
    let batch_size = job.arguments.number("b", "an int")?.unwrap_or(DEFAULT_BATCH);
    let tree = Subtree::read(job.session, root, false, |_| {})?;
    let paths = tree.0.iter().map(|entry| Ok(entry.readable()?.path.as_str()));
    let mut paths: Vec<_> = paths.collect::<Result<_, Error>>()?;
    paths.reverse();
    match usize::try_from(batch_size) {
        Ok(size @ 1..) => {
            if !delete_in_batches(job.session, &paths, size)? {
                job.console.err("Failed to delete some node(s) in the subtree!");
            }
        }
        _ => paths.iter().try_for_each(|path| job.session.delete(path, ANY_VERSION).wait())?,
    }
    Ok(())
}

/// Returns whether all went. No batch is sent once one is known to have failed.
fn delete_in_batches(session: &Session, mut paths: &[&str], size: usize) -> Result<bool, Error> {
    let mut in_flight: VecDeque<Pending<bool>> = VecDeque::new();
    let mut is_whole = true;
    loop {
        while is_whole && !paths.is_empty() && in_flight.len() < BATCHES_IN_FLIGHT {
            let mut bytes = 0;
            let fits = |path: &&&str| {
                bytes += BYTES_PER_DELETE + path.len();
                bytes <= BATCH_BYTES
            };
            let batch;
            (batch, paths) =
                paths.split_at(paths.iter().take(size).take_while(fits).count().max(1));
            in_flight.push_back(session.delete_together(batch));
        }
        match in_flight.pop_front() {
            Some(batch) => is_whole &= batch.wait()?,
            None => return Ok(is_whole),
        }
    }
}

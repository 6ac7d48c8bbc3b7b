//! The commands that add and remove watches.

use super::failure::Outcome;
use super::verbs::Job;
use crate::client::WatchKind;

pub fn add(job: &mut Job) -> Outcome {
    let mode = job.arguments.value("m").map(str::to_ascii_uppercase);
    let (path, recursive) = match (&job.arguments.operands[..], mode.as_deref()) {
        ([path], None | Some("PERSISTENT_RECURSIVE")) => (path, true),
        ([path], Some("PERSISTENT")) => (path, false),
        _ => return Err(job.arguments.usage()),
    };
    Ok(job.session.add_watch(path, recursive).wait()?)
}

pub fn remove(job: &mut Job) -> Outcome {
    use WatchKind::{Any, Children, Data, Persistent, Recursive};
    let [path] = job.arguments.required()?;
    let kinds = [("c", Children), ("d", Data), ("p", Persistent), ("r", Recursive)];
    let kind =
        kinds.iter().find(|(flag, _)| job.arguments.has(flag)).map_or(Any, |&(_, kind)| kind);
    Ok(job.session.remove_watches(path, kind, job.arguments.has("l")).wait()?)
}

//! The commands that show and change an ensemble's members.

use super::failure::{Failure, Outcome};
use super::nodes::data_or_null;
use super::verbs::Job;
use crate::client::Reconfiguration;
use crate::config::Membership;

pub fn show(job: &mut Job) -> Outcome {
    let node = job.session.get_config(job.arguments.has("w")).wait()?;
    if job.arguments.has("c") {
        job.console.out(connect_string(data_or_null(&node)));
    } else {
        job.console.out(String::from_utf8_lossy(data_or_null(&node)));
    }
    job.print_stat_if_asked(&node.stat);
    Ok(())
}

/// The version, a blank and the client addresses. A standalone server has neither.
fn connect_string(config: &[u8]) -> String {
    let Ok(membership) = Membership::parse(config) else { return " ".into() };
    let clients = membership.members().filter_map(|(_, member)| member.client.as_ref());
    let clients: Vec<_> = clients.map(ToString::to_string).collect();
    format!("{:x} {}", membership.version, clients.join(","))
}

pub fn change(job: &mut Job) -> Outcome {
    let arguments = job.arguments;
    let [joining, leaving, members] =
        ["add", "remove", "members"].map(|flag| arguments.value(flag).map(str::to_lowercase));
    let file = arguments.value("file");
    let is_incremental = joining.is_some() || leaving.is_some();
    let is_whole = file.is_some() || members.is_some();
    if !is_incremental && !is_whole {
        return Err(arguments.usage());
    }
    let from_version = arguments.value("v").map_or(Ok(-1), |hex| i64::from_str_radix(hex, 16));
    let from_version = from_version
        .map_err(|_| Failure::new("-v must be followed by a long (configuration version)"))?;
    if is_incremental && is_whole {
        return Err(Failure::new(
            "Can't use -file or -members together with -add or -remove (mixing incremental and \
             non-incremental modes is not allowed)",
        ));
    }
    if file.is_some() && members.is_some() {
        return Err(Failure::new(
            "Can't use -file and -members together (conflicting non-incremental modes)",
        ));
    }
    let new_members = file.map(members_in).transpose()?.or(members);
    let change = Reconfiguration { joining, leaving, new_members, from_version };
    let node = job.session.reconfigure(&change).wait()?;
    let config = String::from_utf8_lossy(data_or_null(&node));
    job.console.out(format_args!("Committed new configuration:\n{config}"));
    job.print_stat_if_asked(&node.stat);
    Ok(())
}

fn members_in(file: &str) -> Outcome<String> {
    let read = || anyhow::Ok(Membership::parse(&std::fs::read(file)?)?.to_string());
    read().map_err(|error| Failure::new(format!("Error processing {file}: {error}")))
}

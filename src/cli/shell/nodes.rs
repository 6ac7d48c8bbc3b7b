//! The commands that read or change one node.

use base64::Engine;
use base64::alphabet::STANDARD;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};

use super::failure::{Failure, Outcome};
use super::verbs::Job;
use super::{acl, render, subtree};
use crate::client::{Acl, Error, NewNode, Node};
use crate::proto::client::{CreateMode, Lifetime};
use crate::proto::{ErrorCode, Stat};
use crate::tree::owner::MAX_TTL_MS;

/// As lenient as Java's.
const BASE64: GeneralPurpose = GeneralPurpose::new(
    &STANDARD,
    GeneralPurposeConfig::new()
        .with_decode_padding_mode(DecodePaddingMode::Indifferent)
        .with_decode_allow_trailing_bits(true),
);
const LS_HELP: &str = "\
usage: ls [options] path
 -?   help
 -R   recurse
 -s   stat
 -w   watch";

impl Job<'_> {
    pub fn print_stat_if_asked(&self, stat: &Stat) {
        if self.arguments.has("s") {
            self.console.out(render::stat(stat));
        }
    }

    /// In the old form, any word after the path asks for a watch.
    fn wants_watch(&self, verb: &str, flags: &str) -> bool {
        let is_old = self.arguments.operands.len() > 1;
        if is_old {
            self.deprecate(&format!("{verb} path [watch]"), &format!("{verb} {flags} path"));
        }
        is_old || self.arguments.has("w")
    }

    fn deprecate(&self, old: &str, new: &str) {
        self.console.err(format_args!("'{old}' has been deprecated. Please use '{new}' instead."));
    }
}

/// zkCli shows the lack of data as if it were this word.
pub fn data_or_null(node: &Node) -> &[u8] {
    node.data.as_deref().unwrap_or(b"null")
}

pub fn get(job: &mut Job) -> Outcome {
    let [path] = job.arguments.required()?;
    let node = job.session.get_data(path, job.wants_watch("get", "[-s] [-w]")).wait()?;
    let data = data_or_null(&node);
    match (job.arguments.has("x"), job.arguments.has("b")) {
        (true, _) => job.console.out(render::hex_dump(data)),
        (_, true) => job.console.out(BASE64.encode(data)),
        _ => job.console.out(render::text(data)),
    }
    job.print_stat_if_asked(&node.stat);
    Ok(())
}

pub fn stat(job: &mut Job) -> Outcome {
    let [path] = job.arguments.required()?;
    let stat = job.session.stat(path, job.wants_watch("stat", "[-w]")).wait()?;
    job.console.out(render::stat(&stat));
    Ok(())
}

pub fn list(job: &mut Job) -> Outcome {
    if job.arguments.has("?") {
        job.console.out(LS_HELP);
    }
    let [path] = job.arguments.required()?;
    let watch = job.wants_watch("ls", "[-w]");
    if job.arguments.has("R") {
        return subtree::print(job, path, watch);
    }
    let (names, stat) = job.session.children(path, watch).wait()?;
    job.console.out(render::list(&names));
    job.print_stat_if_asked(&stat);
    Ok(())
}

pub fn count(job: &mut Job) -> Outcome {
    let [path] = job.arguments.required()?;
    job.console.out(job.session.count_descendants(path).wait()?);
    Ok(())
}

pub fn ephemerals(job: &mut Job) -> Outcome {
    let prefix = job.arguments.operands.first().unwrap_or(&"/");
    job.console.out(render::list(&job.session.ephemerals(prefix).wait()?));
    Ok(())
}

pub fn sync(job: &mut Job) -> Outcome {
    let [path] = job.arguments.required()?;
    match job.session.sync(path).wait() {
        Ok(()) => job.console.out("Sync is OK"),
        Err(Error::Failed { code, .. }) => {
            job.console.out(format_args!("Sync has failed. rc={}", code.value));
        }
        Err(error) => return Err(error.into()),
    }
    Ok(())
}

pub fn create(job: &mut Job) -> Outcome {
    let [path] = job.arguments.required()?;
    let (mode, ttl_ms) = create_mode(job)?;
    let operand = |place| job.arguments.operands.get(place).copied();
    let acl = operand(2).map_or_else(Acl::open, |text| acl::parse(job.console, text));
    let new = NewNode { data: operand(1).map(str::as_bytes), acl: &acl, mode, ttl_ms };
    let created = job.session.create(path, &new).wait().inspect_err(|error| {
        if error.is(ErrorCode::INVALID_ACL) {
            job.console.err(error);
        } else if error.is(ErrorCode::EPHEMERAL_ON_LOCAL_SESSION) {
            job.console.err("Unable to create ephemeral node on a local session");
        }
    })?;
    *job.has_made_ephemerals |= mode.lifetime == Lifetime::Ephemeral;
    job.console.err(format_args!("Created {created}"));
    Ok(())
}

fn create_mode(job: &Job) -> Outcome<(CreateMode, i64)> {
    let [sequential, ephemeral, container] = ["s", "e", "c"].map(|flag| job.arguments.has(flag));
    let refuse = |text: &str| Err(Failure::new(text));
    if container && (ephemeral || sequential) {
        return refuse(
            "-c cannot be combined with -s or -e. Containers cannot be ephemeral or sequential.",
        );
    }
    let ttl_ms = job.arguments.number("t", "a long")?;
    let lifetime = match ttl_ms {
        None if ephemeral => Lifetime::Ephemeral,
        None if container => Lifetime::Container,
        None => Lifetime::Persistent,
        Some(_) if ephemeral => return refuse("TTLs cannot be used with Ephemeral znodes"),
        Some(_) if container => return refuse("TTLs cannot be used with Container znodes"),
        Some(1..=MAX_TTL_MS) => Lifetime::Ttl,
        Some(_) => {
            return refuse(&format!(
                "ttl must be positive and cannot be larger than: {MAX_TTL_MS}"
            ));
        }
    };
    Ok((CreateMode { lifetime, sequential }, ttl_ms.unwrap_or_default()))
}

pub fn set(job: &mut Job) -> Outcome {
    let [path, text] = job.arguments.required()?;
    let data = if job.arguments.has("b") {
        BASE64
            .decode(text)
            .map_err(|error| Failure::new(format!("The data is not base64: {error}")))?
    } else {
        text.into()
    };
    let stat = job.session.set_data(path, &data, job.arguments.version()?).wait()?;
    job.print_stat_if_asked(&stat);
    Ok(())
}

pub fn delete(job: &mut Job) -> Outcome {
    let [path] = job.arguments.required()?;
    let mut version = job.arguments.version()?;
    if let Some(old_form) = job.arguments.operands.get(1) {
        // zkCli ignores it, and so deletes what its user meant to guard.
        version =
            old_form.parse().map_err(|_| Failure::new(format!("{old_form:?} is no version")))?;
        job.deprecate("delete path [version]", "delete [-v version] path");
    }
    Ok(job.session.delete(path, version).wait()?)
}

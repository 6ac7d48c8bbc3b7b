//! `rookery snapshot`.

use std::collections::HashMap;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, anyhow, ensure};

use super::output::{self, Format, Output};

use super::record::{Field, Record};
use super::summary::Summary;
use crate::config::Config;
use crate::proto::client::Lifetime;
use crate::proto::path::{self, Quoted};
use crate::proto::{StoredStat, perm};
use crate::storage::DataFile;
use crate::tree::owner::Owners;
use crate::tree::{Acl, ImagePart};

/// The ACL key that needs no entry in a snapshot's table.
const OPEN_KEY: i64 = -1;

#[derive(clap::Args)]
pub struct Options {
    /// A snapshot, which is decompressed if its name ends in .gz or .snappy
    file: PathBuf,
    /// Show only this node and those below it, and no sessions
    #[arg(long, default_value = "/", hide_default_value = true)]
    path: String,
    /// Show nodes only to this many levels below the path
    #[arg(long, value_name = "LEVELS")]
    depth: Option<usize>,
    /// Show the nodes' data too
    #[arg(long, conflicts_with = "summary")]
    data: bool,
    /// Show totals, the largest subtrees and nodes, and the nodes with most children
    #[arg(long)]
    summary: bool,
    /// How many nodes each table of the summary has
    #[arg(long, value_name = "COUNT", default_value_t = 10, requires = "summary")]
    top: usize,
    #[command(flatten)]
    format: Format,
}

pub fn run(mut options: Options) -> Result<ExitCode> {
    if options.path.len() > 1 && options.path.ends_with('/') {
        options.path.pop();
    }
    let top = options.path.as_bytes();
    ensure!(path::is_valid(top), "--path {} is not the path of a node", Quoted(top));
    let (file, config) = (DataFile::at(&options.file)?, Config::default());
    if options.summary {
        let database = output::watched_on_disk(&config, &output::progress(file.length))
            .load_snapshot(&file)?;
        let summary =
            Summary::new(&database, top, options.depth.unwrap_or(usize::MAX), options.top);
        output::report(options.format, &summary.ok_or_else(|| options.no_such_node())?)?;
    } else {
        output::allow_closed_pipe(list(&options, &file, &config))?;
    }
    Ok(ExitCode::SUCCESS)
}

impl Options {
    fn no_such_node(&self) -> anyhow::Error {
        anyhow!("{} has no node {}", self.file.display(), Quoted(self.path.as_bytes()))
    }

    /// The root's path is empty here, as in the file.
    fn selects(&self, path: &[u8]) -> bool {
        path.strip_prefix(self.path.trim_end_matches('/').as_bytes()).is_some_and(|below| {
            let levels = || below.iter().filter(|&&byte| byte == b'/').count();
            matches!(below, [] | [b'/', ..]) && self.depth.is_none_or(|depth| levels() <= depth)
        })
    }
}

fn list(options: &Options, file: &DataFile, config: &Config) -> Result<()> {
    let bar = output::progress_beside_listing(file.length);
    let (owners, mut output) = (Owners::new(config), Output::new(options.format));
    let mut acls = HashMap::from([(OPEN_KEY, Acl::for_anyone(perm::ALL))]);
    let mut has_node = false;
    output::watched_on_disk(config, &bar).read_snapshot(file, |part| -> Result<()> {
        match part {
            ImagePart::Acl(entry) => drop(acls.insert(entry.key, Acl::new(entry.acl))),
            ImagePart::Session(entry) if options.path == "/" => {
                let mut record = Record::new();
                record.add("type", Field::Word("session")).add("id", Field::Hex(entry.session));
                output.print(record.number("timeout", entry.timeout_ms))?;
            }
            ImagePart::Node(node) if options.selects(node.path) => {
                has_node = true;
                let mut record = Record::new();
                let path = if node.path.is_empty() { path::ROOT } else { node.path };
                record.add("type", Field::Word("node")).add("path", Field::Text(path));
                describe(&mut record, &node.stat, owners);
                // The table is older than the nodes, so the ACL of a late one may be only in the log.
                if let Some(acl) = acls.get(&node.acl_key) {
                    record.add("acl", Field::Acl(acl.list()));
                }
                output.print(record.data(node.data, options.data))?;
            }
            ImagePart::Session(_) | ImagePart::Node(_) => {}
        }
        Ok(())
    })?;
    ensure!(has_node, options.no_such_node());
    Ok(output.flush()?)
}

fn describe(record: &mut Record, stat: &StoredStat, owners: Owners) {
    match owners.lifetime(stat.owner) {
        Lifetime::Persistent => record.add("mode", Field::Word("persistent")),
        Lifetime::Container => record.add("mode", Field::Word("container")),
        Lifetime::Ephemeral => {
            record.add("mode", Field::Word("ephemeral")).add("owner", Field::Hex(stat.owner))
        }
        Lifetime::Ttl => record
            .add("mode", Field::Word("ttl"))
            .number("ttl", owners.ttl_ms(stat.owner).unwrap_or(0)),
    }
    .add("czxid", Field::Hex(stat.czxid.0))
    .add("mzxid", Field::Hex(stat.mzxid.0))
    .add("pzxid", Field::Hex(stat.pzxid.0))
    .add("ctime", Field::Time(stat.ctime))
    .add("mtime", Field::Time(stat.mtime))
    .number("version", stat.version)
    .number("cversion", stat.cversion)
    .number("aversion", stat.aversion);
}

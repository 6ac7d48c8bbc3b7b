//! `rookery log`.

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;

use super::output::{self, Format, Output, Printable};
use super::record::{Field, Record};
use crate::config::Config;
use crate::proto::op;
use crate::proto::txn::{NewNode, SubTxn, TxnBody, TxnView};
use crate::storage::{DataFile, Directory, LogItem};

#[derive(clap::Args)]
pub struct Options {
    /// Transaction logs, which are listed in the order of their zxids
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// Show the nodes' data too
    #[arg(long)]
    data: bool,
    #[command(flatten)]
    format: Format,
}

pub fn run(options: Options) -> Result<ExitCode> {
    let mut status = ExitCode::SUCCESS;
    output::allow_closed_pipe(list(&options, &mut status))?;
    Ok(status)
}

fn list(options: &Options, status: &mut ExitCode) -> Result<()> {
    let mut logs: Vec<_> =
        options.files.iter().map(|path| DataFile::at(path)).collect::<Result<_, _>>()?;
    // A shell puts log.10 before log.2.
    logs.sort_by_key(|log| log.zxid);
    let bar = output::progress_beside_listing(logs.iter().map(|log| log.length).sum());
    let mut output = Output::new(options.format);
    for log in &logs {
        let name = log.path.to_string_lossy();
        let directory = output::watched(Directory::frozen_log(&Config::default(), log), &bar);
        directory.read_log(log, |item| -> Result<()> {
            let finding = match item {
                LogItem::Txn { offset, txn } => {
                    let mut record = describe(&txn, options.data);
                    if options.format.json {
                        txn.digest.map(|digest| record.add("digest", Field::Hex(digest)));
                        record
                            .add("file", Field::Text(name.as_bytes()))
                            .number("offset", offset as i64);
                    }
                    return Ok(output.print(&record)?);
                }
                LogItem::Torn(finding) => finding,
                LogItem::Fault(finding) => {
                    *status = ExitCode::FAILURE;
                    finding
                }
            };
            output.flush()?;
            bar.suspend(|| writeln!(std::io::stderr(), "rookery: {}", Printable(finding)))?;
            Ok(())
        })?;
    }
    Ok(output.flush()?)
}

pub fn describe<'a>(txn: &TxnView<'a>, with_data: bool) -> Record<'a> {
    let (header, mut record) = (txn.header, Record::new());
    record
        .add("zxid", Field::Hex(header.zxid.0))
        .add("time", Field::Time(header.time))
        .add("session", Field::Hex(header.session))
        .number("cxid", header.cxid);
    describe_body(&mut record, header.op, txn.body, with_data);
    record
}

fn describe_body<'a>(record: &mut Record<'a>, op: i32, body: TxnBody<'a>, with_data: bool) {
    record.add("type", Field::Word(name_of(op)));
    let mut create = |node: NewNode<'a>, mode| {
        record.add("path", Field::Text(node.path)).add("mode", Field::Word(mode));
        record.add("acl", Field::Acl(node.acl)).data(node.data, with_data);
    };
    match body {
        TxnBody::Create(txn) => {
            create(txn.node, if txn.ephemeral { "ephemeral" } else { "persistent" })
        }
        TxnBody::CreateContainer(txn) => create(txn.node, "container"),
        TxnBody::CreateTtl(txn) => {
            create(txn.node, "ttl");
            record.number("ttl", txn.ttl_ms);
        }
        TxnBody::CreateSession { timeout_ms } => {
            record.number("timeout", timeout_ms);
        }
        TxnBody::CloseSession(paths) => {
            if let Some(paths) = paths.0 {
                record.add("ephemerals", Field::List(paths.iter().map(Field::Text).collect()));
            }
        }
        TxnBody::Delete(path) => {
            record.add("path", Field::Text(path));
        }
        TxnBody::SetData(txn) => {
            record.add("path", Field::Text(txn.path)).number("version", txn.version);
            record.data(txn.data, with_data);
        }
        TxnBody::SetAcl(txn) => {
            record.add("path", Field::Text(txn.path)).number("version", txn.version);
            record.add("acl", Field::Acl(txn.acl));
        }
        TxnBody::Check(txn) => {
            record.add("path", Field::Text(txn.path)).number("version", txn.version);
        }
        TxnBody::Error(code) => {
            record.number("code", code.value);
        }
        TxnBody::Multi(parts) => {
            let describe_part = |part: SubTxn<'a>| {
                let body = part.decode_body().expect("checked when the transaction was decoded");
                let mut record = Record::new();
                describe_body(&mut record, part.op, body, with_data);
                Field::Record(record)
            };
            // A failed multi is logged with its earlier operations, and none of them took effect.
            let has_failed = parts.iter().any(|part| part.op == op::ERROR);
            record.add("result", Field::Word(if has_failed { "failed" } else { "applied" }));
            record.add("ops", Field::List(parts.iter().map(describe_part).collect()));
        }
    }
}

/// As ZooKeeper's tools spell them.
fn name_of(op: i32) -> &'static str {
    match op {
        op::CREATE_SESSION => "createSession",
        op::CLOSE_SESSION => "closeSession",
        op::CREATE => "create",
        op::CREATE2 => "create2",
        op::CREATE_CONTAINER => "createContainer",
        op::CREATE_TTL => "createTTL",
        op::DELETE => "delete",
        op::DELETE_CONTAINER => "deleteContainer",
        op::SET_DATA => "setData",
        op::RECONFIG => "reconfig",
        op::SET_ACL => "setACL",
        op::CHECK => "check",
        op::MULTI => "multi",
        op::ERROR => "error",
        _ => unreachable!("no other transaction can be decoded"),
    }
}

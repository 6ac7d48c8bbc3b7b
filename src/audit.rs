//! The audit log: a line for each write, in ZooKeeper's format of tab-separated fields.

use std::fmt::{self, Write};
use std::net::IpAddr;

use crate::account::own_user;
use crate::auth::{self, Access, IdList, Identities};
use crate::jute::{Jute, Nullable};
use crate::proto::client::{CreateMode, Lifetime, NodeWrite};
use crate::proto::multi::{Multi, MultiHeader};
use crate::proto::{AclList, ErrorCode, SessionId, Stat, op, path, perm};

/// The `tracing` target of these lines.
pub const TARGET: &str = "audit";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    Success,
    Failure,
    /// Begun, with no word of how it ended.
    Invoked,
}

#[derive(Clone, Default)]
struct Line(String);

impl Line {
    /// No value can end its field or its line, whoever chose it.
    fn field(mut self, name: &str, value: impl AsRef<[u8]>) -> Self {
        self.0.extend([name, "="]);
        for character in String::from_utf8_lossy(value.as_ref()).chars() {
            if character.is_control() || matches!(character, '\u{2028}' | '\u{2029}') {
                self.0.extend(character.escape_default());
            } else {
                self.0.push(character);
            }
        }
        self.0.push('\t');
        self
    }

    fn optional(self, name: &str, value: Option<impl AsRef<[u8]>>) -> Self {
        value.into_iter().fold(self, |line, value| line.field(name, value))
    }

    fn log(self, verdict: Verdict) {
        tracing::info!(target: TARGET, "{}result={verdict}", self.0);
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Success => "success",
            Self::Failure => "failure",
            Self::Invoked => "invoked",
        })
    }
}

/// `operation` is `serverStart` or `serverStop`.
pub fn server(operation: &str, verdict: Verdict) {
    Line::default().field("user", own_user()).field("operation", operation).log(verdict);
}

pub fn ephemeral_deleted(session: SessionId, path: &[u8]) {
    let line = Line::default().field("session", format!("{session:#x}")).field("user", own_user());
    line.field("operation", "ephemeralZNodeDeletionOnSessionCloseOrExpire")
        .field("znode", path)
        .log(Verdict::Success);
}

/// A client's write, kept until its outcome is known. It is logged even if that never happens.
pub struct Pending {
    who: Line,
    op: i32,
    /// None once it has been logged.
    request: Option<bytes::Bytes>,
}

/// Who a connection's writes are from. Spelling that out is costly, so it is kept.
#[derive(Default)]
pub struct Writer(Option<(Identities, Line)>);

impl Writer {
    pub fn begin(
        &mut self,
        access: &Access,
        session: SessionId,
        ids: &Identities,
        address: IpAddr,
        op: i32,
        request: bytes::Bytes,
    ) -> Pending {
        self.0.take_if(|(known, _)| !known.is_clone_of(ids));
        let (_, who) = self.0.get_or_insert_with(|| {
            let who = Line::default()
                .field("session", format!("{session:#x}"))
                .field("user", users(access, ids.list()))
                .field("ip", auth::java_spelling(address));
            (ids.clone(), who)
        });
        Pending { who: who.clone(), op, request: Some(request) }
    }
}

impl Pending {
    pub fn finish(mut self, error: ErrorCode, reply: &[u8]) {
        self.log(if error == ErrorCode::OK { Verdict::Success } else { Verdict::Failure }, reply);
    }

    fn log(&mut self, verdict: Verdict, reply: &[u8]) {
        let Some(request) = self.request.take() else { return };
        let whole = |operation| self.who.clone().field("operation", operation);
        match self.op {
            op::RECONFIG => whole("reconfig")
                .optional("znode", (verdict == Verdict::Success).then_some(path::CONFIG))
                .log(verdict),
            op::MULTI if verdict != Verdict::Success => whole("multiOperation").log(verdict),
            op::MULTI
                if MultiHeader::decode(reply)
                    .is_ok_and(|first| first.op == op::ERROR && !first.done) =>
            {
                whole("multiOperation").log(Verdict::Failure);
            }
            op::MULTI => {
                let mut results = reply;
                for write in Multi::decode(&request).unwrap_or_default().writes {
                    let Some((rest, created)) = next_result(results) else { break };
                    self.log_write(&write, created, verdict);
                    results = rest;
                }
            }
            op => {
                if let Ok((_, write)) = NodeWrite::parse(op, &request) {
                    self.log_write(&write, Nullable::decode(reply).ok().flatten(), verdict);
                }
            }
        }
    }

    /// For a create, `created` is the name that the node got.
    fn log_write(&self, write: &NodeWrite, created: Nullable, verdict: Verdict) {
        let line = |operation, path: Nullable| {
            self.who.clone().field("operation", operation).optional("znode", path)
        };
        match write {
            NodeWrite::Create(create) => {
                // ZooKeeper names no type for a sequential node in a multi.
                let mode = CreateMode::from_flags(create.request.flags)
                    .filter(|_| self.op != op::MULTI || created == write.path())
                    .map(mode_name);
                line("create", created.or(write.path())).optional("znode_type", mode)
            }
            NodeWrite::Delete(_) => line("delete", write.path()),
            NodeWrite::SetData(_) => line("setData", write.path()),
            NodeWrite::SetAcl(request) => {
                line("setAcl", write.path()).field("acl", acl_text(request.acl))
            }
            NodeWrite::Check(_) => return,
        }
        .log(verdict);
    }
}

impl Drop for Pending {
    fn drop(&mut self) {
        self.log(Verdict::Invoked, &[]);
    }
}

/// Anyone can pick a digest user's name, so a long list is cut, with those names last.
fn users(access: &Access, ids: IdList) -> Vec<u8> {
    const LIMIT: usize = 512;
    let mut users: Vec<_> =
        ids.iter().map(|id| (id.scheme == Some(b"digest"), access.user_for_log(id))).collect();
    users.retain(|(_, name)| !name.is_empty());
    if users.iter().map(|(_, name)| name.len() + 1).sum::<usize>() > LIMIT {
        users.sort_by_key(|&(is_chosen, _)| is_chosen);
    }
    users
        .iter()
        .flat_map(|(_, name)| [&b","[..], name])
        .flatten()
        .skip(1)
        .take(LIMIT)
        .copied()
        .collect()
}

/// Passes one result of a multi that succeeded, giving the path in it.
fn next_result(results: &[u8]) -> Option<(&[u8], Nullable<'_>)> {
    let (rest, header) = MultiHeader::parse(results).ok()?;
    let (rest, path) = if matches!(header.op, op::CREATE | op::CREATE2) {
        Nullable::parse(rest).ok()?
    } else {
        (rest, None)
    };
    let has_stat = matches!(header.op, op::CREATE2 | op::SET_DATA);
    Some((if has_stat { Stat::parse(rest).ok()?.0 } else { rest }, path))
}

fn mode_name(CreateMode { lifetime, sequential }: CreateMode) -> String {
    let (kind, ttl) = match lifetime {
        Lifetime::Persistent => ("persistent", ""),
        Lifetime::Ephemeral => ("ephemeral", ""),
        Lifetime::Container => ("container", ""),
        Lifetime::Ttl => ("persistent", "_with_ttl"),
    };
    format!("{kind}{}{ttl}", if sequential { "_sequential" } else { "" })
}

/// Without password hashes.
fn acl_text(acl: AclList) -> String {
    let (mut masked, mut text) = (Vec::new(), String::new());
    auth::write_masked(acl, &mut masked);
    for entry in AclList::from_encoded(&masked).iter() {
        let [scheme, id] = [entry.who.scheme, entry.who.id]
            .map(|text| String::from_utf8_lossy(text.unwrap_or(b"null")));
        // People put a user and password in the id of `auth`, which the server ignores.
        let _ = write!(
            text,
            "{scheme}:{}:",
            if scheme == "auth" { id.split(':').next().unwrap_or_default() } else { &id }
        );
        text += &perm::letters(entry.perms);
    }
    text
}

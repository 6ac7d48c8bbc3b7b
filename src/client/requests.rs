//! One method for each request. Each sends at once, and returns what to wait on.

use super::driver::Effect;
use super::session::Reader;
use super::target::Chroot;
use super::watches::List as WatchList;
use super::{Error, Pending, Session, WatchKind, check_path};
use crate::jute::take;
use crate::jute::{Jute, List, Malformed, Nullable, write_list};
use crate::proto::client::{
    ANY_VERSION, AuthRequest, CreateMode, CreateRequest, DataResponse, Lifetime, ReadRequest,
    ReconfigRequest, SetAclRequest, SetDataRequest, VersionedPath, WatchRequest,
};
use crate::proto::multi::MultiHeader;
use crate::proto::{AclEntry, AclList, ErrorCode, Id, Stat, op, path, perm};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Node {
    pub data: Option<Vec<u8>>,
    pub stat: Stat,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Acl {
    pub scheme: String,
    pub id: String,
    pub perms: i32,
}

impl Acl {
    pub fn open() -> Vec<Self> {
        vec![Self { scheme: "world".into(), id: "anyone".into(), perms: perm::ALL }]
    }
}

pub struct NewNode<'a> {
    pub data: Option<&'a [u8]>,
    pub acl: &'a [Acl],
    pub mode: CreateMode,
    /// Counts only if the mode says so.
    pub ttl_ms: i64,
}

/// Each list is separated by commas.
pub struct Reconfiguration {
    pub joining: Option<String>,
    pub leaving: Option<String>,
    pub new_members: Option<String>,
    pub from_version: i64,
}

impl Session {
    pub fn get_data(&self, path: &str, watch: bool) -> Pending<Node> {
        self.read(op::GET_DATA, path, watch, |path| Effect::Watch(WatchList::Data, path), node)
    }

    /// The ensemble's membership, whatever the chroot.
    pub fn get_config(&self, watch: bool) -> Pending<Node> {
        let name = text(path::CONFIG);
        let body = ReadRequest { path: Some(path::CONFIG), watch }.to_bytes();
        let effect =
            if watch { Effect::Watch(WatchList::Data, name.clone()) } else { Effect::None };
        self.send(&name, (op::GET_DATA, body), effect, node)
    }

    /// A missing node is an error, and is watched all the same.
    pub fn stat(&self, path: &str, watch: bool) -> Pending<Stat> {
        self.read(op::EXISTS, path, watch, Effect::WatchExistence, stat)
    }

    /// The names are sorted.
    pub fn children(&self, path: &str, watch: bool) -> Pending<(Vec<String>, Stat)> {
        let effect = |path| Effect::Watch(WatchList::Children, path);
        self.read(op::GET_CHILDREN2, path, watch, effect, |mut body, _| {
            let mut names = texts(take(&mut body)?);
            names.sort_unstable();
            Ok((names, take(&mut body)?))
        })
    }

    pub fn count_descendants(&self, path: &str) -> Pending<i32> {
        let op = op::GET_ALL_CHILDREN_NUMBER;
        self.at(op, path, |path| path.to_bytes(), |body, _| i32::decode(body))
    }

    /// As in the Java client, the prefix and the results take no account of a chroot.
    pub fn ephemerals(&self, prefix: &str) -> Pending<Vec<String>> {
        if let Err(error) = check_path(prefix) {
            return Pending::refused(error);
        }
        let request = (op::GET_EPHEMERALS, prefix.as_bytes().to_bytes());
        self.send("", request, Effect::None, |body, _| List::decode(body).map(texts))
    }

    pub fn get_acl(&self, path: &str) -> Pending<(Vec<Acl>, Stat)> {
        let read: Reader<_> = |mut body, _| {
            let entries = take::<AclList>(&mut body)?.iter().map(|AclEntry { perms, who }| {
                let (scheme, id) = id_texts(who);
                Acl { scheme, id, perms }
            });
            Ok((entries.collect(), take(&mut body)?))
        };
        self.at(op::GET_ACL, path, |path| path.to_bytes(), read)
    }

    /// Returns the node's path, which for a sequential node has its number.
    pub fn create(&self, path: &str, new: &NewNode) -> Pending<String> {
        let checked = check_path(&[path, if new.mode.sequential { "1" } else { "" }].concat());
        let parts = checked.and_then(|()| {
            let flags = new.mode.flags().ok_or(Error::failed(ErrorCode::BAD_ARGUMENTS, path))?;
            Ok((flags, encode_acl(new.acl)?))
        });
        let (flags, acl) = match parts {
            Ok(parts) => parts,
            Err(error) => return Pending::refused(error),
        };
        let op = match new.mode.lifetime {
            Lifetime::Persistent | Lifetime::Ephemeral => op::CREATE,
            Lifetime::Container => op::CREATE_CONTAINER,
            Lifetime::Ttl => op::CREATE_TTL,
        };
        // Under a chroot, a number after a bare slash must still make a child.
        let bare = new.mode.sequential && path == "/";
        let mut full = self.chroot.on_server(path);
        full.extend((bare && full != path).then_some('/'));
        let (data, acl) = (new.data, AclList::from_encoded(&acl));
        let mut body = CreateRequest { path: Some(full.as_bytes()), data, acl, flags }.to_bytes();
        if op == op::CREATE_TTL {
            new.ttl_ms.write(&mut body);
        }
        self.send(path, (op, body), Effect::None, |body, chroot| {
            Ok(chroot.on_client(&text(Jute::decode(body)?)).to_owned())
        })
    }

    pub fn set_data(&self, path: &str, data: &[u8], version: i32) -> Pending<Stat> {
        let data = Some(data);
        self.at(op::SET_DATA, path, |path| SetDataRequest { path, data, version }.to_bytes(), stat)
    }

    pub fn set_acl(&self, path: &str, acl: &[Acl], version: i32) -> Pending<Stat> {
        let encoded = match check_path(path).and_then(|()| encode_acl(acl)) {
            Ok(encoded) => encoded,
            Err(error) => return Pending::refused(error),
        };
        let acl = AclList::from_encoded(&encoded);
        self.at(op::SET_ACL, path, |path| SetAclRequest { path, acl, version }.to_bytes(), stat)
    }

    pub fn delete(&self, path: &str, version: i32) -> Pending<()> {
        self.at(op::DELETE, path, |path| VersionedPath { path, version }.to_bytes(), nothing)
    }

    /// Deletes all of the nodes, in order, or none. Returns which it was.
    pub fn delete_together(&self, paths: &[&str]) -> Pending<bool> {
        let mut body = Vec::new();
        for path in paths {
            MultiHeader::of(op::DELETE).write(&mut body);
            let full = self.chroot.on_server(path);
            VersionedPath { path: Some(full.as_bytes()), version: ANY_VERSION }.write(&mut body);
        }
        MultiHeader::END.write(&mut body);
        self.send("", (op::MULTI, body), Effect::None, |body, _| {
            MultiHeader::decode(body).map(|first| first.done || first.op != op::ERROR)
        })
    }

    pub fn sync(&self, path: &str) -> Pending<()> {
        self.at(op::SYNC, path, |path| path.to_bytes(), nothing)
    }

    pub fn add_watch(&self, path: &str, recursive: bool) -> Pending<()> {
        let list = if recursive { WatchList::Recursive } else { WatchList::Persistent };
        let write = |path: Nullable| WatchRequest { path, kind: recursive.into() }.to_bytes();
        self.affecting(op::ADD_WATCH, path, write, |path| Effect::Watch(list, path), nothing)
    }

    pub fn remove_watches(&self, path: &str, kind: WatchKind, even_offline: bool) -> Pending<()> {
        let write = |path: Nullable| WatchRequest { path, kind: kind as i32 }.to_bytes();
        let effect = |path| Effect::Unwatch { kind, path, even_offline };
        self.affecting(op::REMOVE_WATCHES, path, write, effect, nothing)
    }

    /// Every later connection is told too. A refusal ends the session.
    pub fn add_auth(&self, scheme: &str, credential: Option<&[u8]>) -> Pending<()> {
        let body = AuthRequest { kind: 0, scheme: Some(scheme.as_bytes()), credential }.to_bytes();
        self.send("", (op::AUTH, body), Effect::None, nothing)
    }

    /// Pairs of a scheme and a user.
    pub fn who_am_i(&self) -> Pending<Vec<(String, String)>> {
        self.send("", (op::WHO_AM_I, Vec::new()), Effect::None, |body, _| {
            Ok(List::<Id>::decode(body)?.iter().map(id_texts).collect())
        })
    }

    /// Returns the new membership.
    pub fn reconfigure(&self, change: &Reconfiguration) -> Pending<Node> {
        let [joining, leaving, new_members] =
            [&change.joining, &change.leaving, &change.new_members]
                .map(|list| list.as_deref().map(str::as_bytes));
        let request =
            ReconfigRequest { joining, leaving, new_members, from_version: change.from_version };
        self.send("", (op::RECONFIG, request.to_bytes()), Effect::None, node)
    }

    /// Whatever the outcome, the session is over for this client.
    pub fn close(&self) -> Pending<()> {
        self.send("", (op::CLOSE_SESSION, Vec::new()), Effect::None, nothing)
    }

    fn read<T>(
        &self,
        op: i32,
        path: &str,
        watch: bool,
        if_watching: impl FnOnce(String) -> Effect,
        read: Reader<T>,
    ) -> Pending<T> {
        let effect = |path| if watch { if_watching(path) } else { Effect::None };
        self.affecting(op, path, |path| ReadRequest { path, watch }.to_bytes(), effect, read)
    }

    fn at<T>(
        &self,
        op: i32,
        path: &str,
        write: impl FnOnce(Nullable) -> Vec<u8>,
        read: Reader<T>,
    ) -> Pending<T> {
        self.affecting(op, path, write, |_| Effect::None, read)
    }

    /// `write` and `effect` get the server's path.
    fn affecting<T>(
        &self,
        op: i32,
        path: &str,
        write: impl FnOnce(Nullable) -> Vec<u8>,
        effect: impl FnOnce(String) -> Effect,
        read: Reader<T>,
    ) -> Pending<T> {
        if let Err(error) = check_path(path) {
            return Pending::refused(error);
        }
        let full = self.chroot.on_server(path);
        self.send(path, (op, write(Some(full.as_bytes()))), effect(full), read)
    }
}

fn encode_acl(acl: &[Acl]) -> Result<Vec<u8>, Error> {
    if acl.is_empty() {
        return Err(Error::failed(ErrorCode::INVALID_ACL, ""));
    }
    let mut encoded = Vec::new();
    let entries = acl.iter().map(|Acl { scheme, id, perms }| AclEntry {
        perms: *perms,
        who: Id::new(scheme.as_bytes(), id.as_bytes()),
    });
    write_list(&mut encoded, entries);
    Ok(encoded)
}

fn node(body: &[u8], _: &Chroot) -> Result<Node, Malformed> {
    let DataResponse { data, stat } = DataResponse::decode(body)?;
    Ok(Node { data: data.map(<[u8]>::to_vec), stat })
}

fn stat(body: &[u8], _: &Chroot) -> Result<Stat, Malformed> {
    Stat::decode(body)
}

fn nothing(_: &[u8], _: &Chroot) -> Result<(), Malformed> {
    Ok(())
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

fn texts<'a>(list: List<'a, &'a [u8]>) -> Vec<String> {
    list.iter().map(text).collect()
}

fn id_texts(who: Id) -> (String, String) {
    (text(who.scheme.unwrap_or_default()), text(who.id.unwrap_or_default()))
}

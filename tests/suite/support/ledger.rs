//! Prep, the log and apply, driven by hand on a simulated disk.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use fastrand::Rng;
use rookery::auth::IdList;
use rookery::config::{Config, EnsembleConfig, Membership};
use rookery::pipeline::Shared;
use rookery::pipeline::prep::{Origin, Prep, Standing};
use rookery::proto::client::SetAclRequest;
use rookery::proto::txn::{Txn, TxnHeader};
use rookery::proto::{SessionId, Stat, Zxid, op};
use rookery::storage::{Directory, Recovered, SnapshotWriter, Storage, StorageError};
use rookery::tree::{Acl, Database, Unobserved};

use super::disk::SimDisk;
use super::requests::*;

pub fn config() -> Config {
    let mut config = Config::default();
    (config.storage.data_dir, config.storage.log_dir) = ("/data".into(), "/data".into());
    config.storage.prealloc_bytes = 1024;
    config.access.skip_acl = true;
    config
}

/// Server 0 of three.
pub fn member_config() -> Config {
    let members = Membership::parse(b"server.0=a:1:2\nserver.1=b:1:2\nserver.2=c:1:2").unwrap();
    Config { server_id: 0, ensemble: Some(EnsembleConfig::new(members, 2000)), ..config() }
}

pub fn open(disk: &SimDisk, config: &Config) -> Result<(Storage, Recovered), StorageError> {
    Storage::open(Directory::new(Arc::new(disk.clone()), config))
}

/// Each node's data, ACL and stat.
pub type Dump = BTreeMap<String, (Option<Vec<u8>>, Acl, Stat)>;

pub fn dump(database: &Database) -> Dump {
    let (mut nodes, mut paths) = (Dump::new(), vec![String::new()]);
    while let Some(path) = paths.pop() {
        let node = database.tree.get(path.as_bytes()).unwrap();
        paths.extend(
            node.child_names().map(|name| format!("{path}/{}", str::from_utf8(name).unwrap())),
        );
        let path = String::from_utf8(node.path()).unwrap();
        nodes.insert(path, (node.data().map(<[u8]>::to_vec), node.acl().clone(), node.stat()));
    }
    nodes
}

pub struct Ledger {
    pub disk: SimDisk,
    pub storage: Storage,
    pub shared: Arc<Shared>,
    pub last_zxid: Zxid,
    prep: Prep,
    unapplied: VecDeque<Txn>,
}

impl Ledger {
    pub fn new(config: Config) -> Self {
        let disk = SimDisk::default();
        let (storage, recovered) = open(&disk, &config).unwrap();
        let shared = Shared::new(config, recovered.database);
        let prep = Prep::new(shared.clone(), &shared.state.read().database);
        Self { disk, storage, shared, last_zxid: Zxid::ZERO, prep, unapplied: VecDeque::new() }
    }

    /// Prepares and logs, and leaves the transaction unapplied.
    pub fn propose(&mut self, session: SessionId, call: &Call) -> Txn {
        self.last_zxid = self.last_zxid.next();
        let header = TxnHeader {
            session,
            cxid: 1,
            zxid: self.last_zxid,
            time: self.last_zxid.0,
            op: call.op,
        };
        let origin = Origin {
            header,
            ids: IdList::EMPTY,
            standing: Standing { as_writer: Ok(()), as_owner: Ok(()) },
        };
        let txn = self.prep.write(&self.shared.state.read().database, origin, &call.body);
        self.storage.append(&txn).unwrap();
        self.unapplied.push_back(txn.clone());
        txn
    }

    pub fn commit(&mut self) {
        self.storage.sync().unwrap();
        let database = &mut self.shared.state.write().database;
        for txn in self.unapplied.drain(..) {
            database.apply(&txn.view(), &mut Unobserved);
            assert_ne!(
                database.digest_agrees(&txn.view()),
                Some(false),
                "prep foresaw another tree at {}",
                txn.zxid()
            );
        }
    }

    pub fn write(&mut self, call: &Call) {
        self.propose(1, call);
        self.commit();
    }

    pub fn grow(&mut self, count: usize) {
        for _ in 0..count {
            self.write(&create("/n", &[7; 40], SEQUENTIAL));
        }
    }

    pub fn snapshot(&mut self) {
        self.storage.roll().unwrap();
        let snapshot =
            SnapshotWriter::write_all(self.storage.directory(), &self.shared.state.read().database)
                .unwrap();
        self.storage.publish(snapshot).unwrap();
    }

    pub fn dump(&self) -> Dump {
        dump(&self.shared.state.read().database)
    }
}

pub fn random_path(rng: &mut Rng) -> String {
    (0..rng.usize(1..4)).map(|_| ["/a", "/b", "/c"][rng.usize(..3)]).collect()
}

/// Writes to few paths, so that nodes are often deleted and made again.
pub fn random_write(rng: &mut Rng) -> Call {
    let (path, data) = (random_path(rng), vec![rng.u8(..); rng.usize(..20)]);
    let acl = Acl::for_anyone(rng.i32(..));
    let simple = |rng: &mut Rng| match rng.usize(..5) {
        0 | 1 => create(&random_path(rng), &data, [0, 0, 0, 1, 4][rng.usize(..5)]),
        2 | 3 => delete(&random_path(rng)),
        _ => set(&random_path(rng), &data),
    };
    match rng.usize(..12) {
        0 => create_as(op::CREATE2, &path, &data, PERSISTENT, &acl),
        1 => Call::new(
            op::SET_ACL,
            SetAclRequest { path: Some(path.as_bytes()), acl: acl.list(), version: -1 },
        ),
        2 => Call::bare(op::CLOSE_SESSION),
        3 | 4 => multi(op::MULTI, (0..rng.usize(..4)).map(|_| simple(rng)).collect::<Vec<_>>()),
        _ => simple(rng),
    }
}

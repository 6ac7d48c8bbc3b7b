//! What must hold across servers and clients.

use std::collections::{BTreeMap, BTreeSet};

use rookery::proto::{SessionId, Stat, Zxid};
use rookery::tree::Database;
use rookery::zab::ServerId;

/// The node that all clients write. Its versions order their writes.
pub const REGISTER: &str = "/zookeeper";

#[derive(Default)]
pub struct Judge {
    /// The digest, and the number of sessions, of each state that any server has served.
    states: BTreeMap<Zxid, (i64, usize)>,
    versions: BTreeMap<i32, Zxid>,
    /// Each epoch's leader, and the end of the history with which it began.
    leaders: BTreeMap<i64, (ServerId, Zxid)>,
    /// Nodes whose creation was acknowledged, and that nobody deletes.
    pub created: BTreeSet<String>,
    pub ephemerals: BTreeMap<String, SessionId>,
    pub reached: BTreeMap<&'static str, u64>,
}

impl Judge {
    pub fn count(&mut self, what: &'static str) {
        *self.reached.entry(what).or_default() += 1;
    }

    /// A client has seen the register in this state.
    pub fn saw(&mut self, stat: &Stat) {
        let first = *self.versions.entry(stat.version).or_insert(stat.mzxid);
        assert_eq!(first, stat.mzxid, "a write was lost: version {} was made twice", stat.version);
    }

    pub fn newest_version(&self) -> i32 {
        self.versions.last_key_value().map_or(0, |(&version, _)| version)
    }

    pub fn serves(&mut self, server: ServerId, database: &Database) {
        let state = (database.tree.digest(), database.sessions.len());
        let first = *self.states.entry(self.last_write(database.last_zxid)).or_insert(state);
        assert_eq!(first, state, "server {server} has another history at {}", database.last_zxid);
    }

    /// A SNAP may be labelled (epoch, 0), which is no write: it stands for where that epoch began.
    fn last_write(&self, zxid: Zxid) -> Zxid {
        match self.leaders.get(&(zxid.0 >> 32)) {
            Some(&(_, initial)) if zxid.0 as u32 == 0 && initial < zxid => self.last_write(initial),
            _ => zxid,
        }
    }

    /// A leader must hold all that was served or acknowledged under those before it.
    pub fn leads(&mut self, server: ServerId, epoch: i64, database: &Database) {
        let is_newest = self.leaders.last_key_value().is_none_or(|(&newest, _)| epoch > newest);
        let first = self.leaders.entry(epoch).or_insert((server, database.last_zxid)).0;
        assert_eq!(first, server, "epoch {epoch} has two leaders");
        if is_newest {
            self.holds_everything(server, database);
        }
    }

    pub fn holds_everything(&self, server: ServerId, database: &Database) {
        let served = self.states.last_key_value().map_or(Zxid::ZERO, |(&zxid, _)| zxid);
        assert!(
            database.last_zxid >= served,
            "server {server} has lost the writes from {} to {served}",
            database.last_zxid
        );
        let register = database.tree.get(REGISTER.as_bytes()).unwrap().stat();
        assert!(
            register.version >= self.newest_version(),
            "server {server} has lost versions of the register"
        );
        for path in &self.created {
            assert!(
                database.tree.get(path.as_bytes()).is_some(),
                "server {server} has lost {path}"
            );
        }
        for (path, owner) in &self.ephemerals {
            let (exists, is_live) = (
                database.tree.get(path.as_bytes()).is_some(),
                database.sessions.contains_key(owner),
            );
            assert_eq!(
                exists, is_live,
                "on server {server}, {path} was lost or has outlived its session"
            );
        }
    }

    pub fn recovered(&self, server: ServerId, current_epoch: i64, last: Zxid) {
        let initial = self.leaders.get(&current_epoch).map_or(Zxid::ZERO, |&(_, initial)| initial);
        assert!(
            last >= initial,
            "server {server} is in epoch {current_epoch} without its history: at {last}, not {initial}"
        );
    }
}

//! The commands that work on files, run on copies of what ZooKeeper wrote.

mod backup;
mod check;
mod listing;
mod purge;
mod repair;
mod verify;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::SystemTime;

use serde_json::Value;
use tempfile::TempDir;

use crate::support::ledger::Ledger;
use crate::support::server::rookery;

fn fixture(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures").join(path)
}

fn entries(directory: &Path) -> Vec<PathBuf> {
    fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path()).collect()
}

struct Ran {
    status: i32,
    out: String,
    errors: String,
}

impl Ran {
    fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let [out, errors] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Self { status: output.status.code().unwrap(), out, errors }
    }

    fn json(&self) -> Value {
        serde_json::from_str(&self.out).expect(&self.errors)
    }

    fn json_lines(&self) -> Vec<Value> {
        self.out.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

/// A data directory, in which commands run.
struct Scratch(TempDir);

impl Scratch {
    fn empty() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn copy_of(name: &str) -> Self {
        let scratch = Self::empty();
        scratch.fill(name);
        scratch
    }

    fn fill(&self, name: &str) {
        fs::create_dir(self.path("version-2")).unwrap();
        for file in entries(&fixture(&format!("data/{name}/version-2"))) {
            fs::copy(&file, self.path("version-2").join(file.file_name().unwrap())).unwrap();
        }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn file(&self, name: &str) -> PathBuf {
        self.path("version-2").join(name)
    }

    fn tamper(&self, name: &str, harm: impl FnOnce(&mut Vec<u8>)) {
        let mut bytes = fs::read(self.file(name)).unwrap();
        harm(&mut bytes);
        fs::write(self.file(name), bytes).unwrap();
    }

    fn remove(&self, name: &str) {
        fs::remove_file(self.file(name)).unwrap();
    }

    fn command(&self, line: &str) -> Command {
        let mut command = rookery();
        command.args(line.split(' ')).current_dir(self.0.path());
        command
    }

    fn run(&self, line: &str) -> Ran {
        Ran::of(&mut self.command(line))
    }

    /// Where each record of a log starts.
    fn offsets(&self, log: &str) -> Vec<usize> {
        let txns = self.run(&format!("log --json version-2/{log}")).json_lines();
        txns.iter().map(|txn| txn["offset"].as_u64().unwrap() as usize).collect()
    }

    /// Each file and directory, with its size and when it was changed.
    fn state(&self) -> BTreeMap<PathBuf, (u64, SystemTime)> {
        let (mut state, mut paths) = (BTreeMap::new(), vec![self.path("")]);
        while let Some(path) = paths.pop() {
            let metadata = path.symlink_metadata().unwrap();
            if metadata.is_dir() {
                paths.extend(entries(&path));
            }
            state.insert(path, (metadata.len(), metadata.modified().unwrap()));
        }
        state
    }
}

/// Puts a ledger's files on the real disk.
fn written(ledger: &Ledger) -> Scratch {
    let scratch = Scratch::empty();
    fs::create_dir(scratch.path("version-2")).unwrap();
    for path in ledger.disk.paths() {
        let name = path.file_name().unwrap().to_str().unwrap();
        fs::write(scratch.file(name), ledger.disk.contents(&path)).unwrap();
    }
    scratch
}

#[test]
fn bad_input_gets_one_line_that_names_the_cause() {
    let scratch = Scratch::copy_of("3.9");
    fs::create_dir(scratch.path("bare")).unwrap();
    for (line, cause) in [
        ("log absent", "absent: No such file"),
        ("log version-2", "Is a directory"),
        ("log version-2/snapshot.2d", "does not start as a transaction log"),
        ("snapshot version-2/log.1", "does not start as a snapshot"),
        ("snapshot version-2/snapshot.2d --path /nowhere", "has no node \"/nowhere\""),
        ("snapshot version-2/snapshot.2d --summary --path /a/bin", "has no node"),
        ("snapshot version-2/snapshot.2d --path a", "not the path of a node"),
        ("verify absent", "absent: No such file"),
        ("verify bare", "bare/version-2"),
        ("verify version-2/log.1", "name the directory"),
        ("purge . absent -n 3", "absent: No such file"),
        ("repair bare", "holds no data"),
        ("backup absent copy", "absent: No such file"),
        ("backup . version-2", "not an empty directory"),
        ("backup ftp://127.0.0.1 copy", "http or https"),
        ("restore absent new", "absent: No such file"),
        ("restore version-2/log.1 new", "does not start as a snapshot"),
        ("restore . new --zxid 0x999", "the logs lead to 0x5b"),
        ("restore . new --time 2001-01-01T00:00:00Z", "do not cover"),
        ("purge . -n 2", "at least 3"),
        ("purge . -n -1", "at least 3"),
    ] {
        let Ran { status, out, errors } = scratch.run(line);
        assert_eq!((status, &*out, errors.lines().count()), (1, "", 1), "{line}: {errors}");
        assert!(errors.contains(cause), "{line}: {errors}");
    }
}

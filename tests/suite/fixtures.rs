//! What real ZooKeeper servers wrote and said, from `fixtures/`.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rookery::config::Config;
use rookery::storage::{Directory, OsDisk, Storage};
use serde_json::{Value, json};

use crate::support::ledger::dump;
use crate::support::requests::framed;
use crate::support::server::Server;

fn entries(directory: impl AsRef<Path>) -> Vec<PathBuf> {
    let listed = std::fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join(directory)).unwrap();
    let paths: Vec<_> = listed.map(|entry| entry.unwrap().path()).collect();
    assert!(!paths.is_empty());
    paths
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

#[test]
fn directories_of_every_release_load_as_zookeeper_showed_them() {
    for fixture in entries("fixtures/data") {
        let copy = tempfile::tempdir().unwrap();
        std::fs::create_dir(copy.path().join("version-2")).unwrap();
        for file in entries(fixture.join("version-2")) {
            std::fs::copy(&file, copy.path().join("version-2").join(file.file_name().unwrap()))
                .unwrap();
        }
        // Extended types stay off: stored TTL nodes must survive that.
        let mut config = Config::default();
        (config.storage.data_dir, config.storage.log_dir) =
            (copy.path().into(), copy.path().into());
        let database = Storage::open(Directory::new(Arc::new(OsDisk), &config)).unwrap().1.database;

        let expected: Value =
            serde_json::from_slice(&std::fs::read(fixture.join("expected.json")).unwrap()).unwrap();
        assert_eq!(expected["last_zxid"], database.last_zxid.0, "{fixture:?}");
        let sessions = expected["sessions"].as_array().unwrap().iter();
        let sessions = sessions.map(|session| {
            (session["id"].as_i64().unwrap(), session["timeout"].as_i64().unwrap() as i32)
        });
        assert_eq!(database.sessions, sessions.collect(), "{fixture:?}");
        assert!(
            database.tree.ephemeral_owners().all(|owner| database.sessions.contains_key(&owner))
        );
        let nodes = dump(&database);
        assert_eq!(nodes.len(), expected["nodes"].as_object().unwrap().len(), "{fixture:?}");
        for (path, (data, acl, stat)) in nodes {
            let text = |bytes: Option<&[u8]>| String::from_utf8(bytes.unwrap().to_vec()).unwrap();
            let acl: Vec<_> = acl
                .list()
                .iter()
                .map(|entry| json!([entry.perms, text(entry.who.scheme), text(entry.who.id)]))
                .collect();
            let stat = json!({
                "czxid": stat.czxid.0, "mzxid": stat.mzxid.0, "pzxid": stat.pzxid.0, "ctime": stat.ctime, "mtime": stat.mtime,
                "version": stat.version, "cversion": stat.cversion, "aversion": stat.aversion,
                "ephemeralOwner": stat.ephemeral_owner, "dataLength": stat.data_length, "numChildren": stat.num_children,
            });
            assert_eq!(
                json!({"data": data.as_deref().map(hex), "acl": acl, "stat": stat}),
                expected["nodes"][&path],
                "{fixture:?} {path}"
            );
        }
    }
}

#[test]
fn recorded_conversations_get_the_same_bytes() {
    for fixture in entries("fixtures/wire") {
        let server = Server::started(&["extendedTypesEnabled=true"]);
        let mut client = server.socket();
        for (number, line) in (1..).zip(std::fs::read_to_string(&fixture).unwrap().lines()) {
            match line.split_once(' ') {
                Some((">", text)) => {
                    let byte = |at| u8::from_str_radix(&text[at..at + 2], 16).unwrap();
                    client.send(&(0..text.len()).step_by(2).map(byte).collect::<Vec<_>>());
                }
                Some(("<", expected)) => {
                    let masks = expected.chars().chain(std::iter::repeat(' '));
                    let got = hex(&framed(&client.frame().unwrap()));
                    let got: String = got
                        .chars()
                        .zip(masks)
                        .map(|(digit, mask)| if mask == '.' { mask } else { digit })
                        .collect();
                    assert_eq!(got, expected, "{fixture:?}, line {number}");
                }
                _ => {}
            }
        }
        client.assert_closed();
    }
}

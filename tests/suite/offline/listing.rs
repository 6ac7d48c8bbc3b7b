//! `rookery log` and `rookery snapshot`.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use rookery::jute::{Jute, write_list};
use rookery::proto::{AclEntry, Id, op};
use rookery::tree::Acl;
use serde_json::json;

use super::*;
use crate::support::ledger::{Ledger, config};
use crate::support::requests::*;

fn column(rows: &[Value], name: &str) -> Vec<String> {
    rows.iter().filter_map(|row| row[name].as_str()).map(String::from).collect()
}

#[test]
fn logs_are_listed_in_order_with_one_line_for_each_transaction() {
    let scratch = Scratch::copy_of("3.9");
    let logs = "version-2/log.2e version-2/log.1 version-2/log.20";
    let zxids: Vec<_> = (1..=0x5b).map(|zxid| format!("{zxid:#x}")).collect();
    let text = scratch.run(&format!("log --data {logs}")).out;
    assert_eq!(text.lines().map(|line| line.split(' ').next().unwrap()).collect::<Vec<_>>(), zxids);
    assert!(
        text.contains(" create /a mode=persistent acl=world:anyone:cdrwa bytes=4 data=\"root\"\n")
    );
    let txns = scratch.run(&format!("log --json {logs}")).json_lines();
    assert_eq!(column(&txns, "zxid"), zxids);
    assert!(txns.iter().all(|txn| txn.get("data").is_none()));
    let failed = txns.iter().find(|txn| txn["result"] == "failed").unwrap();
    assert_eq!(column(failed["ops"].as_array().unwrap(), "type"), ["create", "error", "error"]);
}

#[test]
fn a_listing_names_damage_and_goes_on_after_it() {
    let scratch = Scratch::copy_of("3.9");
    let mut offsets = scratch.offsets("log.1");
    let (second, first) = (offsets.remove(20), offsets.remove(5));
    scratch.tamper("log.1", |bytes| (bytes[first + 30], bytes[second + 8]) = (0xee, 0x7f));
    assert_eq!(scratch.offsets("log.1"), offsets);
    let Ran { status, errors, .. } = scratch.run("log version-2/log.1");
    assert_eq!((status, errors.lines().count()), (1, 2));
    assert!([first, second].iter().all(|at| errors.contains(&format!("log.1 at offset {at}:"))));

    let last = scratch.offsets("log.20").pop().unwrap();
    scratch.tamper("log.20", |bytes| bytes.truncate(last + 20));
    let Ran { status, errors, .. } = scratch.run("log version-2/log.20");
    assert!(status == 0 && errors.contains("torn"), "{errors}");
}

#[test]
fn a_snapshot_is_listed_whatever_its_compression() {
    let nodes = |name, suffix| {
        let line = format!("snapshot --json --data version-2/snapshot.2d{suffix}");
        let rows = Scratch::copy_of(name).run(&line).json_lines();
        assert_eq!(column(&rows, "id").len(), 2);
        let nodes = rows.iter().filter_map(|row| Some((row["path"].as_str()?.to_owned(), row)));
        nodes
            .map(|(path, row)| (path, json!([row["mode"], row["data"]])))
            .collect::<BTreeMap<_, _>>()
    };
    let plain = nodes("3.9", "");
    assert_eq!((plain.len(), &plain["/a/other"]), (27, &json!(["ephemeral", "b3RoZXI="])));
    assert_eq!(plain["/a/null"], json!(["persistent", null]));
    assert_eq!(nodes("3.9-gz", ".gz"), plain);
    assert_eq!(nodes("3.9-snappy", ".snappy"), plain);

    let torn = Scratch::copy_of("3.9-torn").run("snapshot version-2/snapshot.ca");
    assert!(torn.status == 1 && torn.errors.contains("ends early") && torn.out.contains("node / "));
}

#[test]
fn a_path_and_a_depth_narrow_the_listing_and_the_summary() {
    let mut ledger = Ledger::new(config());
    let nodes = [
        ("/a", 1),
        ("/ab", 500),
        ("/a/x", 2),
        ("/a/x/1", 30),
        ("/a/x/2", 0),
        ("/a/x/3", 0),
        ("/a/y", 20),
    ];
    for (path, bytes) in nodes {
        ledger.write(&create(path, &vec![0; bytes], PERSISTENT));
    }
    ledger.snapshot();
    let scratch = written(&ledger);
    let run = |options| scratch.run(&format!("snapshot version-2/snapshot.7 --json {options}"));
    assert_eq!(column(&run("--path /a/ --depth 1").json_lines(), "path"), ["/a", "/a/x", "/a/y"]);
    assert_eq!(column(&run("--depth 0").json_lines(), "path"), ["/"]);

    let summary = run("--summary --path /a --top 2").json();
    let ranked = |summary: &Value, table| column(summary[table].as_array().unwrap(), "path");
    assert_eq!(json!([summary["nodes"], summary["bytes"]]), json!([6, 53]));
    assert_eq!(
        summary["most_children"][0],
        json!({"path": "/a/x", "nodes": 4, "bytes": 32, "children": 3, "own_bytes": 2})
    );
    assert_eq!(ranked(&summary, "largest_subtrees"), ["/a", "/a/x"]);
    assert_eq!(ranked(&summary, "largest_nodes"), ["/a/x/1", "/a/y"]);
    let shallow = run("--summary --depth 1").json();
    assert_eq!(ranked(&shallow, "largest_nodes"), ["/ab", "/a"]);
    assert_eq!(ranked(&shallow, "most_nodes"), ["/", "/a", "/zookeeper"]);
}

#[test]
fn names_data_and_acls_cannot_drive_a_terminal() {
    const TRICKS: &str = "\x1b]0;title\x07\r\n\x7f\u{9b}2J\u{202e}";
    let mut list = Vec::new();
    write_list(
        &mut list,
        [AclEntry { perms: 1, who: Id::new(b"digest", "\x1b[2J\n:\u{9b}".as_bytes()) }],
    );
    let acl = Acl::new(Jute::decode(&list).unwrap());
    let mut ledger = Ledger::new(config());
    ledger.write(&create_as(op::CREATE, "/a \u{202e}b", TRICKS.as_bytes(), PERSISTENT, &acl));
    ledger.snapshot();
    let scratch = written(&ledger);
    for (line, count) in [
        ("log --data version-2/log.1", Some(1)),
        ("snapshot --data version-2/snapshot.1", Some(5)),
        ("snapshot --summary version-2/snapshot.1", None),
    ] {
        for format in ["", " --json"] {
            let out = scratch.run(&format!("{line}{format}")).out;
            assert!(
                out.contains("\"/a \\u") && out.bytes().all(|b| matches!(b, b'\n' | b' '..=b'~')),
                "{out:?}"
            );
            assert!(count.is_none_or(|count| out.lines().count() == count), "{out}");
        }
    }
    let txn = scratch.run("log --json version-2/log.1").json();
    assert_eq!(
        json!([txn["path"], txn["acl"]]),
        json!(["/a \u{202e}b", ["digest:\x1b[2J\n:\u{9b}:r"]])
    );
}

#[test]
fn a_reader_that_leaves_early_is_no_error() {
    let mut ledger = Ledger::new(config());
    for _ in 0..16 {
        ledger.write(&create("/n", &[b'x'; 100_000], SEQUENTIAL));
    }
    ledger.snapshot();
    let scratch = written(&ledger);
    for line in ["log --data --json version-2/log.1", "snapshot --data version-2/snapshot.10"] {
        let mut child =
            scratch.command(line).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        let output = child.wait_with_output().unwrap();
        assert!(output.status.success() && output.stderr.is_empty(), "{line}: {output:?}");
    }
}

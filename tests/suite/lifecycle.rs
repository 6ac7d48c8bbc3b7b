//! The binary from start to end: refusals, kills, stops, and what the clock deletes.

use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use rookery::jute::Jute;
use rookery::proto::client::{DataResponse, EVENT_XID};
use rookery::proto::{ErrorCode, Stat, op, perm};
use rookery::tree::Acl;
use rustix::process::Signal;

use crate::support::requests::*;
use crate::support::server::*;

fn failure(mut command: Command) -> (Option<i32>, String) {
    let output = command.output().unwrap();
    (output.status.code(), String::from_utf8(output.stderr).unwrap())
}

fn version(client: &mut Client, path: &str) -> i32 {
    client.call(&get(path)).ok::<DataResponse>().stat.version
}

/// Pipelines writes to `path` until the connection ends. Gives the last version acknowledged.
fn write_until_closed(client: &mut Client, path: &str, progress: &AtomicU64) -> i32 {
    let (batch, mut acknowledged) = (set(path, &[7; 100]).frame(1).repeat(16), 0);
    while client.stream.write_all(&batch).is_ok() {
        for _ in 0..16 {
            let Ok(frame) = client.frame() else { return acknowledged };
            acknowledged = Reply::decode(&frame).ok::<Stat>().version;
            progress.fetch_add(1, SeqCst);
        }
    }
    acknowledged
}

/// Sends `signal` under load. Gives the version of each writer's node that was last acknowledged.
fn interrupt_writers(
    server: &Server,
    signal: Signal,
    after_writes: u64,
) -> Vec<(&'static str, i32)> {
    let progress = AtomicU64::new(0);
    std::thread::scope(|scope| {
        let writers = ["/a", "/b", "/c"].map(|path| {
            let (mut client, progress) = (server.connect(), &progress);
            client.call(&create(path, b"", PERSISTENT));
            scope.spawn(move || (path, write_until_closed(&mut client, path, progress)))
        });
        wait_for("writes", || (progress.load(SeqCst) >= after_writes).then_some(()));
        server.signal(signal);
        writers.map(|writer| writer.join().unwrap()).into()
    })
}

#[test]
fn with_no_file_it_keeps_its_data_beside_it_and_says_how_to_connect() {
    let (mut server, mut command) = (Server::new(&[]), rookery());
    command.args(["server", "-DclientPort=0"]).current_dir(server.path(""));
    server.start_with(command);
    assert!(server.address.ip().is_loopback() && server.word("srvr").contains("Mode: standalone"));
    let mode = std::fs::metadata(server.path("rookery-data/version-2/snapshot.0"))
        .unwrap()
        .permissions()
        .mode();
    assert_eq!(mode & 0o007, 0);
}

#[test]
fn a_bad_value_or_a_directory_in_use_stops_start_up() {
    let (code, message) = failure(Server::new(&["snapCount=many"]).command());
    assert!(
        code == Some(2) && message.contains("zoo.cfg") && message.contains("snapCount"),
        "{message}"
    );
    let server = Server::started(&[]);
    let (code, message) = failure(server.command());
    assert!(code == Some(3) && message.contains("another Rookery server"), "{message}");
}

#[test]
fn a_damaged_log_stops_start_up_with_its_name_and_offset() {
    let mut server = Server::started(&[]);
    server.connect().call(&create("/a", b"", PERSISTENT));
    assert!(server.end(Signal::TERM).success());
    let mut bytes = std::fs::read(server.path("version-2/log.1")).unwrap();
    bytes[90] ^= 1;
    std::fs::write(server.path("version-2/log.1"), bytes).unwrap();
    let (code, message) = failure(server.command());
    assert!(code == Some(3) && message.contains("log.1 is damaged at offset 77"), "{message}");
    assert!(message.contains("rookery repair"));
}

#[test]
fn repeated_sigkill_under_load_loses_no_acknowledged_write() {
    let mut server = Server::started(&["snapCount=300"]);
    for round in 0..15 {
        let acknowledged = interrupt_writers(&server, Signal::KILL, 200 + round * 97);
        server.wait();
        server.start();
        for (path, acknowledged) in acknowledged {
            assert!(version(&mut server.connect(), path) >= acknowledged, "round {round}");
        }
        assert!(!server.log().contains("digest mismatch"));
    }
}

#[test]
fn sigterm_answers_every_write_that_took_effect() {
    let mut server = Server::started(&[]);
    let acknowledged = interrupt_writers(&server, Signal::TERM, 2000);
    assert!(server.wait().success());
    server.start();
    for (path, acknowledged) in acknowledged {
        assert_eq!(version(&mut server.connect(), path), acknowledged);
    }
}

#[test]
fn a_failed_log_write_is_never_acknowledged_and_ends_the_server() {
    let mut server = Server::new(&["preAllocSize=1"]);
    server.start_limited("trap '' XFSZ; ulimit -f 200");
    let acknowledged = write_until_closed(&mut server.connect(), "/", &AtomicU64::new(0));
    assert!(!server.wait().success() && server.log().contains("cannot write"), "{}", server.log());
    server.start();
    assert!(acknowledged > 0 && version(&mut server.connect(), "/") >= acknowledged);
}

#[test]
fn a_session_survives_a_restart_and_expires_when_it_falls_silent() {
    let mut server = Server::started(&["tickTime=50", "maxSessionTimeout=600000"]);
    let mut owner = server.connect();
    owner.call(&create("/e", b"", EPHEMERAL));
    server.end(Signal::KILL);
    server.start();
    let mut watcher = server.connect();
    assert_eq!(
        watcher.call(&read(op::EXISTS, "/e", true)).ok::<Stat>().ephemeral_owner,
        owner.session
    );
    let mut resumed = server.resume(owner.session, 100);
    assert_eq!(resumed.session, owner.session);
    assert_eq!(watcher.reply().xid, EVENT_XID);
    assert_eq!(watcher.call(&get("/e")).error, ErrorCode::NO_NODE);
    wait_for("the close", || resumed.frame().err());
    assert_eq!(server.resume(owner.session, 100).session, 0);
}

#[test]
fn emptied_containers_and_idle_ttl_nodes_are_reaped() {
    let server =
        Server::started(&["extendedTypesEnabled=true", "-Dznode.container.checkIntervalMs=10"]);
    let (mut client, open) = (server.connect(), Acl::for_anyone(perm::ALL));
    let with_ttl = |path, ttl_ms: i64| {
        let mut call = create_as(op::CREATE_TTL, path, b"", 5, &open);
        ttl_ms.write(&mut call.body);
        call
    };
    let containers = ["/unused", "/used", "/full"]
        .map(|path| create_as(op::CREATE_CONTAINER, path, b"", 4, &open));
    let children =
        [create("/used/x", b"", PERSISTENT), create("/full/x", b"", PERSISTENT), delete("/used/x")];
    for call in containers
        .iter()
        .chain(&children)
        .chain(&[with_ttl("/long", 3_600_000), with_ttl("/short", 1)])
    {
        assert_eq!(client.call(call).error, ErrorCode::OK);
    }
    let mut exists = |path| client.call(&get(path)).error == ErrorCode::OK;
    wait_for("reaping", || (!exists("/used") && !exists("/short")).then_some(()));
    assert_eq!(["/unused", "/full", "/long"].map(exists), [true; 3]);
}

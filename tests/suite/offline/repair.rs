//! `rookery repair`.

use rookery::proto::{ErrorCode, Zxid};
use rustix::process::Signal;

use super::*;
use crate::support::requests::*;
use crate::support::server::Server;

fn repair(server: &Server, flags: &[&str]) -> Ran {
    Ran::of(rookery().arg("repair").arg(server.path("zoo.cfg")).args(flags))
}

#[test]
fn it_shows_the_loss_acts_only_when_told_to_and_keeps_the_originals() {
    let mut server = Server::started(&[]);
    let mut client = server.connect();
    client.call(&create("/lock", b"", EPHEMERAL));
    for path in ["/kept", "/damaged", "/later"] {
        client.call(&create(path, b"", PERSISTENT));
    }
    assert!(repair(&server, &["--apply"]).errors.contains("another Rookery server"));
    server.end(Signal::TERM);
    assert_eq!(
        (repair(&server, &["--apply"]).status, server.path("version-2/log.1").exists()),
        (0, true)
    );

    let log = server.path("version-2/log.1");
    let mut bytes = fs::read(&log).unwrap();
    let at = bytes.windows(8).position(|window| window == b"/damaged").unwrap();
    bytes[at] ^= 1;
    fs::write(&log, &bytes).unwrap();
    let shown = repair(&server, &[]);
    for part in ["log.1 at offset", "up to 0x3,", "at least up to 0x5", "create /later", "--apply"]
    {
        assert!(shown.out.contains(part), "{part}: {}", shown.out);
    }
    assert_eq!((shown.status, server.command().output().unwrap().status.code()), (1, Some(3)));

    let done = repair(&server, &["--apply", "--json"]).json();
    assert_eq!(done["repair"]["originals"], "rookery.aside.1");
    assert_eq!(fs::read(server.path("version-2/rookery.aside.1/log.1")).unwrap(), bytes);
    server.start();
    assert_eq!(server.resume(client.session, 10_000).session, 0);
    let mut client = server.connect();
    let found =
        ["/kept", "/lock", "/later"].map(|path| client.call(&get(path)).error == ErrorCode::OK);
    assert_eq!(found, [true, false, false]);
    assert!(client.call(&get("/")).zxid > Zxid(5));
}

#[test]
fn a_member_is_left_to_repair_itself() {
    let scratch = Scratch::copy_of("3.9-reconfig");
    fs::write(scratch.file("currentEpoch"), "x").unwrap();
    let ran = scratch.run("repair . --apply");
    assert!(ran.status == 1 && ran.errors.contains("start it"), "{}", ran.errors);
    assert_eq!(fs::read(scratch.file("currentEpoch")).unwrap(), b"x");
}

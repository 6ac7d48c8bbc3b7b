//! Greedy clients beside a well-behaved one, with the server under a memory cap.

use std::io::Write;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use rookery::jute::{Jute, write_list};
use rookery::proto::client::{DataResponse, WatchRequest};
use rookery::proto::{AclEntry, AclList, ErrorCode, Id, op, perm};
use rookery::tree::Acl;

use crate::support::requests::*;
use crate::support::server::*;

const MIB: usize = 1 << 20;
const SHORT_OF_BUFFERS: &str = "short of buffers";

/// Past the cap an allocation fails, which ends the server.
fn capped(settings: &[&str]) -> Server {
    let mut server = Server::new(&[&["maxClientCnxns=0"], settings].concat());
    server.start_limited("ulimit -d 1000000; ulimit -n 1024");
    server.connect().call(&create("/big", &[1; 1_000_000], PERSISTENT));
    server
}

/// Runs `greed` while a client with the shortest session makes small and large requests.
fn beside_a_bystander(server: &Server, most_mib: usize, greed: impl FnOnce()) {
    struct Stop<'a>(&'a AtomicBool);
    impl Drop for Stop<'_> {
        fn drop(&mut self) {
            self.0.store(true, SeqCst);
        }
    }
    let (is_over, mut bystander) = (AtomicBool::new(false), server.resume(0, 4000));
    bystander.call(&create("/mine", b"", EPHEMERAL));
    std::thread::scope(|scope| {
        scope.spawn(|| {
            let mut is_last = false;
            while !std::mem::replace(&mut is_last, is_over.load(SeqCst)) {
                for call in
                    [read(op::EXISTS, "/mine", true), set("/zookeeper", &[2; 200_000]), get("/big")]
                {
                    assert_eq!(bystander.call(&call).error, ErrorCode::OK);
                }
                // A pace, so that it is not a load of its own.
                std::thread::sleep(std::time::Duration::from_millis(20));
            }
        });
        let _stop = Stop(&is_over);
        greed();
    });
    assert!(server.resident_bytes() < most_mib * MIB, "{} MiB", server.resident_bytes() / MIB);
}

fn wait_for_log(server: &Server, text: &str) {
    wait_for(text, || server.log().contains(text).then_some(()));
}

fn huge_read() -> Vec<u8> {
    multi(op::MULTI_READ, vec![get("/big"); 60]).frame(1)
}

#[test]
fn a_client_that_never_reads_is_throttled_and_loses_nothing() {
    let server = capped(&[]);
    beside_a_bystander(&server, 100, || {
        let mut greedy = server.connect();
        // A gigabyte of replies, half of them waiting behind writes.
        let behind_writes = [set("/", b"").frame(2), get("/big").frame(3)].concat();
        greedy.send(&[get("/big").frame(1).repeat(500), behind_writes.repeat(500)].concat());
        for _ in 0..200 {
            assert_eq!(server.connect().call(&set("/zookeeper", b"")).error, ErrorCode::OK);
        }
        assert!((0..1500).all(|_| greedy.reply().error == ErrorCode::OK));
    });
}

#[test]
fn many_clients_that_never_read_huge_replies_are_closed() {
    let server = capped(&[]);
    beside_a_bystander(&server, 500, || {
        let mut greedy: Vec<_> = (0..40).map(|_| server.connect()).collect();
        greedy.iter_mut().for_each(|client| client.send(&huge_read().repeat(3)));
        wait_for("closings", || (server.log().matches(SHORT_OF_BUFFERS).count() > 6).then_some(()));
    });
}

#[test]
fn replies_that_grow_while_they_wait_count_too() {
    let server = capped(&[]);
    beside_a_bystander(&server, 600, || {
        let mut greedy: Vec<_> = (0..30).map(|_| server.connect()).collect();
        for (number, client) in greedy.iter_mut().enumerate() {
            let path = format!("/x{number}");
            let write = create(&path, &[1; 10_000], PERSISTENT).frame(1);
            client.send(&[write, multi(op::MULTI_READ, vec![get(&path); 4000]).frame(2)].concat());
        }
        wait_for_log(&server, SHORT_OF_BUFFERS);
    });
}

#[test]
fn many_clients_that_read_huge_replies_take_turns() {
    let server = capped(&[]);
    beside_a_bystander(&server, 600, || {
        std::thread::scope(|scope| {
            for _ in 0..20 {
                scope.spawn(|| {
                    let mut client = server.connect();
                    client.send(&huge_read());
                    assert!(client.skip_frame().unwrap() > 60_000_000);
                });
            }
        })
    });
}

#[test]
fn a_reply_above_the_limit_is_refused_before_it_is_made() {
    let server = capped(&[]);
    let reply = server.connect().call(&multi(op::MULTI_READ, vec![get("/big"); 1000]));
    assert_eq!(reply.error, ErrorCode::MARSHALLING);
    assert!(server.resident_bytes() < 60 * MIB, "{}", server.resident_bytes());

    let mut client = server.connect();
    for number in 0..70 {
        client.call(&create(&format!("/big/{number}{}", "x".repeat(1_000_000)), b"", PERSISTENT));
    }
    let before = server.resident_bytes();
    assert_eq!(client.call(&read(op::GET_CHILDREN, "/big", false)).error, ErrorCode::MARSHALLING);
    assert!(server.resident_bytes() < before + 20 * MIB);
}

#[test]
fn lengths_that_are_only_announced_take_no_memory() {
    let server = capped(&[]);
    beside_a_bystander(&server, 60, || {
        let mut clients: Vec<_> = (0..600).map(|_| server.connect()).collect();
        for client in &mut clients {
            client.send(&[&get("/").frame(1)[..], &1_000_000i32.to_be_bytes()].concat());
            client.reply();
        }
    });
}

#[test]
fn clients_that_trickle_large_frames_are_closed() {
    let server = capped(&[]);
    let frame = set("/", &[3; 1_000_000]).frame(1);
    beside_a_bystander(&server, 400, || {
        let mut clients: Vec<_> = (0..600).map(|_| (server.connect().stream, 0)).collect();
        clients.iter().for_each(|(stream, _)| stream.set_nonblocking(true).unwrap());
        wait_for("closings", || {
            for (stream, sent) in &mut clients {
                *sent += stream.write(&frame[*sent..frame.len() - 1]).unwrap_or(0);
            }
            (server.log().matches(SHORT_OF_BUFFERS).count() > 300).then_some(())
        });
    });
}

#[test]
fn watchers_that_never_read_are_closed() {
    let server = capped(&[]);
    beside_a_bystander(&server, 450, || {
        let (mut writer, path) = (server.connect(), format!("/{}", "x".repeat(100_000)));
        writer.call(&create(&path, b"", PERSISTENT));
        let watch = Call::new(op::ADD_WATCH, WatchRequest { path: Some(path.as_bytes()), kind: 0 });
        let mut deaf: Vec<_> = (0..500).map(|_| server.connect()).collect();
        deaf.iter_mut().for_each(|client| drop(client.call(&watch)));
        // Fifty gigabytes of events.
        (0..1000).for_each(|_| assert_eq!(writer.call(&set(&path, b"")).error, ErrorCode::OK));
        wait_for_log(&server, "does not read");
    });
}

#[test]
fn a_flood_of_watches_costs_its_connection_and_is_cleared_away() {
    let server = capped(&["watchLimitInKb=65536"]);
    let accepted = AtomicUsize::new(0);
    beside_a_bystander(&server, 200, || {
        for padding in [0, 10_000] {
            let mut greedy = server.connect();
            'flood: for batch in 0.. {
                let watch = |n| read(op::EXISTS, &format!("/{batch}-{n:0padding$}"), true).frame(1);
                drop(greedy.stream.write_all(&(0..100).flat_map(watch).collect::<Vec<_>>()));
                for _ in 0..100 {
                    let Ok(_) = greedy.frame() else { break 'flood };
                    accepted.fetch_add(1, SeqCst);
                }
            }
        }
    });
    assert!((100_000..200_000).contains(&accepted.into_inner()));
    wait_for_log(&server, "watchLimitInKb");
    let mut client = server.connect();
    let watch = |n| read(op::EXISTS, &format!("/{n}"), true);
    assert!((0..1000).all(|n| client.call(&watch(n)).error == ErrorCode::NO_NODE));
}

#[test]
fn silent_connections_take_no_descriptor_from_the_log_or_from_a_new_client() {
    rookery::server::raise_descriptor_limit();
    let server = capped(&["snapCount=20", "nio.sessionlessCnxnTimeout=600000"]);
    beside_a_bystander(&server, 100, || {
        let _silent: Vec<_> = (0..1500).map(|_| server.socket()).collect();
        wait_for("room", || server.try_connect());
        let mut sessions: Vec<_> = (0..1100).filter_map(|_| server.try_connect()).collect();
        assert!((700..1000).contains(&sessions.len()), "{}", sessions.len());
        wait_for_log(&server, "too few file descriptors");
        let snapshots = server.log().matches("Wrote").count();
        wait_for("snapshots", || {
            assert_eq!(sessions[0].call(&set("/", b"")).error, ErrorCode::OK);
            (server.log().matches("Wrote").count() > snapshots + 2).then_some(())
        });
    });
}

#[test]
fn a_huge_acl_named_many_times_is_walked_once() {
    let server = capped(&[]);
    let mut client = server.connect();
    (0..1000).for_each(|n| drop(client.call(&auth(&format!("user{n}:x")))));
    let names: Vec<_> = (0..25_000).map(|n| format!("other{n}:hash")).collect();
    let strangers = names.iter().map(|name| Id::new(b"digest", name.as_bytes()));
    let mut encoded = Vec::new();
    let entries =
        strangers.chain([Id::new(b"auth", b"")]).map(|who| AclEntry { perms: perm::ALL, who });
    write_list(&mut encoded, entries);
    let acl = Acl::new(AclList::from_encoded(&encoded));
    assert_eq!(
        client.call(&create_as(op::CREATE, "/a", b"", PERSISTENT, &acl)).error,
        ErrorCode::OK
    );
    // Entry by entry and identity by identity, each of these would take hours.
    beside_a_bystander(&server, 100, || {
        assert_eq!(
            client.call(&multi(op::MULTI_READ, vec![get("/a"); 30_000])).error,
            ErrorCode::OK
        );
        client.call(&multi(op::MULTI, vec![set("/a", b""); 30_000]));
    });
    assert_eq!(DataResponse::decode(&client.call(&get("/a")).body).unwrap().stat.version, 30_000);
    assert_eq!(server.connect().call(&get("/a")).error, ErrorCode::NO_AUTH);
}

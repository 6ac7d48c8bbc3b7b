//! Bad input, greedy clients, and where Rookery answers differently from ZooKeeper on purpose.

use rookery::jute::{Jute, write_list};
use rookery::proto::client::{
    ConnectResponse, DataResponse, Paths, SetAclRequest, SetWatchesRequest, WatchRequest,
};
use rookery::proto::{AclEntry, AclList, ErrorCode, Id, Stat, Zxid, op, perm};
use rookery::tree::Acl;

use crate::support::requests::*;
use crate::support::server::*;

const MAX_FRAME: usize = 1_048_575;

fn set_acl(path: &str, perms: i32) -> Call {
    Call::new(
        op::SET_ACL,
        SetAclRequest {
            path: Some(path.as_bytes()),
            acl: Acl::for_anyone(perms).list(),
            version: -1,
        },
    )
}

fn pipeline(client: &mut Client, calls: &[Call]) -> Vec<Reply> {
    client.send(&(1..).zip(calls).flat_map(|(xid, call)| call.frame(xid)).collect::<Vec<_>>());
    calls.iter().map(|_| client.reply()).collect()
}

#[test]
fn a_bad_frame_costs_only_its_connection_and_few_log_lines() {
    let server = Server::started(&[]);
    let mut bystander = server.connect();
    let began = std::time::Instant::now();
    for bad in [(-5i32).to_bytes(), (MAX_FRAME as i32 + 1).to_bytes(), framed(b"short")]
        .iter()
        .cycle()
        .take(60)
    {
        let mut client = server.connect();
        client.send(&[&get("/").frame(1)[..], bad].concat());
        assert_eq!(client.reply().error, ErrorCode::OK);
        client.assert_closed();
        assert_eq!(server.resume(client.session, 10_000).session, client.session);
    }
    assert_eq!(bystander.call(&get("/")).error, ErrorCode::OK);
    let lines = server.log().matches("Closing the connection").count() as u64;
    assert!((1..=2 * (began.elapsed().as_secs() + 1)).contains(&lines), "{}", server.log());
}

#[test]
fn a_frame_at_the_limit_is_served_even_right_behind_the_handshake() {
    let server = Server::started(&[]);
    let overhead = set("/", b"").frame(1).len() - 4;
    let mut client = server.socket();
    client.send(
        &[
            handshake(0, 10_000, Zxid::ZERO, false),
            set("/", &vec![1; MAX_FRAME - overhead]).frame(1),
        ]
        .concat(),
    );
    assert_ne!(ConnectResponse::decode(&client.frame().unwrap()).unwrap().session, 0);
    assert_eq!(client.reply().ok::<Stat>().data_length as usize, MAX_FRAME - overhead);
}

#[test]
fn a_connection_with_no_handshake_is_closed_and_one_address_has_a_limit() {
    let server = Server::started(&["nio.sessionlessCnxnTimeout=2000", "maxClientCnxns=2"]);
    let (_first, mut silent) = (server.connect(), server.socket());
    server.socket().assert_closed();
    silent.assert_closed();
    assert!(server.log().contains("maxClientCnxns"));
    assert_ne!(server.connect().session, 0);
}

#[test]
fn pipelined_reads_see_the_writes_before_them_and_none_after() {
    let server = Server::started(&[]);
    let calls: Vec<_> = (0..300)
        .flat_map(|step| [set("/", b""), if step % 7 == 0 { sync() } else { get("/") }, get("/")])
        .collect();
    for (step, replies) in (1..).zip(pipeline(&mut server.connect(), &calls).chunks(3)) {
        assert_eq!(
            (replies[0].ok::<Stat>().version, replies[2].ok::<DataResponse>().stat.version),
            (step, step)
        );
    }
}

#[test]
fn auth_is_answered_in_its_place() {
    let server = Server::started(&[]);
    let replies = pipeline(&mut server.connect(), &[set("/", b""), auth("a:b"), get("/")]);
    assert_eq!(replies.iter().map(|reply| reply.xid).collect::<Vec<_>>(), [1, 2, 3]);
}

#[test]
fn one_connection_cannot_pile_up_identities() {
    let server = Server::started(&[]);
    let mut client = server.connect();
    let refused = (0..100).position(|number| {
        client.call(&auth(&format!("{number:01000}:p"))).error == ErrorCode::AUTH_FAILED
    });
    assert!(refused.is_some_and(|count| count > 50));
    client.assert_closed();
}

#[test]
fn a_write_behind_a_set_acl_is_checked_against_the_new_acl() {
    let server = Server::started(&[]);
    let replies = pipeline(&mut server.connect(), &[set_acl("/", perm::READ), set("/", b"")]);
    assert_eq!((replies[0].error, replies[1].error), (ErrorCode::OK, ErrorCode::NO_AUTH));
}

#[test]
fn delete_container_is_refused_from_clients() {
    let server = Server::started(&[]);
    let mut client = server.connect();
    client.call(&create("/a", b"", PERSISTENT));
    assert_eq!(
        client.call(&Call::new(op::DELETE_CONTAINER, &b"/a"[..])).error,
        ErrorCode::UNIMPLEMENTED
    );
    client.assert_closed();
    assert_eq!(server.connect().call(&get("/a")).error, ErrorCode::OK);
}

#[test]
fn writes_that_would_trip_a_java_leader_are_refused_in_place_with_no_transaction() {
    let server = Server::started(&[]);
    let truncated = Call { op: op::SET_DATA, body: vec![0, 0] };
    let mut without_ttl =
        create_as(op::CREATE_TTL, "/a", b"", PERSISTENT, &Acl::for_anyone(perm::ALL));
    (-1i64).write(&mut without_ttl.body);
    let null_acl = multi(
        op::MULTI,
        [create_as(
            op::CREATE,
            "/a",
            b"",
            PERSISTENT,
            &Acl::new(Jute::decode(&[0xff; 4]).unwrap()),
        )],
    );
    let replies = pipeline(
        &mut server.connect(),
        &[set("/", b""), truncated, without_ttl, null_acl, set("/", b"")],
    );
    let outcomes: Vec<_> = replies.iter().map(|reply| (reply.error.value, reply.zxid.0)).collect();
    assert_eq!(outcomes, [(0, 2), (-5, 2), (-8, 2), (-5, 2), (0, 3)]);
}

#[test]
fn a_wrong_password_does_not_evict_the_rightful_client() {
    let server = Server::started(&[]);
    let (mut rightful, mut stranger) = (server.connect(), server.socket());
    let mut request = handshake(rightful.session, 10_000, Zxid::ZERO, false);
    request[40] ^= 1;
    stranger.send(&request);
    assert_eq!(ConnectResponse::decode(&stranger.frame().unwrap()).unwrap().session, 0);
    assert_eq!(rightful.call(&get("/")).error, ErrorCode::OK);
}

#[test]
fn session_ids_cannot_be_guessed_from_each_other() {
    let server = Server::started(&[]);
    let (first, second) = (server.connect().session, server.connect().session);
    assert!(first >> 56 == 1 && first.abs_diff(second) > 1 << 16);
}

#[test]
fn catch_up_events_need_the_right_to_read() {
    let server = Server::started(&[]);
    let mut client = server.connect();
    pipeline(&mut client, &[create("/secret", b"", PERSISTENT), set_acl("/secret", perm::ADMIN)]);
    let mut paths = Vec::new();
    write_list(&mut paths, [&b"/secret"[..]]);
    let paths = Paths::from_encoded(&paths);
    let request =
        SetWatchesRequest { seen: Zxid::ZERO, data: paths, exists: paths, children: paths };
    assert_eq!(client.call(&Call::new(op::SET_WATCHES, request)).xid, 1);
}

#[test]
fn strings_are_echoed_as_they_came() {
    let server = Server::started(&[]);
    let text = b"/\xff\xf0\x9f\x98\x80";
    assert_eq!(server.connect().call(&Call::new(op::SYNC, &text[..])).ok::<&[u8]>(), text);
}

#[test]
fn quota_totals_are_never_stale() {
    let server = Server::started(&[]);
    let mut client = server.connect();
    for path in [
        "/q",
        "/zookeeper/quota/q",
        "/zookeeper/quota/q/zookeeper_limits",
        "/zookeeper/quota/q/zookeeper_stats",
    ] {
        client.call(&create(path, b"", PERSISTENT));
    }
    let stats = get("/zookeeper/quota/q/zookeeper_stats");
    let replies =
        pipeline(&mut client, &[stats.clone(), create("/q/a", b"abc", PERSISTENT), stats]);
    let totals = [0, 2].map(|at| replies[at].ok::<DataResponse>().data.unwrap());
    assert_eq!(totals, [b"count=1,bytes=0", b"count=2,bytes=3"]);
}

#[test]
fn failed_multis_leave_no_memory_behind() {
    let server = Server::started(&[]);
    let mut client = server.connect();
    for number in 0..150 {
        let ephemeral = create(&format!("/{number}{}", "x".repeat(1_000_000)), b"", EPHEMERAL);
        client.call(&multi(op::MULTI, [ephemeral, delete("/missing")]));
    }
    assert!(server.resident_bytes() < 100 << 20, "{}", server.resident_bytes());
}

#[test]
fn the_reply_limit_tells_nothing_of_a_node_that_may_not_be_read() {
    let server = Server::started(&[]);
    let mut client = server.connect();
    pipeline(
        &mut client,
        &[create("/secret", &[1; 1_000_000], PERSISTENT), set_acl("/secret", perm::ADMIN)],
    );
    assert_eq!(client.call(&multi(op::MULTI_READ, vec![get("/secret"); 100])).error, ErrorCode::OK);
}

#[test]
fn an_audit_line_has_no_password_and_a_bounded_list_of_users() {
    let server = Server::started(&["audit.enable=true"]);
    pipeline(
        &mut server.connect(),
        &[
            auth("hunter2"),
            set("/", b""),
            auth(&format!("{}:p", "\x01".repeat(60_000))),
            set("/", b""),
        ],
    );
    let log = server.log();
    let lines: Vec<_> = log.lines().filter(|line| line.contains("operation=setData")).collect();
    assert!(
        lines.len() == 2 && lines[1].len() < 4000 && lines[1].contains("user=127.0.0.1,"),
        "{lines:?}"
    );
    assert!(!log.contains("hunter2"));
}

#[test]
fn a_check_outside_a_multi_and_an_unknown_opcode_are_unimplemented_and_log_nothing() {
    let server = Server::started(&[]);
    for opcode in [op::CHECK, 999] {
        let mut client = server.connect();
        let before = client.call(&get("/")).zxid;
        let check = Call { op: opcode, ..delete("/zookeeper") };
        assert_eq!(client.call(&check).error, ErrorCode::UNIMPLEMENTED);
        client.assert_closed();
        assert_eq!(server.resume(client.session, 10_000).call(&get("/")).zxid, before);
    }
}

#[test]
fn an_operation_that_no_multi_may_hold_gets_an_error_and_the_stream_goes_on() {
    let server = Server::started(&[]);
    let odd =
        [get("/"), sync(), Call::bare(999)].map(|inner| multi(op::MULTI, [set("/", b""), inner]));
    let replies = pipeline(&mut server.connect(), &[&odd[..], &[get("/")]].concat());
    assert!(replies[..3].iter().all(|reply| reply.error == ErrorCode::MARSHALLING));
    assert_eq!(replies[3].ok::<DataResponse>().stat.version, 0);
}

#[test]
fn a_failed_multi_has_a_result_for_each_operation() {
    let server = Server::started(&[]);
    let reply =
        server.connect().call(&multi(op::MULTI, [set("/", b""), delete("/no"), set("/", b"")]));
    let codes: Vec<_> = reply
        .body
        .as_chunks::<13>()
        .0
        .iter()
        .map(|part| i32::decode(&part[9..]).unwrap())
        .collect();
    assert_eq!((reply.error, codes), (ErrorCode::OK, vec![0, -101, -2]));
}

#[test]
fn add_watch_answers_with_four_zeros_and_tells_only_of_nodes_that_may_be_read() {
    let server = Server::started(&[]);
    let (mut watcher, mut writer) = (server.connect(), server.connect());
    let recursive = Call::new(op::ADD_WATCH, WatchRequest { path: Some(b"/"), kind: 1 });
    assert_eq!(watcher.call(&recursive).body, [0; 4]);
    let hidden = create_as(op::CREATE, "/hidden", b"", PERSISTENT, &Acl::for_anyone(perm::WRITE));
    pipeline(&mut writer, &[hidden, set("/hidden", b""), create("/shown", b"", PERSISTENT)]);
    assert!(watcher.reply().body.ends_with(b"/shown"));
    assert_eq!(watcher.call(&Call::new(op::GET_ACL, &b"/hidden"[..])).error, ErrorCode::NO_AUTH);
}

#[test]
fn get_acl_hides_hashes_from_those_who_may_only_read() {
    let (server, mut encoded) = (Server::started(&[]), Vec::new());
    let entries = [(perm::READ, Id::ANYONE), (perm::ALL, Id::new(b"digest", b"owner:hash"))];
    write_list(&mut encoded, entries.map(|(perms, who)| AclEntry { perms, who }));
    let (mut client, acl) = (server.connect(), Acl::new(AclList::from_encoded(&encoded)));
    client.call(&create_as(op::CREATE, "/a", b"", PERSISTENT, &acl));
    let reply = client.call(&Call::new(op::GET_ACL, &b"/a"[..]));
    assert_eq!(reply.ok::<AclList>().iter().last().unwrap().who.id, Some(&b"owner:x"[..]));
}

mod mock;

use clap::Parser;
use serde_json::Value;

use super::request::Request;
use super::workload::Requests;
use super::*;
use crate::proto::op;
use mock::{Mock, Spoil};

const HONEST: Spoil = |_, _| {};

#[derive(Parser)]
#[command(args_override_self = true)]
struct Command {
    #[command(flatten)]
    options: Options,
}

fn parse(arguments: &str) -> Result<Options, clap::Error> {
    let words = ["bench"].into_iter().chain(arguments.split_whitespace());
    Command::try_parse_from(words).map(|command| command.options)
}

async fn bench(server: std::net::SocketAddr, arguments: &str) -> Result<Value, String> {
    let small = "--connections 3 --in-flight 4 --nodes 20 --seconds 0.3 --warmup 0 --root /b";
    let options = parse(&format!("--server {server} {small} {arguments}")).unwrap();
    let report = measure(&Arc::new(Control::new(options))).await;
    report.map(|report| serde_json::to_value(report).unwrap()).map_err(|e| format!("{e:#}"))
}

#[tokio::test]
async fn each_workload_counts_what_was_served_and_leaves_nothing() {
    for (workload, ops) in [
        ("get", &[op::GET_DATA][..]),
        ("set", &[op::SET_DATA]),
        ("mixed", &[op::GET_DATA, op::SET_DATA]),
        ("multi", &[op::MULTI]),
        ("children", &[op::GET_CHILDREN]),
        ("create-delete", &[op::CREATE, op::DELETE]),
    ] {
        let mock = Mock::start(HONEST);
        let arguments = format!("--workload {workload} --threads 2");
        let report = bench(mock.address, &arguments).await.unwrap();
        let state = mock.state.lock();
        let served: u64 = ops.iter().map(|op| state.requests[op]).sum();
        let counted = report["operations"].as_u64().unwrap();
        // Not counted: the last window of each connection, and making and removing the nodes.
        assert!((counted..=counted + 12 + 22).contains(&served), "{served} served: {report}");
        assert_eq!(report["workload"], workload);
        assert_eq!(report["rate"], counted as f64 / 0.3);
        assert!(report["latency_us"]["p50"].as_f64() <= report["latency_us"]["max"].as_f64());
        assert!(state.nodes.is_empty(), "{workload}");
    }
}

#[tokio::test]
async fn fill_leaves_exactly_its_nodes() {
    let mock = Mock::start(HONEST);
    let report = bench(mock.address, "--workload fill --nodes 100 --value-size 7").await.unwrap();
    assert_eq!(report["operations"], 100);
    let nodes = &mock.state.lock().nodes;
    assert_eq!(nodes.len(), 101);
    assert!(nodes.iter().skip(1).all(|(path, data)| path.len() == 3 + 16 && data.len() == 7));
}

#[tokio::test]
async fn values_larger_than_the_socket_buffers_flow() {
    let mock = Mock::start(HONEST);
    let arguments = "--workload fill --value-size 1000000 --in-flight 64 --connections 1";
    assert_eq!(bench(mock.address, arguments).await.unwrap()["operations"], 20);
}

#[tokio::test]
async fn every_wrong_reply_fails_the_run() {
    let faults: [(Spoil, &str); 6] = [
        (|_, reply| reply[2] += 1, "a reply has xid 258 where 2 is due"),
        (|_, reply| reply[12..16].fill(0xff), "the server answered with error -1"),
        (|_, reply| reply[20] ^= 1, "the data is not what was written"),
        (|_, reply| reply.truncate(150), "malformed record"),
        (|_, reply| reply.push(0), "1 bytes too many"),
        (|_, reply| reply.truncate(3), "a reply's header: malformed record"),
    ];
    for (spoil, expected) in faults {
        let mock = Mock::start(spoil);
        let error = bench(mock.address, "").await.unwrap_err();
        assert!(
            error.starts_with(&mock.address.to_string()) && error.ends_with(expected),
            "{error}"
        );
        assert!(mock.state.lock().nodes.is_empty());
    }
}

#[tokio::test]
async fn a_server_that_answers_only_pings_is_given_up_on() {
    let mock = Mock::start(|_, reply| reply.clear());
    let error = bench(mock.address, "--timeout 1").await.unwrap_err();
    assert!(error.contains("getData /b/node-") && error.ends_with("no reply in 1s"), "{error}");
    assert!(mock.state.lock().requests[&op::PING] > 0);
}

#[tokio::test]
async fn a_silent_second_server_ends_the_run() {
    let mock = Mock::start(HONEST);
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let silent_address = silent.local_addr().unwrap();
    let arguments = format!("--server {silent_address} --timeout 1");
    let error = bench(mock.address, &arguments).await.unwrap_err();
    assert_eq!(error, format!("{silent_address}: cannot open a session: no answer in 1s"));
    let state = mock.state.lock();
    assert!(state.requests[&op::PING] > 0 && state.nodes.is_empty());
}

#[tokio::test]
async fn nodes_of_others_are_never_deleted() {
    let mock = Mock::start(|state, _| drop(state.nodes.insert(b"/b/theirs".into(), Vec::new())));
    let error = bench(mock.address, "").await.unwrap_err();
    assert!(error.starts_with("cannot remove /b"), "{error}");
    let error = bench(mock.address, "").await.unwrap_err();
    assert!(error.ends_with("create /b: --root must not exist yet"), "{error}");
    assert_eq!(mock.state.lock().nodes.keys().collect::<Vec<_>>(), [&b"/b"[..], b"/b/theirs"]);
}

#[test]
fn mixed_is_one_tenth_writes() {
    let requests = Requests::new(&parse("--workload mixed").unwrap(), 0).take(10_000);
    let writes = requests.filter(|request| matches!(request, Request::Set(_))).count();
    assert!((900..1100).contains(&writes), "{writes}");
}

#[test]
fn senseless_options_are_refused() {
    for arguments in
        ["--connections 0", "--seconds 0", "--seconds NaN", "--root /", "--root b", "--server host"]
    {
        assert!(parse(arguments).is_err(), "{arguments}");
    }
    assert_ne!(parse("").unwrap().root(), parse("").unwrap().root());
}

//! `rookery check`, held against what the server then does.

use std::net::TcpListener;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::process::CommandExt;

use serde_json::json;

use super::*;
use crate::support::server::{Server, wait_for};

/// No other test takes ports on this address.
const HOST: &str = "127.0.5.1";
const NOBODY: u32 = 65534;
const JAAS: &str =
    "Server { org.apache.zookeeper.server.auth.DigestLoginModule required user_a=\"b\"; };";
const MEMBER: &str = "standaloneEnabled=false initLimit=5 syncLimit=5 server.1={host}:{a}:{b}";
const TLS: &str = "client.portUnification=true ssl.keyStore.location={tls}/ec.p12 \
    ssl.keyStore.password=test-password ssl.trustStore.location={tls}/ca.pem";

const ADMIN: &str = "admin.enableServer=true admin.serverAddress={host} admin.serverPort={a}";
const METRICS: &str = "metricsProvider.httpHost={host} metricsProvider.httpPort={b} \
    metricsProvider.className=org.apache.zookeeper.metrics.prometheus.PrometheusMetricsProvider";

type Preparation = fn(&Scratch);

/// Writes a zoo.cfg with these settings, and gives the arguments for it.
fn set_up(scratch: &Scratch, settings: &str) -> String {
    let ports = [(); 2].map(|()| TcpListener::bind((HOST, 0)).unwrap());
    let [a, b] = ports.map(|listener| listener.local_addr().unwrap().port().to_string());
    let base = "dataDir=. clientPort=0 clientPortAddress={host} admin.enableServer=false";
    let all = format!("{base} {settings}").replace("{member}", MEMBER).replace("{secure}", TLS);
    let all = all.replace("{admin}", ADMIN).replace("{metrics}", METRICS);
    let (flags, lines): (Vec<_>, Vec<_>) =
        all.split_whitespace().partition(|word| word.starts_with("-D"));
    let text = lines.join("\n").replace("{host}", HOST).replace("{a}", &a).replace("{b}", &b);
    fs::write(scratch.path("zoo.cfg"), text.replace("{tls}", fixture("tls").to_str().unwrap()))
        .unwrap();
    [&["zoo.cfg"], &flags[..]].concat().join(" ")
}

/// Checks, then starts the server. Gives the status on which they agree, 0 for a start.
fn agreed_status(scratch: &Scratch, settings: &str, command: impl Fn(&str) -> Command) -> i32 {
    let arguments = set_up(scratch, settings);
    let before = scratch.state();
    let check = Ran::of(&mut command(&format!("check --json {arguments}")));
    assert_eq!(scratch.state(), before, "{settings}");

    let log = tempfile::NamedTempFile::new().unwrap();
    let said = || fs::read_to_string(log.path()).unwrap();
    let mut server =
        command(&format!("server {arguments}")).stderr(log.reopen().unwrap()).spawn().unwrap();
    let sign =
        if settings.contains("{member}") { "Listening for votes" } else { "is listening on" };
    let status = wait_for("a start or an exit", || match server.try_wait().unwrap() {
        Some(status) => status.code(),
        None => said().contains(sign).then_some(0),
    });
    server.kill().and_then(|()| server.wait()).unwrap();
    assert_eq!(check.status, status, "{settings}\n{}", said());
    let report = check.json();
    assert_eq!(report["would_start"], status == 0);
    if status != 0 {
        assert!(
            said().contains(report["errors"][0].as_str().unwrap()),
            "{}\n{}",
            report["errors"],
            said()
        );
    }
    status
}

fn judge(cases: &[(i32, &str, Preparation)]) {
    for (number, (status, settings, prepare)) in cases.iter().enumerate() {
        let scratch = Scratch::empty();
        prepare(&scratch);
        assert_eq!(
            agreed_status(&scratch, settings, |line| scratch.command(line)),
            *status,
            "case {number}: {settings}"
        );
    }
}

fn put(scratch: &Scratch, name: &str, text: &str) {
    fs::write(scratch.path(name), text).unwrap();
}

fn with_myid(scratch: &Scratch) {
    put(scratch, "myid", "1");
}

#[test]
fn it_agrees_with_the_server_on_settings_and_ports() {
    judge(&[
        (0, "", |_| {}),
        (0, "ticktime=1 flushDelay=5", |_| {}),
        (2, "tickTime=soon", |_| {}),
        (2, "-Djute.maxbuffer=much", |_| {}),
        (2, "authProvider.1=com.example.Provider", |_| {}),
        (0, "{member}", with_myid),
        (0, "{member} reconfigEnabled=true", with_myid),
        (2, "{member}", |_| {}),
        (2, "{member}", |scratch| put(scratch, "myid", "2")),
        (14, "{member} clientPort={b} electionPortBindRetry=1", with_myid),
        (0, "{member} clientPort={a}", with_myid),
        (0, "{admin} {metrics}", |_| {}),
        (4, "{admin} clientPort={a}", |_| {}),
        (1, "{metrics} clientPort={b}", |_| {}),
        (1, "{secure} clientPort={a} secureClientPort={a} secureClientPortAddress={host}", |_| {}),
    ]);
}

#[test]
fn it_agrees_with_the_server_on_key_stores_and_logins() {
    const LOGIN: &str = "authProvider.1=org.apache.zookeeper.server.auth.SASLAuthenticationProvider \
        -Djava.security.auth.login.config=jaas";
    judge(&[
        (0, "{secure}", |_| {}),
        (2, "{secure} ssl.keyStore.password=wrong", |_| {}),
        (2, "{secure} ssl.keyStore.location={tls}/expired.pem", |_| {}),
        (2, "{secure} ssl.trustStore.location=absent", |_| {}),
        (2, "{member} sslQuorum=true", with_myid),
        (0, "sslQuorum=true", |_| {}),
        (2, "{admin} admin.forceHttps=true", |_| {}),
        (0, "{admin} admin.forceHttps=true ssl.quorum.keyStore.location={tls}/server.pem", |_| {}),
        (0, LOGIN, |scratch| put(scratch, "jaas", JAAS)),
        (2, LOGIN, |scratch| put(scratch, "jaas", "Server {")),
        (2, LOGIN, |_| {}),
        (
            2,
            "{member} quorum.auth.enableSasl=true -Djava.security.auth.login.config=jaas",
            |scratch| {
                with_myid(scratch);
                put(scratch, "jaas", JAAS);
            },
        ),
    ]);
}

#[test]
fn it_agrees_with_the_server_on_directories() {
    fn harmed(scratch: &Scratch, name: &str) {
        scratch.fill("3.9");
        scratch.tamper(name, |bytes| bytes[100] ^= 1);
    }
    fn without_snapshot(scratch: &Scratch) {
        scratch.fill("3.4");
        scratch.remove("snapshot.1e");
    }
    judge(&[
        (0, "dataDir=new/deep dataLogDir=./new/../new/logs", |_| {}),
        (3, "datadir.autocreate=false", |_| {}),
        (3, "db.autocreate=false", |_| {}),
        (0, "db.autocreate=false", |scratch| put(scratch, "initialize", "")),
        (3, "dataDir=zoo.cfg", |_| {}),
        (3, "dataLogDir=link", |scratch| symlink("unmounted", scratch.path("link")).unwrap()),
        (0, "dataLogDir=link", |scratch| {
            scratch.fill("3.9-gz");
            symlink(".", scratch.path("link")).unwrap();
        }),
        (3, "dataLogDir=logs", |scratch| scratch.fill("3.9")),
        (0, "", |scratch| scratch.fill("3.9-torn")),
        (0, "", |scratch| harmed(scratch, "log.1")),
        (0, "", |scratch| harmed(scratch, "snapshot.2d")),
        (3, "", |scratch| harmed(scratch, "log.2e")),
        (3, "", without_snapshot),
        (0, "snapshot.trust.empty=true", without_snapshot),
        (0, "{member}", |scratch| {
            with_myid(scratch);
            scratch.fill("3.9-reconfig");
            scratch.remove("currentEpoch");
        }),
    ]);
}

#[test]
fn it_agrees_with_the_server_on_the_rights_to_files() {
    // Root may do anything, and another user may not reach the build directory.
    let (home, built) = (Scratch::empty(), env!("CARGO_BIN_EXE_rookery"));
    let program = home.path("rookery");
    if fs::hard_link(built, &program).is_err() {
        assert!(Command::new("cp").arg(built).arg(&program).status().unwrap().success());
    }
    let allow =
        |path: &Path, mode| fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap();
    allow(home.0.path(), 0o755);
    for (status, settings, name, mode) in [
        (0, "", "version-2/log.2e", 0o444),
        (0, "", "version-2/log.1", 0),
        (3, "", "version-2/log.2e", 0),
        (3, "", "version-2", 0o555),
        (3, "", "version-2/rookery.lock", 0o444),
        (0, "", "version-2/rookery.mark", 0o444),
        (0, "", "", 0o555),
        (3, "dataDir=new", "", 0o555),
        (3, "{member} reconfigEnabled=true", "", 0o555),
    ] {
        let scratch = Scratch::copy_of("3.9");
        for name in ["zoo.cfg", "myid", "version-2/rookery.lock", "version-2/rookery.mark"] {
            put(&scratch, name, "1");
        }
        scratch.state().keys().for_each(|path| allow(path, 0o777));
        allow(&scratch.path(name), mode);
        let command = |line: &str| {
            let mut command = Command::new(&program);
            command.args(line.split(' ')).current_dir(scratch.0.path()).env_clear();
            if rustix::process::geteuid().is_root() {
                command.uid(NOBODY).gid(NOBODY);
            }
            command
        };
        assert_eq!(agreed_status(&scratch, settings, command), status, "{name} {mode:o}");
        allow(&scratch.path(name), 0o777);
    }
}

#[test]
fn it_shows_origins_and_expiry_and_no_secret() {
    let scratch = Scratch::empty();
    let settings = "{secure} ssl.keyStore.pasword=test-password -Dzookeeper.snapCount=77";
    let arguments = set_up(&scratch, settings);
    let [text, json] =
        ["", " --json"].map(|format| scratch.run(&format!("check {arguments}{format}")));
    assert!(!(text.out.clone() + &json.out).contains("test-password"));
    assert!(text.out.contains("did you mean ssl.keyStore.password?"), "{}", text.out);
    let report = json.json();
    let setting = |key| {
        let found = report["settings"]
            .as_array()
            .unwrap()
            .iter()
            .find(|found| found["key"] == key)
            .unwrap();
        json!([found["value"], found["origin"], found["has_effect"]])
    };
    assert_eq!(setting("snapCount"), json!(["77", "command line", true]));
    assert_eq!(setting("dataDir"), json!([".", "zoo.cfg:1", true]));
    assert_eq!(setting("maxClientCnxns"), json!(["60", null, true]));
    assert_eq!(setting("ssl.keyStore.pasword")[2], false);
    let expires = report["certificates"][0]["expires"].as_str().unwrap();
    assert!(expires.starts_with("21") && text.out.contains(expires), "{expires}");
}

#[test]
fn the_server_that_is_to_be_replaced_may_hold_the_port_and_the_lock() {
    let server = Server::started(&[]);
    let scratch = Scratch::empty();
    let (data, port) = (server.path(""), server.address.port());
    let settings =
        format!("dataDir={} clientPortAddress=127.0.0.1 clientPort={port}", data.display());
    let Ran { status, out, .. } = scratch.run(&format!("check {}", set_up(&scratch, &settings)));
    assert!(status == 0 && out.contains(&format!(":{port} (clients) is in use")), "{out}");
}

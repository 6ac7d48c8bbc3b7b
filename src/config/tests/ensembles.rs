//! Loading a member's configuration.

use super::*;

#[test]
fn limits_are_in_ticks() {
    let config = config(&format!("tickTime=100\n{THREE_SERVERS}"));
    let ensemble = config.ensemble.unwrap();
    assert_eq!((config.server_id, ensemble.init_limit_ms, ensemble.sync_limit_ms), (1, 1000, 500));
    assert_eq!(ensemble.connect_limit_ms, 1000);
    assert_eq!(ensemble, EnsembleConfig::new(ensemble.membership.clone(), 100));
    assert_eq!(ensemble.membership.member(1).unwrap().client, None);
}

#[test]
fn myid_may_be_untidy_but_must_name_a_member() {
    let site = Site::new();
    let load = || site.load_lines(&format!("clientPort=1\n{THREE_SERVERS}"), &Flags::default());
    for form in ["2", "2 \n", "\u{feff}2\r\n", " 2\nold: 3"] {
        site.write("myid", form);
        assert_eq!(load().unwrap().config.server_id, 2, "{form:?}");
    }
    for (form, expected) in [("", "myid: \"\" is not a number"), ("4", "there is no server.4")] {
        site.write("myid", form);
        assert_has(&load().unwrap_err(), expected);
    }
    fs::remove_file(site.path("myid")).unwrap();
    assert_has(&load().unwrap_err(), "myid: cannot be read");
}

#[test]
fn one_voter_is_standalone_unless_that_is_disabled() {
    let line = "initLimit=5\nsyncLimit=2\nserver.1=localhost:2888:3888;2185 ";
    let load = |lines: &str| Site::new().load_lines(lines, &Flags::default()).unwrap().config;
    let alone = load(line);
    assert_eq!(
        (alone.ensemble, alone.client.listen.clone().unwrap()),
        (None, Endpoint::new("0.0.0.0", 2185))
    );
    assert!(load(&format!("{line}\nstandaloneEnabled=false")).ensemble.is_some());
}

#[test]
fn the_client_address_must_agree_with_the_server_line() {
    let listen = |settings: &str, client: &str| {
        let lines = format!("{settings}\nserver.1=a:1:2;{client}");
        load_with(&lines, &Flags::default())
            .map(|loaded| loaded.config.client.listen.clone().unwrap().to_string())
    };
    assert_eq!(listen("", "127.0.0.1:2181").unwrap(), "127.0.0.1:2181");
    assert_eq!(listen("clientPortAddress=localhost", "[::1]:2181").unwrap(), "[::1]:2181");
    assert_has(&listen("", "2182").unwrap_err(), "clientPort: differs from 0.0.0.0:2182");
    let wider = listen("clientPortAddress=localhost", "2181").unwrap_err();
    assert_has(&wider, "clientPortAddress: differs from 0.0.0.0:2181");
}

#[test]
fn several_addresses_can_be_enabled_in_the_file() {
    let lines = format!("{THREE_SERVERS}server.4=b:1:2|a:3:4");
    assert_has(&error(&lines), "zoo.cfg:6: server.4: has several addresses");
    let ensemble = config(&format!("{lines}\nmultiAddress.enabled=true")).ensemble.unwrap();
    let endpoints = ensemble.membership.member(4).unwrap().election_endpoints();
    assert_eq!(endpoints, [Endpoint::new("a", 4), Endpoint::new("b", 2)]);
}

#[test]
fn the_server_line_decides_the_role() {
    let warning = warnings(&format!("peerType=observer\n{THREE_SERVERS}"));
    assert_eq!(warning, "zoo.cfg:1: peerType: no effect: server.1 says participant");
}

#[test]
fn unusable_ensembles_are_refused() {
    for (line, expected) in [
        ("server.4=d:2888", "zoo.cfg:6: server.4: \"d:2888\" does not have the form"),
        ("server.4=::1:2888:3888", "an IPv6 address needs brackets"),
        ("server.4=d:2888:2888", "they must differ"),
        ("server.4=d:1:2:voter", "the role \"voter\""),
        ("server.4=${HOST}:1:2", "is not a host name"),
        ("server.four=d:1:2", "server.four: the id \"four\" is not a number"),
        ("groupId=x", "zoo.cfg:6: groupId: is not server.N, group.N or weight.N"),
        ("group.1=1:2", "zoo.cfg:5: server.3: is a voter, but in no group"),
        ("group.1=1:2\ngroup.2=2:3", "group.2: server 2 is already in group.1"),
        ("group.1=1:2:3:4", "server 4 is not a voter"),
        ("group.1=1:2:3\nweight.1=-1", "weight.1: \"-1\" is not a whole number of 0 or more"),
        ("group.1=1:2:3\nweight.1=0\nweight.2=0\nweight.3=0", "even all voters are no quorum"),
        ("syncLimit=0", "syncLimit: is not set"),
        ("dynamicConfigFile=x", "server.1: belongs in the file that dynamicConfigFile names"),
    ] {
        assert_has(&error(&format!("{THREE_SERVERS}{line}")), expected);
    }
    assert_has(&error("server.1=a:1:2\nserver.2=b:1:2"), "zoo.cfg: initLimit: is not set");
    assert_has(&error("server.1=a:1:2\nserver.2=b:1:2:observer"), "observers need two voters");
    assert_has(&error("server.1=a:1:2:observer"), "no server.N line names a voter");
    assert_has(&error("standaloneEnabled=false"), "needs a server.N line");
}

#[test]
fn a_dynamic_file_holds_only_members_and_its_name_the_version() {
    let site = Site::new();
    let load = |name: &str, extra: &str| {
        site.write(name, format!("server.1=a:1:2;3\nserver.2=b:1:2;3\n{extra}"));
        let file = site.path(name);
        let lines = format!("initLimit=1\nsyncLimit=1\ndynamicConfigFile={}", file.display());
        let loaded = site.load_lines(&lines, &Flags::default())?;
        Ok::<_, String>(loaded.config.ensemble.unwrap().membership.version)
    };
    assert_eq!(load("zoo.cfg.dynamic.20000001a", ""), Ok(0x2_0000_001a));
    assert_eq!(load("zoo.cfg.dynamic", ""), Ok(0));
    assert_has(&load("m", "version=1").unwrap_err(), "m:3: version: belongs at the end");
    assert_has(&load("m", "tickTime=1").unwrap_err(), "m:3: tickTime: is not server.N");
}

//! Flags, variables and positional arguments.

use super::*;

fn jvm_flags(text: &str) -> Flags {
    Flags::collect(&[], |name| (name == "JVMFLAGS").then(|| text.to_owned()))
}

#[test]
fn the_file_beats_the_command_line_which_beats_the_variables() {
    let env = |name: &str| {
        Some(match name {
            "SERVER_JVMFLAGS" => "-Djute.maxbuffer=1 -Dzookeeper.preAllocSize=1".to_owned(),
            "JVMFLAGS" => "-Djute.maxbuffer=0x200000 -Dzookeeper.maxCnxns=1".to_owned(),
            _ => "-Dzookeeper.maxCnxns=2".to_owned(),
        })
    };
    let command_line = ["zookeeper.maxCnxns=3".to_owned(), "zookeeper.snapCount=4".to_owned()];
    let config = load_with("snapCount=5", &Flags::collect(&command_line, env)).unwrap().config;
    assert_eq!((config.storage.prealloc_bytes, config.data.max_frame), (1024, 2 << 20));
    assert_eq!((config.client.max_total, config.storage.snap_count), (3, 5));
}

#[test]
fn flags_for_the_jvm_are_ignored_in_silence() {
    let flags = jvm_flags(
        "-Xmx1g -XX:OnOutOfMemoryError='kill -9 %p' -Djava.awt.headless=true -Dserver.port=80 \
         -Dlog4j.configuration=file:x -Dzookeeper.4lw.commands.whitelist='ruok, stat'",
    );
    let loaded = load_with("", &flags).unwrap();
    assert_eq!(loaded.warnings, [""; 0]);
    assert!(loaded.config.client.words.allows("stat"));
}

#[test]
fn flags_that_do_nothing_are_explained() {
    for (flag, expected) in [
        ("-DskipACL=yes", "JVMFLAGS: -DskipACL: no effect here; pass it as -Dzookeeper.skipACL"),
        ("-Dzookeeper.jute.maxbuffer=1", "pass it as -Djute.maxbuffer"),
        ("-Djute.maxBuffer=1", "did you mean jute.maxbuffer?"),
        ("-Dzookeeper.tickTime=1", "set tickTime in the configuration file"),
        ("-javaagent:exporter.jar=7071", "monitoring through a Java agent gets no data"),
        ("-Dcom.sun.management.jmxremote.port=1", "monitoring through JMX gets no data"),
    ] {
        let Loaded { config, warnings, .. } = load_with("", &jvm_flags(flag)).unwrap();
        assert_has(&warnings.concat(), expected);
        assert_eq!((config.tick_ms, config.data), (3000, Config::default().data));
        assert!(!config.access.skip_acl);
    }
}

#[test]
fn bad_flags_name_their_variable() {
    let error = |text| load_with("", &jvm_flags(text)).unwrap_err();
    assert_has(&error("-Djute.maxbuffer=4M"), "JVMFLAGS: -Djute.maxbuffer: \"4M\" is not");
    assert_eq!(error("-Da='b"), "JVMFLAGS: a quote is not closed");
}

#[test]
fn without_a_file_every_key_is_a_flag() {
    let flags = defines(&["zookeeper.clientPort=0", "dataDir=/srv/data", "snapCount=9"]);
    let Loaded { config, warnings, .. } = load(Source::Defaults, &flags).unwrap();
    assert_eq!(warnings, [""; 0]);
    assert_eq!(config.client.listen.clone().unwrap(), Endpoint::new("127.0.0.1", 0));
    assert_eq!((config.storage.data_dir, config.storage.snap_count), ("/srv/data".into(), 9));
}

#[test]
fn arguments_give_port_directory_tick_and_limit() {
    let load = |text: &str| {
        let arguments = text.split(' ').map(str::to_owned).collect();
        load(Source::Arguments(arguments), &Flags::default()).map_err(|error| error.to_string())
    };
    let config = load("2182 /srv/data 500 7").unwrap().config;
    assert_eq!(config.client.listen.clone().unwrap(), Endpoint::new("0.0.0.0", 2182));
    assert_eq!((config.tick_ms, config.client.max_per_address), (500, 7));
    assert_has(&load("2182").unwrap_err(), "port dataDir [tickTime [maxClientCnxns]]");
    assert_has(&load("/srv/data 2182").unwrap_err(), "command line: clientPort:");
}

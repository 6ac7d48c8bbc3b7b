//! What each value means, and what is said about wrong ones.

use super::*;
use crate::config::setting::{Kind, Status};
use crate::config::table::TABLE;
use crate::config::tls;

#[test]
fn defaults_are_zookeepers_but_on_loopback() {
    let config = Config::default();
    assert_eq!(load(Source::Defaults, &Flags::default()).unwrap().config, config);
    let Config { client, storage, data, access, .. } = &config;
    assert_eq!(client.listen.clone().unwrap(), Endpoint::new("127.0.0.1", 2181));
    assert_eq!((client.min_session_timeout_ms, client.max_session_timeout_ms), (6_000, 60_000));
    assert_eq!((client.max_per_address, client.max_total, client.backlog), (60, 0, None));
    assert_eq!(storage.log_dir, PathBuf::from("./rookery-data"));
    assert_eq!((storage.snap_bytes, storage.log_bytes), (Some(4 << 30), None));
    assert_eq!((storage.prealloc_bytes, storage.purge), (64 << 20, Purge::WhenLarge));
    assert_eq!((data.max_frame, data.max_record), (0xfffff, 2 * 0xfffff));
    assert!(storage.force_sync && data.digest && access.digest_enabled && !access.skip_acl);
}

#[test]
fn every_honoured_switch_and_number_changes_the_config() {
    let site = Site::new();
    for setting in TABLE.iter().filter(|setting| setting.status == Status::Honoured) {
        let value = match (setting.kind, setting.default) {
            (Kind::Decimal(..) | Kind::Integer(..), _) => "7777",
            (Kind::Bool | Kind::LaxBool, Some("true")) => "false",
            (Kind::Bool | Kind::LaxBool, _) => "true",
            (Kind::YesNo, Some("yes")) => "no",
            (Kind::YesNo, _) => "yes",
            _ => continue,
        };
        let needs = match setting.key {
            "sessionRequireClientSASLAuth" => {
                "authProvider.1=org.apache.zookeeper.server.auth.SASLAuthenticationProvider"
            }
            "enforce.auth.enabled" => "enforce.auth.schemes=ip",
            "quorum.auth.learnerRequireSasl" => "quorum.auth.enableSasl=true",
            "quorum.auth.serverRequireSasl" => {
                "quorum.auth.enableSasl=true\nquorum.auth.learnerRequireSasl=true"
            }
            "sslQuorumReloadCertFiles" => "sslQuorum=true",
            _ => "secureClientPort=2",
        };
        let base = format!("clientPort=1\n{needs}\n{THREE_SERVERS}");
        let unchanged = site.load_lines(&base, &Flags::default()).unwrap().config;
        let line = format!("{}={value}", setting.key);
        let loaded = site.load_lines(&format!("{base}{line}"), &defines(&[&line])).unwrap();
        assert_ne!(loaded.config, unchanged, "{line}");
    }
}

#[test]
fn numbers_take_the_forms_that_zookeeper_takes() {
    for form in ["4096", "+4096", "0x1000", "0X1000", "#1000", "010000"] {
        assert_eq!(config(&format!("snapCount={form}")).storage.snap_count, 4096, "{form}");
    }
    assert_eq!(config("tickTime=0100").tick_ms, 100);
    assert_has(&error("tickTime=0x100"), "not a whole number");
    assert_has(&error("snapCount=0x-1"), "not a whole number");
}

#[test]
fn special_numbers_keep_their_meaning() {
    assert_eq!(config("autopurge.purgeInterval=0").storage.purge, Purge::Never);
    assert_eq!(config("snapSizeLimitInKb=-1").storage.snap_bytes, None);
    assert_eq!(config("jute.maxbuffer.extrasize=1").data.max_record, 0xfffff + 1024);
    assert_eq!(config("tickTime=100\nminSessionTimeout=-1").client.min_session_timeout_ms, 200);
    assert_eq!(config("clientPort=0").client.listen.clone().unwrap(), Endpoint::new("0.0.0.0", 0));
    let raised = load_with("autopurge.snapRetainCount=1", &Flags::default()).unwrap();
    assert_eq!(raised.config.storage.retain_snapshots, 3);
    assert_has(&raised.warnings[0], "1 is raised to 3");
}

#[test]
fn choices_ignore_letter_case() {
    let config =
        config("snapshot.compression.method=GZ\nDigestAuthenticationProvider.digestAlg=sha3-256");
    assert_eq!(config.storage.compression, Compression::Gzip);
    assert_eq!(config.access.digest_algorithm, DigestAlgorithm::Sha3_256);
}

#[test]
fn a_bad_value_stops_start_up_with_file_key_and_cause() {
    for (line, expected) in [
        (
            "clientPort=2181 # main",
            "zoo.cfg:1: clientPort: \"2181 # main\" is not a whole number; a comment needs",
        ),
        ("clientPort=70000", "zoo.cfg:1: clientPort: 70000 is not between 0 and 65535"),
        ("clientPort=", "clientPort: \"\" is not a whole number"),
        ("tickTime=0", "tickTime: 0 is not between 1 and"),
        ("preAllocSize=64M", "preAllocSize: \"64M\" is not a whole number"),
        ("reconfigEnabled=yes", "reconfigEnabled: \"yes\" is neither true nor false"),
        ("snapshot.compression.method=gzip", "\"gzip\" is not one of"),
        ("electionAlg=1", "electionAlg: \"1\" is not one of"),
        ("dataLogDir=", "dataLogDir: the path is empty"),
        ("clientPortAddress=localhost:2181", "clientPortAddress: \"localhost:2181\" is not a host"),
        ("maxSessionTimeout=100", "zoo.cfg: minSessionTimeout: 6000 ms is above maxSessionTimeout"),
    ] {
        assert_has(&error(line), expected);
    }
}

#[test]
fn a_missing_key_names_its_near_miss() {
    let site = Site::new();
    site.write("zoo.cfg", "clientPort=1\ndatadir=/srv/data");
    let error = site.load("zoo.cfg", &Flags::default()).unwrap_err();
    assert_has(&error, "zoo.cfg: dataDir: is not set (zoo.cfg:2: datadir does not set it)");
}

#[test]
fn a_client_port_is_required() {
    let error = Site::new().load_lines("", &Flags::default()).unwrap_err();
    assert_has(&error, "zoo.cfg: clientPort: is not set");
}

#[test]
fn odd_switch_words_mean_what_they_mean_to_zookeeper() {
    let lines = "forceSync=false\nskipACL=true\nextendedTypesEnabled=yes\nenforceQuota=TRUE";
    let Loaded { config, warnings, .. } = load_with(lines, &Flags::default()).unwrap();
    assert!(config.storage.force_sync && !config.access.skip_acl);
    assert!(!config.data.extended_types && config.data.enforce_quota);
    assert_eq!(warnings.len(), 3);
    assert_has(&warnings[0], "forceSync: \"false\" counts as yes");
}

#[test]
fn keys_that_do_nothing_are_explained() {
    for (line, expected) in [
        (
            "maxclientcnxns=1",
            "zoo.cfg:1: maxclientcnxns: no effect: keys are case-sensitive; did you mean maxClientCnxns?",
        ),
        ("tickTiem=1", "unknown key, ignored; did you mean tickTime?"),
        ("purgeInterval=1", "did you mean autopurge.purgeInterval?"),
        ("Server.1=a:1:2", "did you mean server.1?"),
        ("sever.12=a:1:2", "did you mean server.12?"),
        ("zookeeper.skipACL=yes", "no effect here; write it as skipACL"),
        ("jute.maxbuffer=1", "no effect here; pass it as -Djute.maxbuffer"),
        ("admin.httpVersion=10", "no effect: the AdminServer speaks HTTP/1.1"),
        ("requireClientAuthScheme=sasl", "sessionRequireClientSASLAuth"),
        ("dataLogDir=/log # fast disk", "is taken literally"),
        ("4lw.commands.whitelist=ruok stat", "\"ruok stat\" is not a four-letter word"),
        ("bell\\u0007\\n=1", r"bell\u{7}: unknown key"),
    ] {
        assert_has(&warnings(line), expected);
    }
    assert_eq!(warnings("owner=ops"), "zoo.cfg:1: owner: unknown key, ignored");
    assert_eq!(warnings("admin.enableServer=false"), "");
}

#[test]
fn missing_security_is_refused_only_when_asked_for() {
    for setting in TABLE.iter().filter(|setting| setting.status == Status::Refused) {
        let load = |value| {
            let line = format!("{}={value}", setting.key);
            load_with(&line, &defines(&[&line]))
        };
        assert_has(&load("true").unwrap_err(), &format!("{}: asks for", setting.key));
        assert!(load(if setting.kind == Kind::Text { "" } else { "false" }).is_ok());
    }
}

#[test]
fn java_classes_without_a_counterpart_are_refused() {
    let provider = |scheme| {
        format!("authProvider.1=org.apache.zookeeper.server.auth.{scheme}AuthenticationProvider")
    };
    for line in [
        provider("Key"),
        "audit.impl.class=com.example.Own".into(),
        "serverCnxnFactory=com.example.Own".into(),
    ] {
        assert_has(&error(&line), "no counterpart of the Java class");
    }
    let lines = format!("{}\nDigestAuthenticationProvider.enabled=false", provider("Digest"));
    assert!(config(&lines).access.digest_enabled);
}

#[test]
fn secrets_stay_out_of_messages_and_debug_output() {
    let flags = defines(&["zookeeper.DigestAuthenticationProvider.superDigest=super:hunter2"]);
    let lines = "DigestAuthenticationProvider.superDigest=hunter2\nssl.keyStore.password=hunter2\n\
                 sslkeyStorePassword=hunter2\nzookeeper.SASLAuthenticationProvider.superPassword=hunter2";
    let loaded = load_with(lines, &flags).unwrap();
    assert_eq!(loaded.config.access.super_digest.as_ref().unwrap().expose(), "hunter2");
    let joined = error("tickTime=2000\\\nssl.keyStore.password=hunter2");
    let shown = format!("{flags:?} {loaded:?} {joined}");
    assert!(!shown.contains("hunter2"), "{shown}");
}

#[test]
fn the_whitelist_always_has_srvr_and_has_isro_in_read_only_mode() {
    let words = config("4lw.commands.whitelist=mntr, ruok ,").client.words;
    let allowed = ["mntr", "ruok", "srvr", "stat", "isro"].map(|word| words.allows(word));
    assert_eq!(allowed, [true, true, true, false, false]);
    assert!(config("4lw.commands.whitelist=ruok, *").client.words.allows("conf"));
    let read_only = load_with("", &defines(&["readonlymode.enabled=true"])).unwrap();
    assert!(read_only.config.client.words.allows("isro"));
}

#[test]
fn endpoints_bracket_ipv6() {
    for text in ["host.example:1", "127.0.0.1:0", "[::1]:2181", "[fe80::1%eth0]:2181"] {
        assert_eq!(text.parse::<Endpoint>().unwrap().to_string(), text);
    }
    assert!("[0:0:0:0:0:0:0:0]:1".parse::<Endpoint>().unwrap().is_wildcard());
    for text in ["host", "::1:2181", "[::1:2181", ":1", "host:", "host:65536", "a b:1"] {
        assert!(text.parse::<Endpoint>().is_err(), "{text}");
    }
    assert_eq!(
        config("clientPortAddress=::1").client.listen.clone().unwrap(),
        Endpoint::new("::1", 2181)
    );
}

#[test]
fn peers_have_their_own_tls_keys_and_defaults() {
    let lines = "sslQuorum=true\nsecureClientPort=2281\nssl.keyStore.location=a.jks\n\
                 ssl.quorum.keyStore.location=b.pem\nssl.quorum.ciphersuites=A, B\nssl.clientAuth=WANT";
    let security = config(lines).security;
    let (client, peer) =
        (security.client_tls.unwrap().settings, security.peer_tls.unwrap().settings);
    assert_eq!(
        [client.key_store.location, peer.key_store.location],
        ["a.jks", "b.pem"].map(|name| Some(name.into()))
    );
    assert_eq!(
        (client.cipher_suites.len(), peer.cipher_suites),
        (0, vec!["A".to_owned(), "B".to_owned()])
    );
    assert_eq!(
        [client.client_auth, peer.client_auth],
        [tls::ClientAuth::Want, tls::ClientAuth::Need]
    );
    assert_eq!(
        [client.client_hostname_verification, peer.client_hostname_verification],
        [false, true]
    );
    assert_has(
        &warnings("ssl.quorum.keystore.location=x"),
        "did you mean ssl.quorum.keyStore.location",
    );
    assert_has(&warnings("ssl.quorum.keyStore.location=x"), "no effect: neither sslQuorum");
    assert_has(&error("ssl.quorum.context.supplier.class=com.example.Own"), "asks for");
}

#[test]
fn a_demand_for_logins_that_cannot_work_stops_start_up() {
    assert_has(&error("sessionRequireClientSASLAuth=true"), "turns on the scheme \"sasl\"");
    assert_has(&error("enforce.auth.enabled=true"), "enforce.auth.schemes: is not set");
    assert_has(
        &error("quorum.auth.serverRequireSasl=true"),
        "needs quorum.auth.learnerRequireSasl=true",
    );
    assert_eq!(
        config("enforce.auth.enabled=true\nenforce.auth.schemes=digest, ip")
            .access
            .required_schemes,
        ["digest", "ip"]
    );
}

#[test]
fn security_flags_are_not_lost_in_silence() {
    let flags = Flags::collect(&[], |name| {
        (name == "EXTRA_ARGS").then(|| "-Dzookeeper.audit.enable=true".into())
    });
    assert!(load_with("", &flags).unwrap().config.access.audit);
    let site = Site::new();
    site.write("java.env", "SERVER_JVMFLAGS=-Dzookeeper.audit.enable=true");
    assert_has(
        &site.load_lines("clientPort=1", &Flags::default()).unwrap().warnings.concat(),
        "java.env: Rookery does not run",
    );
    let pinned = config("secureClientPort=1\nssl.protocol=TLSv1.3").security.client_tls.unwrap();
    assert_eq!(pinned.settings.enabled_protocols, ["TLSv1.3"]);
}

#[test]
fn what_is_shown_of_the_settings_holds_no_secret() {
    let lines = "clientPort=1\nssl.keyStore.password=hush1\nssl.keystore.pasword=hush2\n\
        DigestAuthenticationProvider.superDigest=a:hush3\nsuperUser=b\\\nssl.trustStore.password=hush4\n\
        ssl.keyStore.passwordPath=/run/key\nflushDelay=5";
    let shown = Site::new().load_lines(lines, &Flags::default()).unwrap().effective;
    assert!(!format!("{shown:?}").contains("hush"), "{shown:?}");
    let find = |key| shown.iter().find(|found| found.key == key).unwrap();
    assert_eq!(find("ssl.keyStore.passwordPath").value, "/run/key");
    assert_eq!((&*find("tickTime").value, &find("tickTime").origin), ("3000", &None));
    assert!(find("clientPort").has_effect && !find("flushDelay").has_effect);
}

#[test]
fn a_setting_is_shown_as_the_server_takes_it() {
    let site = Site::new();
    let lines = "forceSync=false\nskipACL=true\nautopurge.snapRetainCount=1\nsnapCount=010\n";
    site.write("zoo.cfg", lines);
    let (file, bare) = (Source::File(site.path("zoo.cfg")), Source::Defaults);
    for (source, key, expected) in [
        (&file, "forceSync", "yes"),
        (&file, "skipACL", "no"),
        (&file, "autopurge.snapRetainCount", "3"),
        (&file, "snapCount", "8"),
        (&file, "admin.serverAddress", "0.0.0.0"),
        (&bare, "admin.serverAddress", "127.0.0.1"),
        (&bare, "clientPort", "2181"),
        (&bare, "dataLogDir", "./rookery-data"),
    ] {
        assert_eq!(look_up(source, &Flags::default(), key).as_deref(), Ok(expected), "{key}");
    }
}

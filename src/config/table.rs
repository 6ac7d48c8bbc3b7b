//! Every key that Rookery knows. Parsing, warnings and `docs/configuration.md` all follow it.

use super::setting::Kind::{self, *};
use super::setting::Scope::{self, *};
use super::setting::{Setting, Status};

const INT: i64 = i32::MAX as i64;
const PORT: Kind = Decimal(0, u16::MAX as i64);
/// The most kibibytes whose size in bytes fits a Java `long`.
const KIB: i64 = i64::MAX / 1024;

const AUTH_PROVIDERS: Kind = Class(&[
    "server.auth.DigestAuthenticationProvider",
    "server.auth.IPAuthenticationProvider",
    "server.auth.SASLAuthenticationProvider",
    "server.auth.X509AuthenticationProvider",
    "server.auth.EnsembleAuthenticationProvider",
]);
const STORE_TYPES: Kind = Choice(&["", "JKS", "PKCS12", "PEM", "BCFKS"]);
const CONNECTION_FACTORIES: Kind =
    Class(&["server.NIOServerCnxnFactory", "server.NettyServerCnxnFactory"]);
const WATCH_MANAGERS: Kind =
    Class(&["server.watch.WatchManager", "server.watch.WatchManagerOptimized"]);
const METRICS_PROVIDERS: Kind = Class(&[
    "metrics.impl.DefaultMetricsProvider",
    "metrics.impl.NullMetricsProvider",
    "metrics.prometheus.PrometheusMetricsProvider",
]);
#[rustfmt::skip]
const DIGEST_ALGORITHMS: Kind = Choice(&[
    "SHA1", "SHA-1", "SHA", "SHA-256", "SHA256", "SHA-384", "SHA384", "SHA-512", "SHA512",
    "SHA3-256", "SHA3-384", "SHA3-512",
]);

const TUNING: &str = "it tunes a part of ZooKeeper that Rookery does not have";
const JVM: &str = "Rookery does not run on a JVM";
const CLIENT: &str = "it is a setting for clients or for ZooKeeper's own tests";
const UNREAD: &str =
    "throttled requests wait in their socket, so none is polled for or goes stale in a queue";
const TIMING: &str = "Rookery chooses this timing itself";
const OBSERVERS_LOG: &str = "an observer always logs what it applies";
const DEAD: &str = "ZooKeeper 3.9 does not read it either";

#[rustfmt::skip]
pub(super) static TABLE: &[Setting] = &[
    optional("clientPort", File, PORT, "Port for clients; 0 picks a free one. Required, unless this server's `server.N` line has it or `secureClientPort` is set."),
    optional("clientPortAddress", File, Text, "Address to listen on for clients; all by default."),
    honoured("clientPortListenBacklog", File, Decimal(-1, INT), "-1", "Length of the accept queue; below 1, the server chooses."),
    honoured("maxClientCnxns", File, Decimal(-1, INT), "60", "Connections from one address; 0 for no limit."),
    honoured("maxCnxns", Property, Integer(-1, INT), "0", "Connections in all; 0 for no limit."),
    honoured("clientTcpKeepAlive", Property, LaxBool, "false", "TCP keep-alive on client connections."),
    honoured("nio.sessionlessCnxnTimeout", Property, Integer(1, INT), "10000", "Milliseconds that a connection may stay without a session."),
    honoured("globalOutstandingLimit", Property, Integer(0, INT), "1000", "Requests in progress on one connection before it is slowed down.").raised_to(1),
    honoured("4lw.commands.whitelist", Property, List(","), "srvr", "Four-letter words that are answered, or `*`. `srvr` always is, and so is `isro` with `readonlymode.enabled`."),

    honoured("request_throttle_max_requests", Property, Integer(0, INT), "0", "Writes under way in the server before it takes no more; 0 for no limit."),
    honoured("throttled_op_wait_time", Property, Integer(0, INT), "0", "Milliseconds of such waiting after which a request gets error -127; 0 for never."),
    honoured("largeRequestThreshold", Property, Integer(-1, INT), "-1", "Bytes above which a request counts as large; below 1, none does."),
    honoured("largeRequestMaxBytes", Property, Integer(1, INT), "104857600", "Bytes of large requests under way. One that would pass this loses its connection."),
    honoured("watchLimitInKb", Property, Integer(1, KIB), "1048576", "Memory for watches. A connection with more than is left loses its watches and the connection. ZooKeeper has no such limit."),
    honoured("connection_throttle_tokens", Property, Integer(0, INT), "0", "Handshakes that may come at once; 0 for no limit. The rest are closed."),
    honoured("connection_throttle_fill_time", Property, Integer(1, INT), "1", "Milliseconds after which more may come."),
    honoured("connection_throttle_fill_count", Property, Integer(0, INT), "1", "How many more."),
    honoured("connection_throttle_freeze_time", Property, Integer(-1, INT), "-1", "Milliseconds between changes to the chance of dropping a handshake at random; -1 for no such drops."),
    honoured("connection_throttle_drop_increase", Property, Text, "0.02", "The rise in that chance while no token is left."),
    honoured("connection_throttle_drop_decrease", Property, Text, "0.002", "Its fall while few are used."),
    honoured("connection_throttle_decrease_ratio", Property, Text, "0", "The share of tokens that counts as few."),
    honoured("connection_throttle_weight_enabled", Property, LaxBool, "false", "Count tokens in global sessions, and weigh handshakes by the next three keys."),
    honoured("connection_throttle_global_session_weight", Property, Integer(1, INT), "3", "Weight of a new global session."),
    honoured("connection_throttle_local_session_weight", Property, Integer(1, INT), "1", "Weight of a new local session."),
    honoured("connection_throttle_renew_session_weight", Property, Integer(1, INT), "2", "Weight of resuming a session."),
    honoured("leader.maxConcurrentSnapSyncs", Property, Integer(1, INT), "10", "SNAPs at once before observers wait their turn. Voters never wait."),
    honoured("leader.maxConcurrentDiffSyncs", Property, Integer(1, INT), "100", "The same for DIFFs."),

    honoured("tickTime", File, Decimal(1, INT / 20), "3000", "The unit of time, in milliseconds."),
    honoured("minSessionTimeout", File, Decimal(-1, INT), "-1", "Shortest session timeout in milliseconds; -1 for 2 ticks."),
    honoured("maxSessionTimeout", File, Decimal(-1, INT), "-1", "Longest session timeout in milliseconds; -1 for 20 ticks."),

    optional("dataDir", File, Path, "Directory for snapshots and `myid`. Required."),
    optional("dataLogDir", File, Path, "Directory for the transaction log; `dataDir` by default."),
    honoured("datadir.autocreate", Property, LaxBool, "true", "Create these directories if they are missing."),
    honoured("db.autocreate", Property, LaxBool, "true", "Let an empty directory stand for an empty tree."),
    honoured("snapCount", Property, Integer(0, INT), "100000", "Transactions between snapshots, at most; 2 or more.").raised_to(2),
    honoured("snapSizeLimitInKb", Property, Integer(-KIB, KIB), "4194304", "KiB of log between snapshots, at most; below 1 for no limit."),
    honoured("txnLogSizeLimitInKb", Property, Integer(-KIB, KIB), "-1", "KiB after which a new log file starts; below 1 for no limit."),
    honoured("preAllocSize", Property, Decimal(0, INT), "65536", "KiB of zeros written ahead of the log, at most. Rookery never writes more than 512.").raised_to(1),
    honoured("forceSync", Property, YesNo, "yes", "Sync the log before replying. With `no`, a power cut loses acknowledged writes."),
    honoured("fsync.warningthresholdms", Anywhere, Integer(0, i64::MAX), "1000", "Warn about a sync that takes more milliseconds."),
    optional("snapshot.compression.method", Property, Choice(&["", "gz", "snappy"]), "Compression of new snapshots; none by default."),
    honoured("snapshot.trust.empty", Property, LaxBool, "false", "Start from logs without a snapshot, as ZooKeeper 3.4 leaves them."),
    honoured("serializeLastProcessedZxid.enabled", Property, LaxBool, "true", "End each snapshot with its last zxid."),
    optional("autopurge.purgeInterval", File, Decimal(-1, INT), "Hours between purges of old files; 0 for never. Without the key, they are purged once they take much space."),
    honoured("autopurge.snapRetainCount", File, Decimal(0, INT), "3", "Snapshots that a purge keeps, with their logs; 3 or more.").raised_to(3),

    honoured("jute.maxbuffer", Flag, Integer(1, INT), "1048575", "Largest request, in bytes."),
    optional("jute.maxbuffer.extrasize", Property, Integer(0, INT), "Bytes by which a stored record may exceed that; `jute.maxbuffer` by default, 1024 or more."),
    honoured("digest.enabled", Property, LaxBool, "true", "Keep and check a digest of the tree."),
    honoured("closeSessionTxn.enabled", Property, LaxBool, "true", "List a session's ephemeral nodes in the transaction that closes it."),
    honoured("extendedTypesEnabled", Property, LaxBool, "false", "Allow TTL nodes."),
    honoured("emulate353TTLNodes", Property, LaxBool, "false", "Read TTL nodes as ZooKeeper 3.5.3 wrote them."),
    honoured("enforceQuota", Property, LaxBool, "false", "Refuse writes that exceed a hard quota."),
    honoured("znode.container.checkIntervalMs", Flag, Integer(1, INT), "60000", "Milliseconds between searches for empty containers and expired TTL nodes."),
    honoured("znode.container.maxPerMinute", Flag, Integer(1, INT), "10000", "How many of those are deleted in a minute, at most."),
    honoured("znode.container.maxNeverUsedIntervalMs", Flag, Integer(0, i64::MAX), "0", "Milliseconds until a container that never had a child is deleted; 0 for never."),

    honoured("skipACL", Property, YesNo, "no", "Check no ACLs: every client may do everything."),
    honoured("DigestAuthenticationProvider.enabled", Property, LaxBool, "true", "Offer the `digest` scheme."),
    honoured("DigestAuthenticationProvider.digestAlg", Property, DIGEST_ALGORITHMS, "SHA1", "Hash of the `digest` scheme."),
    optional("DigestAuthenticationProvider.superDigest", Property, Text, "`user:hash` of the super user, who passes every ACL."),
    optional("authProvider.*", Property, AUTH_PROVIDERS, "Turns on the `sasl`, `x509` or `ensemble` scheme, by the name of its class in ZooKeeper. Any class of your own is refused."),

    optional("server.*", File, Text, "`server.N=host:quorumPort:electionPort[:observer][;[address:]clientPort]`, one for each member."),
    optional("group*", File, List(":"), "`group.G=N:N:...` makes quorums hierarchical: over half the weight in over half of the groups."),
    optional("weight*", File, Text, "`weight.N=W`, the weight of a voter in its group; 1 by default."),
    optional("version", File, Text, "Version of the members in this file, in hex; 0 by default."),
    optional("dynamicConfigFile", File, Path, "File that holds the `server`, `group` and `weight` keys instead."),
    optional("initLimit", File, Decimal(0, INT), "Ticks that a server may take to catch up with the leader. Required in an ensemble."),
    optional("syncLimit", File, Decimal(0, INT), "Ticks of silence after which a peer counts as lost. Required in an ensemble."),
    honoured("connectToLearnerMasterLimit", File, Decimal(-1, INT), "0", "Ticks for connecting to the leader; below 1 for `initLimit`."),
    honoured("cnxTimeout", Property, Decimal(0, INT), "5000", "Milliseconds for connecting to an election port; 0 for no limit."),
    honoured("electionPortBindRetry", Property, Integer(0, INT), "3", "Attempts to bind the election port; 0 for no limit."),
    honoured("electionAlg", File, Choice(&["3"]), "3", "Fast leader election, the only one."),
    optional("peerType", File, Choice(&["participant", "observer"]), "This server's role. Its `server.N` line wins."),
    honoured("standaloneEnabled", File, Bool, "true", "Run standalone if there is only one voter."),
    honoured("reconfigEnabled", File, Bool, "false", "Allow `reconfig`."),
    honoured("quorumListenOnAllIPs", File, Bool, "false", "Listen for peers on all addresses."),
    honoured("tcpKeepAlive", Property, LaxBool, "false", "TCP keep-alive on election connections."),
    honoured("multiAddress.enabled", Property, Bool, "false", "Allow several addresses, joined by `|`, in a `server.N` line."),
    honoured("leaderServes", Property, YesNo, "yes", "The leader takes clients too."),
    honoured("localSessionsEnabled", File, Bool, "false", "Keep new sessions on their own server."),
    honoured("localSessionsUpgradingEnabled", File, Bool, "false", "Make a local session global when it creates an ephemeral node."),
    honoured("readonlymode.enabled", Flag, LaxBool, "false", "Without a quorum, serve reads to clients that allow it."),
    optional("observerMasterPort", File, Decimal(-1, u16::MAX as i64), "Port on which followers serve observers; off by default."),

    optional("secureClientPort", File, PORT, "Port for clients that use TLS."),
    optional("secureClientPortAddress", File, Text, "Address for that port; all by default."),
    honoured("client.portUnification", Property, LaxBool, "false", "Take TLS on `clientPort` too."),
    honoured("client.certReload", Property, LaxBool, "true", "Pick up changes to the files under `ssl.`."),
    honoured("sslQuorum", File, Bool, "false", "Use TLS between servers. Each `ssl.` key below has a twin under `ssl.quorum.` for that."),
    honoured("portUnification", File, Bool, "false", "Take peers both with and without TLS."),
    honoured("sslQuorumReloadCertFiles", File, Bool, "true", "Pick up changes to the files under `ssl.quorum.`."),
    optional("ssl.keyStore.location", Property, Text, "This server's key and certificate chain."),
    optional("ssl.keyStore.type", Property, STORE_TYPES, "Its format; by default its contents decide. BCFKS is refused."),
    optional("ssl.keyStore.password", Property, Text, "Its password."),
    optional("ssl.keyStore.passwordPath", Property, Text, "A file with its password, which wins."),
    optional("ssl.keyStore.certificateFile", Property, Text, "The PEM chain, if the key store is a PEM key alone. ZooKeeper lacks this key."),
    optional("ssl.trustStore.location", Property, Text, "The certificates to trust."),
    optional("ssl.trustStore.type", Property, STORE_TYPES, "Its format; by default its contents decide."),
    optional("ssl.trustStore.password", Property, Text, "Its password."),
    optional("ssl.trustStore.passwordPath", Property, Text, "A file with its password, which wins."),
    optional("ssl.protocol", Property, Text, "Without the next key: between servers, the newest version to speak; for clients, `TLSv1.3` rules out 1.2."),
    optional("ssl.enabledProtocols", Property, List(","), "Of `TLSv1.3` and `TLSv1.2`; both by default."),
    optional("ssl.ciphersuites", Property, List(","), "Cipher suites by their Java names, best first."),
    honoured("ssl.clientAuth", Property, Choice(&["", "need", "want", "none"]), "need", "Whether the side that dials must show a certificate."),
    honoured("ssl.hostnameVerification", Property, LaxBool, "true", "Check that certificates name their host."),
    optional("ssl.clientHostnameVerification", Property, LaxBool, "Check the dialling side's too; by default only between servers."),
    optional("ssl.allowReverseDnsLookup", Property, LaxBool, "Let that check use reverse DNS; by default only between servers."),
    optional("ssl.crlFile", Property, Text, "Revocation lists. What they list is refused. ZooKeeper lacks this key."),
    honoured("ssl.crl", Property, LaxBool, "false", "Also demand a current list in that file from each issuer."),
    honoured("ssl.ocsp", Property, LaxBool, "false", "Not supported: with TLS on, true stops start-up."),
    honoured("ssl.handshakeDetectionTimeoutMillis", Property, Decimal(1, INT), "5000", "Milliseconds of silence after which a unified port takes a connection for plain."),
    optional("ssl.authProvider", Property, Choice(&["x509"]), "The scheme of TLS identities."),
    optional("X509AuthenticationProvider.superUser", Property, Text, "The certificate subject that passes every ACL."),

    optional("java.security.auth.login.config", Flag, Text, "The JAAS file."),
    optional("java.security.krb5.conf", Flag, Text, "The Kerberos configuration; by default the system's."),
    honoured("sasl.serverconfig", Property, Text, "Server", "The JAAS section for clients' logins."),
    optional("superUser", Property, Text, "A SASL user who passes every ACL."),
    optional("superUser.*", Property, Text, "More of them."),
    optional("SASLAuthenticationProvider.superPassword", Property, Text, "Replaces the password of `user_super` in the JAAS file."),
    optional("letAnySaslUserDoX", Property, Text, "The id that, in a `sasl` ACL, stands for every SASL user."),
    honoured("sessionRequireClientSASLAuth", Property, LaxBool, "false", "Serve only clients that have logged in by SASL."),
    honoured("enforce.auth.enabled", Property, LaxBool, "false", "Serve only clients with an identity of `enforce.auth.schemes`."),
    optional("enforce.auth.schemes", Property, List(","), "Those schemes."),
    honoured("allowSaslFailedClients", Property, LaxBool, "false", "After a failed login, go on without an identity."),
    honoured("security.auth_to_local", Property, Text, "DEFAULT", "Rules that shorten Kerberos principals."),
    honoured("kerberos.removeHostFromPrincipal", Property, Text, "false", "With exactly `true`, identities have no host."),
    honoured("kerberos.removeRealmFromPrincipal", Property, Text, "false", "With exactly `true`, identities have no realm."),
    honoured("kerberos.canonicalizeHostNames", Property, LaxBool, "false", "Put a peer's canonical name in place of `_HOST`."),
    honoured("quorum.auth.enableSasl", File, Bool, "false", "Accept logins from peers."),
    honoured("quorum.auth.learnerRequireSasl", File, Bool, "false", "Log in to peers. Needs the key above."),
    honoured("quorum.auth.serverRequireSasl", File, Bool, "false", "Refuse peers that do not log in. Needs the key above."),
    honoured("quorum.auth.learner.saslLoginContext", File, Text, "QuorumLearner", "The JAAS section for logging in to peers."),
    honoured("quorum.auth.server.saslLoginContext", File, Text, "QuorumServer", "The JAAS section for peers' logins."),
    honoured("quorum.auth.kerberos.servicePrincipal", File, Text, "zkquorum/localhost", "The peers' principal; `_HOST` stands for each one's host."),
    optional("ensembleAuthName", Property, List(","), "The names that pass the `ensemble` scheme."),
    honoured("audit.enable", Property, LaxBool, "false", "Log every write, with who made it."),
    optional("audit.impl.class", Property, Class(&["audit.Slf4jAuditLogger"]), "Only ZooKeeper's own, whose format Rookery writes."),

    honoured("admin.enableServer", Property, LaxBool, "true", "Serve the commands, the probes and the status page over HTTP."),
    honoured("admin.serverAddress", Property, Text, "0.0.0.0", "Address for that; 127.0.0.1 for a server with no file."),
    honoured("admin.serverPort", Property, Integer(0, u16::MAX as i64), "8080", "Its port. If the key is absent and the port is taken, the server runs on without it."),
    honoured("admin.commandURL", Property, Text, "/commands", "Where the commands are."),
    honoured("admin.idleTimeout", Property, Integer(1, INT), "30000", "Milliseconds of silence after which an HTTP connection is closed."),
    honoured("admin.portUnification", Property, LaxBool, "false", "Take HTTPS too, with the stores under `ssl.quorum.`."),
    honoured("admin.forceHttps", Property, LaxBool, "false", "Take only HTTPS."),
    honoured("admin.needClientAuth", Property, LaxBool, "false", "Demand a certificate on HTTPS."),
    honoured("admin.snapshot.enabled", Property, LaxBool, "true", "Allow the `snapshot` command."),
    honoured("admin.restore.enabled", Property, LaxBool, "true", "Allow the `restore` command."),
    honoured("admin.rateLimiterIntervalInMS", Property, Integer(0, INT), "300000", "Milliseconds between restores. Snapshots may come a thousand times as often."),
    honoured("IPAuthenticationProvider.usexforwardedfor", Property, LaxBool, "false", "On the admin port, take the `ip` identity from `X-Forwarded-For`."),
    optional("metricsProvider.className", File, METRICS_PROVIDERS, "`org.apache.zookeeper.metrics.prometheus.PrometheusMetricsProvider` opens a port for `/metrics`."),
    honoured("metricsProvider.httpHost", File, Text, "0.0.0.0", "Address for that port."),
    honoured("metricsProvider.httpPort", File, PORT, "7000", "That port."),
    optional("metricsProvider.jmxPrefix", File, Text, "Also export the JMX exporter's names, after a prefix such as `zookeeper_`. ZooKeeper lacks this key."),

    refused("ssl.context.supplier.class", Property, Text, "TLS from a Java class"),
    refused("oraclePath", File, Text, "a quorum oracle"),

    no_effect("admin.httpVersion", "the AdminServer speaks HTTP/1.1"),
    no_effect("metricsProvider.exportJvmInfo", JVM),
    no_effect("metricsProvider.*", TUNING),
    no_effect("ssl.sslProvider", JVM),
    no_effect("fips-mode", "Rookery takes DIGEST-MD5 and checks peers' host names either way"),
    no_effect("kerberos.minReLoginTimeMs", TIMING),
    no_effect("kinit", "Rookery gets its tickets itself"),
    no_effect("requireKerberosConfig", CLIENT),

    no_effect("request_throttle*", UNREAD),
    no_effect("request_stale_*", UNREAD),

    no_effect("quorumCnxnTimeoutMs", TIMING),
    no_effect("fastleader.minNotificationInterval", TIMING),
    no_effect("fastleader.maxNotificationInterval", TIMING),
    no_effect("leader.maxTimeToWaitForEpoch", TIMING),
    no_effect("leaderConnectDelayDuringRetryMs", TIMING),
    no_effect("observer.reconnectDelayMs", TIMING),
    no_effect("observer.election.DelayMs", TIMING),
    no_effect_unless("syncEnabled", "true", OBSERVERS_LOG),
    no_effect_unless("observer.syncEnabled", "true", OBSERVERS_LOG),

    no_effect_class("serverCnxnFactory", Property, CONNECTION_FACTORIES, TUNING),
    no_effect_class("watchManagerName", Property, WATCH_MANAGERS, TUNING),
    no_effect("nio.numSelectorThreads", TUNING),
    no_effect("nio.numWorkerThreads", TUNING),
    no_effect("nio.directBufferBytes", TUNING),
    no_effect("nio.shutdownTimeout", TUNING),
    no_effect("netty.*", TUNING),
    no_effect("commitProcessor.*", TUNING),
    no_effect("quorum.cnxn.threads.size", TUNING),
    no_effect("multiAddress.reachabilityCheckEnabled", TUNING),
    no_effect("multiAddress.reachabilityCheckTimeoutMs", TUNING),
    no_effect("learner.asyncSending", TUNING),
    no_effect("learner.closeSocketAsync", TUNING),
    no_effect("leader.closeSocketAsync", TUNING),
    no_effect("leader.nodelay", TUNING),
    no_effect("leader.ackLoggingFrequency", TUNING),
    no_effect("follower.nodelay", TUNING),
    no_effect("follower.skipLearnerRequestToNextProcessor", TUNING),
    no_effect("forward_learner_requests_to_commit_processor_disabled", TUNING),
    no_effect("maxResponseCacheSize", TUNING),
    no_effect("maxGetChildrenResponseCacheSize", TUNING),
    no_effect("intBufferStartingSizeBytes", TUNING),
    no_effect("bitHashCacheSize", TUNING),
    no_effect("watcherClean*", TUNING),
    no_effect("maxInProcessingDeadWatchers", TUNING),
    no_effect("flushDelay", TUNING),
    no_effect("maxWriteQueuePollTime", TUNING),
    no_effect("maxBatchSize", TUNING),
    no_effect("commitLogCount", TUNING),
    no_effect("snapshotSizeFactor", TUNING),
    no_effect("forceSnapshotSync", TUNING),
    no_effect("observerMaster.sizeLimit", TUNING),
    no_effect("enableEagerACLCheck", TUNING),
    no_effect("messageTracker.*", TUNING),
    no_effect("pathStats.*", TUNING),

    no_effect("com.sun.management.jmxremote*", "monitoring through JMX gets no data"),
    no_effect("jvm.pause.*", JVM),
    no_effect("jmx.log4j.*", JVM),
    no_effect("log.dir", JVM),
    no_effect("log.file", JVM),
    no_effect("log.threshold", JVM),
    no_effect("root.logger", JVM),

    no_effect("clientCnxnSocket", CLIENT),
    no_effect("client.secure", CLIENT),
    no_effect("sasl.client*", CLIENT),
    no_effect("server.principal", CLIENT),
    no_effect("server.realm", CLIENT),
    no_effect("request.timeout", CLIENT),
    no_effect("disableAutoWatchReset", CLIENT),
    no_effect("testingonly.initialZxid", CLIENT),
    no_effect("test.allowDiscontinuousProposals", CLIENT),
    no_effect("controllerPort", CLIENT),

    no_effect("requireClientAuthScheme", "anonymous clients get in, in ZooKeeper 3.9 too; the key that demands a login is sessionRequireClientSASLAuth"),
    no_effect("jaasLoginRenew", DEAD),
    no_effect("traceFile", DEAD),
    no_effect("serverCnxnSocket", DEAD),
    no_effect("connectionMaxTokens", DEAD),
    no_effect("requestThrottleLimit", DEAD),
    no_effect("throttledOpWaitTime", DEAD),
];

type Str = &'static str;

/// In place of the table's defaults, for a server that is given neither a file nor a port.
pub(super) const BARE_DEFAULTS: &[(Str, Str)] = &[
    ("clientPort", "2181"),
    ("clientPortAddress", "127.0.0.1"),
    ("admin.serverAddress", "127.0.0.1"),
    ("dataDir", "./rookery-data"),
];

const fn optional(key: Str, scope: Scope, kind: Kind, doc: Str) -> Setting {
    Setting { key, scope, kind, default: None, floor: None, status: Status::Honoured, doc }
}

const fn honoured(key: Str, scope: Scope, kind: Kind, default: Str, doc: Str) -> Setting {
    Setting { default: Some(default), ..optional(key, scope, kind, doc) }
}

const fn refused(key: Str, scope: Scope, kind: Kind, feature: Str) -> Setting {
    Setting { status: Status::Refused, ..optional(key, scope, kind, feature) }
}

const fn no_effect_class(key: Str, scope: Scope, classes: Kind, reason: Str) -> Setting {
    Setting { status: Status::NoEffect, ..optional(key, scope, classes, reason) }
}

const fn no_effect(key: Str, reason: Str) -> Setting {
    no_effect_class(key, Anywhere, Unread, reason)
}

const fn no_effect_unless(key: Str, fulfilled: Str, reason: Str) -> Setting {
    Setting { default: Some(fulfilled), ..no_effect(key, reason) }
}

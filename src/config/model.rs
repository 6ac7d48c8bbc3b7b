//! The typed configuration, and which setting fills each field.

use std::fmt;
use std::path::PathBuf;

use super::access::AccessConfig;
use super::admin::AdminConfig;
use super::endpoint::Endpoint;
use super::ensemble::EnsembleConfig;
use super::entry::{ConfigError, quoted};
use super::security::SecurityConfig;
use super::settings::Settings;
use super::throttle::Throttles;
use super::whitelist::Whitelist;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Config {
    pub file: Option<PathBuf>,
    /// From `myid`; 0 for a standalone server without one.
    pub server_id: i64,
    pub tick_ms: u32,
    pub client: ClientConfig,
    pub storage: StorageConfig,
    pub data: DataConfig,
    pub access: AccessConfig,
    pub security: SecurityConfig,
    pub admin: AdminConfig,
    pub throttles: Throttles,
    /// `None` for a standalone server.
    pub ensemble: Option<EnsembleConfig>,
}

impl Config {
    pub(super) fn standalone(
        settings: &mut Settings,
        listen: Option<Endpoint>,
        data_dir: PathBuf,
    ) -> Result<Self, ConfigError> {
        Ok(Self {
            file: None,
            server_id: 0,
            tick_ms: settings.number("tickTime"),
            client: ClientConfig::read(settings, listen)?,
            storage: StorageConfig::read(settings, data_dir),
            data: DataConfig::read(settings),
            access: AccessConfig::read(settings)?,
            security: SecurityConfig::read(settings)?,
            admin: AdminConfig::read(settings)?,
            throttles: Throttles::read(settings)?,
            ensemble: None,
        })
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ClientConfig {
    /// Host `0.0.0.0` stands for all addresses, and port 0 for a free port. None if all clients
    /// use the secure port.
    pub listen: Option<Endpoint>,
    pub backlog: Option<u32>,
    /// 0 for no limit.
    pub max_per_address: usize,
    /// 0 for no limit.
    pub max_total: usize,
    pub keepalive: bool,
    pub handshake_timeout_ms: u32,
    pub min_session_timeout_ms: i32,
    pub max_session_timeout_ms: i32,
    pub outstanding_limit: usize,
    pub words: Whitelist,
}

impl ClientConfig {
    fn read(settings: &mut Settings, listen: Option<Endpoint>) -> Result<Self, ConfigError> {
        let (min_session_timeout_ms, max_session_timeout_ms) = session_timeouts(settings)?;
        Ok(Self {
            listen,
            backlog: settings.positive("clientPortListenBacklog"),
            max_per_address: settings.positive("maxClientCnxns").unwrap_or(0),
            max_total: settings.positive("maxCnxns").unwrap_or(0),
            keepalive: settings.switch("clientTcpKeepAlive"),
            handshake_timeout_ms: settings.number("nio.sessionlessCnxnTimeout"),
            min_session_timeout_ms,
            max_session_timeout_ms,
            outstanding_limit: settings.number("globalOutstandingLimit"),
            words: whitelist(settings),
        })
    }
}

fn session_timeouts(settings: &Settings) -> Result<(i32, i32), ConfigError> {
    let timeout = |key, default_ticks: i32| match settings.number(key) {
        -1 => default_ticks * settings.number::<i32>("tickTime"),
        milliseconds => milliseconds,
    };
    let (min, max) = (timeout("minSessionTimeout", 2), timeout("maxSessionTimeout", 20));
    if min > max {
        let cause = format!(
            "{min} ms is above maxSessionTimeout, {max} ms (by default they are 2 and 20 ticks)"
        );
        return Err(settings.error("minSessionTimeout", cause));
    }
    if max == 0 {
        return Err(settings.error("maxSessionTimeout", "0 would end every session at once"));
    }
    Ok((min, max))
}

fn whitelist(settings: &mut Settings) -> Whitelist {
    const KEY: &str = "4lw.commands.whitelist";
    let list = settings.text(KEY).unwrap_or_default();
    let words = Whitelist::new(&list, settings.switch("readonlymode.enabled"));
    for word in words.unknown_words() {
        let word = quoted(word);
        settings.warn(KEY, format_args!("{word} is not a four-letter word; write mntr,ruok or *"));
    }
    words
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StorageConfig {
    /// Without `version-2`, like `log_dir`.
    pub data_dir: PathBuf,
    pub log_dir: PathBuf,
    pub snap_count: u64,
    pub snap_bytes: Option<u64>,
    pub log_bytes: Option<u64>,
    pub prealloc_bytes: u64,
    pub force_sync: bool,
    pub fsync_warning_ms: u64,
    pub compression: Compression,
    pub trust_empty_snapshot: bool,
    pub create_dirs: bool,
    pub create_database: bool,
    pub snapshot_last_zxid: bool,
    pub purge: Purge,
    pub retain_snapshots: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compression {
    None,
    Gzip,
    Snappy,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purge {
    /// No interval is set: purge only once old files take much space.
    WhenLarge,
    Every {
        hours: u32,
    },
    Never,
}

impl StorageConfig {
    fn read(settings: &mut Settings, data_dir: PathBuf) -> Self {
        let bytes = |kibibytes: u64| kibibytes * 1024;
        Self {
            log_dir: settings.text("dataLogDir").map_or_else(|| data_dir.clone(), PathBuf::from),
            data_dir,
            snap_count: settings.number("snapCount"),
            snap_bytes: settings.positive("snapSizeLimitInKb").map(bytes),
            log_bytes: settings.positive("txnLogSizeLimitInKb").map(bytes),
            prealloc_bytes: bytes(settings.number("preAllocSize")),
            force_sync: settings.switch("forceSync"),
            fsync_warning_ms: settings.number("fsync.warningthresholdms"),
            compression: match settings.text("snapshot.compression.method").as_deref() {
                Some("gz") => Compression::Gzip,
                Some("snappy") => Compression::Snappy,
                _ => Compression::None,
            },
            trust_empty_snapshot: settings.switch("snapshot.trust.empty"),
            create_dirs: settings.switch("datadir.autocreate"),
            create_database: settings.switch("db.autocreate"),
            snapshot_last_zxid: settings.switch("serializeLastProcessedZxid.enabled"),
            purge: match settings.optional_number::<i32>("autopurge.purgeInterval") {
                None => Purge::WhenLarge,
                Some(..=0) => Purge::Never,
                Some(hours) => Purge::Every { hours: hours.unsigned_abs() },
            },
            retain_snapshots: settings.number("autopurge.snapRetainCount"),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DataConfig {
    /// The largest request.
    pub max_frame: usize,
    /// The largest record in a file or between servers.
    pub max_record: usize,
    pub digest: bool,
    pub close_session_paths: bool,
    pub extended_types: bool,
    pub emulate_353_ttl: bool,
    pub enforce_quota: bool,
    pub reap_interval_ms: u64,
    pub reap_per_minute: u64,
    /// 0 keeps a container that never had a child for ever.
    pub unused_container_ms: u64,
}

impl DataConfig {
    fn read(settings: &Settings) -> Self {
        let max_frame: usize = settings.number("jute.maxbuffer");
        let extra = settings.optional_number("jute.maxbuffer.extrasize").unwrap_or(max_frame);
        Self {
            max_frame,
            max_record: (max_frame + extra.max(1024)).min(i32::MAX as usize),
            digest: settings.switch("digest.enabled"),
            close_session_paths: settings.switch("closeSessionTxn.enabled"),
            extended_types: settings.switch("extendedTypesEnabled"),
            emulate_353_ttl: settings.switch("emulate353TTLNodes"),
            enforce_quota: settings.switch("enforceQuota"),
            reap_interval_ms: settings.number("znode.container.checkIntervalMs"),
            reap_per_minute: settings.number("znode.container.maxPerMinute"),
            unused_container_ms: settings.number("znode.container.maxNeverUsedIntervalMs"),
        }
    }
}

/// Text that cannot reach a log by accident.
#[derive(Clone, PartialEq, Eq)]
pub struct Secret(String);

impl Secret {
    pub fn new(text: impl Into<String>) -> Self {
        Self(text.into())
    }

    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secret(..)")
    }
}

//! ZooKeeper's throttles, and our own limit on watches.

use super::entry::{ConfigError, quoted};
use super::settings::Settings;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Throttles {
    pub connections: Option<ConnectionThrottle>,
    /// Writes under way in the whole server.
    pub max_writes: Option<usize>,
    /// A request that was kept waiting for longer is refused.
    pub max_wait_ms: Option<u64>,
    pub large_request: Option<usize>,
    pub large_request_bytes: usize,
    pub watch_bytes: usize,
    pub snap_syncs: usize,
    pub diff_syncs: usize,
}

/// Chances and shares are in millionths.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ConnectionThrottle {
    pub tokens: u64,
    pub fill_ms: u64,
    pub fill_count: u64,
    /// How often the chance of a drop may change. None for no random drops.
    pub freeze_ms: Option<u64>,
    pub drop_increase: u64,
    pub drop_decrease: u64,
    /// The chance falls while no more than this share of the tokens is used.
    pub decrease_below: u64,
    /// Of a global session, a local one and a resumption.
    pub weights: [u64; 3],
}

pub const CERTAIN: u64 = 1_000_000;

impl Throttles {
    pub(super) fn read(settings: &Settings) -> Result<Self, ConfigError> {
        let tokens = settings.positive("connection_throttle_tokens");
        Ok(Self {
            connections: tokens.map(|it| ConnectionThrottle::read(settings, it)).transpose()?,
            max_writes: settings.positive("request_throttle_max_requests"),
            max_wait_ms: settings.positive("throttled_op_wait_time"),
            large_request: settings.positive("largeRequestThreshold"),
            large_request_bytes: settings.number("largeRequestMaxBytes"),
            watch_bytes: settings.number::<usize>("watchLimitInKb") * 1024,
            snap_syncs: settings.number("leader.maxConcurrentSnapSyncs"),
            diff_syncs: settings.number("leader.maxConcurrentDiffSyncs"),
        })
    }
}

impl ConnectionThrottle {
    fn read(settings: &Settings, tokens: u64) -> Result<Self, ConfigError> {
        let key = |name: &str| format!("connection_throttle_{name}");
        let share = |name| {
            let text = settings.text(&key(name)).unwrap_or_default();
            let share = text.parse::<f64>().ok().filter(|share| (0.0..=1.0).contains(share));
            let bad =
                || settings.error(&key(name), format!("{} is not from 0 to 1", quoted(&text)));
            share.map(|share| (share * CERTAIN as f64) as u64).ok_or_else(bad)
        };
        let is_weighted = settings.switch(&key("weight_enabled"));
        let weights = ["global", "local", "renew"].map(|kind| {
            if is_weighted { settings.number(&key(&format!("{kind}_session_weight"))) } else { 1 }
        });
        Ok(Self {
            tokens: tokens * weights[0],
            fill_ms: settings.number(&key("fill_time")),
            fill_count: settings.number::<u64>(&key("fill_count")) * weights[0],
            freeze_ms: settings.number::<i64>(&key("freeze_time")).try_into().ok(),
            drop_increase: share("drop_increase")?,
            drop_decrease: share("drop_decrease")?,
            decrease_below: share("decrease_ratio")?,
            weights,
        })
    }
}

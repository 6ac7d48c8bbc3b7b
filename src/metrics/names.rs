//! What is counted, under the names that ZooKeeper gives it.

macro_rules! named {
    ($(#[$doc:meta])* $list:ident: $info:ty { $($item:ident = $value:expr,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $list { $($item),* }

        impl $list {
            pub const ALL: &[Self] = &[$(Self::$item),*];

            pub fn info(self) -> $info {
                match self { $(Self::$item => $value),* }
            }
        }
    };
}

/// What a summary is recorded in. Times are shown in milliseconds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Unit {
    Micros,
    Plain,
}

use Unit::{Micros, Plain};

const BASIC: bool = false;
const DETAILED: bool = true;

named! {
    Count: &'static str {
        PacketsReceived = "packets_received",
        PacketsSent = "packets_sent",
        BytesReceived = "bytes_received_count",
        ResponseBytes = "response_bytes",
        WatchBytes = "watch_bytes",
        Proposals = "proposal_count",

        Elections = "looking_count",
        Diffs = "diff_count",
        Snaps = "snap_count",
        Revalidations = "revalidate_count",
        Handshakes = "connection_request_count",
        Resumptions = "connection_revalidate_count",
        ConnectionsDropped = "connection_drop_count",
        ConnectionsRejected = "connection_rejected",
        SessionsExpired = "stale_sessions_expired",
        SessionlessExpired = "sessionless_connections_expired",
        DigestMismatches = "digest_mismatches_count",
        UnrecoverableErrors = "unrecoverable_error_count",
        HandshakesExceeded = "tls_handshake_exceeded",
        HandshakesFailed = "unsuccessful_handshake",
        DisloyalVoters = "quit_leading_due_to_disloyal_voter",
        EnsembleAuthPassed = "ensemble_auth_success",
        EnsembleAuthFailed = "ensemble_auth_fail",
        EnsembleAuthSkipped = "ensemble_auth_skip",
        AuthFailures = "auth_failed_count",
        ThrottledRequests = "throttled_ops",
        LargeRequestsRejected = "large_requests_rejected",
        SlowFsyncs = "fsync_threshold_exceed_count",
        SnapshotErrors = "snapshot_error_count",
        SnapshotsRateLimited = "snapshot_rate_limited_count",
        RestoreErrors = "restore_error_count",
        RestoresRateLimited = "restore_rate_limited_count",
        PlainLocalConnections = "non_mtls_local_conn_count",
        PlainRemoteConnections = "non_mtls_remote_conn_count",
    }
}

named! {
    /// The name, the unit, and whether the upper quantiles are shown.
    Sample: (&'static str, Unit, bool) {
        ReadLatency = ("readlatency", Micros, DETAILED),
        UpdateLatency = ("updatelatency", Micros, DETAILED),
        ResponseSize = ("client_response_size", Plain, BASIC),
        ProposalSize = ("proposal_size", Plain, BASIC),
        Fsync = ("fsynctime", Micros, BASIC),
        Snapshot = ("snapshottime", Micros, BASIC),
        Restore = ("restore_time", Micros, BASIC),
        Recovery = ("dbinittime", Micros, BASIC),
        SnapshotLoad = ("startup_snap_load_time", Micros, BASIC),
        TxnsReplayed = ("startup_txns_loaded", Plain, BASIC),
        Election = ("election_time", Micros, BASIC),
        FollowerSync = ("follower_sync_time", Micros, BASIC),
        ObserverSync = ("observer_sync_time", Micros, BASIC),
        Unavailable = ("unavailable_time", Micros, BASIC),
        LeaderUnavailable = ("leader_unavailable_time", Micros, BASIC),
        AgeWhenReceived = ("proposal_latency", Plain, DETAILED),
        AgeWhenStored = ("proposal_ack_creation_latency", Plain, DETAILED),
        AgeAtQuorum = ("quorum_ack_latency", Plain, DETAILED),
        AgeAtCommit = ("commit_propagation_latency", Plain, DETAILED),
        AgeWhenApplied = ("propagation_latency", Plain, DETAILED),
        CreatedWatchers = ("node_created_watch_count", Plain, BASIC),
        DeletedWatchers = ("node_deleted_watch_count", Plain, BASIC),
        ChangedWatchers = ("node_changed_watch_count", Plain, BASIC),
        ChildrenWatchers = ("node_children_watch_count", Plain, BASIC),
    }
}

named! {
    /// Kept for each name below the root.
    Family: &'static str {
        Reads = "read_per_namespace",
        Writes = "write_per_namespace",
        QuotaExceeded = "quota_exceeded_error_per_namespace",
    }
}

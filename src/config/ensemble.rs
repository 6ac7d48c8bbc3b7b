//! The settings of a member of an ensemble.

use std::path::Path;

use super::entry::ConfigError;
use super::membership::{
    Membership, MembershipError, MembershipFiles, is_member_key, version_in_name,
};
use super::settings::Settings;
use super::syntax;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EnsembleConfig {
    pub membership: Membership,
    /// A later membership that was proposed but not yet committed when the server stopped.
    pub pending: Option<Membership>,
    pub init_limit_ms: u64,
    pub sync_limit_ms: u64,
    pub connect_limit_ms: u64,
    pub dial_timeout_ms: u64,
    pub listen_on_all_ips: bool,
    pub keepalive: bool,
    /// 0 for no limit.
    pub bind_retries: u32,
    pub multi_address: bool,
    pub reconfig: bool,
    pub standalone_enabled: bool,
    pub leader_serves: bool,
    pub local_sessions: bool,
    pub local_session_upgrade: bool,
    pub read_only_mode: bool,
    pub observer_master_port: Option<u16>,
    pub files: MembershipFiles,
}

impl EnsembleConfig {
    /// The defaults, with the customary `initLimit` of 10 and `syncLimit` of 5, and no files.
    pub fn new(membership: Membership, tick_ms: u32) -> Self {
        Self::with_limits(&Settings::default(), membership, tick_ms.into(), 10, 5)
    }

    fn with_limits(
        settings: &Settings,
        membership: Membership,
        tick_ms: u64,
        init_ticks: u64,
        sync_ticks: u64,
    ) -> Self {
        let connect_ticks = settings.positive("connectToLearnerMasterLimit").unwrap_or(init_ticks);
        Self {
            membership,
            pending: None,
            init_limit_ms: init_ticks * tick_ms,
            sync_limit_ms: sync_ticks * tick_ms,
            connect_limit_ms: connect_ticks * tick_ms,
            dial_timeout_ms: settings.positive("cnxTimeout").unwrap_or(u32::MAX.into()),
            listen_on_all_ips: settings.switch("quorumListenOnAllIPs"),
            keepalive: settings.switch("tcpKeepAlive"),
            bind_retries: settings.number("electionPortBindRetry"),
            multi_address: settings.switch("multiAddress.enabled"),
            reconfig: settings.switch("reconfigEnabled"),
            standalone_enabled: settings.switch("standaloneEnabled"),
            leader_serves: settings.switch("leaderServes"),
            local_sessions: settings.switch("localSessionsEnabled"),
            local_session_upgrade: settings.switch("localSessionsUpgradingEnabled"),
            read_only_mode: settings.switch("readonlymode.enabled"),
            observer_master_port: settings.positive("observerMasterPort"),
            files: MembershipFiles::default(),
        }
    }

    pub(super) fn read(
        settings: &mut Settings,
        membership: Membership,
        server_id: i64,
        file: Option<&Path>,
    ) -> Result<Self, ConfigError> {
        let role = if membership.is_voter(server_id) { "participant" } else { "observer" };
        if settings.text("peerType").is_some_and(|asked| asked != role) {
            settings.warn("peerType", format_args!("no effect: server.{server_id} says {role}"));
        }
        let ticks = |key| {
            let need = "an ensemble needs it to be 1 or more ticks";
            settings.positive(key).ok_or_else(|| settings.missing(key, need))
        };
        let (init, sync) = (ticks("initLimit")?, ticks("syncLimit")?);
        let mut ensemble =
            Self::with_limits(settings, membership, settings.number("tickTime"), init, sync);

        if let Some(file) = file.filter(|_| ensemble.reconfig) {
            let is_dynamic = settings.text("dynamicConfigFile").is_some();
            let file = std::path::absolute(file).map_err(|e| ConfigError::in_file(file, e))?;
            ensemble.files = MembershipFiles::new(file, !is_dynamic);
            if let Some(next) = ensemble.files.next().filter(|next| is_dynamic && next.exists()) {
                // A crash while a membership is activated can leave its proposal behind.
                let is_later = |pending: &Membership| pending.version > ensemble.membership.version;
                ensemble.pending = Some(read_member_file(&next, true, settings)?).filter(is_later);
            }
        }
        Ok(ensemble)
    }
}

/// The members in the settings or in their dynamic file, if any are listed.
pub(super) fn read_membership(settings: &Settings) -> Result<Option<Membership>, ConfigError> {
    let first_member_key = settings.pairs().map(|(key, _)| key).find(|key| is_member_key(key));
    match (settings.text("dynamicConfigFile"), first_member_key) {
        (Some(_), Some(key)) => {
            Err(settings.error(key, "belongs in the file that dynamicConfigFile names"))
        }
        (Some(file), None) => {
            let mut membership = read_member_file(Path::new(&file), false, settings)?;
            membership.version = version_in_name(&file);
            Ok(Some(membership))
        }
        (None, Some(_)) => {
            let pairs = settings.pairs().filter(|(key, _)| is_member_key(key) || *key == "version");
            usable(pairs, settings).map(Some).map_err(|error| match error.key() {
                Some(key) => settings.error(key, error.cause()),
                None => settings.general_error(error),
            })
        }
        (None, None) if settings.switch("standaloneEnabled") => Ok(None),
        (None, None) => Err(settings.error("standaloneEnabled", "false needs a server.N line")),
    }
}

fn read_member_file(
    file: &Path,
    has_version: bool,
    settings: &Settings,
) -> Result<Membership, ConfigError> {
    let entries = syntax::read_properties(file)?;
    let entry = |key: &str| entries.iter().rfind(|entry| entry.key == key);
    if let Some(version) = entry("version").filter(|_| !has_version) {
        return Err(version.error("belongs at the end of this file's name, not inside it"));
    }
    let pairs = entries.iter().map(|entry| (entry.key.as_str(), entry.value.as_str()));
    usable(pairs, settings).map_err(|error| match error.key().and_then(entry) {
        Some(entry) => entry.error(error.cause()),
        None => ConfigError::in_file(file, error),
    })
}

/// A membership that a server with these settings can start from.
fn usable<'a>(
    pairs: impl Iterator<Item = (&'a str, &'a str)>,
    settings: &Settings,
) -> Result<Membership, MembershipError> {
    let membership = Membership::from_pairs(pairs)?;
    membership.check_address_counts(settings.switch("multiAddress.enabled"))?;
    if !membership.is_quorum(|_| true) {
        return Err(MembershipError::new("with these weights, even all voters are no quorum"));
    }
    let would_run_alone = membership.voters().count() == 1 && settings.switch("standaloneEnabled");
    if would_run_alone && membership.members().count() > 1 {
        let cause = "observers need two voters, or one and standaloneEnabled=false";
        return Err(MembershipError::new(cause));
    }
    Ok(membership)
}

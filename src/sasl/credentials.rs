//! What the side that dials logs in with.

use std::sync::Arc;

use super::hosts::PeerService;
use super::jaas::Section;
use super::mechanism::Initiator;
use super::{SaslError, Settings, digest, kerberos};
use crate::config::Secret;

#[derive(Debug)]
pub enum Credentials {
    Password(digest::Account),
    Tickets(Arc<kerberos::Tickets>, PeerService),
}

impl Credentials {
    /// Only Kerberos needs the `service`. The KDC is not asked yet.
    pub fn load(
        settings: &Settings,
        section: &Section,
        service: impl FnOnce() -> Result<PeerService, SaslError>,
    ) -> Result<Self, SaslError> {
        if let Some(module) = section.kerberos_module() {
            let key = "java.security.krb5.kdc";
            if settings.properties.contains_key(key) {
                let cause = "the GSSAPI library cannot be told this; name the KDC in krb5.conf";
                return Err(SaslError::Setting { key, cause: cause.into() });
            }
            let service = service()?;
            let tickets = kerberos::Tickets::open(module).map_err(|e| section.error(module, e))?;
            return Ok(Self::Tickets(Arc::new(tickets), service));
        }
        let account = section.modules.iter().find_map(|module| {
            let user = module.option("username")?.into();
            Some(digest::Account { user, password: Secret::new(module.option("password")?) })
        });
        let cause = "logging in needs Krb5LoginModule, or a username and a password";
        account.map(Self::Password).ok_or_else(|| section.error(&section.modules[0], cause))
    }

    /// Never blocks.
    pub fn initiator(&self, port: digest::Service, host: &str) -> Box<dyn Initiator> {
        match self {
            Self::Password(account) => {
                Box::new(digest::Client::new(port, account.clone(), digest::fresh_nonce()))
            }
            Self::Tickets(tickets, service) => {
                Box::new(kerberos::Client::new(tickets.initiator(service.clone(), host)))
            }
        }
    }
}

//! A client's side of a login on the client port.

use super::credentials::Credentials;
use super::hosts::PeerService;
use super::jaas::Section;
use super::mechanism::{Initiator, check_bounds};
use super::{SaslError, digest, select_krb5_conf};
use crate::config::LoginSettings;

const DEFAULT_SECTION: &str = "Client";

#[derive(Debug)]
pub struct Login(Credentials);

impl Login {
    /// Nothing if there is no `Client` section. Call it before any thread starts.
    pub fn load(settings: &LoginSettings) -> Result<Option<Self>, SaslError> {
        let name = settings.section.as_deref().unwrap_or(DEFAULT_SECTION);
        let section = match Section::load(&settings.sasl, name)? {
            Some(section) => section,
            None if settings.section.is_none() => return Ok(None),
            None => {
                let cause = format!("there is no JAAS section named {name:?}");
                return Err(SaslError::Setting { key: "zookeeper.sasl.clientconfig", cause });
            }
        };
        select_krb5_conf(&settings.sasl)?;
        let service = || {
            let principal = &settings.server_principal;
            PeerService::parse(principal, settings.canonicalize_host).map_err(|_| {
                let cause = format!("{principal:?} does not have the form service/host");
                SaslError::Setting { key: "zookeeper.server.principal", cause }
            })
        };
        Ok(Some(Self(Credentials::load(&settings.sasl, &section, service)?)))
    }

    /// Takes the server's host as the user spelled it. Never blocks.
    pub fn begin(&self, host: &str) -> LoggingIn {
        LoggingIn { initiator: self.0.initiator(digest::CLIENTS, host), rounds: 0 }
    }
}

pub struct LoggingIn {
    initiator: Box<dyn Initiator>,
    rounds: u8,
}

impl LoggingIn {
    /// Takes the server's last token, which at first is empty, and gives the next one to send.
    /// Nothing means that both sides are proven. With Kerberos it waits for the KDC.
    pub fn step(&mut self, token: &[u8]) -> Result<Option<Vec<u8>>, SaslError> {
        check_bounds(token, self.rounds)?;
        self.rounds += 1;
        if self.rounds == 1 {
            self.initiator.start().map(Some)
        } else if self.initiator.awaits_verdict() {
            self.initiator.finish(token).map(|()| None)
        } else {
            self.initiator.answer(token).map(Some)
        }
    }
}

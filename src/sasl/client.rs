//! Logins on the client port.

use std::sync::Arc;

use super::identity::Identities;
use super::jaas::Section;
use super::mechanism::{Authority, Verdict, Verification};
use super::{SaslError, Settings, digest, kerberos};

#[derive(Debug)]
pub struct ClientLogins {
    authority: Authority,
    identities: Arc<Identities>,
}

/// One connection's login. After an identity or an error, every further step is an error.
pub struct Exchange {
    verification: Verification,
    identities: Arc<Identities>,
}

#[derive(PartialEq, Eq)]
pub struct Step {
    /// The reply's token. `None` goes out as a null buffer.
    pub reply: Option<Vec<u8>>,
    /// The client's id in the `sasl` scheme, once the login is complete.
    pub identity: Option<String>,
}

impl ClientLogins {
    /// Nothing if there is no JAAS file, or no section in it for clients.
    pub fn load(settings: &Settings) -> Result<Option<Self>, SaslError> {
        let Some(section) = Section::load(settings, &settings.client_section)? else {
            return Ok(None);
        };
        let mut authority = Authority::from_section(&section)?;
        let mut has_realms = true;
        if let Authority::Passwords(users) = &mut authority {
            has_realms = users.keys().any(|user| user.contains('@'));
            if let Some(password) = &settings.super_password {
                match Arc::make_mut(users).get_mut("super") {
                    Some(listed) => *listed = password.clone(),
                    None => tracing::warn!(
                        "SASLAuthenticationProvider.superPassword has no effect, since the JAAS \
                         section has no user_super"
                    ),
                }
            }
        }
        let default_realm = match settings.properties.get("java.security.krb5.realm") {
            Some(realm) => realm.expose().to_owned(),
            None if has_realms => kerberos::default_realm().unwrap_or_default(),
            None => String::new(),
        };
        let identities = Arc::new(Identities::new(settings, default_realm)?);
        Ok(Some(Self { authority, identities }))
    }

    /// Never blocks.
    pub fn begin(&self) -> Exchange {
        Exchange {
            verification: self.authority.begin(digest::CLIENTS),
            identities: self.identities.clone(),
        }
    }

    /// Whether a step can touch the disk: Kerberos reads the keytab and writes a replay cache.
    pub fn may_block(&self) -> bool {
        self.authority.is_kerberos()
    }
}

impl Exchange {
    pub fn step(&mut self, token: &[u8]) -> Result<Step, SaslError> {
        match self.verification.step(token)? {
            Verdict::Challenge(challenge) => Ok(Step { reply: Some(challenge), identity: None }),
            Verdict::Proven(proven) => {
                let identity = self.identities.of(&proven.name)?;
                proven.check_claim(&identity)?;
                Ok(Step { reply: proven.reply, identity: Some(identity) })
            }
        }
    }
}

/// Leaves out the token, against which passwords could be guessed.
impl std::fmt::Debug for Step {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Step").field("identity", &self.identity).finish_non_exhaustive()
    }
}

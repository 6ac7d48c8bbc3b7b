//! What the two mechanisms have in common, and the choice between them.

use std::sync::Arc;

use super::jaas::Section;
use super::{SaslError, digest, kerberos};

/// The longest token taken. Active Directory's tickets, the largest, stay below 64 KiB.
pub const MAX_TOKEN: usize = 64 * 1024;
/// ZooKeeper's limit for peers. Neither mechanism needs more than two.
pub const MAX_CHALLENGES: u8 = 5;

/// The side that checks a login. It is not called again after a proof or an error.
pub trait Verifier: Send {
    fn step(&mut self, token: &[u8]) -> Result<Verdict, SaslError>;
}

/// The side that logs in.
pub trait Initiator: Send {
    fn start(&mut self) -> Result<Vec<u8>, SaslError>;

    fn answer(&mut self, challenge: &[u8]) -> Result<Vec<u8>, SaslError>;

    /// Whether no challenge is left, so that the next token can only report success.
    fn awaits_verdict(&self) -> bool;

    /// Checks, when the other side reports success, that it has proved itself too.
    fn finish(&mut self, token: &[u8]) -> Result<(), SaslError>;
}

pub enum Verdict {
    Challenge(Vec<u8>),
    Proven(Proven),
}

pub struct Proven {
    pub name: String,
    /// The authorization id, which is only a claim. Empty if none was made.
    pub acting_as: Vec<u8>,
    pub reply: Option<Vec<u8>>,
}

impl Proven {
    /// Nobody may ask to be anything but the proven name, or the `identity` that follows from it.
    pub fn check_claim(&self, identity: &str) -> Result<(), SaslError> {
        if ["", &self.name, identity].iter().any(|own| own.as_bytes() == self.acting_as) {
            return Ok(());
        }
        let wanted = String::from_utf8_lossy(&self.acting_as).into_owned();
        Err(SaslError::OtherIdentity { name: self.name.clone(), wanted })
    }
}

/// What logins are checked against.
#[derive(Debug)]
pub enum Authority {
    Passwords(Arc<digest::Users>),
    Keytab(Arc<kerberos::Keytab>),
}

impl Authority {
    pub fn from_section(section: &Section) -> Result<Self, SaslError> {
        if let Some(module) = section.kerberos_module() {
            let keytab = kerberos::Keytab::open(module).map_err(|e| section.error(module, e))?;
            return Ok(Self::Keytab(Arc::new(keytab)));
        }
        let users = section.users();
        let unknown = section.modules.iter().find(|m| !m.class.ends_with(".DigestLoginModule"));
        if let Some(module) = unknown.filter(|_| users.is_empty()) {
            let cause = "Java login modules cannot be run: use Krb5LoginModule, or \
                         DigestLoginModule with user_<name> options";
            return Err(section.error(module, cause));
        }
        Ok(Self::Passwords(Arc::new(users)))
    }

    pub fn is_kerberos(&self) -> bool {
        matches!(self, Self::Keytab(_))
    }

    pub fn begin(&self, service: digest::Service) -> Verification {
        Verification::new(match self {
            Self::Passwords(users) => {
                Box::new(digest::Server::new(service, users.clone(), digest::fresh_nonce()))
            }
            Self::Keytab(keytab) => Box::new(kerberos::Server::new(keytab.acceptor())),
        })
    }
}

/// One login under way, bounded in size and rounds, and over at its first error.
pub struct Verification {
    verifier: Option<Box<dyn Verifier>>,
    challenges: u8,
}

impl Verification {
    pub fn new(verifier: Box<dyn Verifier>) -> Self {
        Self { verifier: Some(verifier), challenges: 0 }
    }

    pub fn step(&mut self, token: &[u8]) -> Result<Verdict, SaslError> {
        let mut verifier = self.verifier.take().ok_or(SaslError::Protocol("the login is over"))?;
        check_bounds(token, self.challenges)?;
        let verdict = verifier.step(token)?;
        if let Verdict::Challenge(_) = verdict {
            self.challenges += 1;
            self.verifier = Some(verifier);
        }
        Ok(verdict)
    }

    pub fn abandon(&mut self) {
        self.verifier = None;
    }
}

pub fn check_bounds(token: &[u8], challenges: u8) -> Result<(), SaslError> {
    if token.len() > MAX_TOKEN {
        Err(SaslError::Protocol("the token is too long"))
    } else if challenges > MAX_CHALLENGES {
        Err(SaslError::Protocol("too many rounds"))
    } else {
        Ok(())
    }
}

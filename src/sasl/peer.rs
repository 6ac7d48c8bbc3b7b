//! Logins on the election and quorum ports. The dialler speaks first and the acceptor last.

use super::credentials::Credentials;
use super::hosts::{PeerService, names_a_member};
use super::jaas::Section;
use super::mechanism::{Authority, Initiator, Verdict, Verification, check_bounds};
use super::packet::{CONTINUE, ERROR, SUCCESS};
use super::{AuthPacket, SaslError, Settings, digest};

/// What one side does next.
#[must_use]
pub struct Turn {
    /// An encoded packet, to be sent whatever the outcome.
    pub send: Option<Vec<u8>>,
    pub outcome: Outcome,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Outcome {
    /// Another packet is due from the peer.
    Continue,
    Done,
    Failed(SaslError),
}

impl Turn {
    fn sending(status: i32, token: Option<&[u8]>, outcome: Outcome) -> Self {
        Self { send: Some(AuthPacket::encode(status, token)), outcome }
    }
}

fn token_of<'a>(packet: &AuthPacket<'a>) -> Result<&'a [u8], SaslError> {
    if packet.magic != AuthPacket::MAGIC {
        return Err(SaslError::Protocol("the peer is not speaking SASL"));
    }
    Ok(packet.token.0.unwrap_or_default())
}

#[derive(Debug)]
pub struct PeerAcceptor {
    authority: Authority,
    canonicalize_hosts: bool,
}

impl PeerAcceptor {
    pub fn load(settings: &Settings) -> Result<Self, SaslError> {
        let section = Section::require(settings, &settings.acceptor_section)?;
        let authority = Authority::from_section(&section)?;
        Ok(Self { authority, canonicalize_hosts: settings.canonicalize_hosts })
    }

    /// Takes the hosts of the current members as the configuration spells them. Never blocks.
    pub fn begin(&self, member_hosts: Vec<String>) -> Accepting {
        Accepting {
            verification: self.authority.begin(digest::PEERS),
            member_hosts: self.authority.is_kerberos().then_some(member_hosts),
            canonicalize_hosts: self.canonicalize_hosts,
        }
    }

    /// Whether a step can touch the disk or the network.
    pub fn may_block(&self) -> bool {
        self.authority.is_kerberos()
    }
}

pub struct Accepting {
    pub(super) verification: Verification,
    /// Nothing with passwords, whose users have no host.
    pub(super) member_hosts: Option<Vec<String>>,
    pub(super) canonicalize_hosts: bool,
}

impl Accepting {
    pub fn step(&mut self, packet: &AuthPacket) -> Turn {
        self.judge(packet).unwrap_or_else(|error| {
            self.verification.abandon();
            Turn::sending(ERROR, Some(&[]), Outcome::Failed(error))
        })
    }

    fn judge(&mut self, packet: &AuthPacket) -> Result<Turn, SaslError> {
        let proven = match self.verification.step(token_of(packet)?)? {
            Verdict::Challenge(challenge) => {
                return Ok(Turn::sending(CONTINUE, Some(&challenge), Outcome::Continue));
            }
            Verdict::Proven(proven) => proven,
        };
        proven.check_claim(&proven.name)?;
        if let Some(hosts) = &self.member_hosts
            && !names_a_member(&proven.name, hosts, self.canonicalize_hosts)
        {
            return Err(SaslError::NotAMember(proven.name));
        }

        Ok(Turn::sending(SUCCESS, proven.reply.as_deref(), Outcome::Done))
    }
}

#[derive(Debug)]
pub struct PeerDialler(Credentials);

impl PeerDialler {
    /// Does not ask the KDC, so a server can start while that is down.
    pub fn load(settings: &Settings) -> Result<Self, SaslError> {
        let section = Section::require(settings, &settings.dialler_section)?;
        let service = || PeerService::parse(&settings.peer_principal, settings.canonicalize_hosts);
        Credentials::load(settings, &section, service).map(Self)
    }

    /// Takes the peer's host as the configuration spells it, for `_HOST`. Never blocks.
    pub fn begin(&self, peer_host: &str) -> Dialling {
        Dialling::new(self.0.initiator(digest::PEERS, peer_host))
    }

    /// Whether `start` or a step can touch the disk or the network.
    pub fn may_block(&self) -> bool {
        matches!(self.0, Credentials::Tickets(..))
    }
}

pub struct Dialling {
    initiator: Option<Box<dyn Initiator>>,
    challenges: u8,
}

impl Dialling {
    pub(super) fn new(initiator: Box<dyn Initiator>) -> Self {
        Self { initiator: Some(initiator), challenges: 0 }
    }

    /// The first packet. Call it once, before any step.
    pub fn start(&mut self) -> Turn {
        self.turn(|initiator| initiator.start().map(Some))
    }

    pub fn step(&mut self, packet: &AuthPacket) -> Turn {
        self.challenges = self.challenges.saturating_add(u8::from(packet.status == CONTINUE));
        let challenges = self.challenges;
        self.turn(|initiator| {
            let token = token_of(packet)?;
            check_bounds(token, challenges)?;
            match packet.status {
                CONTINUE => initiator.answer(token).map(Some),
                SUCCESS => initiator.finish(token).map(|()| None),
                _ => Err(SaslError::RefusedByPeer),
            }
        })
    }

    /// The login goes on only as long as `act` has a token to send.
    fn turn(
        &mut self,
        act: impl FnOnce(&mut (dyn Initiator + 'static)) -> Result<Option<Vec<u8>>, SaslError>,
    ) -> Turn {
        let initiator =
            self.initiator.as_deref_mut().ok_or(SaslError::Protocol("the login is over"));
        let outcome = match initiator.and_then(act) {
            Ok(Some(token)) => return Turn::sending(CONTINUE, Some(&token), Outcome::Continue),
            Ok(None) => Outcome::Done,
            Err(error) => Outcome::Failed(error),
        };
        self.initiator = None;
        Turn { send: None, outcome }
    }
}

//! SASL's GSSAPI mechanism (RFC 4752): establish a context, then agree on no security layer.

use crate::sasl::SaslError;
use crate::sasl::mechanism::{Initiator, Proven, Verdict, Verifier};

/// A bit in the first byte of the offer and of the choice. A buffer size fills the next three.
const NO_LAYER: u8 = 1;
const OFFER: [u8; 4] = [NO_LAYER, 1, 0, 0];
const CHOICE: [u8; 4] = [NO_LAYER, 0, 0, 0];

/// One side of a Kerberos security context.
pub trait Context: Send {
    /// Takes the other side's token and gives the next one, which may be empty.
    fn advance(&mut self, token: &[u8]) -> Result<Vec<u8>, SaslError>;

    fn is_established(&self) -> bool;

    fn initiator_name(&mut self) -> Result<String, SaslError>;

    fn wrap(&mut self, message: &[u8]) -> Result<Vec<u8>, SaslError>;

    fn unwrap(&mut self, token: &[u8]) -> Result<Vec<u8>, SaslError>;
}

pub struct Server<C> {
    context: C,
    has_offered: bool,
}

impl<C> Server<C> {
    pub fn new(context: C) -> Self {
        Self { context, has_offered: false }
    }
}

impl<C: Context> Verifier for Server<C> {
    fn step(&mut self, token: &[u8]) -> Result<Verdict, SaslError> {
        if self.has_offered {
            let choice = self.context.unwrap(token)?;
            let [NO_LAYER, _, _, _, acting_as @ ..] = &choice[..] else {
                return Err(SaslError::Protocol("the security layer chosen was not offered"));
            };
            let name = self.context.initiator_name()?;
            return Ok(Verdict::Proven(Proven { name, acting_as: acting_as.into(), reply: None }));
        }
        if !self.context.is_established() {
            if token.is_empty() {
                return Err(SaslError::Protocol("no ticket; is the other side using DIGEST-MD5?"));
            }
            let reply = self.context.advance(token)?;
            if !reply.is_empty() || !self.context.is_established() {
                return Ok(Verdict::Challenge(reply));
            }
        } else if !token.is_empty() {
            return Err(SaslError::Protocol("expected an empty token after mutual authentication"));
        }
        self.has_offered = true;
        self.context.wrap(&OFFER).map(Verdict::Challenge)
    }
}

pub struct Client<C> {
    context: C,
    has_chosen: bool,
}

impl<C> Client<C> {
    pub fn new(context: C) -> Self {
        Self { context, has_chosen: false }
    }
}

impl<C: Context> Initiator for Client<C> {
    fn start(&mut self) -> Result<Vec<u8>, SaslError> {
        self.context.advance(&[])
    }

    fn answer(&mut self, challenge: &[u8]) -> Result<Vec<u8>, SaslError> {
        if !self.context.is_established() {
            return self.context.advance(challenge);
        }
        // Only a holder of the service's key can have wrapped the offer, so this proves the peer.
        let offer = self.context.unwrap(challenge)?;
        if self.has_chosen || !matches!(offer[..], [layers, _, _, _] if layers & NO_LAYER != 0) {
            return Err(SaslError::Protocol("expected one offer to do without a security layer"));
        }
        self.has_chosen = true;
        let name = self.context.initiator_name()?;
        self.context.wrap(&[&CHOICE, name.as_bytes()].concat())
    }

    fn awaits_verdict(&self) -> bool {
        self.has_chosen
    }

    fn finish(&mut self, _: &[u8]) -> Result<(), SaslError> {
        if self.has_chosen { Ok(()) } else { Err(SaslError::UnprovenPeer) }
    }
}

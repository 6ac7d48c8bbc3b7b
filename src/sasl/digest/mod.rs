//! DIGEST-MD5 (RFC 2831) in both roles, for authentication only.

mod directives;
mod proof;

use std::collections::BTreeMap;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use subtle::ConstantTimeEq;

use self::directives::{Directives, quote};
use self::proof::Proof;
use super::SaslError;
use super::mechanism::{Initiator, Proven, Verdict, Verifier};
use crate::config::Secret;

#[derive(Clone, Copy, Debug)]
pub struct Service {
    pub realm: &'static str,
    pub uri: &'static str,
}

pub const CLIENTS: Service = Service { realm: "zk-sasl-md5", uri: "zookeeper/zk-sasl-md5" };
pub const PEERS: Service =
    Service { realm: "zk-quorum-sasl-md5", uri: "zookeeper-quorum/zk-quorum-sasl-md5" };

pub type Users = BTreeMap<String, Secret>;

pub fn fresh_nonce() -> String {
    let mut bytes = [0; 30];
    getrandom::fill(&mut bytes).expect("the system supplies random bytes");
    BASE64_STANDARD.encode(bytes)
}

pub struct Server {
    service: Service,
    users: Arc<Users>,
    nonce: String,
    has_challenged: bool,
}

impl Server {
    pub fn new(service: Service, users: Arc<Users>, nonce: String) -> Self {
        Self { service, users, nonce, has_challenged: false }
    }

    fn check_terms(&self, response: &Directives) -> Result<(), SaslError> {
        let differs = |key, expected: &str| {
            Ok::<_, SaslError>(response.get(key)?.is_some_and(|value| value != expected.as_bytes()))
        };
        let problem = if response.require("nonce")? != self.nonce.as_bytes() {
            "the response is to another challenge"
        } else if response.require("realm")? != self.service.realm.as_bytes()
            || !response.require("digest-uri")?.eq_ignore_ascii_case(self.service.uri.as_bytes())
        {
            "the realm or digest-uri is another service's"
        } else if differs("nc", "00000001")?
            || differs("qop", "auth")?
            || differs("charset", "utf-8")?
        {
            "the nc, qop or charset is not one that was offered"
        } else {
            return Ok(());
        };
        Err(SaslError::Protocol(problem))
    }

    fn verify(&self, response: &Directives) -> Result<Verdict, SaslError> {
        self.check_terms(response)?;
        let user = String::from_utf8_lossy(response.require("username")?).into_owned();
        let password = self.users.get(&user);
        // An unknown user costs the same work and gets the same answer as a wrong password.
        let proof = Proof {
            user: &user,
            realm: self.service.realm,
            password: password.map_or("", Secret::expose),
            nonce: self.nonce.as_bytes(),
            client_nonce: response.require("cnonce")?,
            uri: response.require("digest-uri")?,
            acting_as: response.get("authzid")?,
        };
        let is_right = proof.of_client().as_bytes().ct_eq(response.require("response")?);
        if !(bool::from(is_right) & password.is_some()) {
            return Err(SaslError::WrongPassword(user));
        }
        let reply = Some(format!("rspauth={}", proof.of_server()).into_bytes());
        let acting_as = proof.acting_as.unwrap_or_default().to_vec();
        Ok(Verdict::Proven(Proven { name: user, acting_as, reply }))
    }
}

impl Verifier for Server {
    fn step(&mut self, token: &[u8]) -> Result<Verdict, SaslError> {
        if self.has_challenged {
            return self.verify(&Directives::parse(token)?);
        }
        // A first token could only resume an earlier login, which a server may decline.
        self.has_challenged = true;
        let (realm, nonce) = (quote(self.service.realm), quote(&self.nonce));
        let challenge = format!("realm={realm},nonce={nonce},charset=utf-8,algorithm=md5-sess");
        Ok(Verdict::Challenge(challenge.into_bytes()))
    }
}

#[derive(Clone, Debug)]
pub struct Account {
    pub user: String,
    pub password: Secret,
}

pub struct Client {
    service: Service,
    account: Account,
    client_nonce: String,
    server_proof: Option<String>,
}

impl Client {
    pub fn new(service: Service, account: Account, client_nonce: String) -> Self {
        Self { service, account, client_nonce, server_proof: None }
    }
}

impl Initiator for Client {
    fn start(&mut self) -> Result<Vec<u8>, SaslError> {
        Ok(Vec::new())
    }

    fn answer(&mut self, challenge: &[u8]) -> Result<Vec<u8>, SaslError> {
        if self.server_proof.is_some() {
            return Err(SaslError::Protocol("a second DIGEST-MD5 challenge"));
        }
        let challenge = Directives::parse(challenge)?;
        // Answering for any realm would let a false peer use the answer on a client port.
        if challenge.require("realm")? != self.service.realm.as_bytes()
            || challenge.require("algorithm")? != b"md5-sess"
        {
            return Err(SaslError::Protocol("the realm or algorithm is another service's"));
        }
        let nonce = String::from_utf8_lossy(challenge.require("nonce")?);
        let proof = Proof {
            user: &self.account.user,
            realm: self.service.realm,
            password: self.account.password.expose(),
            nonce: nonce.as_bytes(),
            client_nonce: self.client_nonce.as_bytes(),
            uri: self.service.uri.as_bytes(),
            acting_as: Some(self.account.user.as_bytes()),
        };
        self.server_proof = Some(proof.of_server());
        let [user, realm, nonce, cnonce, uri] =
            [proof.user, proof.realm, &nonce, &self.client_nonce, self.service.uri].map(quote);
        let response = format!(
            "charset=utf-8,username={user},realm={realm},nonce={nonce},nc=00000001,cnonce={cnonce},\
             digest-uri={uri},maxbuf=65536,response={},qop=auth,authzid={user}",
            proof.of_client()
        );
        Ok(response.into_bytes())
    }

    fn awaits_verdict(&self) -> bool {
        self.server_proof.is_some()
    }

    fn finish(&mut self, token: &[u8]) -> Result<(), SaslError> {
        let expected = self.server_proof.as_ref().ok_or(SaslError::UnprovenPeer)?;
        let is_right = expected.as_bytes().ct_eq(Directives::parse(token)?.require("rspauth")?);
        if is_right.into() { Ok(()) } else { Err(SaslError::UnprovenPeer) }
    }
}

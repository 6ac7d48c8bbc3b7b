//! The exchange runs over a make-believe context, so that no KDC or library is needed.

use super::{converse, with_jaas};
use crate::config::Secret;
use crate::sasl::kerberos::{Client, Context, Server};
use crate::sasl::mechanism::{Initiator, Verdict, Verification, Verifier};
use crate::sasl::{Accepting, ClientLogins, Dialling, Outcome, PeerDialler, SaslError};

struct Fake {
    principal: &'static str,
    /// The tokens still to send before the context is established, last first.
    tokens: Vec<&'static str>,
}

impl Context for Fake {
    fn advance(&mut self, _: &[u8]) -> Result<Vec<u8>, SaslError> {
        Ok(self.tokens.pop().unwrap().into())
    }

    fn is_established(&self) -> bool {
        self.tokens.is_empty()
    }

    fn initiator_name(&mut self) -> Result<String, SaslError> {
        Ok(self.principal.into())
    }

    fn wrap(&mut self, message: &[u8]) -> Result<Vec<u8>, SaslError> {
        Ok([b"signed", message].concat())
    }

    fn unwrap(&mut self, token: &[u8]) -> Result<Vec<u8>, SaslError> {
        token.strip_prefix(b"signed").map(Into::into).ok_or(SaslError::Protocol("unsigned"))
    }
}

fn fake(principal: &'static str, tokens: &[&'static str]) -> Fake {
    Fake { principal, tokens: tokens.iter().rev().copied().collect() }
}

fn log_in(dialler: Fake, acceptor: Fake) -> (Outcome, Outcome) {
    let mut accepting = Accepting {
        verification: Verification::new(Box::new(Server::new(acceptor))),
        member_hosts: Some(vec!["zk1".into(), "ZK2".into()]),
        canonicalize_hosts: false,
    };
    converse(Dialling::new(Box::new(Client::new(dialler))), &mut accepting)
}

#[test]
fn a_member_gets_in_with_or_without_mutual_authentication() {
    for name in ["zk/zk1@R", "zk/zk2@R"] {
        let done = (Outcome::Done, Outcome::Done);
        assert_eq!(log_in(fake(name, &["ticket"]), fake(name, &[""])), done);
        assert_eq!(log_in(fake(name, &["ticket", ""]), fake(name, &["proof"])), done);
    }
}

#[test]
fn a_principal_with_no_host_or_a_strangers_is_refused() {
    for name in ["zk1@R", "zk@zk1", "zk/zk3@R", "zk/@R", "zk/zk1/x@R", "zk/zk1.evil@R"] {
        let (dialled, accepted) = log_in(fake(name, &["ticket"]), fake(name, &[""]));
        assert_eq!(dialled, Outcome::Failed(SaslError::RefusedByPeer));
        assert_eq!(accepted, Outcome::Failed(SaslError::NotAMember(name.into())));
    }
}

#[test]
fn claiming_a_members_principal_does_not_make_a_member() {
    let (_, accepted) = log_in(fake("zk/zk1@R", &["ticket"]), fake("eve@R", &[""]));
    assert!(matches!(accepted, Outcome::Failed(SaslError::OtherIdentity { .. })));
}

#[test]
fn an_endless_exchange_is_cut_off() {
    let (dialled, _) = log_in(fake("a", &["more"; 99]), fake("a", &["more"; 99]));
    assert_eq!(dialled, Outcome::Failed(SaslError::Protocol("too many rounds")));
    let mut verification = Verification::new(Box::new(Server::new(fake("a", &["more"; 99]))));
    assert_eq!((0..99).position(|_| verification.step(b"more").is_err()), Some(6));
}

#[test]
fn only_a_signed_choice_of_no_security_layer_completes_a_login() {
    for (choice, is_valid) in [
        (&b"signed\x01\0\0\0"[..], true),
        (b"signed\x04\0\0\0", false),
        (b"signed\x01", false),
        (b"\x01\0\0\0", false),
    ] {
        let mut server = Server::new(fake("a", &[""]));
        assert!(matches!(server.step(b"ticket"), Ok(Verdict::Challenge(_))));
        assert_eq!(matches!(server.step(choice), Ok(Verdict::Proven(_))), is_valid);
    }
    assert_eq!(Client::new(fake("a", &[])).finish(&[]), Err(SaslError::UnprovenPeer));
}

#[test]
fn an_unusable_keytab_stops_start_up_with_the_file_and_the_cause() {
    for (options, cause) in [
        (
            "useKeyTab=true principal=zk keyTab=\"FILE:no/such.keytab\"",
            " no/such.keytab: cannot be",
        ),
        ("useKeyTab=true", "principal: is missing"),
        ("useTicketCache=true principal=zk", "useKeyTab: must be true"),
    ] {
        let text = format!("Server {{ a.Krb5LoginModule required {options}; }};");
        let error = with_jaas(&text, |settings| ClientLogins::load(&settings)).unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    }
}

#[test]
fn a_dialler_refuses_a_kdc_named_by_a_flag() {
    let error = with_jaas("QuorumLearner { a.Krb5LoginModule required; };", |mut settings| {
        settings.properties.insert("java.security.krb5.kdc".into(), Secret::new("localhost"));
        PeerDialler::load(&settings).unwrap_err()
    });
    assert!(matches!(error, SaslError::Setting { key: "java.security.krb5.kdc", .. }));
}

use std::sync::Arc;

use crate::config::Secret;
use crate::sasl::SaslError;
use crate::sasl::digest::{Account, CLIENTS, Client, PEERS, Server, Service};
use crate::sasl::mechanism::{Initiator, Verdict, Verifier};

fn recorded() -> Vec<&'static str> {
    include_str!("java-digest-md5.txt").lines().collect()
}

fn quoted(message: &str, key: &str) -> String {
    message.split_once(&format!(",{key}=\"")).unwrap().1.split('"').next().unwrap().into()
}

/// A server that has sent its challenge, and that challenge.
fn challenging(service: Service, user: &str, password: &str, nonce: String) -> (Server, Vec<u8>) {
    let users = Arc::new([(user.into(), Secret::new(password))].into());
    let mut server = Server::new(service, users, nonce);
    let Ok(Verdict::Challenge(challenge)) = server.step(&[]) else { panic!("no challenge") };
    (server, challenge)
}

fn final_reply(server: &mut Server, response: &str) -> Result<String, SaslError> {
    let Verdict::Proven(proven) = server.step(response.as_bytes())? else { panic!("not done") };
    Ok(String::from_utf8(proven.reply.unwrap()).unwrap())
}

#[test]
fn the_example_of_rfc_2831_is_accepted() {
    let service = Service { realm: "elwood.innosoft.com", uri: "imap/elwood.innosoft.com" };
    let (mut server, _) = challenging(service, "chris", "secret", "OA6MG9tEQGm2hh".into());
    let response = r#"charset=utf-8,username="chris",realm="elwood.innosoft.com",
        nonce="OA6MG9tEQGm2hh",nc=00000001,cnonce="OA6MHXh6VqTrRk",
        digest-uri="imap/elwood.innosoft.com",response=d388dad90d4bbd760a152321f2143af7,qop=auth"#;
    let reply = final_reply(&mut server, response).unwrap();
    assert_eq!(reply, "rspauth=ea40f60335c427b5527b84dbabcdfffd");
}

#[test]
fn both_roles_repeat_exchanges_recorded_from_java_byte_for_byte() {
    let accounts = [("peer", "secret"), ("jörg", "pä密"), ("a@EXAMPLE.TEST", "é")];
    for (index, (user, password)) in accounts.into_iter().enumerate() {
        let [challenge, response, reply] = recorded().as_chunks().0[index];
        let (mut server, sent) = challenging(CLIENTS, user, password, quoted(challenge, "nonce"));
        assert_eq!(sent, challenge.as_bytes());
        assert_eq!(final_reply(&mut server, response).unwrap(), reply);

        let account = Account { user: user.into(), password: Secret::new(password) };
        let mut client = Client::new(CLIENTS, account, quoted(response, "cnonce"));
        assert_eq!(client.answer(challenge.as_bytes()).unwrap(), response.as_bytes());
        assert_eq!(client.finish(b"rspauth=00"), Err(SaslError::UnprovenPeer));
        assert_eq!(client.finish(reply.as_bytes()), Ok(()));
    }
}

#[test]
fn a_response_on_other_terms_is_refused() {
    let response = recorded()[1];
    for (from, to) in [
        (",nonce=\"", ",nonce=\"x"),
        ("realm=\"", "realm=\"x"),
        ("uri=\"", "uri=\"x"),
        ("nc=00000001", "nc=00000002"),
        ("qop=auth", "qop=auth-conf"),
        ("maxbuf=65536", "USERNAME=other"),
        ("cnonce", "other"),
        ("65536", &"6".repeat(4096)),
    ] {
        let (mut server, _) = challenging(CLIENTS, "peer", "secret", quoted(response, "nonce"));
        let result = final_reply(&mut server, &response.replace(from, to));
        assert!(matches!(result, Err(SaslError::Protocol(_))), "{from}: {result:?}");
    }
}

#[test]
fn a_dialler_does_not_answer_a_challenge_from_a_client_port() {
    let account = Account { user: "peer".into(), password: Secret::new("secret") };
    let answer = Client::new(PEERS, account, "c".into()).answer(recorded()[0].as_bytes());
    assert!(matches!(answer, Err(SaslError::Protocol(_))));
}

use std::fs;

use super::*;
use crate::tls::host_name::matches_host;
use crate::tls::{der, is_valid_subject, subject};

#[test]
fn subjects_are_spelled_as_java_spells_them() {
    let files = fs::read_dir(fixture("subjects")).unwrap().map(|entry| entry.unwrap().path());
    let files: Vec<_> = files.filter(|file| file.extension().unwrap() == "pem").collect();
    assert!(files.len() >= 9);
    for file in files {
        let encoded = &certificates(file.to_str().unwrap())[0];
        let spelled = subject::spell(der::certificate(encoded).unwrap().subject());
        assert_eq!(spelled, fs::read_to_string(file.with_extension("txt")).unwrap());
        // Java cannot read back its own escape for a carriage return.
        assert_eq!(is_valid_subject(&spelled), !spelled.contains('\r'), "{spelled:?}");
    }
}

#[test]
fn names_are_valid_when_java_says_so() {
    for line in fs::read_to_string(fixture("names.txt")).unwrap().lines() {
        let (verdict, name) = line.strip_suffix(']').unwrap().split_once(" [").unwrap();
        assert_eq!(is_valid_subject(name), verdict == "valid", "{line}");
    }
}

#[test]
fn a_wildcard_stays_within_one_label() {
    assert!(matches_host("*.Example.test", "zk1.example.TEST"));
    assert!(matches_host("zk*.example.test", "zk1.example.test"));
    assert!(!matches_host("*.example.test", "a.b.example.test"));
    assert!(!matches_host("*.example.test", "example.test"));
    assert!(!matches_host("ab*ba", "aba"));
}

/// The connection is always to loopback: `host` is only the name that is checked.
async fn dial(keys: &str, host: &str, client: &Settings) -> Outcome {
    let server = Context::load(&settings(keys, "ca.pem")).unwrap();
    meet(&server, &Context::load(client).unwrap(), host).await
}

#[tokio::test]
async fn a_server_is_known_by_its_address_or_its_name() {
    assert!(dial("server.pem", "other.test", &client()).await.is_ok());
    assert!(dial("elsewhere.pem", "zk.example.test", &client()).await.is_ok());
    assert!(dial("v1.pem", "localhost", &client()).await.is_ok());
    // Its common name is localhost, but alternative names overrule that.
    assert_refused(dial("elsewhere.pem", "localhost", &client()).await, "does not name");
}

#[tokio::test]
async fn reverse_lookup_is_used_only_if_allowed_and_no_name_was_dialled() {
    let looks_up = Settings { allow_reverse_dns_lookup: true, ..client() };
    assert_refused(dial("v1.pem", "127.0.0.1", &client()).await, "does not name 127.0.0.1");
    assert!(dial("v1.pem", "127.0.0.1", &looks_up).await.is_ok());
    assert_refused(dial("v1.pem", "other.test", &looks_up).await, "does not name");
}

#[tokio::test]
async fn clients_are_checked_on_request() {
    let (by_name, elsewhere) = (settings("v1.pem", "ca.pem"), settings("elsewhere.pem", "ca.pem"));
    assert!(handshake(&server(), &elsewhere).await.is_ok());
    let mut strict = Settings { client_hostname_verification: true, ..server() };
    assert!(handshake(&strict, &client()).await.is_ok());
    assert_refused(handshake(&strict, &by_name).await, "does not name");
    strict.allow_reverse_dns_lookup = true;
    assert!(handshake(&strict, &by_name).await.is_ok());
    assert_refused(handshake(&strict, &elsewhere).await, "does not name");
    strict.hostname_verification = false;
    assert!(handshake(&strict, &elsewhere).await.is_ok());
}

#[tokio::test]
async fn peers_with_wrong_names_are_refused_unless_the_check_is_off() {
    let (key_store, trust_store) = (store("elsewhere.pem"), store("ca.pem"));
    let mut peer = Settings { key_store, trust_store, ..Settings::quorum() };
    assert_refused(handshake(&peer, &peer).await, "does not name");
    peer.hostname_verification = false;
    assert!(handshake(&peer, &peer).await.is_ok());
}

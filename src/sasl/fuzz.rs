//! Entry points for fuzzers, one for each parser. Each takes any bytes, must not panic, and says
//! whether it accepted them.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use super::digest::{self, Account, PEERS};
use super::jaas::Section;
use super::mechanism::{Initiator, Verdict, Verifier};
use super::principal::Principal;
use super::rules::Rules;
use super::{AuthPacket, Dialling};
use crate::config::Secret;
use crate::jute::Jute;

pub fn jaas(input: &[u8]) -> bool {
    let properties = BTreeMap::from([("set".into(), Secret::new("value"))]);
    Section::parse(Path::new("jaas.conf"), input, "Server", &properties).is_ok()
}

/// Tries the input as each of the three messages.
pub fn digest_md5(input: &[u8]) -> bool {
    let Account { user, password } = account();
    let mut server = digest::Server::new(PEERS, Arc::new([(user, password)].into()), "n".into());
    let Ok(Verdict::Challenge(challenge)) = server.step(&[]) else {
        unreachable!("a server begins with a challenge")
    };
    let mut answered = client();
    answered.answer(&challenge).expect("our own challenge is valid");
    client().answer(input).is_ok() | server.step(input).is_ok() | answered.finish(input).is_ok()
}

/// The first line is a principal, and the rest are rules to apply to it.
pub fn auth_to_local(input: &[u8]) -> bool {
    let text = String::from_utf8_lossy(input);
    let (name, rules) = text.split_once('\n').unwrap_or(("zk/host@REALM", &text));
    let (Some(name), Ok(rules)) = (Principal::parse(name), Rules::parse(rules)) else {
        return false;
    };
    let short = rules.short_name(name, "REALM");
    assert!(short.is_none_or(|short| !short.contains('@')));
    true
}

/// The input is what an acceptor sends to a dialler.
pub fn auth_packets(mut input: &[u8]) -> bool {
    let mut dialling = Dialling::new(Box::new(client()));
    let _ = dialling.start();
    loop {
        let before = input;
        let Ok(Some(packet)) = AuthPacket::take(&mut input) else { return input.is_empty() };
        assert_eq!(packet.to_bytes(), before[..before.len() - input.len()]);
        let _ = dialling.step(&packet);
    }
}

fn account() -> Account {
    Account { user: "peer".into(), password: Secret::new("secret") }
}

fn client() -> digest::Client {
    digest::Client::new(PEERS, account(), "c".into())
}

mod clients;
mod digest;
mod identities;
mod jaas;
mod kerberos;
mod mutation;
mod peers;

use tempfile::NamedTempFile;

use super::{Accepting, AuthPacket, Dialling, Outcome, Settings};

const DIGEST: &str = "org.apache.zookeeper.server.auth.DigestLoginModule required";

fn with_jaas<T>(text: &str, load: impl FnOnce(Settings) -> T) -> T {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    load(Settings { jaas_file: Some(file.path().into()), ..Settings::default() })
}

fn packet(mut bytes: &[u8]) -> AuthPacket<'_> {
    let packet = AuthPacket::take(&mut bytes).unwrap().unwrap();
    assert!(bytes.is_empty());
    packet
}

/// Runs a whole login, and gives the dialler's outcome and the acceptor's.
fn converse(mut dialling: Dialling, accepting: &mut Accepting) -> (Outcome, Outcome) {
    let (mut turn, mut accepted) = (dialling.start(), Outcome::Continue);
    while let Some(sent) = turn.send {
        let reply = accepting.step(&packet(&sent));
        accepted = reply.outcome;
        turn = dialling.step(&packet(&reply.send.unwrap()));
    }
    (turn.outcome, accepted)
}

//! A quick seeded run of each fuzz entry point.

use crate::sasl::packet::{CONTINUE, SUCCESS};
use crate::sasl::{AuthPacket, fuzz};

const ROUNDS: usize = 5000;
const CHALLENGE: &[u8] = br#"realm="zk-quorum-sasl-md5",nonce="n\"",algorithm=md5-sess"#;

fn survives(parser: fn(&[u8]) -> bool, sample: &[u8]) {
    let mut random = fastrand::Rng::with_seed(1);
    let accepted = (0..ROUNDS).filter(|_| {
        let mut input = sample.to_vec();
        for _ in 0..random.usize(1..4) {
            let at = random.usize(..=input.len());
            let end = input.len().min(at + random.usize(..4));
            let from = random.usize(..sample.len());
            let patch = match random.u8(..4) {
                0 => vec![random.u8(..)],
                1 => sample[from..sample.len().min(from + random.usize(..9))].to_vec(),
                2 => "密".into(),
                _ => Vec::new(),
            };
            input.splice(at..end, patch);
        }
        if random.u8(..8) == 0 {
            input.truncate(random.usize(..=input.len()));
        }
        parser(&input)
    });
    assert!((1..ROUNDS).contains(&accepted.count()), "mutants should land on both sides");
}

#[test]
fn jaas() {
    survives(fuzz::jaas, include_bytes!("odd-jaas.conf"));
}

#[test]
fn digest_md5() {
    let response = br#"username="peer",realm="zk-quorum-sasl-md5",nonce="n",cnonce="c",response=00,
        digest-uri="zookeeper-quorum/zk-quorum-sasl-md5",authzid="peer",algorithm=md5-sess"#;
    survives(fuzz::digest_md5, CHALLENGE);
    survives(fuzz::digest_md5, response);
}

#[test]
fn auth_to_local() {
    survives(fuzz::auth_to_local, b"zk/h@R\nRULE:[2:$1@$0](.*@R)s/(?<a>z*)@?/$10${a}\\$/g DEFAULT");
}

#[test]
fn auth_packets() {
    let challenge = AuthPacket::encode(CONTINUE, Some(CHALLENGE));
    survives(
        fuzz::auth_packets,
        &[challenge, AuthPacket::encode(SUCCESS, Some(b"rspauth=0"))].concat(),
    );
}

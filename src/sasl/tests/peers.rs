use super::{DIGEST, converse, packet, with_jaas};
use crate::jute::Malformed;
use crate::sasl::hosts::PeerService;
use crate::sasl::packet::{CONTINUE, SUCCESS};
use crate::sasl::{AuthPacket, Outcome, PeerAcceptor, PeerDialler, SaslError, Settings};

fn peers(password: &str) -> (PeerDialler, PeerAcceptor) {
    let text = format!(
        "QuorumServer {{ {DIGEST} user_peer=right; }};
         QuorumLearner {{ {DIGEST} username=peer password={password}; }};"
    );
    with_jaas(&text, |s| (PeerDialler::load(&s).unwrap(), PeerAcceptor::load(&s).unwrap()))
}

#[test]
fn a_peer_gets_in_with_the_right_password_only() {
    let (dialler, acceptor) = peers("right");
    let mut accepting = acceptor.begin(Vec::new());
    assert_eq!(converse(dialler.begin("zk1"), &mut accepting), (Outcome::Done, Outcome::Done));

    let mut accepting = acceptor.begin(Vec::new());
    let (dialled, accepted) = converse(peers("wrong").0.begin("zk1"), &mut accepting);
    assert_eq!(dialled, Outcome::Failed(SaslError::RefusedByPeer));
    assert_eq!(accepted, Outcome::Failed(SaslError::WrongPassword("peer".into())));
}

#[test]
fn the_opening_and_the_refusal_have_javas_bytes() {
    let (dialler, acceptor) = peers("right");
    let opening = dialler.begin("zk1").start().send.unwrap();
    assert_eq!(hex::encode(&opening), "5f2435013501edcc0000000000000000");
    let mut accepting = acceptor.begin(Vec::new());
    for sent in [AuthPacket { magic: 1, ..packet(&opening) }, packet(&opening)] {
        let refusal = accepting.step(&sent).send.unwrap();
        assert_eq!(hex::encode(refusal), "5f2435013501edccffffffff00000000");
    }
}

#[test]
fn a_dialler_does_not_believe_an_unproven_success() {
    let mut dialling = peers("right").0.begin("zk1");
    assert_eq!(dialling.start().outcome, Outcome::Continue);
    let turn = dialling.step(&packet(&AuthPacket::encode(SUCCESS, None)));
    assert_eq!(turn.outcome, Outcome::Failed(SaslError::UnprovenPeer));
}

#[test]
fn a_cut_packet_waits_and_an_announced_giant_is_refused() {
    let bytes = AuthPacket::encode(CONTINUE, Some(b"token"));
    for cut in 0..bytes.len() {
        assert_eq!(AuthPacket::take(&mut &bytes[..cut]), Ok(None));
    }
    let giant = AuthPacket::encode(CONTINUE, Some(&vec![0; crate::sasl::MAX_TOKEN + 1]));
    assert_eq!(AuthPacket::take(&mut &giant[..16]), Err(Malformed));
}

#[test]
fn missing_credentials_stop_start_up() {
    let error = PeerAcceptor::load(&Settings::default()).unwrap_err().to_string();
    assert!(error.contains("login.config") && error.contains("QuorumServer"), "{error}");
    with_jaas(&format!("QuorumLearner {{ {DIGEST} username=peer; }};"), |settings| {
        assert!(matches!(PeerAcceptor::load(&settings), Err(SaslError::File { .. })));
        assert!(matches!(PeerDialler::load(&settings), Err(SaslError::Line { line: 1, .. })));
    });
    assert!(PeerService::parse("zookeeper@EXAMPLE.TEST", false).is_err());
}

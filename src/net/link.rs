//! One task for each link between a learner and its leader or observer master.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use tokio::net::TcpStream;

use super::hub::{Hub, LinkSignal};
use super::outgoing::{Moved, Outgoing};
use super::peer_gate::{PeerGate, PeerStream};
use super::socket;
use crate::config::Endpoint;
use crate::rate_limit::warn_rarely;
use crate::tls::Stream;
use crate::zab::{LinkId, Port};

const READ_SIZE: usize = 256 * 1024;

pub async fn accept_link(
    hub: Arc<Hub>,
    gate: Arc<PeerGate>,
    tcp: TcpStream,
    from: SocketAddr,
    port: Port,
) {
    let peer = match gate.accept(tcp, |stream| async { Ok((stream, ())) }).await {
        Ok((peer, ())) => peer,
        Err(error) => return warn_rarely!("Refused a learner at {from}: {error}"),
    };
    let link = {
        let mut turn = hub.turn();
        let link = turn.link_accepted(port);
        turn.register(link, from);
        link
    };
    run(&hub, link, peer).await;
}

pub async fn dial_link(hub: Arc<Hub>, gate: Arc<PeerGate>, link: LinkId, addresses: Vec<Endpoint>) {
    match gate.dial(addresses, Vec::new()).await {
        Ok(peer) => {
            hub.turn().link_opened(link);
            run(&hub, link, peer).await;
        }
        Err(error) => hub.turn().link_closed(link, &error.to_string()),
    }
}

async fn run(hub: &Hub, link: LinkId, PeerStream { mut stream, input }: PeerStream) {
    let Some(signal) = hub.signal(link) else { return };
    hub.turn().link_received(link, &input);
    match exchange(hub, link, &signal, &mut stream).await {
        Ok(last) => socket::finish(stream, &last).await,
        Err(error) => hub.turn().link_closed(link, &error.to_string()),
    }
}

/// Runs until the replica closes the link, and gives what is left to send.
async fn exchange(
    hub: &Hub,
    link: LinkId,
    signal: &LinkSignal,
    stream: &mut Stream,
) -> io::Result<Vec<u8>> {
    let (mut input, mut outgoing) = (Vec::with_capacity(READ_SIZE), Outgoing::default());
    let (mut has_output, mut is_paused) = (true, false);
    let mut pressure = hub.pressure();
    loop {
        if has_output && let Some(spare) = outgoing.spare() {
            hub.turn().take_output(link, spare);
            has_output = false;
        }
        // Not biased, and sending stops when there is nothing left: neither direction starves.
        tokio::select! {
            () = signal.wake.notified() => match signal.farewell.lock().take() {
                Some(last) => return Ok([outgoing.unsent(), &last].concat()),
                None => has_output = true,
            },
            moved = outgoing.transfer(stream, (!is_paused).then_some(&mut input)) => match moved? {
                Moved::Out(_) => {}
                Moved::In(0) => return Err(io::Error::new(io::ErrorKind::UnexpectedEof, "the other side closed it")),
                Moved::In(_) => {
                    let mut turn = hub.turn();
                    turn.link_received(link, &input);
                    is_paused = turn.is_backlogged();
                    input.clear();
                    // A leader's link has a proposal to send, and must not wait for the disk.
                    if signal.from.is_none() && let Some(duty) = turn.end_with_duty() {
                        duty.carry_out();
                    }
                }
            },
            _ = pressure.wait_for(|pressure| !pressure.is_backlogged), if is_paused => is_paused = false,
        }
    }
}

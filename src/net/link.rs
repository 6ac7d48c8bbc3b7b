//! One task for each link between a learner and its leader or observer master.

use std::io;
use std::sync::Arc;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::hub::{Hub, LinkSignal};
use super::socket::{self, Outgoing};
use crate::config::{Endpoint, EnsembleConfig};
use crate::zab::{LinkId, Port};

const READ_SIZE: usize = 256 * 1024;

pub async fn accept_link(
    hub: Arc<Hub>,
    settings: Arc<EnsembleConfig>,
    stream: TcpStream,
    port: Port,
) {
    let link = {
        let mut turn = hub.turn();
        let link = turn.link_accepted(port);
        turn.register(link);
        link
    };
    run(&hub, &settings, link, stream).await;
}

pub async fn dial_link(
    hub: Arc<Hub>,
    settings: Arc<EnsembleConfig>,
    link: LinkId,
    addresses: Vec<Endpoint>,
) {
    match socket::dial(addresses, &settings).await {
        Ok(stream) => {
            hub.turn().link_opened(link);
            run(&hub, &settings, link, stream).await;
        }
        Err(error) => hub.turn().link_closed(link, &error.to_string()),
    }
}

async fn run(hub: &Hub, settings: &EnsembleConfig, link: LinkId, mut stream: TcpStream) {
    let Some(signal) = hub.signal(link) else { return };
    let exchanged = async {
        socket::tune(&stream, settings.keepalive)?;
        exchange(hub, link, &signal, &mut stream).await
    };
    match exchanged.await {
        Ok(last) => socket::finish(stream, &last).await,
        Err(error) => hub.turn().link_closed(link, &error.to_string()),
    }
}

/// Runs until the replica closes the link, and gives what is left to send.
async fn exchange(
    hub: &Hub,
    link: LinkId,
    signal: &LinkSignal,
    stream: &mut TcpStream,
) -> io::Result<Vec<u8>> {
    let (mut reader, mut writer) = stream.split();
    let (mut input, mut outgoing) = (Vec::with_capacity(READ_SIZE), Outgoing::default());
    let (mut has_output, mut is_held) = (true, false);
    let mut pressure = hub.pressure();
    loop {
        if has_output && let Some(spare) = outgoing.spare() {
            hub.turn().take_output(link, spare);
            has_output = false;
        }
        // Not biased: neither direction may starve the other.
        tokio::select! {
            written = writer.write(outgoing.unsent()), if !outgoing.unsent().is_empty() => outgoing.advance(written?),
            () = signal.wake.notified() => match signal.farewell.lock().take() {
                Some(last) => return Ok([outgoing.unsent(), &last].concat()),
                None => has_output = true,
            },
            read = reader.read_buf(&mut input), if !is_held => {
                if read? == 0 {
                    return Err(io::Error::new(io::ErrorKind::UnexpectedEof, "the other side closed it"));
                }
                let mut turn = hub.turn();
                turn.link_received(link, &input);
                is_held = turn.is_backlogged();
                input.clear();
            }
            _ = pressure.wait_for(|pressure| !pressure.is_backlogged), if is_held => is_held = false,
        }
    }
}

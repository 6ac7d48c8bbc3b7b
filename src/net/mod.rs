//! Thin tokio drivers: they move bytes between sockets and the state machines, and decide nothing.

mod buffers;
mod client;
mod codec;
mod console;
mod election;
mod gates;
mod handshakes;
mod hub;
mod link;
mod outgoing;
mod peer_gate;
mod port_tls;
mod registry;
mod socket;
mod syncing;

pub use client::accept_client;
pub use console::Console;
pub use election::ElectionPort;
pub use gates::{AdminGate, ClientGate};
pub use hub::Hub;
pub use link::{accept_link, dial_link};
pub use outgoing::{Moved, Outgoing};
pub use peer_gate::PeerGate;
pub use port_tls::SecurityError;
pub use socket::{accept_forever, listen};

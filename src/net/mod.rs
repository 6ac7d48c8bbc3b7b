//! Thin tokio drivers: they move bytes between sockets and the state machines, and decide nothing.

mod client;
mod codec;
mod election;
mod handshakes;
mod hub;
mod link;
mod registry;
mod security;
mod socket;

pub use client::ClientPort;
pub use election::ElectionPort;
pub use hub::Hub;
pub use link::{accept_link, dial_link};
pub use security::{ClientGate, PeerGate, SecurityError};
pub use socket::{accept_forever, listen};

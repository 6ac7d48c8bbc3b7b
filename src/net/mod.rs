//! Thin tokio drivers: they move bytes between sockets and the state machines, and decide nothing.

mod buffers;
mod client;
mod codec;
mod console;
mod election;
mod handshakes;
mod hub;
mod link;
mod registry;
mod security;
mod socket;
mod syncing;

pub use client::accept_client;
pub use console::Console;
pub use election::ElectionPort;
pub use hub::Hub;
pub use link::{accept_link, dial_link};
pub use security::{AdminGate, ClientGate, PeerGate, SecurityError};
pub use socket::{accept_forever, listen};

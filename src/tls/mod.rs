//! TLS for clients and peers, from the key stores and settings that ZooKeeper takes.
//!
//! A [`Context`] holds what one group of [`Settings`] names and turns sockets into [`Stream`]s.
//! It sets no limit on the time or number of handshakes: that is for its caller.

mod context;
mod der;
mod error;
mod failure;
pub mod fuzz;
mod host_name;
mod identity;
mod name_syntax;
mod store;
mod stream;
mod subject;
mod suites;
#[cfg(test)]
mod tests;
mod trust;
mod watched;

pub use crate::config::tls::{ClientAuth, Store, StoreFormat, TlsSettings as Settings};
pub use context::Context;
pub use error::{FileProblem, TlsError};
pub use name_syntax::is_valid_subject;
pub use stream::Stream;

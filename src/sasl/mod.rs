//! SASL logins of clients and peers, by DIGEST-MD5 or Kerberos. Tokens in, tokens out: no sockets.
//!
//! The mechanism is never negotiated. It follows from the login module in a section of the JAAS
//! file. A login only proves a name; later traffic is neither signed nor encrypted.

mod client;
mod credentials;
mod digest;
mod error;
pub mod fuzz;
mod hosts;
mod identity;
mod jaas;
mod kerberos;
mod login;
mod mechanism;
mod packet;
mod peer;
mod principal;
mod rules;
#[cfg(test)]
mod tests;

pub use crate::config::SaslSettings as Settings;
pub use client::{ClientLogins, Exchange, Step};
pub use error::SaslError;
pub use kerberos::select_krb5_conf;
pub use login::{LoggingIn, Login};
pub use mechanism::MAX_TOKEN;
pub use packet::AuthPacket;
pub use peer::{Accepting, Dialling, Outcome, PeerAcceptor, PeerDialler, Turn};
pub use principal::is_valid_id;

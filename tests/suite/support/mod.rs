//! What several tests share.

pub mod disk;
pub mod ledger;
pub mod requests;
pub mod server;
pub mod targets;

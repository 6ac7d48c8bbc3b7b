//! What several tests share.

pub mod disk;
pub mod requests;

//! Rookery: a server that replaces Apache ZooKeeper 3.9. `ARCHITECTURE.md` is the map.

pub mod bench;
pub mod config;
pub mod jute;
pub mod proto;

//! Rookery: a server that replaces Apache ZooKeeper 3.9. `ARCHITECTURE.md` is the map.

mod account;
pub mod admin;
pub mod audit;
pub mod auth;
pub mod bench;
pub mod cli;
pub mod client;
pub mod config;
pub mod connection;
mod dns;
pub mod jute;
pub mod metrics;
pub mod net;
pub mod pipeline;
pub mod proto;
mod rate_limit;
pub mod sasl;
pub mod server;
pub mod session;
pub mod storage;
pub mod survey;
pub mod tls;
pub mod tree;
pub mod watch;
pub mod web;
pub mod zab;

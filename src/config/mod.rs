//! Turns a `zoo.cfg`, a TOML file and `-D` flags into one typed [`Config`].
//!
//! `syntax` and `flags` yield raw entries, `settings` judges them by the one `table`, and `load`
//! assembles the result. Nothing here resolves a host name or writes a file.

mod access;
mod admin;
mod dial;
mod effective;
mod endpoint;
mod ensemble;
mod entry;
mod flags;
mod load;
mod membership;
mod model;
mod placement;
mod sasl;
mod security;
mod setting;
mod settings;
mod syntax;
mod table;
#[cfg(test)]
mod tests;
mod throttle;
pub mod tls;
mod whitelist;

pub use access::{AccessConfig, DigestAlgorithm};
pub use admin::AdminConfig;
pub use dial::{DialSettings, LoginSettings};
pub use effective::Effective;
pub use endpoint::{AddressError, Endpoint};
pub use ensemble::EnsembleConfig;
pub use entry::ConfigError;
pub use flags::Flags;
pub use load::{Loaded, Source, load, look_up};
pub use membership::{
    FileChange, Member, Membership, MembershipError, MembershipFiles, PeerAddress,
};
pub use model::{ClientConfig, Compression, Config, DataConfig, Purge, Secret, StorageConfig};
pub use sasl::SaslSettings;
pub use security::{PeerLogin, SecurityConfig, TlsUse};
pub use throttle::{CERTAIN, ConnectionThrottle, Throttles};
pub use whitelist::{WORDS, Whitelist};

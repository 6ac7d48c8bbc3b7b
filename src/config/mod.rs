//! Turns a `zoo.cfg`, a TOML file and `-D` flags into one typed [`Config`].
//!
//! `syntax` and `flags` yield raw entries, `settings` judges them by the one `table`, and `load`
//! assembles the result. Nothing here resolves a host name or writes a file.

mod endpoint;
mod ensemble;
mod entry;
mod flags;
mod load;
mod membership;
mod model;
mod placement;
mod setting;
mod settings;
mod syntax;
mod table;
#[cfg(test)]
mod tests;
mod whitelist;

pub use endpoint::{AddressError, Endpoint};
pub use ensemble::EnsembleConfig;
pub use entry::ConfigError;
pub use flags::Flags;
pub use load::{Loaded, Source, load};
pub use membership::{
    FileChange, Member, Membership, MembershipError, MembershipFiles, PeerAddress,
};
pub use model::{
    AccessConfig, ClientConfig, Compression, Config, DataConfig, DigestAlgorithm, Purge, Secret,
    StorageConfig,
};
pub use whitelist::Whitelist;

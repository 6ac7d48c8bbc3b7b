//! Whether to believe a peer's certificate. Its host name is checked after the handshake.

mod legacy;
pub(super) mod path;
mod revocation;
mod signature;
mod store;
mod usage;
mod verifier;

use std::sync::Arc;

use rustls::{CertificateError, OtherError};

pub(super) use revocation::Revocations;
pub(super) use store::TrustStore;
pub(super) use usage::Role;
pub(super) use verifier::Verifier;

fn refused(reason: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> CertificateError {
    CertificateError::Other(OtherError(Arc::from(reason.into())))
}

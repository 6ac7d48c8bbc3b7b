//! Who a client is, and what ACLs let it do.

mod acl;
mod digest;
mod identities;
mod ip;
mod verdicts;

use hashbrown::HashSet;

pub use acl::write_masked;
pub use identities::{IdList, Identities, MAX_IDENTITY_BYTES};
pub use ip::java_spelling;
pub use verdicts::Verdicts;

use crate::config::AccessConfig;
use crate::jute::Nullable;
use crate::proto::client::AuthRequest;
use crate::proto::{AclEntry, ErrorCode, Id};
use crate::tree::Acl;
use crate::{sasl, tls};

const SUPER: &[u8] = b"super";
/// In bytes: about ten.
const FEW_IDENTITIES: usize = 512;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Scheme {
    Digest,
    Ip,
    Sasl,
    X509,
}

impl Scheme {
    fn allows_id(self, id: &[u8]) -> bool {
        match self {
            Self::Digest => digest::is_valid(id),
            Self::Ip => ip::network(id).is_some(),
            Self::Sasl => sasl::is_valid_id(&String::from_utf8_lossy(id)),
            Self::X509 => tls::is_valid_subject(&String::from_utf8_lossy(id)),
        }
    }
}

/// The rules of access that this server is configured with.
#[derive(Clone, Debug)]
pub struct Access(AccessConfig);

impl Access {
    pub fn new(config: &AccessConfig) -> Self {
        Self(config.clone())
    }

    fn scheme(&self, name: Nullable) -> Option<Scheme> {
        match name? {
            b"digest" if self.0.digest_enabled => Some(Scheme::Digest),
            b"ip" => Some(Scheme::Ip),
            b"sasl" if self.0.sasl_enabled => Some(Scheme::Sasl),
            b"x509" if self.0.x509_enabled => Some(Scheme::X509),
            _ => None,
        }
    }

    /// The identities after an auth request. A wrong password is not a failure, only a stranger.
    pub fn authenticate(
        &self,
        held: &Identities,
        request: &AuthRequest,
    ) -> Result<Identities, ErrorCode> {
        match (self.scheme(request.scheme), request.credential) {
            (Some(Scheme::Ip), _) => Ok(held.clone()),
            (Some(Scheme::X509), _) if held.has_scheme(b"x509") => Ok(held.clone()),
            (Some(Scheme::Digest), Some(credential)) => {
                let id = digest::identity(self.0.digest_algorithm, credential);
                let mut held = held.with(Id::new(b"digest", id.as_bytes()));
                let super_id =
                    self.0.super_digest.as_ref().map(|secret| secret.expose().as_bytes());
                if super_id.is_some_and(|super_id| digest::matches(id.as_bytes(), super_id)) {
                    held = held.with(Id::new(SUPER, b""));
                }
                Some(held)
                    .filter(|held| held.0.len() <= MAX_IDENTITY_BYTES)
                    .ok_or(ErrorCode::AUTH_FAILED)
            }
            _ if request.scheme == Some(b"ensemble") && self.0.ensemble_names.is_some() => {
                Ok(held.clone())
            }
            _ => Err(ErrorCode::AUTH_FAILED),
        }
    }

    /// None unless both the client and this server's settings name an ensemble.
    pub fn names_this_ensemble(&self, request: &AuthRequest) -> Option<bool> {
        let names = self
            .0
            .ensemble_names
            .as_ref()
            .filter(|names| request.scheme == Some(b"ensemble") && !names.is_empty());
        let asked = request.credential.filter(|name| !name.is_empty());
        names.zip(asked).map(|(names, asked)| names.iter().any(|name| name.as_bytes() == asked))
    }

    pub fn with_login(&self, held: &Identities, user: &str) -> Identities {
        let held = held.with(Id::new(b"sasl", user.as_bytes()));
        let is_super = !user.is_empty() && self.0.sasl_super_users.iter().any(|name| name == user);
        if is_super { held.with(Id::new(SUPER, b"")) } else { held }
    }

    pub fn with_certificate(&self, held: &Identities, subject: &str) -> Identities {
        let held = held.with(Id::new(b"x509", subject.as_bytes()));
        let is_super = self.0.x509_super_user.as_deref() == Some(subject);
        if is_super { held.with(Id::new(SUPER, subject.as_bytes())) } else { held }
    }

    /// Whether a client may make requests at all.
    pub fn admits(&self, held: &Identities) -> bool {
        let required = &self.0.required_schemes;
        required.is_empty() || required.iter().any(|scheme| held.has_scheme(scheme.as_bytes()))
    }

    /// The error that ends a connection whose login has failed, unless it may stay.
    pub fn after_failed_login(&self) -> Result<(), ErrorCode> {
        match (
            self.0.required_schemes.iter().any(|scheme| scheme == "sasl"),
            self.0.allow_failed_sasl,
        ) {
            (true, _) => Err(ErrorCode::LOGIN_REQUIRED),
            (false, false) => Err(ErrorCode::AUTH_FAILED),
            (false, true) => Ok(()),
        }
    }

    /// Passes if `ids` has any one of `perms`.
    #[inline]
    pub fn check(
        &self,
        acl: &Acl,
        perms: i32,
        ids: IdList,
        verdicts: &Verdicts,
    ) -> Result<(), ErrorCode> {
        let allowed = acl.allows_anyone(perms)
            || self.0.skip_acl
            || verdicts.recall(acl, perms, ids, || self.names(acl, perms, ids));
        if allowed { Ok(()) } else { Err(ErrorCode::NO_AUTH) }
    }

    /// Whether `ids` has any one of `perms` as a super user or by an entry other than `world:anyone`.
    pub fn names(&self, acl: &Acl, perms: i32, ids: IdList) -> bool {
        let grants = |entry: AclEntry, id: Id| match (self.scheme(id.scheme), id.id, entry.who.id) {
            _ if entry.perms & perms == 0 || entry.who.scheme != id.scheme => false,
            (Some(Scheme::Digest), Some(id), Some(granted)) => digest::matches(id, granted),
            (Some(Scheme::Ip), Some(id), Some(granted)) => ip::matches(id, granted),
            (Some(Scheme::Sasl), Some(id), Some(granted)) => {
                id == SUPER
                    || id == granted
                    || self.0.any_sasl_user.as_ref().is_some_and(|any| any.as_bytes() == granted)
            }
            (Some(Scheme::X509), Some(id), Some(granted)) => id == granted,
            _ => false,
        };
        let is_named =
            |id: Id| id.scheme == Some(SUPER) || acl.list().iter().any(|entry| grants(entry, id));
        if ids.encoded().len() <= FEW_IDENTITIES {
            return ids.iter().any(is_named);
        }
        // Only digests can be had in numbers, and one of them matches only its like.
        let (digests, others): (HashSet<_>, HashSet<_>) =
            ids.iter().partition(|id| id.scheme == Some(b"digest"));
        others.into_iter().any(is_named)
            || acl
                .list()
                .iter()
                .any(|entry| digests.contains(&entry.who) && grants(entry, entry.who))
    }

    /// As [`Access::user`], but a digest credential with no colon is all password, and its own name.
    pub fn user_for_log<'a>(&self, id: Id<'a>) -> &'a [u8] {
        let name = self.user(id).id.unwrap_or_default();
        let is_password = id.scheme == Some(b"digest")
            && id.id == Some(digest::identity(self.0.digest_algorithm, name).as_bytes());
        if is_password { b"?" } else { name }
    }

    /// An identity as whoAmI shows it: with no hash.
    pub fn user<'a>(&self, id: Id<'a>) -> Id<'a> {
        let full = id.id.unwrap_or_default();
        let name = match self.scheme(id.scheme) {
            Some(Scheme::Digest) => digest::user(full),
            Some(_) => full,
            None => b"",
        };
        Id { id: Some(name), ..id }
    }
}

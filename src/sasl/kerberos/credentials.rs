//! Keys and tickets, from where the options of a `Krb5LoginModule` say.
//!
//! Each login acquires its credentials anew. That picks up a replaced keytab, and is when the
//! library renews tickets that are half used up.

use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::Mutex;

use super::check_configuration_file;
use super::exchange::Context;
use super::native::{Credential, Gssapi, SecurityContext, Usage};
use crate::sasl::SaslError;
use crate::sasl::hosts::PeerService;
use crate::sasl::jaas::Module;

#[derive(Debug)]
pub struct Keytab {
    principal: String,
    /// Nothing for the default keytab of `krb5.conf`.
    file: Option<String>,
}

impl Keytab {
    pub fn open(module: &Module) -> Result<Self, SaslError> {
        let needed = |key, cause: &str| SaslError::Setting { key, cause: cause.into() };
        if !module.is_on("useKeyTab") {
            return Err(needed(
                "useKeyTab",
                "must be true, since a server cannot ask for a password",
            ));
        }
        let principal =
            module.option("principal").ok_or_else(|| needed("principal", "is missing"))?;
        let file = module.option("keyTab").map(|name| {
            let mut paths =
                ["FILE:", "WRFILE:", "file:"].iter().filter_map(|p| name.strip_prefix(p));
            paths.next().unwrap_or(name)
        });
        if let Some(file) = file.map(Path::new) {
            fs::File::open(file).map_err(|error| SaslError::unreadable(file, error))?;
        }
        check_configuration_file()?;
        let keytab = Self { principal: principal.into(), file: file.map(Into::into) };
        keytab.acquire(Usage::Accept, None)?;
        Ok(keytab)
    }

    pub fn acceptor(self: &Arc<Self>) -> impl Context + use<> {
        let keytab = self.clone();
        Deferred::new(move |ticket| {
            let mut context = SecurityContext::accepting(keytab.acquire(Usage::Accept, None)?);
            Ok((context.advance(ticket)?, context))
        })
    }

    fn acquire(&self, usage: Usage, cache: Option<&str>) -> Result<Credential, SaslError> {
        let key = match usage {
            Usage::Accept => c"keytab",
            Usage::Initiate => c"client_keytab",
        };
        let file = self.file.as_ref().map(|file| format!("FILE:{file}"));
        let store = [(key, file.as_deref()), (c"ccache", cache)];
        Gssapi::get()?.acquire(Some(&self.principal), usage, &store).map_err(|cause| {
            let file = self.file.as_deref().unwrap_or("the default keytab");
            SaslError::Kerberos { action: format!("use the principal's key in {file}"), cause }
        })
    }
}

/// Where a dialler's tickets come from. With both sources, the ticket cache is tried first.
#[derive(Debug)]
pub struct Tickets {
    cache: Option<TicketCache>,
    keytab: Option<Keytab>,
    /// Holds the tickets got with the keytab. Locked so that one dial at a time renews them.
    memory_cache: Mutex<String>,
}

/// A cache that something else, such as `kinit`, keeps filled.
#[derive(Debug)]
struct TicketCache {
    principal: Option<String>,
    name: Option<String>,
}

impl TicketCache {
    fn acquire(&self) -> Result<Credential, SaslError> {
        let store = [(c"ccache", self.name.as_deref())];
        Gssapi::get()?.acquire(self.principal.as_deref(), Usage::Initiate, &store).map_err(
            |cause| {
                let name = self.name.as_deref().unwrap_or("the default ticket cache");
                SaslError::Kerberos { action: format!("find a valid ticket in {name}"), cause }
            },
        )
    }
}

impl Tickets {
    pub fn open(module: &Module) -> Result<Self, SaslError> {
        static MEMORY_CACHES: AtomicUsize = AtomicUsize::new(0);
        let cache = module.is_on("useTicketCache").then(|| TicketCache {
            principal: module.option("principal").map(Into::into),
            name: module.option("ticketCache").map(Into::into),
        });
        let keytab = match &cache {
            Some(cache) if !module.is_on("useKeyTab") => {
                check_configuration_file()?;
                cache.acquire()?;
                None
            }
            _ => Some(Keytab::open(module)?),
        };
        let number = MEMORY_CACHES.fetch_add(1, Ordering::Relaxed);
        Ok(Self { cache, keytab, memory_cache: Mutex::new(format!("MEMORY:rookery-{number}")) })
    }

    pub fn initiator(self: &Arc<Self>, service: PeerService, peer: &str) -> impl Context + use<> {
        let (tickets, peer) = (self.clone(), peer.to_owned());
        Deferred::new(move |_| {
            let (gssapi, host) = (Gssapi::get()?, service.host_for(&peer));
            // A whole principal, because the library would rewrite a host-based name by DNS.
            let mut target = format!("{}/{host}", service.name);
            if let Some(realm) = service.realm.clone().or_else(|| gssapi.realm_of_host(&host)) {
                target.extend(["@", &realm]);
            }
            tickets.present_to(&target)
        })
    }

    fn present_to(&self, target: &str) -> Opened {
        let present = |credential| {
            let mut context = SecurityContext::initiating(credential, target);
            Ok((context.advance(&[])?, context))
        };
        let cached = self.cache.as_ref().map(|cache| cache.acquire().and_then(present));
        match (cached, &self.keytab) {
            (None | Some(Err(_)), Some(keytab)) => {
                let memory_cache = self.memory_cache.lock();
                present(keytab.acquire(Usage::Initiate, Some(&memory_cache))?)
            }
            (cached, _) => cached.expect("without a keytab there is a ticket cache"),
        }
    }
}

/// A context's first token, and the context.
type Opened = Result<(Vec<u8>, SecurityContext), SaslError>;

/// A context that is opened at its first token, so that beginning a login never blocks.
struct Deferred<F> {
    open: F,
    context: Option<SecurityContext>,
}

impl<F: Fn(&[u8]) -> Opened> Deferred<F> {
    fn new(open: F) -> Self {
        Self { open, context: None }
    }

    fn opened(&mut self) -> Result<&mut SecurityContext, SaslError> {
        self.context.as_mut().ok_or(SaslError::Protocol("no ticket was presented"))
    }
}

impl<F: Fn(&[u8]) -> Opened + Send> Context for Deferred<F> {
    fn advance(&mut self, token: &[u8]) -> Result<Vec<u8>, SaslError> {
        if let Some(context) = &mut self.context {
            return context.advance(token);
        }
        let (reply, context) = (self.open)(token)?;
        self.context = Some(context);
        Ok(reply)
    }

    fn is_established(&self) -> bool {
        self.context.as_ref().is_some_and(SecurityContext::is_established)
    }

    fn initiator_name(&mut self) -> Result<String, SaslError> {
        self.opened()?.initiator_name()
    }

    fn wrap(&mut self, message: &[u8]) -> Result<Vec<u8>, SaslError> {
        self.opened()?.wrap(message)
    }

    fn unwrap(&mut self, token: &[u8]) -> Result<Vec<u8>, SaslError> {
        self.opened()?.unwrap(token)
    }
}

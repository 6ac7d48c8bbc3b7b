//! Who is asking, and what they may have.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use hyper::http::uri::Authority;
use hyper::{HeaderMap, StatusCode, header};

use super::reply::Refusal;
use crate::auth::{Identities, Verdicts};
use crate::metrics::{self, Count};
use crate::pipeline::Shared;
use crate::proto::client::AuthRequest;
use crate::proto::{path, perm};

pub struct Visitor {
    address: IpAddr,
    forwarded_for: Option<IpAddr>,
    subject: Option<String>,
    authorization: Option<Vec<u8>>,
    is_local: bool,
    /// A page from elsewhere has made a browser send this.
    is_cross_site: bool,
}

impl Visitor {
    pub fn new(address: IpAddr, subject: Option<String>, headers: &HeaderMap) -> Self {
        let text = |name| headers.get(name).and_then(|value| value.to_str().ok());
        // Sidecars pass strangers on from other loopback addresses, and proxies say that they do.
        let is_local = (address == Ipv4Addr::LOCALHOST || address == Ipv6Addr::LOCALHOST)
            && !["forwarded", "x-forwarded-for", "x-real-ip"]
                .iter()
                .any(|it| headers.contains_key(*it))
            && text("host").is_none_or(names_this_machine);
        Self {
            address,
            forwarded_for: text("x-forwarded-for")
                .and_then(|it| it.split(',').next()?.trim().parse().ok()),
            subject,
            authorization: headers.get(header::AUTHORIZATION).map(|it| it.as_bytes().to_vec()),
            is_local,
            // Over plain HTTP a browser sends only `Origin`.
            is_cross_site: match text("sec-fetch-site") {
                Some(site) => !matches!(site, "same-origin" | "none"),
                None => text("origin").is_some_and(|origin| {
                    origin.split_once("://").map(|(_, host)| host) != text("host")
                }),
            },
        }
    }

    /// For paths, clients' addresses, settings and resets.
    pub fn may_see_secrets(&self, shared: &Shared) -> Result<(), Refusal> {
        if self.is_local && !self.is_cross_site { Ok(()) } else { self.may_own_tree(shared) }
    }

    /// For snapshot and restore. From afar, `world:anyone` grants nothing.
    pub fn may_own_tree(&self, shared: &Shared) -> Result<(), Refusal> {
        let ids = self.identities(shared)?;
        let (access, state) = (&shared.access, shared.state.read());
        let acl = state.database.tree.get(path::ROOT).expect("there is always a root").acl();
        let has = |(_, permission)| match self.is_local {
            true => access.check(acl, permission, ids.list(), &Verdicts::default()).is_ok(),
            false => access.names(acl, permission, ids.list()),
        };
        if self.is_cross_site || !perm::LETTERS.into_iter().all(has) {
            return Err(Refusal::new(StatusCode::FORBIDDEN, "Not authorized"));
        }
        Ok(())
    }

    fn identities(&self, shared: &Shared) -> Result<Identities, Refusal> {
        let unknown = |cause| Refusal::new(StatusCode::UNAUTHORIZED, cause);
        let header = self.authorization.as_deref();
        let header = header.ok_or_else(|| unknown("Auth info is missing for the command"))?;
        let mut parts = header.splitn(2, |&byte| byte == b' ');
        let (scheme, credential) = match (parts.next(), parts.next()) {
            // What a browser sends stands for a digest login.
            (Some(b"Basic"), Some(encoded)) => {
                (Some(&b"digest"[..]), BASE64_STANDARD.decode(encoded).ok())
            }
            (scheme, credential) => (scheme, credential.map(<[u8]>::to_vec)),
        };
        let forwarded = self.forwarded_for.filter(|_| shared.config.admin.trusts_forwarded_for);
        let mut ids = Identities::of_address(forwarded.unwrap_or(self.address));
        if let Some(subject) = &self.subject {
            ids = shared.access.with_certificate(&ids, subject);
        }
        let request = AuthRequest { kind: 0, scheme, credential: credential.as_deref() };
        shared.access.authenticate(&ids, &request).map_err(|_| {
            metrics::count(Count::AuthFailures);
            unknown("Not authenticated")
        })
    }
}

/// Any other name may be one that a web page has pointed at loopback.
fn names_this_machine(host: &str) -> bool {
    let Ok(authority) = host.parse::<Authority>() else { return false };
    let (name, system) = (authority.host(), rustix::system::uname());
    name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
        || name.eq_ignore_ascii_case("localhost")
        || name.eq_ignore_ascii_case(&system.nodename().to_string_lossy())
}

//! ACLs on their way in from clients, and back out.

use hashbrown::HashSet;

use super::{Access, IdList, Scheme, digest};
use crate::jute::{Jute, write_list};
use crate::proto::{AclEntry, AclList, ErrorCode, Id};

type Entries<'a> = smallvec::SmallVec<AclEntry<'a>, 4>;

/// The entries without repeats. ZooKeeper fails if telling two apart comes down to a null.
fn distinct(asked: AclList<'_>) -> Result<Entries<'_>, ErrorCode> {
    let mut entries: Entries = asked.iter().collect();
    if entries.len() > 1 {
        let (mut perms, mut schemes, mut whole) = (HashSet::new(), HashSet::new(), HashSet::new());
        for AclEntry { perms: granted, who } in &entries {
            let (new_perms, new_scheme) =
                (perms.insert(granted), schemes.insert((granted, who.scheme)));
            if (who.scheme.is_none() && !new_perms) || (who.id.is_none() && !new_scheme) {
                return Err(ErrorCode::MARSHALLING);
            }
        }
        drop((perms, schemes));
        entries.retain(|entry| whole.insert(*entry));
    }
    Ok(entries)
}

impl Access {
    /// Writes the ACL to store for the one that a client asked for. Stops past `limit` bytes,
    /// since each `auth` entry grows into all of the caller's identities.
    pub fn resolve(
        &self,
        asked: AclList,
        ids: IdList,
        limit: usize,
        out: &mut Vec<u8>,
    ) -> Result<(), ErrorCode> {
        let (mut resolved, mut bytes) = (Entries::new(), 0);
        for entry in distinct(asked)? {
            let before = resolved.len();
            match (entry.who.scheme, self.scheme(entry.who.scheme), entry.who.id) {
                (Some(b"auth"), ..) => {
                    let proven = ids.iter().filter(|id| {
                        self.scheme(id.scheme).is_some_and(|scheme| scheme != Scheme::Ip)
                    });
                    resolved.extend(proven.map(|who| AclEntry { who, ..entry }));
                    bytes += resolved[before..]
                        .iter()
                        .map(|entry| entry.to_bytes().len())
                        .sum::<usize>();
                }
                (Some(b"world"), _, None) | (_, Some(_), None) => {
                    return Err(ErrorCode::MARSHALLING);
                }
                (Some(b"world"), _, Some(b"anyone")) => resolved.push(entry),
                (_, Some(scheme), Some(id)) if scheme.allows_id(id) => resolved.push(entry),
                _ => {}
            }
            if resolved.len() == before {
                return Err(ErrorCode::INVALID_ACL);
            }
            if bytes > limit {
                return Err(ErrorCode::BAD_ARGUMENTS);
            }
        }
        if resolved.is_empty() {
            return Err(ErrorCode::INVALID_ACL);
        }
        write_list(out, resolved);
        Ok(())
    }
}

/// Writes an ACL for someone who may read it but not administer it: with no password hashes.
pub fn write_masked(acl: AclList, out: &mut Vec<u8>) {
    let masked_id = |entry: AclEntry| {
        let id =
            entry.who.id.filter(|id| entry.who.scheme == Some(b"digest") && id.contains(&b':'));
        id.map(|id| [digest::user(id), b":x"].concat())
    };
    let masked: Vec<_> = acl.iter().map(masked_id).collect();
    let entries = acl.iter().zip(&masked).map(|(entry, masked)| AclEntry {
        who: Id { id: masked.as_deref().or(entry.who.id), ..entry.who },
        ..entry
    });
    write_list(out, entries);
}

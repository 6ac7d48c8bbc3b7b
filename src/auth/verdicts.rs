//! Remembering the checks that took long, since one short request can name a huge ACL many times.

use std::cell::RefCell;

use hashbrown::HashMap;

use super::IdList;
use crate::tree::Acl;

/// The product of the ACL's and the identities' bytes above which a check takes microseconds.
const COSTLY: usize = 1 << 17;
const MOST_KEPT: usize = 1024;

#[derive(Default)]
pub struct Verdicts(RefCell<Option<Box<Kept>>>);

#[derive(Default)]
struct Kept {
    ids: Vec<u8>,
    by_acl: HashMap<(u64, i32), bool>,
}

impl Verdicts {
    #[inline]
    pub(super) fn recall(
        &self,
        acl: &Acl,
        perms: i32,
        ids: IdList,
        check: impl FnOnce() -> bool,
    ) -> bool {
        if acl.list().encoded().len() * ids.encoded().len() <= COSTLY {
            return check();
        }
        let mut slot = self.0.borrow_mut();
        let kept = slot.get_or_insert_default();
        if kept.ids != ids.encoded() || kept.by_acl.len() == MOST_KEPT {
            ids.encoded().clone_into(&mut kept.ids);
            kept.by_acl.clear();
        }
        *kept.by_acl.entry((acl.serial(), perms)).or_insert_with(check)
    }
}

//! The account that runs this process.

use std::sync::LazyLock;

use nix::unistd::{User, getuid};

/// Java's `user.name`, which does not depend on the environment and is `?` if there is none.
pub fn own_user() -> &'static str {
    static NAME: LazyLock<String> = LazyLock::new(|| {
        User::from_uid(getuid()).ok().flatten().map_or("?".to_owned(), |user| user.name)
    });
    &NAME
}

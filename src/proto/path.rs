//! Node paths.

use std::fmt;

pub const ROOT: &[u8] = b"/";
pub const SYSTEM: &[u8] = b"/zookeeper";
pub const QUOTA: &[u8] = b"/zookeeper/quota";
pub const CONFIG: &[u8] = b"/zookeeper/config";

/// The nodes that every tree has and nobody can delete, parents first.
pub const BUILT_IN: [&[u8]; 4] = [ROOT, SYSTEM, QUOTA, CONFIG];

/// Splits at the last slash, into the parent's path and the name.
#[inline]
pub fn split(path: &[u8]) -> Option<(&[u8], &[u8])> {
    let slash = path.iter().rposition(|&byte| byte == b'/')?;
    Some((&path[..slash.max(1)], &path[slash + 1..]))
}

/// The paths above a valid path, nearest first.
pub fn ancestors(path: &[u8]) -> impl Iterator<Item = &[u8]> {
    fn parent(path: &[u8]) -> Option<&[u8]> {
        split(path).filter(|_| path != ROOT).map(|(parent, _)| parent)
    }
    std::iter::successors(parent(path), |path| parent(path))
}

/// Whether a node may have this path.
pub fn is_valid(path: &[u8]) -> bool {
    let Some(relative) = path.strip_prefix(ROOT) else {
        return false;
    };
    // One pass with no branches settles most paths.
    let is_plain = path.iter().zip(relative).fold(true, |is_plain, (&before, &byte)| {
        is_plain & matches!(byte, b' '..=b'~') & !((before == b'/') & matches!(byte, b'.' | b'/'))
    });
    if is_plain && !relative.ends_with(ROOT) {
        return true;
    }
    let names_are_valid = relative.is_empty()
        || relative.split(|&byte| byte == b'/').all(|name| !matches!(name, b"" | b"." | b".."));
    names_are_valid && str::from_utf8(path).is_ok_and(|text| text.chars().all(is_allowed))
}

pub fn is_allowed(character: char) -> bool {
    matches!(character, ' '..='~' | '\u{a0}'..='\u{d7ff}' | '\u{f900}'..='\u{ffef}')
}

/// Shows a client's bytes in a log line, quoted and with no way to break the line.
pub struct Quoted<'a>(pub &'a [u8]);

impl fmt::Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}", String::from_utf8_lossy(self.0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn validation_follows_zookeeper() {
        for path in ["/", "/a", "/a/.b", "/a/...", "/größe", "/a b"] {
            assert!(is_valid(path.as_bytes()), "{path}");
        }
        for path in
            ["", "a", "/a/", "//a", "/a/.", "/../a", "/\u{1}", "/\u{7f}", "/\u{e000}", "/😀"]
        {
            assert!(!is_valid(path.as_bytes()), "{path}");
        }
        assert!(!is_valid(b"/\xff"));
    }

    #[test]
    fn ancestors_end_at_the_root() {
        assert_eq!(ancestors(b"/a/b/c").collect::<Vec<_>>(), [&b"/a/b"[..], b"/a", b"/"]);
        assert_eq!(ancestors(ROOT).count(), 0);
    }
}

//! Cuts a line into words as zkCli does: quotes count only at a word's start, and nothing escapes.

pub const QUOTES: [char; 2] = ['"', '\''];

pub fn split(line: &str) -> Vec<String> {
    let mut words = Vec::new();
    let mut rest = line;
    while let Some((word, after)) = first(rest.trim_ascii_start()) {
        words.extend(word.map(String::from));
        rest = after;
    }
    words
}

/// Where the word at the end of an unfinished line starts, with its opening quote.
pub fn last_start(line: &str) -> usize {
    let mut rest = line.trim_ascii_start();
    while let Some((Some(_), after)) = first(rest)
        && !after.is_empty()
    {
        rest = after.trim_ascii_start();
    }
    line.len() - rest.len()
}

/// The first word and the rest. A quote that is never closed gives no word, and is dropped.
fn first(text: &str) -> Option<(Option<&str>, &str)> {
    let opening = text.chars().next()?;
    if !QUOTES.contains(&opening) {
        let end = text.find(|c: char| c.is_ascii_whitespace()).unwrap_or(text.len());
        return Some((Some(&text[..end]), &text[end..]));
    }
    let inside = &text[1..];
    Some(inside.split_once(opening).map_or((None, inside), |(word, rest)| (Some(word), rest)))
}

/// Whether a line may hold a password. A mistyped verb counts too.
pub fn is_secret(line: &str) -> bool {
    let line = line.to_ascii_lowercase();
    let words = split(&line);
    let is_login = |pair: &[String]| pair[0] == "digest" && pair[1].contains(':');
    line.contains("addauth")
        || words.first().is_some_and(|verb| strsim::damerau_levenshtein(verb, "addauth") <= 2)
        || words.windows(2).any(is_login)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_word_starts_at_its_quote() {
        let last = |line: &'static str| &line[last_start(line)..];
        let lines = ["", "ge", "get ", "get /a", "get \"/a b", "set '/a b' /c"];
        assert_eq!(lines.map(last), ["", "ge", "", "/a", "\"/a b", "/c"]);
    }

    #[test]
    fn a_mistyped_login_is_secret_too() {
        for line in ["addauth digest a:b", " AddAuth x y", "adauth sasl a:b", "add auth digest a:b"]
        {
            assert!(is_secret(line), "{line}");
        }
        for line in ["addWatch /a", "set /a digest", "setAcl /a digest:u:hash:r"] {
            assert!(!is_secret(line), "{line}");
        }
    }
}

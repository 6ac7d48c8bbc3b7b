//! Which four-letter words the server answers.

#[rustfmt::skip]
pub const WORDS: [&str; 18] = [
    "conf", "cons", "crst", "dirs", "dump", "envi", "gtmk", "hash", "isro", "mntr", "ruok", "srst",
    "srvr", "stat", "stmk", "wchc", "wchp", "wchs",
];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Whitelist {
    listed: Vec<String>,
}

impl Whitelist {
    /// `list` is separated by commas, and `*` in it allows every word.
    pub fn new(list: &str, read_only_mode: bool) -> Self {
        // Start scripts need `srvr`, and read-only clients look for a quorum with `isro`.
        let implied = ["srvr"].into_iter().chain(read_only_mode.then_some("isro"));
        let listed = list.split(',').map(str::trim).filter(|word| !word.is_empty());
        Self { listed: listed.chain(implied).map(str::to_owned).collect() }
    }

    pub fn allows(&self, word: &str) -> bool {
        self.listed.iter().any(|listed| listed == word || listed == "*")
    }

    pub(super) fn unknown_words(&self) -> impl Iterator<Item = &str> {
        self.listed.iter().map(String::as_str).filter(|word| *word != "*" && !WORDS.contains(word))
    }
}

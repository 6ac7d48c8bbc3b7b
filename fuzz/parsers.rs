//! Runs the target that `FUZZ_TARGET` names under libFuzzer. See `scripts/fuzz`.
#![no_main]

use std::sync::LazyLock;

#[path = "../tests/suite/support"]
pub mod support {
    pub mod disk;
    pub mod ledger;
    pub mod requests;
    pub mod targets;
}

static TARGET: LazyLock<support::targets::Target> = LazyLock::new(|| {
    let name = std::env::var("FUZZ_TARGET").expect("FUZZ_TARGET names a target");
    support::targets::TARGETS.iter().find(|target| target.0 == name).expect("a known target").1
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    TARGET(bytes);
});

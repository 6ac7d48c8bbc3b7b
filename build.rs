//! Records the time of the build, which monitoring tools expect in the version string.

fn main() {
    println!("cargo::rerun-if-env-changed=SOURCE_DATE_EPOCH");
    println!("cargo::rerun-if-changed=Cargo.toml");
    let fixed = std::env::var("SOURCE_DATE_EPOCH").ok().and_then(|seconds| seconds.parse().ok());
    let time = fixed
        .and_then(|seconds| jiff::Timestamp::from_second(seconds).ok())
        .unwrap_or_else(jiff::Timestamp::now);
    println!("cargo::rustc-env=ROOKERY_BUILT_ON={}", time.strftime("%Y-%m-%d %H:%M UTC"));
}

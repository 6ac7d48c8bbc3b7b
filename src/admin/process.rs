//! What the kernel says of this process.

use jiff::Timestamp;

use crate::metrics::{self, Micros};

/// Linux gives times in `/proc` in these units, whatever its own tick is.
const TICKS_PER_SECOND: f64 = 100.0;

/// A moment on the metrics' clock, in milliseconds since 1970.
pub fn wall_ms(moment: Micros) -> i64 {
    (Timestamp::now().as_microsecond() - metrics::now() as i64 + moment as i64) / 1000
}

pub fn open_descriptors() -> Option<i64> {
    // Less the one that does the listing.
    Some(std::fs::read_dir("/proc/self/fd").ok()?.count() as i64 - 1)
}

pub fn max_descriptors() -> Option<i64> {
    rustix::process::getrlimit(rustix::process::Resource::Nofile).current?.try_into().ok()
}

/// A field such as `VmRSS:`, in bytes.
pub fn memory(field: &str) -> Option<i64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    Some(status.split_once(field)?.1.split_whitespace().next()?.parse::<i64>().ok()? * 1024)
}

pub fn cpu_seconds() -> Option<f64> {
    let stat = std::fs::read_to_string("/proc/self/stat").ok()?;
    // The program's name may hold blanks. User and system time are the 12th and 13th after it.
    let times = stat.rsplit_once(')')?.1.split_whitespace().skip(11).take(2);
    Some(times.map(|ticks| ticks.parse::<f64>().ok()).sum::<Option<f64>>()? / TICKS_PER_SECOND)
}

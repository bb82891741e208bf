//! The Markdown table of figures.

use std::fmt;
use std::time::Duration;

pub const HEADER: &str = "| Work | Relaylab | Beside | Its figure | Ratio |\n| --- | ---: | --- | ---: | --- |";

#[derive(Default)]
pub struct Row {
    work: String,
    ours: String,
    other: String,
    theirs: String,
    ratio: String,
}

impl Row {
    pub fn time(work: &str, time: Duration) -> Self {
        Self { work: work.into(), ours: seconds(time), ..Self::default() }
    }

    pub fn memory(work: &str, kib: u64) -> Self {
        Self { work: work.into(), ours: format!("{:.1} MiB", kib as f64 / 1024.0), ..Self::default() }
    }

    /// Beside another tool that does the same work.
    pub fn peer(work: &str, ours: Duration, peer: &str, theirs: Duration) -> Self {
        let ratio = format!("{:.2}x as fast", theirs.div_duration_f64(ours));
        Self { other: peer.into(), theirs: seconds(theirs), ratio, ..Self::time(work, ours) }
    }

    pub fn missing_peer(work: &str, ours: Duration, peer: &str, remedy: &str) -> Self {
        Self { other: peer.into(), theirs: format!("not installed (`{remedy}`)"), ..Self::time(work, ours) }
    }

    /// Beside a time that is a yardstick, such as the least that the machine needs.
    pub fn baseline(work: &str, ours: Duration, baseline: &str, theirs: Duration) -> Self {
        Self {
            ratio: format!("{:.2}x as long", ours.div_duration_f64(theirs)),
            ..Self::peer(work, ours, baseline, theirs)
        }
    }
}

fn seconds(time: Duration) -> String {
    match time.as_secs_f64() {
        short @ ..0.1 => format!("{:.2} ms", short * 1e3),
        long => format!("{long:.3} s"),
    }
}

impl fmt::Display for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { work, ours, other, theirs, ratio } = self;
        write!(f, "| {work} | {ours} | {other} | {theirs} | {ratio} |")
    }
}

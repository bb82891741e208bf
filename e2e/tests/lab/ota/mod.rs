//! OTA packs.

mod clients;
mod installer;
mod midp;
mod safety;

use relaylab_e2e::ota::{http, scripted};

/// Whether the harness has closed with a line such as `Run 1 passed: …`. It opens with `Run 1: …`.
fn has_summary(output: &str) -> bool {
    output.lines().filter_map(|line| line.strip_prefix("Run ")?.split_once(' ')).any(|(run, _)| !run.ends_with(':'))
}

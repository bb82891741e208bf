//! Resident memory, as Linux reports it.

use anyhow::Result;
use relaylab_e2e::Lab;

use super::{Row, Settings};

pub fn measure(_: &Settings) -> Result<Vec<Row>> {
    let mut lab = Lab::start(&[], &["bench"]);
    Ok(vec![
        Row::memory("An idle relay with one agent: resident memory", lab.relay().resident_kib()),
        Row::memory("An idle agent: resident memory", lab.agent("bench").resident_kib()),
    ])
}

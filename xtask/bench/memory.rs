//! Resident memory, as Linux reports it.

use anyhow::{Context, Result};
use relaylab_e2e::{Lab, Process};

use super::{Row, Settings};

pub fn measure(_: &Settings) -> Result<Vec<Row>> {
    let mut lab = Lab::start(&[], &["bench"]);
    Ok(vec![
        Row::memory("An idle relay with one agent: resident memory", resident_kib(lab.relay())?),
        Row::memory("An idle agent: resident memory", resident_kib(lab.agent("bench"))?),
    ])
}

pub fn resident_kib(process: &Process) -> Result<u64> {
    status_kib(process, "VmRSS:")
}

pub fn peak_kib(process: &Process) -> Result<u64> {
    status_kib(process, "VmHWM:")
}

fn status_kib(process: &Process, field: &str) -> Result<u64> {
    let path = format!("/proc/{}/status", process.id());
    let status = std::fs::read_to_string(&path).with_context(|| format!("cannot read {path}"))?;
    let value = status.lines().find_map(|line| line.strip_prefix(field)?.split_whitespace().next());
    Ok(value.with_context(|| format!("{path} has no {field}"))?.parse()?)
}

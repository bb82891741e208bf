//! One command that prints very many TAP cases.

use std::time::Duration;

use anyhow::Result;
use relaylab_e2e::Lab;

use super::timing::{medians, time_run};
use super::{Row, Settings};

pub fn measure(settings: &Settings) -> Result<Vec<Row>> {
    let (few, many) = (settings.size(100_000), settings.size(1_000_000));
    let ((short, short_peak), (long, long_peak)) = (stream(settings, few)?, stream(settings, many)?);
    let work = |cases| format!("{cases} TAP cases");
    let peak = |cases, kib| Row::memory(&format!("{}: the agent's peak memory", work(cases)), kib);
    Ok(vec![
        Row::time(&work(few), short),
        peak(few, short_peak),
        Row::baseline(&work(many), long, &work(few), short),
        peak(many, long_peak),
    ])
}

/// The median time, and the peak memory of an agent that has done nothing else.
fn stream(settings: &Settings, cases: u64) -> Result<(Duration, u64)> {
    let mut lab = Lab::start(&[], &["bench"]);
    // Written beforehand and outside the pack, so that neither making nor shipping it is timed.
    let lines: String = (1..=cases).map(|n| format!("ok {n} - case {n}\n")).collect();
    let stream = lab.write("stream.tap", format!("TAP version 13\n1..{cases}\n{lines}"));
    let pack =
        lab.pack("stream", &format!("[[test]]\nname = 'tap'\ncommand = ['cat', '{stream}']\nformat = 'tap'"), &[]);
    let [time] = medians(settings, [&|| time_run(&lab, &pack, &[], cases)])?;
    Ok((time, lab.agent("bench").peak_kib()))
}

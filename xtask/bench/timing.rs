//! Times whole commands, and believes a time only if the command's report shows that all the work was done.

use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use relaylab_e2e::{Lab, Output, binary};
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::Settings;

/// Does the work once, and answers with the time that counts.
pub type Trial<'a> = &'a dyn Fn() -> Result<Duration>;

/// The trials take turns, so that a change in the machine's load touches them all.
pub fn medians<const N: usize>(settings: &Settings, trials: [Trial; N]) -> Result<[Duration; N]> {
    let mut times = [const { Vec::new() }; N];
    for _ in 0..=settings.rounds {
        for (trial, times) in trials.iter().zip(&mut times) {
            times.push(trial()?);
        }
    }
    Ok(times.map(|mut times| {
        let warm = &mut times[1..];
        warm.sort();
        (warm[warm.len() / 2] + warm[(warm.len() - 1) / 2]) / 2
    }))
}

/// Runs a command that must succeed and write the file `report`, and answers with its time and that file.
pub fn time_command(lab: &Lab, command: &mut Command, report: &str) -> Result<(Duration, String)> {
    let began = Instant::now();
    let output = Output::of(command);
    let time = began.elapsed();
    ensure!(output.code == Some(0), "{:?} failed: {output}", command.get_program());
    let written = lab.read(report);
    std::fs::remove_file(lab.path(report)).with_context(|| format!("{report} was not written"))?;
    Ok((time, written))
}

/// Times `harness run` on a pack of this many tests. The pack is changed first, so that it is bundled and sent anew.
pub fn time_run(lab: &Lab, pack: &str, options: &[&str], tests: u64) -> Result<Duration> {
    #[derive(Deserialize)]
    struct Report {
        summary: Summary,
        results: Vec<IgnoredAny>,
    }
    #[derive(Deserialize)]
    struct Summary {
        passed: u64,
    }

    std::fs::write(format!("{pack}/round"), fastrand::u64(..).to_string())?;
    let mut harness = lab.command(binary("harness"));
    harness.args(["run", pack, "--quiet", "--json", "report.json"]).args(options);
    let (time, report) = time_command(lab, &mut harness, "report.json")?;
    let Report { summary: Summary { passed }, results } = serde_json::from_str(&report)?;
    let listed = results.len() as u64;
    ensure!(passed == tests && listed == tests, "of {tests} tests, {listed} were listed and {passed} passed");
    Ok(time)
}

/// The measurement `time` of a run's only test, which is in milliseconds.
pub fn measured(lab: &Lab, arguments: &[&str]) -> Result<Duration> {
    let output = lab.report(arguments).exits(0);
    let mut measurements = output.results()[0]["measurements"].as_array().into_iter().flatten();
    let time = measurements.find(|measurement| measurement["name"] == "time" && measurement["unit"] == "ms");
    Ok(Duration::from_secs_f64(time.and_then(|time| time["value"].as_f64()).context("no time was measured")? / 1e3))
}

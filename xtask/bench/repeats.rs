//! How much timing a command disturbs it: the median that Relaylab reports, beside hyperfine's.

use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};
use relaylab_e2e::Lab;
use serde_json::Value;

use super::timing::{measured, medians, time_command};
use super::{Row, Settings};

pub fn measure(settings: &Settings) -> Result<Vec<Row>> {
    let (lab, repeats) = (Lab::start(&[], &["bench"]), settings.size(100).to_string());
    let input = lab.write("input", vec![b'x'; 4 << 20]);
    let commands = [
        ("`true`", vec!["true"]),
        ("`sleep 0.01`", vec!["sleep", "0.01"]),
        ("`md5sum` of 4 MiB", vec!["md5sum", &input]),
    ];
    let row = |(name, argv): (&str, Vec<&str>)| {
        let work = format!("The reported median of {name}");
        let manifest = format!("type = 'benchmark'\n[[test]]\nname = 'u'\ncommand = {argv:?}\nrepeats = {repeats}");
        let pack = lab.pack("timed", &manifest, &[]);
        let ours = || measured(&lab, &["run", &pack]);
        if Command::new("hyperfine").arg("--version").output().is_err() {
            return Ok(Row::missing_peer(&work, ours()?, "hyperfine", "apt-get install hyperfine"));
        }
        let [ours, theirs] = medians(settings, [&ours, &|| hyperfine(&lab, &argv.join(" "), &repeats)])?;
        Ok(Row::baseline(&work, ours, "hyperfine's", theirs))
    };
    commands.into_iter().map(row).collect()
}

fn hyperfine(lab: &Lab, command: &str, repeats: &str) -> Result<Duration> {
    let options = ["--shell=none", "--warmup=1", "--runs", repeats, "--export-json=times.json", command];
    let (_, report) = time_command(lab, lab.command("hyperfine").args(options), "times.json")?;
    let median = serde_json::from_str::<Value>(&report)?["results"][0]["median"].as_f64();
    Ok(Duration::from_secs_f64(median.context("hyperfine gave no median")?))
}

//! Times the runs of a benchmark's command, from a small process of its own.
//!
//! A child's peak memory starts from that of its parent, so the agent itself cannot be that parent. This is the
//! agent's executable under another name, stopped before it has grown.

use std::io;
use std::process::{Command, ExitCode, Stdio};
use std::time::Instant;

use serde::{Deserialize, Serialize};

use crate::platform::{self, Exit};

pub(crate) const NAME: &str = "relaylab-stopwatch";

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Laps {
    pub wall_ms: Vec<f64>,
    pub cpu_ms: Vec<f64>,
    /// The highest of any run.
    pub peak_kib: f64,
    /// How the run after the last lap ended, if it failed.
    pub failure: Option<Exit>,
}

/// Takes a number of runs and a command, and prints the [`Laps`].
pub(crate) fn main() -> ExitCode {
    let printed = time().and_then(|laps| Ok(serde_json::to_writer(io::BufWriter::new(io::stdout()), &laps)?));
    printed.map_or_else(|error| (eprintln!("{NAME}: {error}"), ExitCode::FAILURE).1, |()| ExitCode::SUCCESS)
}

fn time() -> io::Result<Laps> {
    let mut words = std::env::args_os().skip(1);
    let repeats: u32 = words.next().unwrap_or_default().to_string_lossy().parse().map_err(io::Error::other)?;
    let mut command = Command::new(words.next().unwrap_or_default());
    // Reading the command's standard output would cost time.
    command.args(words).stdout(std::fs::File::create("/dev/null").map(Stdio::from)?);
    let (mut laps, mut cpu_before) = (Laps::default(), 0.0);
    for _ in 0..repeats {
        let began = Instant::now();
        let exit = Exit::from(command.status()?);
        let wall_ms = began.elapsed().as_secs_f64() * 1000.0;
        if exit != Exit::Code(0) {
            return Ok(Laps { failure: Some(exit), ..laps });
        }
        let (cpu_ms, peak_kib) = platform::children_usage()?;
        laps.wall_ms.push(wall_ms);
        laps.cpu_ms.push(cpu_ms - cpu_before);
        (laps.peak_kib, cpu_before) = (peak_kib, cpu_ms);
    }
    Ok(laps)
}

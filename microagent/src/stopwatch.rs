//! Times one run of a benchmark's command, from a small process of its own.
//!
//! A child's peak memory starts from that of its parent, so the agent itself cannot be that parent. This is the
//! agent's executable under another name, stopped before it has grown.

use std::io;
use std::process::{Command, ExitCode, Stdio};
use std::time::Instant;

use serde::{Deserialize, Serialize};

use crate::platform::{self, Exit};

pub(crate) const NAME: &str = "relaylab-stopwatch";

#[derive(Serialize, Deserialize)]
pub(crate) struct Lap {
    pub exit: Exit,
    pub wall_ms: f64,
    pub cpu_ms: f64,
    pub peak_kib: f64,
}

/// Runs its arguments, and prints the [`Lap`]. The command's standard output is dropped: reading it would cost time.
pub(crate) fn main() -> ExitCode {
    let time = || {
        let mut words = std::env::args_os().skip(1);
        let mut command = Command::new(words.next().unwrap_or_default());
        command.args(words).stdout(std::fs::File::create("/dev/null").map(Stdio::from)?);
        let began = Instant::now();
        let exit = command.status()?.into();
        let wall_ms = began.elapsed().as_secs_f64() * 1000.0;
        let (cpu_ms, peak_kib) = platform::children_usage()?;
        serde_json::to_writer(io::stdout(), &Lap { exit, wall_ms, cpu_ms, peak_kib }).map_err(io::Error::from)
    };
    time().map_or_else(|error| (eprintln!("{NAME}: {error}"), ExitCode::FAILURE).1, |()| ExitCode::SUCCESS)
}

//! Command benchmarks: a warm-up whose output is kept, then timed repeats.

use relaylab_protocol::{Measurement, Outcome, Status};

use super::command::Program;
use crate::platform::{self, Exit, Stream};
use crate::stopwatch::{self, Lap};

pub(super) fn run(program: &Program<'_>, repeats: u32) -> Result<Outcome, String> {
    let warm_up = program.run_plainly(&[])?;
    if warm_up != Exit::Code(0) {
        return Ok(program.by_exit(warm_up));
    }
    let link = program.run.workspace.lab_folder()?.join(stopwatch::NAME);
    platform::link_to_self(&link).map_err(|error| format!("cannot prepare {}: {error}", link.display()))?;
    let stopwatch = Program { argv: &[link.display().to_string()], ..*program };
    let mut laps = Vec::new();
    for repeat in 1..=repeats {
        let mut printed = Vec::new();
        let exit = stopwatch.execute(program.argv, true, &mut |stream, bytes| match stream {
            Stream::Out => printed.extend_from_slice(bytes),
            Stream::Err => program.run.recorder.output(bytes),
        })?;
        match (exit, serde_json::from_slice::<Lap>(&printed)) {
            (Exit::TimedOut | Exit::Cancelled, _) => return Ok(program.by_exit(exit)),
            (_, Err(_)) => return Err(format!("cannot time repeat {repeat}: the stopwatch {exit}")),
            (_, Ok(lap)) if lap.exit == Exit::Code(0) => laps.push(lap),
            (_, Ok(lap)) => return Ok(Outcome::of_unit(Status::Failed, format!("repeat {repeat} {}", lap.exit))),
        }
    }
    let measure = |name: &str, unit: &str, read: fn(&Lap) -> f64| Measurement {
        name: name.into(),
        unit: unit.into(),
        samples: laps.iter().map(read).collect(),
        ..Measurement::default()
    };
    let measurements = vec![
        measure("time", "ms", |lap| lap.wall_ms),
        measure("cpu time", "ms", |lap| lap.cpu_ms),
        measure("peak memory", "KiB", |lap| lap.peak_kib),
    ];
    Ok(Outcome { measurements, ..Outcome::new(None, Status::Passed) })
}

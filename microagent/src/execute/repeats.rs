//! Command benchmarks: a warm-up whose output is kept, then timed repeats.

use relaylab_protocol::{Measurement, Outcome, Status};

use super::command::Program;
use crate::platform::{self, Exit, Stream};
use crate::stopwatch::{self, Laps};

pub(super) fn run(program: &Program<'_>, repeats: u32) -> Result<Outcome, String> {
    let warm_up = program.run_plainly(&[])?;
    if warm_up != Exit::Code(0) {
        return Ok(program.by_exit(warm_up));
    }
    let link = program.run.workspace.lab_folder()?.join(stopwatch::NAME);
    platform::link_to_self(&link).map_err(|error| format!("cannot prepare {}: {error}", link.display()))?;
    let stopwatch = Program { argv: &[link.display().to_string(), repeats.to_string()], ..*program };
    let mut printed = Vec::new();
    let exit = stopwatch.execute(program.argv, true, &mut |stream, bytes| match stream {
        Stream::Out => printed.extend_from_slice(bytes),
        Stream::Err => program.run.recorder.output(bytes),
    })?;
    let laps = match (exit, serde_json::from_slice::<Laps>(&printed)) {
        (Exit::TimedOut | Exit::Cancelled, _) => return Ok(program.by_exit(exit)),
        (_, Err(_)) => return Err(format!("cannot time the command: the stopwatch {exit}")),
        (_, Ok(laps)) => laps,
    };
    if let Some(exit) = laps.failure {
        return Ok(Outcome::of_unit(Status::Failed, format!("repeat {} {exit}", laps.wall_ms.len() + 1)));
    }
    let measure = |(name, unit, samples): (&str, &str, _)| Measurement {
        name: name.into(),
        unit: unit.into(),
        samples,
        ..Measurement::default()
    };
    let measured =
        [("time", "ms", laps.wall_ms), ("cpu time", "ms", laps.cpu_ms), ("peak memory", "KiB", vec![laps.peak_kib])];
    Ok(Outcome { measurements: measured.map(measure).into(), ..Outcome::new(None, Status::Passed) })
}

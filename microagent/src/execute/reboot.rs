//! Units that reboot the device. The unit is suspended first, so the agent's next start resumes it.

use std::time::{Duration, Instant};

use relaylab_protocol::{Event, Outcome, Reboot, Status};

use super::command::Program;
use super::{Link, UnitRun};
use crate::platform::{self, Exit};
use crate::spool::Spool;

/// How long the reboot waits for a relay that is away. Its lease does not run then either.
const DELIVERY_PATIENCE: Duration = Duration::from_secs(30);

/// Returns only if the device stays up, with the result for that.
pub(super) fn restart_device(run: &UnitRun<'_>, reboot: &Reboot, spool: &Spool, link: &dyn Link) -> Outcome {
    let control = &run.workspace.around.control;
    platform::sync_everything();
    spool.event(Event::Suspended { within: reboot.timeout });
    if spool.sync() {
        link.await_delivery(DELIVERY_PATIENCE);
    }
    let deadline = Instant::now() + reboot.timeout.as_duration();
    if !control.is_cancelled() {
        // Its output stays out of the spool: any event would end the suspension.
        let mut output = Vec::new();
        let mut keep = |_, bytes: &[u8]| output.extend(bytes.iter().take(4096usize.saturating_sub(output.len())));
        let program = Program { run, argv: &reboot.argv, variables: &[], servers: None, deadline };
        // A shutdown may well kill the command before it exits.
        let failure = match program.execute(&[], false, &mut keep) {
            Ok(exit @ Exit::Code(1..=127)) => Some(format!("the reboot command {exit}")),
            Ok(_) => None,
            Err(message) => Some(message),
        };
        if let Some(message) = failure {
            run.recorder.output(&output);
            return Outcome::of_unit(Status::Error, message);
        }
    }
    while !control.is_cancelled() {
        if Instant::now() >= deadline {
            return Outcome::of_unit(Status::Failed, format!("the device did not reboot within {}", reboot.timeout));
        }
        std::thread::sleep(Duration::from_millis(50));
    }
    Outcome::of_unit(Status::NotRun, "cancelled")
}

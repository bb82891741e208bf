//! A scenario for the bench inside an app: one that is running, or one that is started for it.

use std::io::ErrorKind;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use relaylab_protocol::{AppTarget, CappedLog, limits};
use relaylab_scenario::{BENCH_FOLDER_VARIABLE, Conclusion, DriverError, Run, Scenario, send_job};

use crate::execute::UnitRun;
use crate::platform::{self, Supervision, UNIT_VARIABLE};

const START_PATIENCE: Duration = Duration::from_secs(30);
const REMEDY: &str = "check that the app is built with its bench, and starts it";

pub(super) fn run_in_app(
    run: &UnitRun<'_>,
    scenario: &Scenario,
    target: &AppTarget,
    mut around: Run<'_>,
) -> Result<Conclusion, DriverError> {
    let (workspace, app) = (run.workspace, target.app.as_deref().unwrap_or_default());
    if let Some(folder) = &target.address {
        let sent = send_job(Path::new(folder), scenario, &workspace.properties, &mut around);
        return sent.map_err(|error| DriverError::Lab(format!("no bench answers in {folder}: {error}; {REMEDY}")));
    }
    let argv =
        shlex::split(app).ok_or_else(|| DriverError::Lab(format!("`{app}` has a quote that is never closed")))?;
    // A socket's path must be short, and the job's folder may not be.
    let folder =
        tempfile::tempdir().map_err(|error| DriverError::Lab(format!("cannot make the bench's folder: {error}")))?;
    let mut command = workspace.command(&argv);
    command.env(BENCH_FOLDER_VARIABLE, folder.path()).env(UNIT_VARIABLE, &run.unit.name);
    let (is_over, start, leader) = (AtomicBool::new(false), Instant::now(), workspace.leader());
    let deadline = start + run.unit.timeout.as_duration() + START_PATIENCE;
    let (mut output, mut stream) = (CappedLog::new(limits::TEST_LOG_BYTES), run.recorder.mask.stream());
    let (sent, exit) = std::thread::scope(|scope| {
        let process = scope.spawn(|| {
            let supervision =
                Supervision { deadline, cancelled: &is_over, leader, separate_stderr: false, spare_children: false };
            platform::supervise(command, &supervision, &mut |_, bytes| output.push(&stream.push(bytes)))
        });
        let sent = loop {
            let may_yet_listen = !process.is_finished() && start.elapsed() < START_PATIENCE && !(around.is_cancelled)();
            match send_job(folder.path(), scenario, &workspace.properties, &mut around) {
                Err(error)
                    if may_yet_listen && matches!(error.kind(), ErrorKind::NotFound | ErrorKind::ConnectionRefused) =>
                {
                    std::thread::sleep(Duration::from_millis(2));
                }
                sent => break sent,
            }
        };
        is_over.store(true, Ordering::SeqCst);
        (sent, process.join().expect("supervising does not panic"))
    });
    run.recorder.output(&[output.take().0, stream.finish()].concat());
    sent.map_err(|_| {
        DriverError::Lab(match exit {
            Err(error) => workspace.explain_start_failure(&argv, &error),
            Ok(platform::Exit::Cancelled) => format!("{app} opened no bench within {START_PATIENCE:?}; {REMEDY}"),
            Ok(exit) => format!("{app} {exit} before it opened a bench; {REMEDY}"),
        })
    })
}

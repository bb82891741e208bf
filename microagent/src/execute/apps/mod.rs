//! Units that drive an app.

#[cfg(unix)]
mod bench_unix;
#[cfg(feature = "web-apps")]
mod exploration;
#[cfg(feature = "web-apps")]
mod web;

use std::io::{self, Seek, Write};
use std::time::Instant;

use relaylab_protocol::{AppTarget, DriverKind, Exploration, Measurement, Outcome, ScenarioUnit, Status};
use relaylab_scenario::*;

use super::UnitRun;

/// The kinds of unit that this build can execute, with the programs that this machine has.
pub(crate) fn drivers() -> impl Iterator<Item = &'static str> {
    let has_android = AndroidShell::is_at_hand();
    let kinds = [(DriverKind::Android.as_str(), has_android), (DriverKind::InProcess.as_str(), cfg!(unix))].into_iter();
    #[cfg(feature = "web-apps")]
    let kinds = kinds.chain([
        (DriverKind::Chromium.as_str(), relaylab_browser::find().is_ok()),
        (DriverKind::DevTools.as_str(), true),
        (DriverKind::InPage.as_str(), true),
        (Exploration::ON_ANDROID, has_android),
    ]);
    kinds.filter(|(_, is_able)| *is_able).map(|(kind, _)| kind)
}

fn lacking() -> DriverError {
    DriverError::Lab("this agent was built without that driver".into())
}

impl UnitRun<'_> {
    fn filled_in(&self, target: &AppTarget) -> Result<AppTarget, DriverError> {
        let fill = |text: &Option<String>| {
            text.as_ref()
                .map(|text| expand_with(text, &self.workspace.properties))
                .transpose()
                .map_err(DriverError::Lab)
        };
        Ok(AppTarget { app: fill(&target.app)?, address: fill(&target.address)?, ..target.clone() })
    }

    fn android(&self, target: &AppTarget) -> Android {
        let own = self.workspace.around.stand_in.as_ref().and_then(|device| device.shell()?.adb_serial());
        Android::new(AndroidShell::choose(own.or(target.address.clone())), target.app.as_deref().unwrap_or_default())
    }

    fn say(&self, line: &str) {
        let mut line = format!("{line}\n");
        self.recorder.mask.text(&mut line);
        self.recorder.output(line.as_bytes());
    }

    fn keep(&self, name: &str, contents: impl io::Read) {
        if let Err(error) = self.recorder.attach(name, contents) {
            self.say(&format!("cannot keep {name}: {error}"));
        }
    }
}

/// A scenario is one test, so the answer to whether the unit has none is no.
pub(super) fn run_scenario(run: &UnitRun<'_>, unit: &ScenarioUnit) -> bool {
    let (workspace, start) = (run.workspace, Instant::now());
    let read = |name: &str| read_file(&workspace.root.join(name));
    let conclusion = match Scenario::load(&unit.file, &read, &|name| workspace.properties.get(name).cloned().map(Some))
    {
        Ok(scenario) => with_log(run, &scenario, &unit.target).unwrap_or_else(Conclusion::error),
        Err(error) => Conclusion::error(error),
    };
    if let Some(shot) = &conclusion.screenshot {
        run.keep(&format!("failure.{}", shot.extension), &shot.bytes[..]);
    }
    let status = match conclusion.ending {
        Ending::Passed => Status::Passed,
        _ if workspace.around.control.is_cancelled() => Status::NotRun,
        Ending::Failed => Status::Failed,
        Ending::Error | Ending::Cancelled => Status::Error,
    };
    let measurement = |(name, samples)| Measurement { name, samples, unit: "ms".into(), ..Measurement::default() };
    run.recorder.result(Outcome {
        message: conclusion.message,
        duration_ms: Some(start.elapsed().as_secs_f64() * 1000.0),
        measurements: conclusion.profiles.into_iter().map(measurement).collect(),
        log: run.recorder.take_log(),
        ..Outcome::new(None, status)
    });
    false
}

fn with_log(run: &UnitRun<'_>, scenario: &Scenario, target: &AppTarget) -> Result<Conclusion, DriverError> {
    let unwritable = |error: io::Error| DriverError::Lab(format!("cannot write the scenario's log: {error}"));
    let file = scenario.settings.log.as_ref().map(|_| tempfile::tempfile_in(&run.workspace.root)).transpose();
    let (mut file, mut written) = (file.map_err(unwritable)?.map(io::BufWriter::new), Ok(()));
    let mut log = |line: &str| {
        run.say(line);
        file.iter_mut().for_each(|file| _ = writeln!(file, "{line}").map_err(|error| written = Err(error)));
    };
    let (deadline, control) = (Some(Instant::now() + run.unit.timeout.as_duration()), &run.workspace.around.control);
    let around = Run { log: &mut log, deadline, is_cancelled: &|| control.is_cancelled() };
    let mut conclusion = drive(run, scenario, &run.filled_in(target)?, around)?;
    let is_used = |secret: &String| scenario.files.iter().any(|file| file.text.contains(&format!("${{{secret}")));
    if run.workspace.manifest.secrets.iter().any(is_used) && conclusion.screenshot.take().is_some() {
        run.say("No screenshot is kept, as it could show a secret.");
    }
    if let Some((name, mut file)) = scenario.settings.log.as_ref().zip(file) {
        written.and_then(|()| file.rewind()).map_err(unwritable)?;
        run.keep(name, file.get_ref());
    }
    Ok(conclusion)
}

fn drive(
    run: &UnitRun<'_>,
    scenario: &Scenario,
    target: &AppTarget,
    around: Run<'_>,
) -> Result<Conclusion, DriverError> {
    let mut driver: Box<dyn Driver> = match target.driver {
        DriverKind::Android => Box::new(run.android(target)),
        #[cfg(unix)]
        DriverKind::InProcess => return bench_unix::run_in_app(run, scenario, target, around),
        #[cfg(feature = "web-apps")]
        driver if driver.is_for_the_web() => {
            web::open(run, target, relaylab_browser::AppOptions::for_scenario(scenario))?
        }
        _ => return Err(lacking()),
    };
    let Run { log, deadline, is_cancelled } = around;
    Ok(Engine::run(scenario, &mut *driver, Run { log, deadline, is_cancelled }))
}

/// Answers whether none of the unit's tests was chosen.
pub(super) fn explore(run: &UnitRun<'_>, unit: &Exploration) -> bool {
    #[cfg(feature = "web-apps")]
    let explored = exploration::run(run, unit);
    #[cfg(not(feature = "web-apps"))]
    let explored = run.filled_in(&unit.target).and(Err::<(), _>(lacking())).map_err(|error| error.to_string());
    if let Err(message) = explored {
        let status = if run.workspace.around.control.is_cancelled() { Status::NotRun } else { Status::Error };
        run.recorder.result(Outcome { log: run.recorder.take_log(), ..Outcome::of_unit(status, message) });
    }
    run.recorder.results() == 0
}

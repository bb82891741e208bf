//! An exploration as a unit: one test for each kind of fault, and the model's files as artifacts.

use std::time::Instant;

use relaylab_browser::AppOptions;
use relaylab_explorer::{Explorer, Model, Options};
use relaylab_protocol::{DriverKind, Exploration, Measurement, Outcome, Status};
use relaylab_scenario::{Driver, FaultKind, Key, Sensing, read_file};

use super::web;
use crate::execute::{UnitRun, chooser};

/// Of the unit's time; the rest is for confirming faults.
const SEARCH_SHARE: f64 = 0.7;

pub(super) fn run(run: &UnitRun<'_>, unit: &Exploration) -> Result<(), String> {
    let Exploration { focus, focus_hook, screen_hook, start, avoid, iterations, .. } = unit.clone();
    let remote = unit.remote.as_deref().map(str::parse).transpose()?.unwrap_or_default();
    let (sensing, usual, timeout) = (
        Sensing { focus, focus_hook, screen_hook, remote, markers: None },
        Options::default(),
        run.unit.timeout.as_duration(),
    );
    let options = Options {
        keys: unit.keys.as_deref().map_or(Ok(usual.keys), Key::parse_list)?,
        views: unit.views.map_or(usual.views, |views| views as usize),
        time: timeout.mul_f64(SEARCH_SHARE),
        header: Vec::new(),
        sensing: sensing.clone(),
        start,
        avoid,
        iterations,
    };
    let script = unit
        .init_script
        .as_ref()
        .map(|name| read_file(&run.workspace.root.join(name)).map_err(|error| format!("{name}: {error}")));
    let web_options = AppOptions { sensing, is_fenced: true, init_script: script.transpose()?, events: Vec::new() };
    let target = run.filled_in(&unit.target).map_err(|error| error.to_string())?;
    let mut driver: Box<dyn Driver> = match target.driver {
        DriverKind::Android => Box::new(run.android(&target)),
        _ => web::open(run, &target, web_options).map_err(|error| error.to_string())?,
    };
    let deadline = Instant::now() + timeout;
    let is_interrupted = || run.workspace.around.control.is_cancelled() || Instant::now() > deadline;
    let model = Explorer::new(&mut *driver, options, &is_interrupted).explore().map_err(|error| error.to_string())?;
    let model = Model { app: target.app.unwrap_or_default(), ..model };
    keep_files(run, &model);
    report(run, &model);
    model.trouble.map_or(Ok(()), Err)
}

fn keep_files(run: &UnitRun<'_>, model: &Model) {
    for (name, text) in [("model.json", model.json()), ("model.dot", model.dot()), ("map.svg", model.map())] {
        run.keep(name, text.as_bytes());
    }
    model.fault_files().iter().for_each(|(name, bytes)| run.keep(&format!("faults/{name}"), &bytes[..]));
}

fn report(run: &UnitRun<'_>, model: &Model) {
    let is_chosen = chooser(run.unit, run.task);
    model.summary().iter().for_each(|(heading, text)| run.say(&format!("{heading}: {text}")));
    let figure = |(name, value, unit): (&str, f64, &str)| Measurement {
        name: name.into(),
        value,
        unit: unit.into(),
        ..Default::default()
    };
    let farthest = model.views.iter().map(|view| view.iteration).max().unwrap_or(0);
    let slowest = model.edges.iter().map(|edge| edge.ms).fold(0.0, f64::max);
    let figures = [
        ("views", model.views.len() as f64, "views"),
        ("farthest view", farthest.into(), "presses"),
        ("slowest key", slowest, "ms"),
    ];
    let growth = model.memory.map(|[start, end]| ("memory growth", end as f64 - start as f64, "B"));
    if is_chosen("model") && model.trouble.is_none() {
        let (measurements, log) = (figures.into_iter().chain(growth).map(figure).collect(), run.recorder.take_log());
        run.recorder.result(Outcome {
            measurements,
            log,
            duration_ms: Some(model.seconds * 1000.0),
            ..Outcome::new(Some("model".into()), Status::Passed)
        });
    }
    for kind in FaultKind::ALL.iter().filter(|kind| is_chosen(&kind.to_string())) {
        let faults = model.faults.iter().filter(|fault| fault.kind == *kind);
        let found: Vec<_> =
            faults.map(|fault| format!("{}\nKeys from the start: {}", fault.message, fault.spelt_keys())).collect();
        let outcome = |status| Outcome::new(Some(kind.to_string()), status);
        run.recorder.result(match () {
            () if !found.is_empty() => outcome(Status::Failed).because(found.join("\n")),
            () if model.trouble.is_some() => outcome(Status::NotRun).because("the exploration did not finish"),
            () if model.not_checked.contains(kind) => {
                outcome(Status::Skipped).because("not checked: this driver or this search cannot tell")
            }
            () => outcome(Status::Passed),
        });
    }
}

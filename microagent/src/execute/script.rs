//! Script units.

use std::cell::Cell;
use std::rc::Rc;

use relaylab_protocol::{Cases, Outcome, Script};
use relaylab_script::{Observer, Report, ScriptUnit};

use super::{Recorder, UnitRun, chooser};

struct ScriptObserver<F> {
    recorder: Rc<Recorder>,
    is_chosen: F,
    planned_nothing: Cell<bool>,
}

/// Answers whether the task's choice of cases left none.
pub(super) fn run(run: &UnitRun<'_>, script: &Script) -> bool {
    let is_chosen = chooser(run.unit, run.task);
    let observer =
        Rc::new(ScriptObserver { recorder: run.recorder.clone(), is_chosen, planned_nothing: Cell::new(false) });
    let unit = ScriptUnit {
        root: &run.workspace.root,
        files: &script.files,
        properties: &run.workspace.properties,
        timeout: run.unit.timeout.as_duration(),
        memory_bytes: (script.memory_mb.clamp(1, 2048) as usize) << 20,
        cancelled: run.workspace.control.cancelled.clone(),
    };
    relaylab_script::run(&unit, observer.clone());
    observer.planned_nothing.get() && run.task.cases != Cases::default()
}

impl<F: Fn(&str) -> bool> Observer for ScriptObserver<F> {
    fn is_chosen(&self, test: &str) -> bool {
        (self.is_chosen)(test)
    }

    fn conceal(&self, text: &mut String) {
        self.recorder.mask.text(text);
    }

    fn report(&self, report: Report) {
        match report {
            Report::Plan(cases) => {
                self.planned_nothing.set(cases.is_empty());
                self.recorder.plan(cases);
            }
            Report::Log(text) => self.recorder.output(text.as_bytes()),
            Report::Result(outcome) if outcome.case.is_none() => {
                self.recorder.result(Outcome { log: self.recorder.take_log(), ..outcome });
            }
            Report::Result(outcome) => self.recorder.result(outcome),
        }
    }
}

//! Script units.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::LazyLock;

use relaylab_protocol::{Answer, Cases, Facts, Outcome, Script};
use relaylab_script::{Observer, Report, ScriptUnit};

use super::{Recorder, UnitRun, chooser};
use crate::control::Control;

static FACTS: LazyLock<Facts> = LazyLock::new(crate::platform::facts);

struct ScriptObserver<F> {
    recorder: Rc<Recorder>,
    is_chosen: F,
    planned_nothing: Cell<bool>,
    control: Control,
    /// The key of the last question.
    asked: RefCell<Option<String>>,
}

/// Answers whether the task's choice of cases left none.
pub(super) fn run(run: &UnitRun<'_>, script: &Script) -> bool {
    let is_chosen = chooser(run.unit, run.task);
    let observer = Rc::new(ScriptObserver {
        recorder: run.recorder.clone(),
        is_chosen,
        planned_nothing: Cell::new(false),
        control: run.workspace.control.clone(),
        asked: RefCell::default(),
    });
    let unit = ScriptUnit {
        root: &run.workspace.root,
        files: &script.files,
        properties: &run.workspace.properties,
        facts: &FACTS,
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

    fn ask(&self, test: &str, text: Option<String>, page: Option<String>) -> bool {
        self.asked.replace(self.recorder.ask(test, text, page));
        self.asked.borrow().is_some()
    }

    fn answer(&self) -> Option<Answer> {
        self.control.answer.lock().take().filter(|answer| self.asked.borrow().as_ref() == Some(&answer.key))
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

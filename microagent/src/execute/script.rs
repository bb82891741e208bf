//! Script units: their tests, and then the handlers of those that asked to be woken.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::{Duration, Instant, SystemTime};

use relaylab_protocol::{Cases, Event, Millis, Outcome, Script, Status};
use relaylab_script::{Inbound, Observer, Purpose, Report, ScriptUnit};

use super::wake::{Armed, Wake};
use super::{Recorder, UnitRun, chooser};
use crate::calls::{Calls, Surroundings, reply_of};
use crate::spool::{Note, Spool};

/// How late a wake-up may be noticed.
const WAKE_TICK: Duration = Duration::from_millis(5);
const MOST_SLEEPERS: usize = 256;

struct ScriptObserver {
    recorder: Rc<Recorder>,
    is_chosen: Box<dyn Fn(&str) -> bool>,
    calls: Calls,
    around: Surroundings,
    expires: SystemTime,
    is_waking: bool,
    planned_nothing: Cell<bool>,
    /// The key of the last question.
    asked: RefCell<Option<String>>,
    /// What the running test has asked to be woken by, and what the tests before it are waiting for.
    requested: RefCell<Option<Armed>>,
    sleepers: RefCell<Vec<Armed>>,
}

/// Answers whether the task's choice of cases left none.
pub(super) fn run(run: &UnitRun<'_>, script: &Script, spool: &Spool) -> bool {
    let expires = SystemTime::now() + run.unit.timeout.as_duration();
    let Some(observer) = evaluate(run, script, Purpose::Tests, expires) else { return false };
    let (planned_nothing, sleepers) = (observer.planned_nothing.get(), observer.sleepers.take());
    drop(observer);
    await_wakes(run, script, spool, sleepers);
    planned_nothing && run.task.cases != Cases::default()
}

/// Takes up the wait that the agent's restart broke off.
pub(super) fn resume(run: &UnitRun<'_>, script: &Script, spool: &Spool, wakes: Vec<Wake>) {
    let arm = |wake: Wake| {
        let failed = Outcome::new(Some(wake.test.clone()), Status::Error);
        let armed = Armed::new(wake, run.unit.timeout.as_duration());
        armed
            .map_err(|error| {
                run.recorder.result(failed.because(format!("cannot listen again after a restart: {error}")))
            })
            .ok()
    };
    await_wakes(run, script, spool, wakes.into_iter().filter_map(arm).collect());
}

fn await_wakes(run: &UnitRun<'_>, script: &Script, spool: &Spool, mut sleepers: Vec<Armed>) {
    let control = &run.workspace.around.control;
    let note =
        |sleepers: &[Armed]| spool.note(&Note::Asleep(sleepers.iter().map(|armed| armed.wake.clone()).collect()));
    while let Some(last) = sleepers.iter().map(|armed| armed.deadline).max().filter(|_| !control.is_cancelled()) {
        note(&sleepers);
        spool.event(Event::Suspended {
            within: Millis(last.saturating_duration_since(Instant::now()).as_millis() as u64),
        });
        spool.sync();
        spool.hurry();
        let (index, event) = loop {
            let is_due = |armed: &Armed| armed.fired().map(Some).or((Instant::now() > armed.deadline).then_some(None));
            match sleepers.iter().enumerate().find_map(|(index, armed)| Some((index, is_due(armed)?))) {
                _ if control.is_cancelled() => return,
                Some(due) => break due,
                None => std::thread::sleep(WAKE_TICK),
            }
        };
        let armed = sleepers.remove(index);
        let (Wake { test, handler, .. }, waited_for) = (armed.wake.clone(), armed.waits_for());
        drop(armed);
        // A handler has the unit's time-out anew, which the relay must know.
        spool.event(Event::Suspended { within: run.unit.timeout });
        spool.output(format!("{test}: the wait for {waited_for} is over\n").as_bytes());
        // From here on a crash is the handler's, and must not bring it back.
        spool.note(&Note::Woken);
        let expires = SystemTime::now() + run.unit.timeout.as_duration();
        match event.filter(|_| spool.sync()) {
            Some(event) => {
                let observer = evaluate(run, script, Purpose::Wake { test, handler, event }, expires);
                sleepers.extend(observer.into_iter().flat_map(|observer| observer.sleepers.take()));
            }
            None => {
                let message = format!("timed out after {}, waiting for {waited_for}", run.unit.timeout);
                run.recorder.result(Outcome::new(Some(test), Status::Failed).because(message));
            }
        }
    }
}

fn evaluate(run: &UnitRun<'_>, script: &Script, purpose: Purpose, expires: SystemTime) -> Option<Rc<ScriptObserver>> {
    let workspace = run.workspace;
    let servers =
        workspace.servers().map_err(|message| run.recorder.result(Outcome::of_unit(Status::Error, message))).ok()?;
    let mut host_data = workspace.host_data(servers.as_ref());
    host_data["roles"] = Vec::from_iter(run.unit.roles.keys().cloned()).into();
    let is_waking = purpose != Purpose::Tests;
    let observer = Rc::new(ScriptObserver {
        recorder: run.recorder.clone(),
        is_chosen: Box::new(chooser(run.unit, run.task)),
        calls: Calls::new(workspace.around.clone(), servers, workspace.mask.clone()),
        around: workspace.around.clone(),
        expires,
        is_waking,
        planned_nothing: Cell::new(false),
        asked: RefCell::default(),
        requested: RefCell::default(),
        sleepers: RefCell::default(),
    });
    let unit = ScriptUnit {
        root: &workspace.root,
        files: &script.files,
        host_data,
        purpose,
        timeout: run.unit.timeout.as_duration(),
        memory_bytes: (script.memory_mb.clamp(1, 2048) as usize) << 20,
        cancelled: workspace.around.control.cancelled.clone(),
    };
    relaylab_script::run(&unit, observer.clone());
    Some(observer)
}

impl Observer for ScriptObserver {
    fn is_chosen(&self, test: &str) -> bool {
        self.is_waking || (self.is_chosen)(test)
    }

    fn conceal(&self, text: &mut String) {
        self.recorder.mask.text(text);
    }

    fn ask(&self, test: &str, text: Option<String>, page: Option<String>) -> bool {
        self.asked.replace(self.recorder.ask(test, text, page));
        self.asked.borrow().is_some()
    }

    fn can(&self, operation: &str) -> bool {
        operation == "wake" || self.calls.can(operation)
    }

    fn call(&self, id: u32, operation: &str, json: &str) {
        if operation != "wake" {
            return self.calls.start(id, operation, json);
        }
        let request = Armed::request(json, &self.around, self.expires);
        let reply = reply_of(request.map(|(armed, place)| (self.requested.replace(Some(armed)), place).1));
        self.around.control.inbox.put(Inbound::Reply { id, reply });
    }

    fn wait(&self, longest: Duration) -> Option<Inbound> {
        self.around.control.inbox.take(longest).filter(|inbound| match inbound {
            Inbound::Answer(answer) => self.asked.borrow().as_ref() == Some(&answer.key),
            _ => true,
        })
    }

    fn report(&self, report: Report) {
        match report {
            Report::Plan(_) if self.is_waking => {}
            Report::Plan(cases) => {
                self.planned_nothing.set(cases.is_empty());
                self.recorder.plan(cases);
            }
            Report::Log(text) => self.recorder.output(text.as_bytes()),
            Report::Result(outcome) if outcome.case.is_none() => {
                self.recorder.result(Outcome { log: self.recorder.take_log(), ..outcome });
            }
            Report::Result(outcome) => {
                self.requested.take();
                self.recorder.result(outcome);
            }
            Report::Suspended(test) => {
                match self.requested.take().filter(|_| self.sleepers.borrow().len() < MOST_SLEEPERS) {
                    Some(mut armed) => {
                        armed.wake.test = test;
                        armed.wake.conceal(&self.recorder.mask);
                        self.sleepers.borrow_mut().push(armed);
                    }
                    None => {
                        let message = "its wake-up could not be set; a unit can have at most 256";
                        self.recorder.result(Outcome::new(Some(test), Status::Error).because(message));
                    }
                }
            }
        }
    }
}

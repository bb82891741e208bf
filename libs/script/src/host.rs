//! The native side of the test runtime's host interface.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeSet, HashMap};
use std::path::{Component, Path, PathBuf};
use std::rc::Rc;
use std::time::{Duration, Instant};

use relaylab_protocol::{CappedLog, Measurement, Outcome, Status, limits};
use rquickjs::{Ctx, Exception, FromJs, Function, Object, Value};

use crate::measurements::Measurements;
use crate::{Observer, Report, ScriptUnit};

/// Each pending timer holds memory outside the script's own cap.
const MOST_TIMERS: usize = 100_000;
/// A broken interval can fail the unit a thousand times a second.
const MOST_UNIT_FAILURES: u32 = 20;

pub(crate) struct Host {
    pub observer: Rc<dyn Observer>,
    names: RefCell<Vec<String>>,
    current: RefCell<Option<RunningTest>>,
    timers: RefCell<Timers>,
    unit_failures: Cell<u32>,
    /// When the running test's own time-out ends, and how long it is.
    pub test_deadline: Cell<Option<(Instant, Duration)>>,
    pub is_asking: Cell<bool>,
    pub done: Cell<bool>,
}

struct RunningTest {
    name: String,
    began: Instant,
    log: CappedLog,
    measurements: Measurements,
}

#[derive(Default)]
struct Timers {
    order: BTreeSet<(Instant, u32)>,
    due: HashMap<u32, Instant>,
}

/// A JavaScript string, with any lone surrogate replaced.
pub(crate) struct Text(pub String);

impl<'js> FromJs<'js> for Text {
    fn from_js(ctx: &Ctx<'js>, value: Value<'js>) -> rquickjs::Result<Self> {
        match String::from_js(ctx, value.clone()) {
            Err(rquickjs::Error::Utf8(_)) => {
                ctx.eval::<Function, _>("(text) => text.toWellFormed()")?.call((value,)).map(Self)
            }
            converted => converted.map(Self),
        }
    }
}

impl Host {
    pub fn new(observer: Rc<dyn Observer>) -> Rc<Self> {
        Rc::new(Self {
            observer,
            names: RefCell::default(),
            current: RefCell::default(),
            timers: RefCell::default(),
            unit_failures: Cell::new(0),
            test_deadline: Cell::new(None),
            is_asking: Cell::new(false),
            done: Cell::new(false),
        })
    }

    /// The object that `Relaylab.install` takes.
    pub fn bind<'js>(self: &Rc<Self>, ctx: &Ctx<'js>, unit: &ScriptUnit<'_>) -> rquickjs::Result<Object<'js>> {
        let object = Object::from_js(ctx, ctx.json_parse(unit.host_data.to_string())?)?;
        macro_rules! method {
            ($name:literal, $host:ident, $function:expr) => {{
                let $host = self.clone();
                object.set($name, Function::new(ctx.clone(), $function)?)?;
            }};
        }
        method!("ask", host, move |text: Text, page: Text| host.ask(text.0, page.0));
        method!("can", host, move |operation: String| host.observer.can(&operation));
        method!("call", host, move |id: u32, operation: String, json: Text| host
            .observer
            .call(id, &operation, &json.0));
        method!("plan", host, move |names: Vec<Text>| host.plan(names));
        method!("begin", host, move |index: usize, timeout_ms: f64| host.begin(index, timeout_ms));
        method!("end", host, move |status: String, message: Text| {
            match status.parse() {
                Ok(status) => host.end(status, message.0),
                Err(_) => host.suspend(),
            }
        });
        method!("failUnit", host, move |message: Text| host.conclude_unit(Status::Failed, message.0));
        method!("cannotJudge", host, move |message: Text| host.conclude_unit(Status::Error, message.0));
        method!("log", host, move |text: Text| host.log(text.0));
        method!("measure", host, move |ctx: Ctx<'js>, name: Text, value: f64, unit: Text, more: String| {
            host.measure(name.0, value, unit.0, &more).map_err(|message| Exception::throw_range(&ctx, message))
        });
        method!("setTimer", host, move |ctx: Ctx<'js>, id: u32, ms: f64| {
            host.set_timer(id, ms).map_err(|message| Exception::throw_range(&ctx, message))
        });
        method!("clearTimer", host, move |id: u32| host.clear_timer(id));
        method!("done", host, move || host.done.set(true));
        let (performance, began) = (Object::new(ctx.clone())?, Instant::now());
        performance.set("now", Function::new(ctx.clone(), move || began.elapsed().as_secs_f64() * 1000.0)?)?;
        ctx.globals().set("performance", performance)?;
        let (root, limit) = (unit.root.to_owned(), unit.memory_bytes as u64);
        let read_text = move |ctx: Ctx<'js>, path: String| {
            read_text(&root, &path, limit).map_err(|message| Exception::throw_message(&ctx, &message))
        };
        object.set("readText", Function::new(ctx.clone(), read_text)?)?;
        Ok(object)
    }

    fn plan(&self, names: Vec<Text>) -> Vec<usize> {
        let names: Vec<_> = names.into_iter().map(|name| name.0).collect();
        let chosen: Vec<_> = (0..names.len()).filter(|&index| self.observer.is_chosen(&names[index])).collect();
        self.observer.report(Report::Plan(chosen.iter().map(|&index| names[index].clone()).collect()));
        self.names.replace(names);
        chosen
    }

    fn begin(&self, index: usize, timeout_ms: f64) {
        let began = Instant::now();
        let timeout = Some(duration(timeout_ms)).filter(|timeout| !timeout.is_zero());
        self.test_deadline.set(timeout.map(|timeout| (began + timeout, timeout)));
        let name = self.names.borrow_mut().get_mut(index).map(std::mem::take).unwrap_or_default();
        let log = CappedLog::new(limits::TEST_LOG_BYTES);
        self.current.replace(Some(RunningTest { name, began, log, measurements: Measurements::default() }));
    }

    fn end(&self, status: Status, message: String) {
        self.test_deadline.set(None);
        self.is_asking.set(false);
        let Some(mut test) = self.current.take() else { return };
        self.observer.report(Report::Result(Outcome {
            message: Some(message).filter(|message| !message.is_empty()),
            duration_ms: Some(test.began.elapsed().as_secs_f64() * 1000.0),
            log: test.log.take(),
            measurements: test.measurements.all,
            ..Outcome::new(Some(test.name), status)
        }));
    }

    fn suspend(&self) {
        self.test_deadline.set(None);
        self.current.take().into_iter().for_each(|test| self.observer.report(Report::Suspended(test.name)));
    }

    /// Ends the running test, or the unit if no test runs, without the script's help.
    pub fn abort(&self, status: Status, message: String) {
        if self.current.borrow().is_some() { self.end(status, message) } else { self.conclude_unit(status, message) }
    }

    pub fn conclude_unit(&self, status: Status, message: String) {
        if self.unit_failures.replace(self.unit_failures.get().saturating_add(1)) < MOST_UNIT_FAILURES {
            self.observer.report(Report::Result(Outcome::of_unit(status, message)));
        }
    }

    fn ask(&self, text: String, page: String) -> bool {
        let [text, page] = [text, page].map(|text| Some(text).filter(|text| !text.is_empty()));
        let current = self.current.borrow();
        self.is_asking.set(current.as_ref().is_some_and(|test| self.observer.ask(&test.name, text, page)));
        self.is_asking.get()
    }

    fn log(&self, mut text: String) {
        self.observer.conceal(&mut text);
        if let Some(test) = &mut *self.current.borrow_mut() {
            test.log.push(text.as_bytes());
        }
        self.observer.report(Report::Log(text));
    }

    fn measure(&self, name: String, value: f64, unit: String, more: &str) -> Result<(), &'static str> {
        let mut current = self.current.borrow_mut();
        let test = current.as_mut().ok_or("no test is running")?;
        let [name, unit] = [name, unit].map(|text| limits::clip(text, limits::NAME_BYTES));
        let more = serde_json::from_str(more).map_err(|_| "a sample is not a finite number")?;
        test.measurements.add(Measurement { name, value, unit, ..more })
    }

    fn set_timer(&self, id: u32, ms: f64) -> Result<(), &'static str> {
        self.clear_timer(id);
        let mut timers = self.timers.borrow_mut();
        if timers.due.len() == MOST_TIMERS {
            return Err("a unit can have at most 100000 pending timers");
        }
        let due = Instant::now() + duration(ms);
        timers.order.insert((due, id));
        timers.due.insert(id, due);
        Ok(())
    }

    pub fn clear_timer(&self, id: u32) {
        let mut timers = self.timers.borrow_mut();
        if let Some(due) = timers.due.remove(&id) {
            timers.order.remove(&(due, id));
        }
    }

    pub fn next_timer(&self) -> Option<(Instant, u32)> {
        self.timers.borrow().order.first().copied()
    }
}

fn duration(ms: f64) -> Duration {
    Duration::try_from_secs_f64(ms.min(i32::MAX.into()) / 1000.0).unwrap_or_default()
}

pub(crate) fn read_text(root: &Path, path: &str, limit: u64) -> Result<String, String> {
    if !Path::new(path).components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir)) {
        return Err(format!("cannot read {path}: the path must be relative to the pack and stay inside it"));
    }
    let file: PathBuf = root.join(path);
    if file.metadata().is_ok_and(|metadata| metadata.len() > limit) {
        return Err(format!("cannot read {path}: it is larger than the unit's memory_mb"));
    }
    std::fs::read_to_string(file).map_err(|error| format!("cannot read {path}: {error}"))
}

//! The event loop of one unit, and what happens when time or memory runs out.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use relaylab_protocol::{Millis, Status};
use rquickjs::context::EvalOptions;
use rquickjs::function::IntoArgs;
use rquickjs::{Context, Ctx, Function, Object, Persistent, Runtime, Value};

use crate::host::{Host, read_text};
use crate::{Inbound, Observer, Purpose, ScriptUnit, THREAD_STACK_BYTES};

/// How long a cancellation may go unnoticed while the script waits for a timer.
const LONGEST_SLEEP: Duration = Duration::from_millis(50);
/// Lets the runtime describe a failure when the script has used up its own allowance.
const SPARE_BYTES: usize = 1 << 20;
const PARTNER_TURN: Duration = Duration::from_secs(10);

/// Rejected promises that have no handler yet, each with its order and reason.
type Rejections = Rc<RefCell<HashMap<Persistent<Value<'static>>, (usize, Persistent<Value<'static>>)>>>;

/// Runs a unit to its end. Everything that goes wrong is reported as a result.
pub fn run(unit: &ScriptUnit<'_>, observer: Rc<dyn Observer>) {
    let host = Host::new(observer);
    let watch = Rc::new(Watch {
        host: host.clone(),
        deadline: Instant::now() + unit.timeout,
        cancelled: unit.cancelled.clone(),
    });
    if let Err(error) = run_in_new_runtime(unit, &watch) {
        host.abort(Status::Error, format!("cannot start the script engine: {error}"));
    }
}

fn run_in_new_runtime(unit: &ScriptUnit<'_>, watch: &Rc<Watch>) -> rquickjs::Result<()> {
    let runtime = Runtime::new()?;
    runtime.set_max_stack_size(THREAD_STACK_BYTES / 2);
    runtime.set_memory_limit(unit.memory_bytes + SPARE_BYTES);
    let rejections = Rejections::default();
    let tracked = rejections.clone();
    runtime.set_host_promise_rejection_tracker(Some(Box::new(move |ctx, promise, reason, handled| {
        let mut tracked = tracked.borrow_mut();
        let (promise, order) = (Persistent::save(&ctx, promise), tracked.len());
        match handled {
            true => tracked.remove(&promise),
            false => tracked.insert(promise, (order, Persistent::save(&ctx, reason))),
        };
    })));
    let context = Context::full(&runtime)?;
    let suite = context.with(|ctx| {
        let install: Function = crate::bytecode::load_runtime(&ctx)?.get("install")?;
        let suite: Object = install.call((ctx.globals(), watch.host.bind(&ctx, unit)?))?;
        Ok::<_, rquickjs::Error>(Persistent::save(&ctx, suite))
    })?;
    let interrupting = watch.clone();
    runtime.set_interrupt_handler(Some(Box::new(move || interrupting.stop().is_some())));
    let outcome = context.with(|ctx| {
        let suite = suite.restore(&ctx)?;
        Engine { ctx, suite, unit, watch, rejections: &rejections }.run();
        Ok(())
    });
    // QuickJS aborts the process if a value outlives its runtime.
    runtime.set_host_promise_rejection_tracker(None);
    rejections.borrow_mut().clear();
    outcome
}

pub(crate) fn evaluate<'js, T: rquickjs::FromJs<'js>>(ctx: &Ctx<'js>, name: &str, source: &str) -> rquickjs::Result<T> {
    let mut options = EvalOptions::default();
    options.strict = false;
    options.filename = Some(name.into());
    ctx.eval_with_options(source, options)
}

/// Knows when a script must be stopped.
struct Watch {
    host: Rc<Host>,
    deadline: Instant,
    cancelled: Arc<AtomicBool>,
}

enum Stop {
    Cancelled,
    UnitTimeout,
    TestTimeout(Duration),
}

impl Watch {
    fn stop(&self) -> Option<Stop> {
        let now = Instant::now();
        if self.cancelled.load(Ordering::Relaxed) {
            Some(Stop::Cancelled)
        } else if now >= self.deadline {
            Some(Stop::UnitTimeout)
        } else {
            self.host.test_deadline.get().filter(|(due, _)| now >= *due).map(|(_, limit)| Stop::TestTimeout(limit))
        }
    }
}

struct Engine<'a, 'js> {
    ctx: Ctx<'js>,
    suite: Object<'js>,
    unit: &'a ScriptUnit<'a>,
    watch: &'a Watch,
    rejections: &'a Rejections,
}

/// The runtime itself threw or was interrupted; holds what it threw.
struct Escaped<'js>(Value<'js>);

impl<'js> Engine<'_, 'js> {
    fn run(&self) {
        let host = &self.watch.host;
        // A partner whose script threw still answers, and the first test that uses it fails.
        let mut turn = match (self.load(), &self.unit.purpose) {
            (_, Purpose::Partner) => Ok(()),
            (false, _) => return,
            (_, Purpose::Tests) => self.call("run", ()),
            (_, Purpose::Wake { test, handler, event }) => self.call("wake", (test, handler, event.to_string())),
        };
        loop {
            let settled = turn.and_then(|()| self.settle_promises());
            turn = match (self.watch.stop(), settled) {
                (_, Ok(())) if host.done.get() && host.next_timer().is_none() => return,
                (Some(Stop::TestTimeout(limit)), _) => {
                    host.test_deadline.set(None);
                    self.call("interrupt", (format!("timed out after {}", Millis(limit.as_millis() as u64)),))
                }
                (Some(stop), _) => return self.abort(&stop),
                (None, Err(Escaped(thrown))) => return host.abort(Status::Failed, self.describe_escape(&thrown)),
                (None, Ok(())) => self.wait(),
            };
        }
    }

    fn load(&self) -> bool {
        let host = &self.watch.host;
        self.limit_partners_turn();
        for file in self.unit.files {
            let evaluated = match read_text(self.unit.root, file, self.unit.memory_bytes as u64) {
                Ok(source) => evaluate::<()>(&self.ctx, file, &source),
                Err(message) => {
                    host.conclude_unit(Status::Error, message);
                    return false;
                }
            };
            if evaluated.is_err() {
                let thrown = self.ctx.catch();
                if let Some(stop) = self.watch.stop() {
                    self.abort(&stop);
                } else if self.call("uncaught", (format!("while loading {file}: "), thrown.clone())).is_err() {
                    host.abort(Status::Failed, self.describe_escape(&thrown));
                }
                return false;
            }
        }
        true
    }

    fn call(&self, method: &str, arguments: impl IntoArgs<'js>) -> Result<(), Escaped<'js>> {
        let called = self.suite.get::<_, Function>(method).and_then(|function| function.call(arguments));
        called.map_err(|_| Escaped(self.ctx.catch()))
    }

    fn settle_promises(&self) -> Result<(), Escaped<'js>> {
        self.ctx.drain_jobs().map_err(|error| Escaped(error.into_value(&self.ctx).unwrap_or(self.ctx.catch())))?;
        let mut unhandled: Vec<_> = self.rejections.take().into_values().collect();
        unhandled.sort_by_key(|(order, _)| *order);
        // An interrupted async function leaves a rejection behind, which the time-out already explains.
        if self.watch.stop().is_none() {
            for reason in unhandled.into_iter().filter_map(|(_, reason)| reason.restore(&self.ctx).ok()) {
                self.call("uncaught", ("unhandled rejection: ", reason))?;
            }
        }
        Ok(())
    }

    /// A partner has no time-out as a whole, so each stretch of its script has one.
    fn limit_partners_turn(&self) {
        if self.unit.purpose == Purpose::Partner {
            self.watch.host.test_deadline.set(Some((Instant::now() + PARTNER_TURN, PARTNER_TURN)));
        }
    }

    fn wait(&self) -> Result<(), Escaped<'js>> {
        let host = &self.watch.host;
        self.limit_partners_turn();
        // Every call has a timer. Only a tester's answer and a partner's mail are waited for without one.
        let is_open_ended = host.is_asking.get() || self.unit.purpose == Purpose::Partner;
        let Some((due, id)) = host.next_timer().or(is_open_ended.then_some((self.watch.deadline, 0))) else {
            let message = "it never ended: it waits for a promise or done(), and nothing is pending";
            return self.call("interrupt", (message,));
        };
        let wake = host.test_deadline.get().map_or(due, |(deadline, _)| deadline.min(due)).min(self.watch.deadline);
        // A timer that is due goes first, so that a flood of mail cannot hold a time-out back.
        let sleep = wake.saturating_duration_since(Instant::now()).min(LONGEST_SLEEP);
        match (!sleep.is_zero()).then(|| host.observer.wait(sleep)).flatten() {
            Some(Inbound::Answer(answer)) => {
                host.is_asking.set(false);
                self.call("answer", (answer.verdict.as_str(), answer.message))
            }
            Some(Inbound::Mail(mail)) => self.call("mail", (mail.from, mail.topic, mail.body.to_string())),
            Some(Inbound::Reply { id, reply }) => self.call("reply", (id, reply.to_string())),
            None if Instant::now() < due || self.watch.stop().is_some() => Ok(()),
            None => {
                host.clear_timer(id);
                self.call("fire", (id,))
            }
        }
    }

    fn abort(&self, stop: &Stop) {
        let host = &self.watch.host;
        let timeout = Millis(self.unit.timeout.as_millis() as u64);
        match stop {
            Stop::Cancelled => host.abort(Status::NotRun, "cancelled".into()),
            _ if host.is_asking.get() => {
                host.abort(Status::NotRun, format!("nobody answered: timed out after {timeout}"))
            }
            _ if host.next_timer().is_some() => {
                let has_partners = self.unit.host_data["roles"].get(0).is_some();
                let place = if has_partners { " here or on a partner" } else { "" };
                host.abort(Status::Failed, format!("timed out after {timeout}, with a timer still pending{place}"));
            }
            _ => host.abort(Status::Failed, format!("timed out after {timeout}")),
        }
    }

    /// QuickJS throws `null` when it has no memory left for an error object.
    fn describe_escape(&self, thrown: &Value<'js>) -> String {
        match thrown.as_exception().and_then(rquickjs::Exception::message) {
            Some(message) if message != "out of memory" => format!("uncaught exception: {message}"),
            _ => format!("out of memory: the unit's memory_mb is {}", self.unit.memory_bytes >> 20),
        }
    }
}

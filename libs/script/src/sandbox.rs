//! Pack code on the relay: JSON in and JSON out, under time and memory caps, with no way to reach anything else.

use std::cell::{Cell, RefCell};
use std::hash::{BuildHasher, RandomState};
use std::rc::Rc;
use std::time::{Duration, Instant};

use rquickjs::{Context, Ctx, Function, Object, Runtime};
use serde_json::Value;

use crate::THREAD_STACK_BYTES;
use crate::engine::evaluate;
use crate::host::Text;

const HANDLER: &str = "relaylabHandler";
/// With these two, what is kept outside the script's memory cap stays small.
const MOST_REJECTIONS: usize = 10_000;
const REASON_BYTES: usize = 1024;

/// After any of these the script's state is unknown, and it should be dropped.
#[derive(Debug, thiserror::Error)]
pub enum SandboxError {
    #[error("ran for more than {0:?} at a time")]
    Time(Duration),
    #[error("used more than {0} MiB of memory")]
    Memory(usize),
    #[error("threw: {0}")]
    Threw(String),
}

pub struct Sandbox {
    context: Context,
    /// Rejected promises that have no handler yet: each one's identity, and its reason.
    rejections: Rc<RefCell<Vec<(u64, String)>>>,
    deadline: Rc<Cell<Instant>>,
    time: Duration,
    memory_bytes: usize,
}

impl Sandbox {
    /// `time` is for loading, and again for each event.
    pub fn load(name: &str, source: &str, time: Duration, memory_bytes: usize) -> Result<Self, SandboxError> {
        let runtime = Runtime::new().map_err(|_| SandboxError::Memory(0))?;
        runtime.set_max_stack_size(THREAD_STACK_BYTES / 2);
        runtime.set_memory_limit(memory_bytes);
        let deadline = Rc::new(Cell::new(Instant::now()));
        let watched = deadline.clone();
        runtime.set_interrupt_handler(Some(Box::new(move || Instant::now() > watched.get())));
        let rejections = Rc::<RefCell<Vec<_>>>::default();
        let (tracked, identities) = (rejections.clone(), RandomState::new());
        runtime.set_host_promise_rejection_tracker(Some(Box::new(move |ctx, promise, reason, handled| {
            let identity = identities.hash_one(&promise);
            if handled {
                // An earlier promise of this identity has been freed, and so stays unhandled.
                let mut tracked = tracked.borrow_mut();
                if let Some(index) = tracked.iter().rposition(|(other, _)| *other == identity) {
                    tracked.remove(index);
                }
            } else if tracked.borrow().len() < MOST_REJECTIONS {
                let reason = describe(&ctx, reason);
                tracked.borrow_mut().push((identity, reason));
            }
        })));
        let sandbox = Self {
            rejections,
            context: Context::full(&runtime).map_err(|_| SandboxError::Memory(0))?,
            deadline,
            time,
            memory_bytes,
        };
        sandbox.guarded(|ctx| {
            let runtime = [relaylab_web::TEST_RUNTIME, include_str!("../js/server.js")].concat();
            ctx.globals().set(HANDLER, evaluate::<Function>(ctx, "relaylab-runtime.js", &runtime)?)?;
            evaluate::<()>(ctx, name, source)
        })?;
        Ok(sandbox)
    }

    pub fn handle(&self, event: &Value) -> Result<Value, SandboxError> {
        let Text(json) = self.guarded(|ctx| {
            let json = ctx.globals().get::<_, Function>(HANDLER)?.call((event.to_string(),))?;
            let is_drained = ctx.drain_jobs().is_ok() && Instant::now() <= self.deadline.get();
            if is_drained { Ok(json) } else { Err(rquickjs::Error::Exception) }
        })?;
        let mut outcome: serde_json::Map<_, _> =
            serde_json::from_str(&json).map_err(|error| SandboxError::Threw(error.to_string()))?;
        if let Some((_, reason)) = self.rejections.take().first() {
            outcome.entry("error").or_insert(format!("unhandled rejection: {reason}").into());
        }
        Ok(outcome.into())
    }

    fn guarded<T>(&self, work: impl FnOnce(&Ctx<'_>) -> rquickjs::Result<T>) -> Result<T, SandboxError> {
        self.deadline.set(Instant::now() + self.time);
        self.context.with(|ctx| {
            work(&ctx).map_err(|_| match ctx.catch().into_exception() {
                _ if Instant::now() > self.deadline.get() => SandboxError::Time(self.time),
                Some(thrown) if thrown.message().is_some_and(|message| message != "out of memory") => {
                    SandboxError::Threw(format!(
                        "{}\n{}",
                        thrown.message().unwrap_or_default(),
                        thrown.stack().unwrap_or_default()
                    ))
                }
                _ => SandboxError::Memory(self.memory_bytes >> 20),
            })
        })
    }
}

fn describe<'js>(ctx: &Ctx<'js>, reason: rquickjs::Value<'js>) -> String {
    let describe = || ctx.globals().get::<_, Object>("Relaylab")?.get::<_, Function>("describeError")?.call((reason,));
    match describe() {
        Ok(Text(text)) => relaylab_protocol::limits::clip(text, REASON_BYTES),
        Err(_) => (ctx.catch(), "its reason cannot be shown".into()).1,
    }
}

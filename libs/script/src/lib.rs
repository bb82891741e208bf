//! Runs script units in QuickJS: a fresh runtime for each, under time and memory caps.

mod bytecode;
mod engine;
mod host;
mod measurements;
mod sandbox;
mod syntax;

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use relaylab_protocol::{Answer, Mail, Outcome};

pub use engine::run;
pub use sandbox::{Sandbox, SandboxError};
pub use syntax::{SyntaxChecker, SyntaxError};

/// The stack that a thread needs to call [`run`] or to check syntax.
pub const THREAD_STACK_BYTES: usize = 8 << 20;

pub struct ScriptUnit<'a> {
    /// The folder that `files` and `t.readText` are relative to.
    pub root: &'a Path,
    /// Evaluated in order, in one global scope.
    pub files: &'a [String],
    /// The data of the runtime's host interface: `properties`, `facts`, `servers` and so on.
    pub host_data: serde_json::Value,
    pub purpose: Purpose,
    pub timeout: Duration,
    pub memory_bytes: usize,
    pub cancelled: Arc<AtomicBool>,
}

/// What to do once the files are evaluated.
#[derive(Clone, Debug, PartialEq)]
pub enum Purpose {
    Tests,
    /// Have a handler give the verdict of a test that was suspended.
    Wake {
        test: String,
        handler: String,
        event: serde_json::Value,
    },
    /// Answer another device's calls, until cancelled.
    Partner,
}

/// What a running unit has to say.
#[derive(Debug, PartialEq)]
pub enum Report {
    /// The tests that will run. Those that get no result were cut off by a time-out or cancellation.
    Plan(Vec<String>),
    Log(String),
    Result(Outcome),
    /// This test has no result yet: it waits for the wake-up that it asked for last.
    Suspended(String),
}

/// What comes to a running unit from outside.
#[derive(Debug)]
pub enum Inbound {
    Answer(Answer),
    Mail(Mail),
    /// The outcome of [`Observer::call`], as the runtime's `Reply`.
    Reply {
        id: u32,
        reply: serde_json::Value,
    },
}

/// The agent, as a running unit sees it.
pub trait Observer {
    fn is_chosen(&self, test: &str) -> bool;
    /// Masks secrets in a log before it is capped, as a cut could leave half of one.
    fn conceal(&self, text: &mut String);
    fn report(&self, report: Report);
    /// Puts a question of `test` to a tester. Answers `false` if the run is unattended.
    fn ask(&self, test: &str, text: Option<String>, page: Option<String>) -> bool;
    fn can(&self, operation: &str) -> bool;
    fn call(&self, id: u32, operation: &str, json: &str);
    /// Waits for up to `longest`, and may give up sooner.
    fn wait(&self, longest: Duration) -> Option<Inbound>;
}

//! Runs script units in QuickJS: a fresh runtime for each, under time and memory caps.

mod engine;
mod host;
mod syntax;

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use relaylab_protocol::{Answer, Facts, Outcome, Properties};

pub use engine::run;
pub use syntax::{SyntaxChecker, SyntaxError};

/// The stack that a thread needs to call [`run`] or to check syntax.
pub const THREAD_STACK_BYTES: usize = 8 << 20;

pub struct ScriptUnit<'a> {
    /// The folder that `files` and `t.readText` are relative to.
    pub root: &'a Path,
    /// Evaluated in order, in one global scope.
    pub files: &'a [String],
    pub properties: &'a Properties,
    pub facts: &'a Facts,
    pub timeout: Duration,
    pub memory_bytes: usize,
    pub cancelled: Arc<AtomicBool>,
}

/// What a running unit has to say.
#[derive(Debug, PartialEq)]
pub enum Report {
    /// The tests that will run. Those that get no result were cut off by a time-out or cancellation.
    Plan(Vec<String>),
    Log(String),
    Result(Outcome),
}

/// Receives a unit's reports, and chooses its tests.
pub trait Observer {
    fn is_chosen(&self, test: &str) -> bool;
    /// Masks secrets in a log before it is capped, as a cut could leave half of one.
    fn conceal(&self, text: &mut String);
    fn report(&self, report: Report);
    /// Puts a question of `test` to a tester. Answers `false` if the run is unattended.
    fn ask(&self, test: &str, text: Option<String>, page: Option<String>) -> bool;
    /// The answer to the last question, once it has come.
    fn answer(&self) -> Option<Answer>;
}

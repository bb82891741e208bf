//! What a finished command said, and assertions about it.

use std::process::{Command, Stdio};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

/// A command that hangs fails its test, and does not hold up all the others. Some commands are cold builds.
const LONGEST_COMMAND: Duration = Duration::from_secs(600);

pub struct Output {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
    /// The JSON report, if one was asked for and written.
    pub report: Value,
}

impl Output {
    pub fn of(command: &mut Command) -> Self {
        let child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        let child = child.unwrap_or_else(|error| panic!("cannot start {command:?}: {error}"));
        let (pid, (_running, has_ended)) = (Pid::from_child(&child), channel::<()>());
        std::thread::spawn(move || {
            if has_ended.recv_timeout(LONGEST_COMMAND) == Err(RecvTimeoutError::Timeout) {
                _ = kill_process(pid, Signal::KILL);
            }
        });
        let output = child.wait_with_output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        Self { code: output.status.code(), stdout, stderr, report: Value::Null }
    }

    pub fn with_report(self, json: &str) -> Self {
        Self { report: serde_json::from_str(json).unwrap_or_default(), ..self }
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{self}");
        self
    }

    /// On either stream.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.stdout.contains(text) || self.stderr.contains(text), "{text:?} is not in {self}");
        self
    }

    /// Asserts every result of the report, each as `STATUS TEST`, in any order.
    #[track_caller]
    pub fn has(self, expected: &[&str]) -> Self {
        let line =
            |result: &Value| format!("{} {}", result["status"].as_str().unwrap(), result["test"].as_str().unwrap());
        let (mut found, mut expected): (Vec<_>, _) = (self.results().iter().map(line).collect(), expected.to_vec());
        found.sort();
        expected.sort();
        assert_eq!(found, expected, "{self}");
        self
    }

    #[track_caller]
    pub fn results(&self) -> &[Value] {
        self.report["results"].as_array().unwrap_or_else(|| panic!("no report from {self}"))
    }

    /// The first result of this test.
    #[track_caller]
    pub fn result(&self, test: &str) -> &Value {
        self.results().iter().find(|result| result["test"] == test).unwrap_or_else(|| panic!("no {test:?} in {self}"))
    }

    /// Asserts that the message of this test's result has `text` in it.
    #[track_caller]
    pub fn explains(self, test: &str, text: &str) -> Self {
        let message = &self.result(test)["message"];
        assert!(message.as_str().is_some_and(|message| message.contains(text)), "{test}: {text:?} is not in {message}");
        self
    }

    /// A count from the report's summary.
    pub fn count(&self, status: &str) -> u64 {
        self.report["summary"][status].as_u64().unwrap_or(0)
    }

    pub fn run(&self) -> &str {
        self.report["run"].as_str().unwrap()
    }
}

impl std::fmt::Display for Output {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "exit code {:?}\n--- stdout\n{:.8000}\n--- stderr\n{:.8000}", self.code, self.stdout, self.stderr)
    }
}

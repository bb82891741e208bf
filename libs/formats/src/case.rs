//! What all readers share: building a case, and remembering why a stream cannot be trusted.

use std::fmt;
use std::ops::{Deref, DerefMut};

use relaylab_protocol::{Bytes, CappedLog, Outcome, Status, limits};

use crate::Ending;

/// One case's log.
pub(crate) struct Log(CappedLog);

impl Default for Log {
    fn default() -> Self {
        Self(CappedLog::new(limits::TEST_LOG_BYTES))
    }
}

impl Deref for Log {
    type Target = CappedLog;

    fn deref(&self) -> &CappedLog {
        &self.0
    }
}

impl DerefMut for Log {
    fn deref_mut(&mut self) -> &mut CappedLog {
        &mut self.0
    }
}

pub(crate) fn name(text: impl Into<String>) -> String {
    clipped(text.into(), limits::NAME_BYTES)
}

/// Nothing, if the text is blank.
pub(crate) fn message(text: &str) -> Option<String> {
    Some(text.trim()).filter(|text| !text.is_empty()).map(|text| clipped(text.into(), limits::MESSAGE_BYTES))
}

fn clipped(text: String, limit: usize) -> String {
    let mut text = limits::clip(text, limit);
    text.shrink_to(limit);
    text
}

pub(crate) fn case(text: impl Into<String>, status: Status, log: Bytes) -> Outcome {
    Outcome { log, ..Outcome::new(Some(name(text)), status) }
}

pub(crate) fn never_ended(name: impl Into<String>, log: Bytes) -> Outcome {
    case(name, Status::Failed, log).because(crate::NEVER_ENDED)
}

/// A case that the output counts but does not name.
pub(crate) fn unnamed(number: u64, status: Status) -> Outcome {
    Outcome::new(Some(format!("#{number}")), status)
}

/// How far a stream got, to follow "the output stops".
pub(crate) fn progress(reported: u64, planned: Option<u64>) -> String {
    match planned {
        Some(planned) if planned != reported => format!("after {reported} of {planned} tests"),
        _ => format!("after {reported} tests, before its summary"),
    }
}

/// A duration in milliseconds, from a number of units that are each `unit_ms` long.
pub(crate) fn duration(number: &str, unit_ms: f64) -> Option<f64> {
    number.trim().parse::<f64>().ok().map(|units| units * unit_ms).filter(|ms| ms.is_finite() && *ms >= 0.0)
}

/// Splits off the number with which a text starts.
pub(crate) fn leading_number(text: &str) -> Option<(u64, &str)> {
    let (digits, rest) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
    Some((digits.parse().ok()?, rest))
}

/// The first reason why a stream is incomplete.
#[derive(Default)]
pub(crate) struct Flaw(Option<String>);

impl Flaw {
    pub fn note(&mut self, cause: impl fmt::Display) {
        self.0.get_or_insert_with(|| clipped(cause.to_string(), limits::MESSAGE_BYTES));
    }

    pub fn or(&mut self, otherwise: Ending) -> Ending {
        self.0.take().map_or(otherwise, Ending::Incomplete)
    }
}

/// Counts of cases by status.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Tally {
    pub passed: u64,
    pub failed: u64,
    pub skipped: u64,
}

impl Tally {
    pub fn add(&mut self, status: Status) {
        match status {
            Status::Passed => self.passed += 1,
            Status::Skipped => self.skipped += 1,
            _ => self.failed += 1,
        }
    }

    pub fn total(&self) -> u64 {
        self.passed.saturating_add(self.failed).saturating_add(self.skipped)
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} passed, {} failed and {} skipped", self.passed, self.failed, self.skipped)
    }
}

/// The paragraph of a log that starts at the first line to satisfy `is_start`, as a message.
pub(crate) fn excerpt(log: &Bytes, is_start: impl Fn(&str) -> bool) -> Option<String> {
    const LINES: usize = 8;
    let text = log.text();
    let mut lines = text.lines().map(str::trim_end).skip_while(|line| !is_start(line));
    let first = lines.next()?;
    let is_end = |line: &str| line.is_empty() || line.starts_with("note: ") || line == "stack backtrace:";
    let rest = lines.take_while(|line| !is_end(line) && !is_start(line));
    message(&std::iter::once(first).chain(rest).take(LINES).collect::<Vec<_>>().join("\n"))
}

/// Splits `TEXT (12 ms)`.
pub(crate) fn split_milliseconds(text: &str) -> (&str, Option<f64>) {
    let timed = text.strip_suffix(" ms)").and_then(|text| text.rsplit_once('('));
    let timed = timed.and_then(|(text, number)| Some((text.trim_end(), duration(number, 1.0)?)));
    timed.map_or((text, None), |(text, ms)| (text, Some(ms)))
}

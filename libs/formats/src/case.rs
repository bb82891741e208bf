//! What all readers share: building a case, and remembering why a stream cannot be trusted.

use std::fmt;

use relaylab_protocol::{Bytes, CappedLog, Outcome, Status, limits};

use crate::Ending;

pub(crate) fn new_log() -> CappedLog {
    CappedLog::new(limits::TEST_LOG_BYTES)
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
    case(name, Status::Failed, log).because("it never ended")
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

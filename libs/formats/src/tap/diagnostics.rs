//! What follows a result and belongs to it: comments and a YAML block.

use relaylab_protocol::{Outcome, Status};

use super::level::Depth;
use crate::case::{self, Log};
use crate::lines::Line;

#[derive(Default)]
pub(super) struct Diagnostics {
    pub log: Log,
    /// The result that waits for its diagnostics. `log` is its log.
    held: Option<Outcome>,
    first_comment: Option<String>,
    /// The depth of the line before, if that was a result.
    after_point: Option<Depth>,
    yaml: Option<Depth>,
    /// The YAML message is a block, which starts on the next line.
    awaits_message: bool,
}

impl Diagnostics {
    pub fn is_holding(&self) -> bool {
        self.held.is_some()
    }

    pub fn hold(&mut self, case: Outcome) {
        self.held = Some(case);
    }

    pub fn follow_point(&mut self, depth: Depth) {
        self.after_point = Some(depth);
    }

    pub fn release(&mut self, cases: &mut Vec<Outcome>) {
        if let Some(case) = self.held.take() {
            let comment = self.first_comment.take().filter(|_| case.status != Status::Passed);
            cases.push(Outcome { log: self.log.take(), message: case.message.or(comment), ..case });
        }
    }

    pub fn other(&mut self, line: &Line<'_>, text: &str) {
        if self.held.is_some() && self.first_comment.is_none() {
            self.first_comment = text.strip_prefix('#').and_then(case::message);
        }
        line.append_to(&mut self.log);
    }

    /// Takes the line if it is part of a YAML block, where nothing is TAP.
    pub fn take_yaml(&mut self, line: &Line<'_>, depth: Depth, text: &str, cases: &mut Vec<Outcome>) -> bool {
        let is_within = |outer: Depth| depth.prefixes == outer.prefixes && depth.indent >= outer.indent;
        let Some(block) = self.yaml else {
            let opens =
                self.after_point.take().is_some_and(|point| text == "---" && is_within(point) && depth != point);
            (self.yaml, self.awaits_message) = (opens.then_some(depth), false);
            return opens;
        };
        let is_closing = text == "..." && depth == block;
        if is_closing || !(text.is_empty() || is_within(block)) {
            self.yaml = None;
            self.release(cases);
            return is_closing;
        }
        let Some(case) = &mut self.held else { return true };
        line.append_to(&mut self.log);
        match text.split_once(':').filter(|_| depth == block).map(|(key, value)| (key, value.trim())) {
            Some(("duration_ms", value)) => case.duration_ms = case::duration(value, 1.0),
            Some(("message" | "error", value)) if case.message.is_none() => {
                self.awaits_message = value.starts_with(['|', '>']);
                let unquoted = ['\'', '"'].iter().find_map(|&quote| value.strip_prefix(quote)?.strip_suffix(quote));
                case.message = case::message(unquoted.unwrap_or(value)).filter(|_| !self.awaits_message);
            }
            None if self.awaits_message && case.message.is_none() => case.message = case::message(text),
            _ => {}
        }
        true
    }
}

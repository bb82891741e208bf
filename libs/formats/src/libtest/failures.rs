//! Failed cases wait here, because the harness prints their output only after the last test.

use std::collections::BTreeMap;

use relaylab_protocol::{Bytes, Outcome};

use crate::case::{self, Log};
use crate::lines::Line;

/// Beyond this, failures are reported at once, without the output that comes later.
const HELD_BYTES: usize = 4 << 20;

#[derive(Default)]
pub(super) struct Failures {
    held: BTreeMap<String, Outcome>,
    bytes: usize,
    /// The case whose output is being printed.
    reading: Option<(Outcome, Log)>,
}

impl Failures {
    pub fn hold(&mut self, case: Outcome, cases: &mut Vec<Outcome>) {
        let name = case.case.clone().unwrap_or_default();
        self.bytes += 2 * (size_of::<Outcome>() + name.len()) + case.log.0.capacity();
        let reported = if self.bytes > HELD_BYTES { Some(case) } else { self.held.insert(name, case) };
        cases.extend(reported.map(explained));
    }

    /// Takes a line of what follows the last test.
    pub fn read(&mut self, line: &Line<'_>, cases: &mut Vec<Outcome>) {
        let title = line.text.strip_prefix("---- ").and_then(|text| text.strip_suffix(" stdout ----"));
        if title.is_some() || line.text == "failures:" {
            self.end_reading(cases);
            self.reading = title.and_then(|name| self.held.remove(&case::name(name))).map(|case| {
                let mut log = Log::default();
                log.push(&case.log.0);
                (case, log)
            });
        } else if let Some((_, log)) = &mut self.reading {
            line.append_to(log);
        }
    }

    pub fn release(&mut self, cases: &mut Vec<Outcome>) {
        self.end_reading(cases);
        cases.extend(std::mem::take(self).held.into_values().map(explained));
    }

    fn end_reading(&mut self, cases: &mut Vec<Outcome>) {
        if let Some((case, mut log)) = self.reading.take() {
            let log = Bytes(log.take().0.trim_ascii().into());
            cases.push(explained(Outcome { log, ..case }));
        }
    }
}

pub(super) fn explained(case: Outcome) -> Outcome {
    let starting =
        |starts: &[&str]| case::excerpt(&case.log, |line| starts.iter().any(|start| line.starts_with(start)));
    let message = (case.message.clone())
        .or_else(|| starting(&["note: test did not panic", "note: panic did not"]))
        .or_else(|| case::excerpt(&case.log, |line| line.contains(" panicked at ")))
        .or_else(|| starting(&["Error: "]));
    Outcome { message, ..case }
}

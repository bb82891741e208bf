//! GoogleTest's console output, and that of Android's isolating runner, which has no `RUN` lines.

use relaylab_protocol::{CappedLog, Outcome, Status};

use crate::Ending;
use crate::case::{self, Flaw, Log, Tally, leading_number};
use crate::lines::{Line, LineFormat};

#[derive(Clone, Copy, Default, PartialEq)]
enum Stage {
    #[default]
    Before,
    Running,
    Summary,
}

#[derive(Clone, Copy)]
enum Marker {
    Banner,
    Rule,
    Run,
    End(Status),
    Passed,
}

#[derive(Default)]
pub(crate) struct Gtest {
    stage: Stage,
    planned: Option<u64>,
    tally: Tally,
    running: Option<String>,
    has_run_lines: bool,
    /// A failure whose output follows its result.
    held: Option<Outcome>,
    /// A failed assertion in the set-up or tear-down of a suite or of the whole program.
    stray_failure: Option<String>,
    log: Log,
    flaw: Flaw,
}

impl LineFormat for Gtest {
    fn line(&mut self, line: &Line<'_>, cases: &mut Vec<Outcome>) {
        let Some((before, marker, rest)) = find_marker(line.text) else { return line.append_to(&mut self.log) };
        let name = rest.split(' ').next().unwrap_or_default().trim_end_matches(',');
        let is_test_output = match marker {
            Marker::End(_) => self.running.as_ref().is_some_and(|running| *running != case::name(name)),
            Marker::Rule | Marker::Passed => self.running.is_some(),
            Marker::Banner | Marker::Run => false,
        };
        if is_test_output {
            return line.append_to(&mut self.log);
        }
        self.log.push(before.as_bytes());
        self.release(cases);
        match marker {
            Marker::Banner => self.banner(rest, cases),
            Marker::Rule => self.end_interlude(cases),
            Marker::Run => {
                self.has_run_lines = true;
                self.end_interlude(cases);
                self.resume();
                self.running = Some(case::name(name));
            }
            Marker::End(status) if self.stage == Stage::Summary => self.summary(status, rest, cases),
            Marker::End(status) => self.end_case(name, status, rest, cases),
            Marker::Passed => match leading_number(rest) {
                Some((passed, _)) if passed < self.tally.passed => self.disagree(format_args!("{passed} passed")),
                _ => {}
            },
        }
    }

    fn log(&mut self) -> &mut CappedLog {
        &mut self.log
    }

    fn running(&self) -> Option<&str> {
        self.running.as_deref()
    }

    fn is_over(&self) -> bool {
        self.stage == Stage::Summary
    }

    fn finish(&mut self, cases: &mut Vec<Outcome>) -> Ending {
        self.release(cases);
        self.end_interlude(cases);
        match self.stage {
            Stage::Before => self.flaw.note("the output has no GoogleTest results"),
            Stage::Running => self.flaw.note(format_args!("the output stops {}", self.progress())),
            Stage::Summary => {}
        }
        if let Some(failure) = self.stray_failure.take() {
            self.flaw.note(format_args!("an assertion failed outside any test: {failure}"));
        }
        self.flaw.or(Ending::Complete)
    }
}

impl Gtest {
    fn progress(&self) -> String {
        case::progress(self.tally.total(), self.planned)
    }

    fn disagree(&mut self, claim: std::fmt::Arguments<'_>) {
        self.flaw.note(format_args!("the summary says {claim}, but the output has {}", self.tally));
    }

    fn release(&mut self, cases: &mut Vec<Outcome>) {
        cases.extend(self.held.take().map(|case| explained(case, &mut self.log)));
    }

    /// Closes what came before a line that only stands between tests.
    fn end_interlude(&mut self, cases: &mut Vec<Outcome>) {
        let log = self.log.take();
        if let Some(name) = self.running.take() {
            self.flaw.note(format_args!("the output stops in {name}, {}", self.progress()));
            cases.push(case::never_ended(name, log));
        } else if self.stray_failure.is_none() && self.stage == Stage::Running {
            self.stray_failure = case::excerpt(&log, |line| line.ends_with(": Failure"));
        }
    }

    fn resume(&mut self) {
        if std::mem::replace(&mut self.stage, Stage::Running) != Stage::Running {
            (self.planned, self.tally) = Default::default();
        }
    }

    fn banner(&mut self, text: &str, cases: &mut Vec<Outcome>) {
        if let Some((planned, _)) = text.strip_prefix("Running ").and_then(leading_number) {
            self.end_interlude(cases);
            if self.stage == Stage::Running {
                self.flaw.note(format_args!("the output starts over {}", self.progress()));
            }
            (self.stage, self.planned, self.tally) = (Stage::Running, Some(planned), Tally::default());
        } else if let Some((ran, _)) = leading_number(text).filter(|(_, rest)| rest.contains(" ran.")) {
            self.end_interlude(cases);
            self.resume();
            if ran != self.tally.total() {
                self.disagree(format_args!("that {ran} tests ran"));
            } else if self.planned.is_some_and(|planned| planned != ran) {
                self.flaw.note(format_args!("the output ends {}", self.progress()));
            }
            self.stage = Stage::Summary;
        }
    }

    fn end_case(&mut self, name: &str, status: Status, text: &str, cases: &mut Vec<Outcome>) {
        self.resume();
        self.running = None;
        self.tally.add(status);
        let duration_ms = case::split_milliseconds(text).1;
        let case = Outcome { duration_ms, ..Outcome::new(Some(case::name(name)), status) };
        if status == Status::Failed && !self.has_run_lines {
            self.held = Some(case);
        } else {
            cases.push(explained(case, &mut self.log));
        }
    }

    fn summary(&mut self, status: Status, text: &str, cases: &mut Vec<Outcome>) {
        if status != Status::Failed {
            return;
        }
        if let Some(suite) = text.strip_suffix(": SetUpTestSuite or TearDownTestSuite") {
            let name = case::name(format!("{suite}.SetUpTestSuite or TearDownTestSuite"));
            cases.push(Outcome { message: self.stray_failure.take(), ..Outcome::new(Some(name), status) });
        } else if self.tally.failed < leading_number(text).map_or(1, |(failed, _)| failed.max(1)) {
            self.disagree(format_args!("'FAILED {text}'"));
        }
    }
}

fn explained(case: Outcome, log: &mut CappedLog) -> Outcome {
    let log = log.take();
    let message = match case.status {
        Status::Passed => None,
        Status::Skipped => case::excerpt(&log, |line| line.ends_with(": Skipped")),
        _ => case::excerpt(&log, |line| line.ends_with(": Failure") || line.contains("): error: "))
            .or_else(|| case::excerpt(&log, |line| !line.is_empty())),
    };
    Outcome { message, log, ..case }
}

/// A marker follows on the same line when a test's output lacks its last newline.
fn find_marker(text: &str) -> Option<(&str, Marker, &str)> {
    memchr::memchr_iter(b'[', text.as_bytes()).find_map(|at| {
        let marker = match text.get(at + 1..at + 12)?.strip_suffix(']')?.trim() {
            "==========" => Marker::Banner,
            "----------" => Marker::Rule,
            "RUN" => Marker::Run,
            "OK" => Marker::End(Status::Passed),
            "FAILED" | "TIMEOUT" | "XPASS" | "CRASHED" => Marker::End(Status::Failed),
            "SKIPPED" | "XFAIL" => Marker::End(Status::Skipped),
            "PASSED" => Marker::Passed,
            _ => return None,
        };
        Some((&text[..at], marker, text[at + 12..].trim_start()))
    })
}

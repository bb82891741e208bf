//! Android's `am instrument -w -r`: bundles of `key=value` lines, each closed by a status code.

use relaylab_protocol::{CappedLog, Outcome, Status};

use crate::Ending;
use crate::case::{self, Flaw, Log, Tally};
use crate::lines::{Line, LineFormat};

const STARTED: i32 = 1;
/// `Activity.RESULT_OK`. It says that the runner ended, not that the tests passed.
const RUNNER_FINISHED: &str = "-1";

/// The value that further lines continue.
#[derive(Clone, Copy, Default)]
enum Continued {
    #[default]
    Nothing,
    Stack,
    Stream,
}

#[derive(Default)]
struct Bundle {
    class: Option<String>,
    test: Option<String>,
    stack: Log,
    stream: Log,
}

#[derive(Default)]
pub(crate) struct Instrumentation {
    bundle: Bundle,
    continued: Continued,
    running: Option<String>,
    run: Option<Run>,
    has_ended: bool,
    log: Log,
    flaw: Flaw,
}

#[derive(Default)]
struct Run {
    planned: Option<u64>,
    tally: Tally,
    crash: Option<String>,
    claims_failure: bool,
    claims_no_tests: bool,
}

impl LineFormat for Instrumentation {
    fn line(&mut self, line: &Line<'_>, cases: &mut Vec<Outcome>) {
        let record = line.text.strip_prefix("INSTRUMENTATION_").and_then(|record| record.split_once(':'));
        match record.map(|(kind, value)| (kind, value.trim_start())) {
            Some(("STATUS", pair)) => self.status(pair),
            Some(("STATUS_CODE", code)) => self.status_code(code, cases),
            Some(("RESULT", pair)) => self.result(pair),
            Some(("CODE", code)) => self.end_run(code, cases),
            Some(("FAILED" | "ABORTED", _)) => self.flaw.note(line.text),
            _ => match (self.continued, &mut self.run) {
                (Continued::Stack, _) => line.append_to(&mut self.bundle.stack),
                (Continued::Stream, _) => line.append_to(&mut self.bundle.stream),
                _ if line.text.starts_with("onError:") => self.flaw.note(line.text),
                (_, Some(run)) => {
                    run.claims_failure |= line.text == "FAILURES!!!";
                    run.claims_no_tests |= line.text == "OK (0 tests)";
                }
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

    fn finish(&mut self, cases: &mut Vec<Outcome>) -> Ending {
        self.abandon_case(cases);
        if let Some(run) = self.run.take() {
            self.flaw.note(format_args!("the output stops {}", case::progress(run.tally.total(), run.planned)));
        } else if !self.has_ended {
            self.flaw.note("the output has no instrumentation results; run 'am instrument' with -w -r");
        }
        self.flaw.or(Ending::Complete)
    }
}

impl Instrumentation {
    fn status(&mut self, pair: &str) {
        let run = self.run.get_or_insert_default();
        let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
        self.continued = Continued::Nothing;
        match key {
            "class" => self.bundle.class = Some(case::name(value)),
            "test" => self.bundle.test = Some(case::name(value)),
            "numtests" => run.planned = run.planned.or(value.parse().ok()),
            "Error" => self.flaw.note(value),
            "stack" => {
                self.continued = Continued::Stack;
                self.bundle.stack.push(format!("{value}\n").as_bytes());
            }
            "stream" => {
                self.continued = Continued::Stream;
                self.bundle.stream.push(format!("{value}\n").as_bytes());
            }
            _ => {}
        }
    }

    fn status_code(&mut self, code: &str, cases: &mut Vec<Outcome>) {
        self.continued = Continued::Nothing;
        let Bundle { class, test, mut stack, mut stream } = std::mem::take(&mut self.bundle);
        let Ok(code) = code.parse::<i32>() else { return self.flaw.note(format_args!("'{code}' is no status code")) };
        // Tests and listeners send bundles of their own, with any code.
        let Some(test) = test.filter(|_| code <= STARTED) else { return self.log.push(&stream.take().0) };
        let name = case::name(class.map_or_else(|| test.clone(), |class| format!("{class}#{test}")));
        if code == STARTED || self.running.as_ref() != Some(&name) {
            self.abandon_case(cases);
        }
        let status = match code {
            STARTED => return self.running = Some(name),
            0 => Status::Passed,
            // Ignored, and a failed assumption.
            -3 | -4 => Status::Skipped,
            _ => Status::Failed,
        };
        self.running = None;
        self.run.get_or_insert_default().tally.add(status);
        let stack = stack.take();
        self.log.push(&stack.0);
        let message = stack.text().split("\n\tat ").next().and_then(case::message);
        cases.push(Outcome { message, ..case::case(name, status, self.log.take()) });
    }

    fn result(&mut self, pair: &str) {
        self.continued = Continued::Nothing;
        let run = self.run.get_or_insert_default();
        if let Some(("shortMsg" | "longMsg", cause)) = pair.split_once('=') {
            run.crash = case::message(cause).or(Some("no cause is given".into()));
        }
    }

    fn abandon_case(&mut self, cases: &mut Vec<Outcome>) {
        if let Some(name) = self.running.take() {
            let crash = self.run.as_ref().and_then(|run| run.crash.as_ref());
            let cause = crash.map(|crash| format!(": {crash}")).unwrap_or_default();
            self.flaw.note(format_args!("the output has no result for {name}{cause}"));
            let message = case::message(&format!("{}{cause}", crate::NEVER_ENDED));
            cases.push(Outcome { message, ..case::never_ended(name, self.log.take()) });
        }
    }

    fn end_run(&mut self, code: &str, cases: &mut Vec<Outcome>) {
        self.abandon_case(cases);
        (self.has_ended, self.continued) = (true, Continued::Nothing);
        let Run { planned, tally, crash, claims_failure, claims_no_tests } = self.run.take().unwrap_or_default();
        if let Some(crash) = crash {
            self.flaw.note(format_args!("the instrumentation crashed: {crash}"));
        } else if code != RUNNER_FINISHED {
            self.flaw.note(format_args!("the instrumentation ended with code {code}"));
        } else if planned.is_some_and(|planned| planned != tally.total()) {
            self.flaw.note(format_args!("the output ends {}", case::progress(tally.total(), planned)));
        } else if claims_failure && tally.failed == 0 {
            self.flaw.note("the output says that the run failed, but names no test that did");
        } else if tally.total() == 0 && !claims_no_tests {
            self.flaw.note("the instrumentation ended without reporting a test");
        }
    }
}

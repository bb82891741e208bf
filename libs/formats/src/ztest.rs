//! Zephyr's ztest, in the wording of version 3 and later and in that of earlier versions.

use relaylab_protocol::{Bytes, CappedLog, Outcome, Status};

use crate::Ending;
use crate::case::{self, Flaw, Log, Tally, leading_number};
use crate::lines::{Line, LineFormat};

const WORDS: [(&str, Status); 4] = [
    ("PASS - ", Status::Passed),
    ("FAIL - ", Status::Failed),
    ("SKIP - ", Status::Skipped),
    ("FLAKY - ", Status::Failed),
];

#[derive(Default)]
pub(crate) struct Ztest {
    run: Option<Run>,
    has_ended: bool,
    log: Log,
    flaw: Flaw,
}

/// One boot's tests, up to `PROJECT EXECUTION`.
#[derive(Default)]
struct Run {
    suite: Option<String>,
    /// The test's own name, and its name with the suite's.
    running: Option<(String, String)>,
    tally: Tally,
    /// Without `CONFIG_ZTEST_VERBOSE_OUTPUT`, only the summary names the tests.
    has_live_results: bool,
    claimed_passes: u64,
    claims_failure: bool,
}

impl Run {
    fn full_name(&self, test: &str) -> String {
        case::name(self.suite.as_ref().map_or_else(|| test.into(), |suite| format!("{suite}.{test}")))
    }
}

impl LineFormat for Ztest {
    fn line(&mut self, line: &Line<'_>, cases: &mut Vec<Outcome>) {
        let text = line.text.trim_start();
        let after = |starts: &[&str]| starts.iter().find_map(|start| text.strip_prefix(start));
        if let Some(suite) = after(&["Running TESTSUITE ", "Running test suite "]) {
            if self.run.as_ref().is_some_and(|run| run.suite.is_some() && run.running.is_some()) {
                self.abandon_run("starts over", cases);
            }
            let run = self.run.get_or_insert_default();
            if run.suite.replace(case::name(suite)).is_some_and(|open| open == suite) {
                self.flaw.note(format_args!("the suite {suite} starts over"));
            }
            self.log.take();
        } else if let Some(test) = after(&["START - ", "starting test - ", "tc_start() - "]) {
            self.abandon_case(cases);
            let run = self.run.get_or_insert_default();
            run.running = Some((case::name(test), run.full_name(test)));
        } else if let Some(verdict) =
            after(&["PROJECT EXECUTION "]).filter(|rest| matches!(*rest, "SUCCESSFUL" | "FAILED"))
        {
            self.end_run(verdict == "FAILED", cases);
        } else if text.contains("*** Booting ") && self.run.is_some() {
            self.abandon_run("starts over with a reboot", cases);
        } else if let Some(end) = after(&["TESTSUITE ", "Test suite "]).filter(|rest| is_suite_end(rest)) {
            self.abandon_case(cases);
            let run = self.run.get_or_insert_default();
            run.suite = None;
            run.claims_failure |= !end.ends_with(" succeeded");
        } else if let Some((_, totals)) = after(&["SUITE "]).and_then(|rest| rest.split_once("]: pass = ")) {
            let run = self.run.get_or_insert_default();
            run.claimed_passes =
                run.claimed_passes.saturating_add(leading_number(totals).map_or(0, |(count, _)| count));
            run.claims_failure |= text.starts_with("SUITE FAIL");
        } else if !self.summary_row(text, cases) && !self.result(text, cases) && !text.bytes().all(|byte| byte == b'=')
        {
            line.append_to(&mut self.log);
        }
    }

    fn log(&mut self) -> &mut CappedLog {
        &mut self.log
    }

    fn running(&self) -> Option<&str> {
        self.run.as_ref()?.running.as_ref().map(|(_, name)| &**name)
    }

    fn is_over(&self) -> bool {
        self.has_ended && self.run.is_none()
    }

    fn finish(&mut self, cases: &mut Vec<Outcome>) -> Ending {
        self.abandon_run("stops", cases);
        if !self.has_ended {
            self.flaw.note("the output has no ztest results");
        }
        self.flaw.or(Ending::Complete)
    }
}

impl Ztest {
    /// Takes ` PASS - NAME in 0.1 seconds`, which may follow a test's own unfinished line.
    fn result(&mut self, text: &str, cases: &mut Vec<Outcome>) -> bool {
        let Some((before, rest, status)) = WORDS
            .iter()
            .find_map(|(word, status)| text.rsplit_once(word).map(|(before, rest)| (before, rest, *status)))
        else {
            return false;
        };
        let timed = rest.strip_suffix(" seconds").and_then(|rest| rest.rsplit_once(" in "));
        let (test, duration_ms) = timed.map_or((rest, None), |(test, seconds)| (test, case::duration(seconds, 1000.0)));
        let test = test.trim_end_matches('.');
        let Some(run) = &mut self.run else { return false };
        let name = match run.running.take_if(|(running, _)| running == test) {
            Some((_, name)) => name,
            None if !before.is_empty() || test.contains(' ') => return false,
            // Inside a test, a helper's verdict counts only against it.
            None if run.running.is_some() && status != Status::Failed => return false,
            None => run.full_name(test),
        };
        run.has_live_results = true;
        run.tally.add(status);
        self.log.push(before.trim_end().as_bytes());
        let log = self.log.take();
        let is_cause = |line: &str| {
            ["Assertion failed", "Expectation failed", "Assumption failed", "FATAL ERROR"]
                .iter()
                .any(|cause| line.contains(cause))
        };
        let message = (status != Status::Passed).then(|| case::excerpt(&log, is_cause)).flatten();
        cases.push(Outcome { message, duration_ms, ..case::case(name, status, log) });
        true
    }

    /// Takes ` - PASS - [SUITE.NAME] duration = 0.1 seconds`.
    fn summary_row(&mut self, text: &str, cases: &mut Vec<Outcome>) -> bool {
        let row = text.strip_prefix("- ").and_then(|row| {
            let (rest, status) = WORDS.iter().find_map(|(word, status)| Some((row.strip_prefix(word)?, *status)))?;
            Some((rest.strip_prefix('[')?.rsplit_once(']')?, status))
        });
        let Some(((name, rest), status)) = row else { return false };
        let run = self.run.get_or_insert_default();
        run.claims_failure |= status == Status::Failed;
        if !run.has_live_results {
            run.tally.add(status);
            let seconds = rest.strip_suffix(" seconds").and_then(|rest| rest.rsplit_once("= "));
            let duration_ms = seconds.and_then(|(_, seconds)| case::duration(seconds, 1000.0));
            cases.push(Outcome { duration_ms, ..case::case(name, status, Bytes::default()) });
        }
        true
    }

    fn abandon_case(&mut self, cases: &mut Vec<Outcome>) {
        if let Some((_, name)) = self.run.as_mut().and_then(|run| run.running.take()) {
            self.flaw.note(format_args!("the output has no result for {name}"));
            cases.push(case::never_ended(name, self.log.take()));
        }
    }

    fn abandon_run(&mut self, how: &str, cases: &mut Vec<Outcome>) {
        self.abandon_case(cases);
        if let Some(run) = self.run.take() {
            self.flaw.note(format_args!("the output {how} {}", case::progress(run.tally.total(), None)));
        }
    }

    fn end_run(&mut self, has_failed: bool, cases: &mut Vec<Outcome>) {
        self.abandon_case(cases);
        let Run { tally, claimed_passes, claims_failure, .. } = self.run.take().unwrap_or_default();
        if (has_failed || claims_failure) && tally.failed == 0 {
            self.flaw.note("the output says that the run failed, but names no test that did");
        } else if claimed_passes > tally.passed {
            self.flaw.note(format_args!("the summary says {claimed_passes} passed, but the output has {tally}"));
        }
        self.has_ended = true;
    }
}

fn is_suite_end(text: &str) -> bool {
    text.split_once(' ').is_some_and(|(_, verdict)| matches!(verdict, "succeeded" | "failed" | "failed."))
}

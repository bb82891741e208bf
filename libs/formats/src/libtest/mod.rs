//! Rust's test harness: its pretty, terse and JSON output, from any number of programs in a row.

mod failures;
mod syntax;

use std::collections::BTreeSet;

use relaylab_protocol::{Bytes, CappedLog, Outcome, Status};

use self::failures::Failures;
use self::syntax::{Event, Footer};
use crate::Ending;
use crate::case::{self, Flaw, Log, Tally};
use crate::lines::{Line, LineFormat};

const MOST_AT_ONCE: usize = 1024;

#[derive(Default)]
pub(crate) struct Libtest {
    suite: Option<Suite>,
    has_suites: bool,
    failures: Failures,
    log: Log,
    flaw: Flaw,
}

/// One program's tests, from its header to its footer.
#[derive(Default)]
struct Suite {
    planned: u64,
    tally: Tally,
    /// The last test is over, and captured output is being printed.
    is_in_details: bool,
    /// Runs that have begun within that output. Their footers cannot stand in for this one's.
    quoted_runs: u64,
    /// Its lines name the tests, so a row of dots is a test's output.
    is_named: bool,
    open: Option<Open>,
    /// The tests that JSON events have started.
    started: BTreeSet<String>,
    /// The last row of `-q` output, which has no count after it.
    marks: String,
    last_passed: String,
    /// A test that seemed to pass before a lone `FAILED`: it may have printed the `ok` itself.
    suspect: Option<String>,
}

/// A test whose name and verdict are parted by uncaptured output. The last verdict before the next test is its own.
struct Open {
    name: String,
    verdict: Option<Outcome>,
    is_certain: bool,
}

impl Open {
    fn read(&mut self, line: &str, log: &mut CappedLog) {
        if let Some(verdict) = syntax::verdict(line) {
            (self.verdict, self.is_certain) = (Some(verdict), true);
        } else if !line.is_empty() {
            log.push(line.as_bytes());
            log.push(b"\n");
            let joined =
                syntax::joined_verdict(line).filter(|joined| !self.is_certain || joined.status == Status::Failed);
            self.verdict = joined.or(self.verdict.take());
        }
    }
}

impl LineFormat for Libtest {
    fn line(&mut self, line: &Line<'_>, cases: &mut Vec<Outcome>) {
        let text = line.text;
        if let Some(suite) = self.suite.as_mut().filter(|suite| suite.is_in_details) {
            suite.quoted_runs += u64::from(syntax::header(text).is_some());
            match syntax::footer(text) {
                Some(_) if suite.quoted_runs > 0 => suite.quoted_runs -= 1,
                Some(footer) if footer.tally.total() == suite.planned => return self.end_suite(&footer, cases),
                _ => {}
            }
            self.failures.read(line, cases);
        } else if let Some(footer) = syntax::footer(text) {
            self.end_suite(&footer, cases);
        } else if let Some(planned) = syntax::header(text) {
            self.begin_suite(planned, cases);
        } else if let Some(event) = Event::parse(text) {
            self.event(event, cases);
        } else if self.suite.is_some() {
            self.text(line, cases);
        } else if syntax::start(text).is_some_and(|(_, rest)| syntax::verdict(rest).is_some()) {
            self.flaw.note("the output has a result before any 'running N tests' line");
        }
    }

    fn log(&mut self) -> &mut CappedLog {
        &mut self.log
    }

    fn running(&self) -> Option<&str> {
        let suite = self.suite.as_ref()?;
        suite
            .open
            .as_ref()
            .filter(|open| !open.is_certain)
            .map(|open| &*open.name)
            .or(suite.started.last().map(|name| &**name))
    }

    fn announced(&self, unfinished: &str) -> Option<String> {
        let (name, rest) =
            syntax::start(unfinished).filter(|_| self.suite.as_ref().is_some_and(|suite| !suite.is_in_details))?;
        syntax::verdict(rest).is_none().then(|| case::name(name))
    }

    fn finish(&mut self, cases: &mut Vec<Outcome>) -> Ending {
        self.abandon_suite("stops", cases);
        if !self.has_suites {
            self.flaw.note("the output has no 'running N tests' line");
        }
        self.flaw.or(Ending::Complete)
    }
}

impl Libtest {
    fn text(&mut self, line: &Line<'_>, cases: &mut Vec<Outcome>) {
        let Some(suite) = &mut self.suite else { return };
        let text = line.text;
        let is_last_over = suite.tally.total() + u64::from(suite.open.is_some()) >= suite.planned;
        if let Some((name, rest)) = syntax::start(text) {
            suite.is_named = true;
            self.settle(cases);
            match (syntax::verdict(rest), &mut self.suite) {
                (Some(verdict), _) => self.report(name, verdict, cases),
                (None, Some(suite)) => {
                    let open = Open { name: case::name(name), verdict: None, is_certain: false };
                    suite.open.insert(open).read(rest, &mut self.log);
                }
                (None, None) => {}
            }
        } else if matches!(text, "failures:" | "successes:" | "failures (time limit exceeded):")
            && (is_last_over || !suite.is_named || suite.open.is_none())
        {
            suite.is_in_details = true;
            self.settle(cases);
        } else if let Some(open) = &mut suite.open {
            open.read(text, &mut self.log);
        } else if let Some((marks, is_counted)) = syntax::marks(text).filter(|_| !suite.is_named) {
            suite.marks = marks.into();
            if is_counted {
                self.report_marks(cases);
            }
        } else if let Some(name) = text.strip_suffix(" --- FAILED").filter(|_| !suite.is_named) {
            self.report(name, Outcome::new(None, Status::Failed), cases);
        } else if text == "FAILED" && !suite.last_passed.is_empty() {
            suite.suspect = Some(std::mem::take(&mut suite.last_passed));
        } else if !text.is_empty() {
            line.append_to(&mut self.log);
        }
    }

    fn event(&mut self, event: Event, cases: &mut Vec<Outcome>) {
        let name = case::name(&*event.name);
        let verdict = match (&*event.kind, &*event.event) {
            ("suite", "started") => return self.begin_suite(event.test_count, cases),
            ("suite", verdict @ ("ok" | "failed")) => {
                let passed = event.passed.saturating_add(event.measured);
                let tally = Tally { passed, failed: event.failed, skipped: event.ignored };
                return self.end_suite(&Footer { is_ok: verdict == "ok", tally }, cases);
            }
            ("test", "started") => {
                let suite = self.suite.as_mut().filter(|suite| suite.started.len() < MOST_AT_ONCE);
                return suite.into_iter().for_each(|suite| _ = suite.started.insert(name.clone()));
            }
            ("test", "ok") => Outcome::new(None, Status::Passed),
            ("test", "failed") => Outcome::new(None, Status::Failed),
            ("test", "ignored" | "allowed_failure") => Outcome::new(None, Status::Skipped),
            ("bench", _) => syntax::benchmark(event.median),
            _ => return,
        };
        match &mut self.suite {
            Some(suite) => {
                suite.is_named = true;
                suite.started.remove(&name);
                suite.tally.add(verdict.status);
            }
            None => self.flaw.note("the output has a result outside any suite"),
        }
        self.log.push(event.stdout.as_bytes());
        let (message, duration_ms) = (event.message.as_deref().and_then(case::message), event.duration_ms());
        let case = Outcome { case: Some(name), message, duration_ms, log: self.log.take(), ..verdict };
        cases.push(if case.status == Status::Failed { failures::explained(case) } else { case });
    }

    fn report(&mut self, name: &str, verdict: Outcome, cases: &mut Vec<Outcome>) {
        let Some(suite) = &mut self.suite else { return };
        suite.tally.add(verdict.status);
        suite.last_passed.clear();
        suite.last_passed.push_str(if verdict.status == Status::Passed { name } else { "" });
        let case = Outcome { case: Some(case::name(name)), log: self.log.take(), ..verdict };
        if case.status == Status::Failed { self.failures.hold(case, cases) } else { cases.push(case) }
    }

    /// Terse output does not name these tests, so they are numbered.
    fn report_marks(&mut self, cases: &mut Vec<Outcome>) {
        let Some(suite) = self.suite.as_mut().filter(|suite| !suite.is_named) else { return };
        for mark in std::mem::take(&mut suite.marks).bytes() {
            let status = match mark {
                b'.' => Status::Passed,
                b'i' => Status::Skipped,
                _ => Status::Failed,
            };
            suite.tally.add(status);
            cases.push(case::unnamed(suite.tally.total(), status));
        }
    }

    /// Reports what waited for proof that the harness has moved on.
    fn settle(&mut self, cases: &mut Vec<Outcome>) {
        self.report_marks(cases);
        match self.suite.as_mut().and_then(|suite| suite.open.take()) {
            Some(Open { name, verdict: Some(verdict), .. }) => self.report(&name, verdict, cases),
            Some(Open { name, .. }) => cases.push(case::never_ended(name, self.log.take())),
            None => {}
        }
    }

    fn begin_suite(&mut self, planned: u64, cases: &mut Vec<Outcome>) {
        self.abandon_suite("starts over", cases);
        self.log.take();
        (self.suite, self.has_suites) = (Some(Suite { planned, ..Suite::default() }), true);
    }

    fn close_suite(&mut self, cases: &mut Vec<Outcome>) -> Option<Suite> {
        self.settle(cases);
        self.failures.release(cases);
        let mut suite = self.suite.take()?;
        while let Some(name) = suite.started.pop_last() {
            self.flaw.note(format_args!("the output has no result for {name}"));
            cases.push(case::never_ended(name, self.log.take()));
        }
        Some(suite)
    }

    fn abandon_suite(&mut self, how: &str, cases: &mut Vec<Outcome>) {
        if let Some(open) = self.suite.as_mut().and_then(|suite| suite.open.as_mut()).filter(|open| !open.is_certain) {
            open.verdict = None;
        }
        if let Some(suite) = self.close_suite(cases) {
            self.flaw
                .note(format_args!("the output {how} {}", case::progress(suite.tally.total(), Some(suite.planned))));
        }
    }

    fn end_suite(&mut self, footer: &Footer, cases: &mut Vec<Outcome>) {
        let Some(Suite { planned, tally, suspect, .. }) = self.close_suite(cases) else {
            return self.flaw.note("the output has a summary without a 'running N tests' line");
        };
        if let Some(name) = suspect.filter(|_| footer.tally.failed > tally.failed) {
            cases.push(case::case(name, Status::Failed, Bytes::default()).because("it printed 'ok', and then failed"));
        }
        if footer.tally != tally {
            self.flaw.note(format_args!("the summary says {}, but the output has {tally}", footer.tally));
        } else if planned != tally.total() {
            self.flaw.note(format_args!("the output ends {}", case::progress(tally.total(), Some(planned))));
        } else if !footer.is_ok && tally.failed == 0 {
            self.flaw.note("the summary says FAILED, but no test failed");
        }
    }
}

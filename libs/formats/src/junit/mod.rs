//! JUnit XML as Ant, Surefire, Gradle, pytest, CTest and GoogleTest write it.

mod xml;

use relaylab_protocol::{Outcome, Status};

use self::xml::{Framer, Handler, Tag};
use crate::case::{self, Flaw, Log, Tally};
use crate::{Ending, Reader};

const DEEPEST: usize = 64;

#[derive(Default)]
pub(crate) struct Junit {
    framer: Framer,
    report: Report,
}

impl Reader for Junit {
    fn feed(&mut self, bytes: &[u8], cases: &mut Vec<Outcome>) {
        self.framer.feed(bytes, &mut self.report);
        cases.append(&mut self.report.ended);
    }

    /// The report is written after its tests, so no other output belongs to one of them.
    fn aside(&mut self, _bytes: &[u8]) {}

    fn running(&self) -> Option<&str> {
        None
    }

    fn finish(&mut self, cases: &mut Vec<Outcome>) -> Ending {
        let report = &mut self.report;
        if let Some(element) = report.open.last() {
            report.flaw.note(format_args!("the XML stops inside <{}>", element.name));
        } else if self.framer.is_inside_markup() {
            report.flaw.note("the XML stops inside a tag");
        } else if !report.has_suites {
            report.flaw.note("there is no <testsuite> element in UTF-8");
        }
        if let Some(case) = report.case.as_mut().filter(|case| case.outcome.status == Status::Passed) {
            case.judge(Status::Failed, Some(crate::NEVER_ENDED.into()));
        }
        report.end_case();
        cases.append(&mut report.ended);
        report.flaw.or(Ending::Complete)
    }
}

#[derive(Default)]
struct Report {
    open: Vec<Element>,
    case: Option<Case>,
    tally: Tally,
    has_suites: bool,
    /// The XML is not well formed, so nothing further can be placed.
    is_broken: bool,
    ended: Vec<Outcome>,
    flaw: Flaw,
}

struct Element {
    name: String,
    suite: Option<Suite>,
}

/// What a suite's attributes claim.
struct Suite {
    name: String,
    tests: u64,
    failures: u64,
    errors: u64,
    skipped: u64,
    tally_before: Tally,
}

struct Case {
    outcome: Outcome,
    /// How many elements are open around it.
    depth: usize,
    log: Log,
    /// The element that decided the status has no `message`, so its text gives one.
    awaits_message: bool,
}

impl Case {
    /// A failure outranks a skip, and the first of a kind gives the message.
    fn judge(&mut self, status: Status, message: Option<String>) {
        if self.outcome.status != Status::Failed && self.outcome.status != status {
            (self.outcome.status, self.outcome.message) = (status, None);
        }
        if self.outcome.status == status && self.outcome.message.is_none() {
            self.awaits_message = message.is_none();
            self.outcome.message = message;
        }
    }

    fn child(&mut self, tag: &Tag<'_>) {
        let message = || tag.attribute("message").as_deref().and_then(case::message);
        match tag.name() {
            "failure" | "error" | "rerunFailure" | "rerunError" => self.judge(Status::Failed, message()),
            "skipped" => self.judge(Status::Skipped, message()),
            "flakyFailure" | "flakyError" => self.outcome.flaky = true,
            _ => {}
        }
    }
}

impl Handler for Report {
    fn is_inside_root(&self) -> bool {
        !self.open.is_empty()
    }

    fn start(&mut self, tag: &Tag<'_>) {
        if self.is_broken {
            return;
        }
        let mut suite = None;
        match (tag.name(), &mut self.case) {
            _ if self.open.len() == DEEPEST => return self.give_up(format_args!("is nested more than {DEEPEST} deep")),
            (name @ ("testcase" | "testsuite" | "testsuites"), Some(_)) => {
                return self.give_up(format_args!("has a <{name}> inside a <testcase>"));
            }
            (_, Some(case)) => case.child(tag),
            ("testsuite" | "testsuites", None) => {
                let count = |key| tag.attribute(key).and_then(|count| count.trim().parse().ok()).unwrap_or(0);
                let name = case::name(tag.attribute("name").unwrap_or_default());
                let (tests, failures, errors) = (count("tests"), count("failures"), count("errors"));
                suite =
                    Some(Suite { name, tests, failures, errors, skipped: count("skipped"), tally_before: self.tally });
                self.has_suites = true;
            }
            // A failure directly in a suite is one of its set-up or tear-down.
            ("testcase" | "failure" | "error", None) => self.begin_case(tag),
            _ => {}
        }
        self.open.push(Element { name: case::name(tag.name()), suite });
    }

    fn end(&mut self, name: &str) {
        if self.is_broken {
            return;
        }
        let Some(element) = self.open.pop_if(|element| element.name == name) else {
            return self.give_up(format_args!("has a </{name}> that closes nothing"));
        };
        match &mut self.case {
            Some(case) if case.depth == self.open.len() => self.end_case(),
            Some(case) => case.awaits_message = false,
            None => element.suite.into_iter().for_each(|suite| self.check(&suite)),
        }
    }

    fn text(&mut self, text: &[u8]) {
        let Some(case) = self.case.as_mut().filter(|_| !self.is_broken) else { return };
        if std::mem::take(&mut case.awaits_message) {
            case.outcome.message = String::from_utf8_lossy(text).lines().find_map(case::message);
        }
        case.log.push(text);
        if !text.ends_with(b"\n") {
            case.log.push(b"\n");
        }
    }
}

impl Report {
    fn give_up(&mut self, cause: std::fmt::Arguments<'_>) {
        self.is_broken = true;
        self.flaw.note(format_args!("the XML {cause}"));
    }

    fn begin_case(&mut self, tag: &Tag<'_>) {
        let suite = || self.open.iter().rev().find_map(|element| Some(element.suite.as_ref()?.name.clone()));
        let class = tag.attribute("classname").filter(|class| !class.is_empty()).or_else(suite).unwrap_or_default();
        let name = tag.attribute("name").unwrap_or_default();
        let name = match (class.trim(), name.trim()) {
            ("", "") => format!("#{}", self.tally.total() + 1),
            (name, "") | ("", name) => name.into(),
            (class, name) if name.strip_prefix(class).is_some_and(|rest| rest.is_empty() || rest.starts_with('.')) => {
                name.into()
            }
            (class, name) => format!("{class}.{name}"),
        };
        // Some writers follow their locale: 1,234.5 or 0,5.
        let seconds = tag.attribute("time").map(|time| time.replace(',', if time.contains('.') { "" } else { "." }));
        let duration_ms = seconds.and_then(|seconds| case::duration(&seconds, 1000.0));
        let outcome = Outcome { duration_ms, ..Outcome::new(Some(case::name(name)), Status::Passed) };
        let case =
            self.case.insert(Case { outcome, depth: self.open.len(), log: Log::default(), awaits_message: false });
        let mut unknown = None;
        for word in ["status", "result"].into_iter().filter_map(|key| tag.attribute(key)) {
            match &*word.to_ascii_lowercase().replace([' ', '_', '-'], "") {
                "" | "run" | "completed" | "pass" | "passed" | "ok" | "success" | "successful" | "succeeded" => {}
                "fail" | "failed" | "failure" | "error" | "errored" | "timeout" => case.judge(Status::Failed, None),
                "notrun" | "disabled" | "skip" | "skipped" | "suppressed" | "ignored" | "pending" => {
                    case.judge(Status::Skipped, None)
                }
                _ => unknown = Some(word),
            }
        }
        if let Some(word) = unknown.filter(|_| case.outcome.status == Status::Passed) {
            case.judge(Status::Error, case::message(&format!("its status `{word}` is not known to mean a pass")));
        }
        case.awaits_message = false;
        case.child(tag);
    }

    fn end_case(&mut self) {
        if let Some(Case { outcome, mut log, .. }) = self.case.take() {
            self.tally.add(outcome.status);
            let flaky = outcome.flaky && outcome.status == Status::Passed;
            self.ended.push(Outcome { log: log.take(), flaky, ..outcome });
        }
    }

    /// Writers count reruns and assertions in their own ways, so only a claim of more than is there is a flaw.
    fn check(&mut self, Suite { name, tests, failures, errors, skipped, tally_before }: &Suite) {
        let (found, failed) = (self.tally.total() - tally_before.total(), self.tally.failed - tally_before.failed);
        // pytest counts an error in tear-down as a further test.
        // It also counts subtests, and does not list them.
        let is_pytest = self.open.iter().flat_map(|element| &element.suite).any(|outer| outer.name == "pytest tests");
        if *tests > found + failed.min(*errors) && !is_pytest {
            self.flaw.note(format_args!("the suite '{name}' claims {tests} tests but has {found}"));
        } else if failed == 0 && (*failures > 0 || *errors > 0) {
            self.flaw.note(format_args!("the suite '{name}' claims failures or errors, but none of its tests has one"));
        } else if *skipped > 0 && self.tally.passed - tally_before.passed == found && found > 0 && !is_pytest {
            self.flaw.note(format_args!("the suite '{name}' claims skipped tests, but all of its tests have passed"));
        }
    }
}

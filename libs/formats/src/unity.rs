//! ThrowTheSwitch's Unity, with its plain runner or its fixtures.

use relaylab_protocol::{CappedLog, Outcome, Status};

use crate::Ending;
use crate::case::{self, Flaw, Log, Tally, leading_number};
use crate::lines::{Line, LineFormat};

/// Fixtures without `-v` name only their failures. So many others are taken on the summary's word.
const MOST_UNNAMED: u64 = 20_000;

#[derive(Default)]
pub(crate) struct Unity {
    /// Since the last summary.
    tally: Tally,
    has_summary: bool,
    is_in_fixture_run: bool,
    is_verbose: bool,
    running: Option<String>,
    log: Log,
    flaw: Flaw,
}

impl LineFormat for Unity {
    fn line(&mut self, line: &Line<'_>, cases: &mut Vec<Outcome>) {
        let mut text = line.text.trim_start();
        if let Some(claimed) = summary(text) {
            return self.end_run(claimed, cases);
        } else if text.starts_with("Unity test run ") {
            self.abandon_run("starts over", cases);
            self.is_in_fixture_run = true;
            return;
        } else if let Some((name, _)) = text.strip_prefix("IGNORE_").and_then(fixture_name) {
            self.abandon_case(cases);
            self.is_verbose = true;
            return self.report(name, Status::Skipped, "", cases);
        } else if let Some((name, rest)) = fixture_name(text) {
            self.abandon_case(cases);
            (self.running, self.is_verbose, text) = (Some(name), true, rest);
        }
        if let Some((name, status, rest)) = result(text) {
            let name = fixture_name(name).map_or_else(|| name.to_owned(), |(name, _)| name);
            if status == Status::Failed {
                line.append_to(&mut self.log);
            }
            let name = self.running.take().unwrap_or(name);
            self.report(name, status, rest, cases);
        } else if let Some(name) = self.running.take_if(|_| is_fixture_pass(text)) {
            let (output, time) = text.rsplit_once("PASS").unwrap_or_default();
            self.log.push(output.trim_end().as_bytes());
            self.report(name, Status::Passed, time, cases);
        } else if !text.is_empty() {
            line.append_to(&mut self.log);
        }
    }

    fn log(&mut self) -> &mut CappedLog {
        &mut self.log
    }

    fn running(&self) -> Option<&str> {
        self.running.as_deref()
    }

    fn announced(&self, unfinished: &str) -> Option<String> {
        let is_open = |(_, rest): &(String, &str)| result(rest).is_none() && !is_fixture_pass(rest);
        fixture_name(unfinished).filter(is_open).map(|(name, _)| name)
    }

    fn is_over(&self) -> bool {
        self.has_summary && !self.is_in_fixture_run && self.running.is_none() && self.tally.total() == 0
    }

    fn finish(&mut self, cases: &mut Vec<Outcome>) -> Ending {
        self.abandon_run("stops", cases);
        if !self.has_summary {
            self.flaw.note("the output has no Unity results");
        }
        self.flaw.or(Ending::Complete)
    }
}

impl Unity {
    fn report(&mut self, name: String, status: Status, rest: &str, cases: &mut Vec<Outcome>) {
        self.tally.add(status);
        let (message, duration_ms) = case::split_milliseconds(rest);
        let message = case::message(message.trim_start_matches(':'));
        cases.push(Outcome { message, duration_ms, ..case::case(name, status, self.log.take()) });
    }

    fn abandon_case(&mut self, cases: &mut Vec<Outcome>) {
        if let Some(name) = self.running.take() {
            self.flaw.note(format_args!("the output has no result for {name}"));
            cases.push(case::never_ended(name, self.log.take()));
        }
    }

    fn abandon_run(&mut self, how: &str, cases: &mut Vec<Outcome>) {
        self.abandon_case(cases);
        if self.is_in_fixture_run || self.tally.total() > 0 {
            self.flaw.note(format_args!("the output {how} {}", case::progress(self.tally.total(), None)));
        }
        self.tally = Tally::default();
    }

    fn end_run(&mut self, claimed: Tally, cases: &mut Vec<Outcome>) {
        self.abandon_case(cases);
        let mut tally = std::mem::take(&mut self.tally);
        let is_quiet = self.is_in_fixture_run && !self.is_verbose && tally.passed == 0;
        if is_quiet && claimed.total().saturating_add(cases.len() as u64) > MOST_UNNAMED + tally.total() {
            self.flaw.note("too many tests have no name; run the program with -v");
        } else if is_quiet && claimed.failed == tally.failed {
            for (status, count) in
                [(Status::Passed, claimed.passed), (Status::Skipped, claimed.skipped.saturating_sub(tally.skipped))]
            {
                for _ in 0..count {
                    tally.add(status);
                    cases.push(case::unnamed(tally.total(), status));
                }
            }
        }
        if claimed != tally {
            self.flaw.note(format_args!("the summary says {claimed}, but the output has {tally}"));
        }
        (self.has_summary, self.is_in_fixture_run, self.is_verbose) = (true, false, false);
        self.log.take();
    }
}

/// `17 Tests 13 Failures 1 Ignored`
fn summary(text: &str) -> Option<Tally> {
    let (tests, rest) = leading_number(text)?;
    let (failed, rest) = leading_number(rest.strip_prefix(" Tests ")?)?;
    let (skipped, rest) = leading_number(rest.strip_prefix(" Failures ")?)?;
    let passed = tests.saturating_sub(failed).saturating_sub(skipped);
    rest.starts_with(" Ignored").then_some(Tally { passed, failed, skipped })
}

/// Reads `TEST(group, name)` as `group.name`, and answers with the rest too.
fn fixture_name(text: &str) -> Option<(String, &str)> {
    let (inside, rest) = text.strip_prefix("TEST(")?.split_once(')')?;
    let (group, name) = inside.split_once(", ")?;
    Some((case::name(format!("{group}.{name}")), rest))
}

fn is_fixture_pass(text: &str) -> bool {
    let (text, _) = case::split_milliseconds(text);
    text == "PASS" || text.ends_with(" PASS")
}

/// Splits `FILE:LINE:NAME:STATUS REST`. The file may have colons, and the name is empty in a verbose fixture.
fn result(text: &str) -> Option<(&str, Status, &str)> {
    const WORDS: [(&str, Option<Status>); 4] = [
        ("PASS", Some(Status::Passed)),
        ("FAIL", Some(Status::Failed)),
        ("IGNORE", Some(Status::Skipped)),
        ("INFO", None),
    ];
    let (mut field_start, mut name_start) = (0, None);
    for colon in memchr::memchr_iter(b':', text.as_bytes()) {
        let rest = &text[colon + 1..];
        let word = WORDS.iter().find_map(|(word, status)| Some((rest.strip_prefix(word)?, *status)));
        let word = word.filter(|(rest, status)| {
            *status != Some(Status::Passed) || rest.is_empty() || rest.starts_with([' ', ':'])
        });
        if let (Some(start), Some((rest, status))) = (name_start, word) {
            return Some((&text[start..colon], status?, rest));
        }
        if field_start > 0 && leading_number(&text[field_start..colon]).is_some_and(|(_, rest)| rest.is_empty()) {
            name_start = Some(colon + 1);
        }
        field_start = colon + 1;
    }
    None
}

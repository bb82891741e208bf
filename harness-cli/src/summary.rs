//! Results as text: one line each, in full, and the closing summary.

use std::fmt::Write;

use relaylab_protocol::{Measurement, Status, TestResult, UnmatchedNames, Verdict};
use relaylab_report::benchmark::quantity;
use relaylab_report::{Ledger, Report, duration, printable};

use crate::terminal::{self, FAINT, STRONG, WARNING, counted, one_line, status_style, verdict_style};

const MOST_DETAILED: usize = 20;
const MOST_MEASUREMENTS: usize = 12;
const MOST_NOTED: usize = 20;
const LOG_LINES: usize = 20;
const LINE_CHARACTERS: usize = 400;

pub fn result_line(text: &mut String, result: &TestResult, with_device: bool) {
    let style = if result.is_excused() { FAINT } else { status_style(result.status) };
    _ = write!(text, "{style}{:>8}{style:#}  {}", result.status.as_str().replace('_', " "), one_line(&result.test));
    if with_device {
        _ = write!(text, " {FAINT}on{FAINT:#} {}", result.device);
    }
    let is_explained = matches!(result.status, Status::Skipped | Status::NotRun);
    let notes = [
        result.duration_ms.filter(|_| !is_explained).map(duration),
        (result.attempt > 1).then(|| format!("attempt {}", result.attempt)),
        (result.judged == Some(false) && !result.measurements.is_empty()).then(|| "unjudged".into()),
        result.flaky.then(|| "flaky".into()),
        result.known_bug.as_ref().map(|bug| format!("known failure: {}", one_line(bug))),
        result.message.as_deref().filter(|_| is_explained || result.status == Status::Passed).map(one_line),
    ];
    let notes: Vec<_> = notes.into_iter().flatten().collect();
    _ = if notes.is_empty() { writeln!(text) } else { writeln!(text, "  {FAINT}{}{FAINT:#}", notes.join(", ")) };
    result.measurements.iter().take(MOST_MEASUREMENTS).for_each(|measurement| measurement_line(text, measurement));
}

fn measurement_line(
    text: &mut String,
    Measurement { name, value, unit, samples, interval, per_second, limit, .. }: &Measurement,
) {
    let shown = |value: f64| one_line(&quantity(value, unit));
    let notes = [
        interval.map(|[low, high]| format!("{} to {}", shown(low), shown(high))),
        (samples.len() > 1).then(|| counted(samples.len(), "sample")),
        per_second.map(|rate| quantity(rate, "a second")),
        limit.map(|limit| format!("limit {}", shown(limit.bound))),
        limit.and_then(|limit| limit.margin()).map(|margin| format!("margin {margin:+.1}%")),
    ];
    let notes = notes.into_iter().flatten().collect::<Vec<_>>().join(", ");
    _ = writeln!(text, "            {}: {}  {FAINT}{notes}{FAINT:#}", one_line(name), shown(*value));
}

/// The line, the message, and the whole log or only its end.
pub fn result_in_full(text: &mut String, result: &TestResult, whole_log: bool) {
    result_line(text, result, true);
    if whole_log && !result.load.is_empty() {
        let load: Vec<_> = result.load.iter().map(|(name, figure)| format!("{} {figure}", one_line(name))).collect();
        _ = writeln!(text, "            {FAINT}load: {}{FAINT:#}", load.join(", "));
    }
    let width = if whole_log { usize::from(u16::MAX) } else { LINE_CHARACTERS };
    // The bar keeps a test's text from being read as a command by a CI system.
    let message = result.message.as_deref().filter(|_| matches!(result.status, Status::Failed | Status::Error));
    printable(message.unwrap_or_default()).lines().for_each(|line| _ = writeln!(text, "        > {line:.width$}"));
    let log = result.log.text();
    let log = printable(&log);
    let left_out = if whole_log { 0 } else { log.lines().count().saturating_sub(LOG_LINES) };
    if left_out > 0 {
        _ = writeln!(text, "        {FAINT}| ({} before these){FAINT:#}", counted(left_out, "line"));
    }
    log.lines().skip(left_out).for_each(|line| _ = writeln!(text, "        {FAINT}|{FAINT:#} {line:.width$}"));
}

/// What did not pass, worst first, and what passed but deserves a look.
pub fn findings(text: &mut String, ledger: &Ledger, most: usize) {
    let mut trouble: Vec<_> = ledger.results().filter(|result| result.is_trouble()).collect();
    trouble.sort_by_key(|result| result.status);
    for (index, result) in trouble.iter().take(most).enumerate() {
        if result.status != Status::NotRun || index == 0 || trouble[index - 1].status != Status::NotRun {
            text.push('\n');
        }
        result_in_full(text, result, false);
    }
    if trouble.len() > most {
        _ = writeln!(text, "\n... and {} more that did not pass", trouble.len() - most);
    }
    let mut note = |title: &str, results: Vec<&TestResult>| {
        if !results.is_empty() {
            _ = writeln!(text, "\n{WARNING}{title} ({}){WARNING:#}", results.len());
            results.iter().take(MOST_NOTED.max(most)).for_each(|result| result_line(text, result, true));
        }
    };
    note("Flaky", ledger.results().filter(|result| result.flaky).collect());
    note("Made good by a later attempt", ledger.withdrawn().collect());
    note(
        "Unexpected passes; take them off the known failures",
        ledger.results().filter(|r| r.is_unexpected_pass()).collect(),
    );
}

pub fn verdict_line(text: &mut String, report: &Report) {
    let (verdict, style) = (report.end.verdict, verdict_style(report.end.verdict));
    let how = if verdict == Verdict::Empty { "empty: no test ran" } else { verdict.as_str() };
    let (run, took) = (report.run.id, duration(report.duration_ms()));
    _ = writeln!(text, "\n{STRONG}Run {run}{STRONG:#} {style}{how}{style:#}: {} in {took}", report.end.summary);
}

/// Only a device knows a unit's cases, so a name that matches none shows only now.
fn filter_notes(text: &mut String, Report { run, ledger, .. }: &Report) {
    let filter = &run.options.filter;
    let mut names = UnmatchedNames::new(filter, &[]);
    for result in ledger.results() {
        if names.are_all_matched() {
            break;
        }
        names.see(result.unit.unwrap_or_default(), &result.test, result.status);
    }
    let mut unmatched: Vec<_> = names.names().iter().map(|name| format!("--test `{}`", one_line(name))).collect();
    if ledger.results().next().is_none() {
        unmatched.extend(filter.tags.iter().map(|tag| format!("--test-tag `{}`", one_line(tag))));
        unmatched.extend(filter.severity.map(|severity| format!("--severity {severity}")));
    }
    if !unmatched.is_empty() {
        _ = writeln!(text, "  {WARNING}No test matched{WARNING:#} {}", unmatched.join(" "));
    }
}

/// `harness` is how to call the harness for the same lab.
pub fn print_closing(report: &Report, harness: &str) {
    let (mut text, run) = (String::new(), report.run.id);
    findings(&mut text, &report.ledger, MOST_DETAILED);
    verdict_line(&mut text, report);
    let has = |judged| report.ledger.results().any(|result| result.judged == Some(judged));
    if has(false) && !has(true) {
        _ = writeln!(text, "  {WARNING}No threshold applied:{WARNING:#} none is for these tests on these devices");
    }
    filter_notes(&mut text, report);
    if report.ledger.results().any(|result| result.is_trouble() && result.unit.is_some()) {
        _ = writeln!(text, "  Rerun what did not pass: {harness} rerun {run}");
    }
    if report.ledger.results().any(TestResult::is_trouble) {
        _ = writeln!(text, "  See the whole logs:      {harness} show {run} --logs");
    }
    if !report.ledger.artifacts.is_empty() {
        let label = format!("Fetch {}:", counted(report.ledger.artifacts.len(), "artifact"));
        _ = writeln!(text, "  {label:24} {harness} show {run} --artifacts DIR");
    }
    terminal::print(&text);
}

//! The Markdown report, for a CI job's summary page.

use std::collections::BTreeMap;
use std::io::{self, Write};

use relaylab_protocol::{Summary, TestResult, Verdict};

use crate::{Report, duration, printable};

/// With the cut of each log, this keeps the page under the 1 MiB that GitHub takes.
const MOST_LISTED: usize = 50;
const MOST_DEVICES: usize = 200;
const LOG_LINES: usize = 30;
const LINE_CHARACTERS: usize = 200;

pub fn write_markdown(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    let Report { run, end, ledger } = report;
    let mark = match end.verdict {
        Verdict::Passed => "✅",
        Verdict::Failed => "❌",
        Verdict::Error | Verdict::Empty => "⚠️",
    };
    writeln!(out, "## {mark} {} {}: {}\n", code(&run.pack), code(&run.version), end.verdict)?;
    write!(out, "Run {}: {}, in {}.", run.id, end.summary, duration(report.duration_ms()))?;
    run.options.labels.iter().try_for_each(|(name, value)| write!(out, " {}", code(&format!("{name}={value}"))))?;

    let mut by_device: BTreeMap<&str, Summary> = BTreeMap::new();
    for result in ledger.results() {
        by_device.entry(&result.device).or_default().add(result.status, result.flaky, result.known_bug.is_some());
    }
    let mut by_device: Vec<_> = by_device.into_iter().collect();
    by_device.sort_by_key(|(_, summary)| summary.verdict() == Verdict::Passed);
    writeln!(out, "\n\n| Device | Passed | Failed | Error | Skipped | Not run |\n|---|--:|--:|--:|--:|--:|")?;
    for (device, Summary { passed, failed, error, skipped, not_run, .. }) in by_device.iter().take(MOST_DEVICES) {
        writeln!(out, "| {} | {passed} | {failed} | {error} | {skipped} | {not_run} |", code(device))?;
    }
    more(out, by_device.len(), MOST_DEVICES)?;
    if !run.left_out.is_empty() {
        writeln!(out, "\nLeft out, as not online: {}.", code(&run.left_out.join(", ")))?;
    }

    let mut trouble: Vec<_> = ledger.results().filter(|result| result.is_trouble()).collect();
    trouble.sort_by_key(|result| result.status);
    section(out, "What did not pass", trouble, |out, result| {
        writeln!(out, "\n**{}** {} on {}", result.status, code(&result.test), code(&result.device))?;
        let log = result.log.text();
        let (message, log) = (printable(result.message.as_deref().unwrap_or_default()), printable(&log));
        let tail = log.lines().skip(log.lines().count().saturating_sub(LOG_LINES));
        writeln!(out)?;
        // Nothing inside an indented block can end it.
        message.lines().take(LOG_LINES).chain(tail).try_for_each(|line| writeln!(out, "    {line:.LINE_CHARACTERS$}"))
    })?;
    let item = |out: &mut dyn Write, result: &TestResult| {
        let bug = result.known_bug.as_deref().map_or(String::new(), |bug| format!(": {}", code(bug)));
        writeln!(out, "- {} on {}{bug}", code(&result.test), code(&result.device))
    };
    section(out, "Flaky", ledger.results().filter(|result| result.flaky).collect(), item)?;
    section(
        out,
        "Passed, though listed as known failures",
        ledger.results().filter(|r| r.is_unexpected_pass()).collect(),
        item,
    )?;
    section(out, "Known failures", ledger.results().filter(|result| result.is_excused()).collect(), item)
}

fn section(
    out: &mut dyn Write,
    title: &str,
    results: Vec<&TestResult>,
    write: impl Fn(&mut dyn Write, &TestResult) -> io::Result<()>,
) -> io::Result<()> {
    if !results.is_empty() {
        writeln!(out, "\n### {title}\n")?;
    }
    results.iter().take(MOST_LISTED).try_for_each(|result| write(out, result))?;
    more(out, results.len(), MOST_LISTED)
}

fn more(out: &mut dyn Write, count: usize, shown: usize) -> io::Result<()> {
    if count > shown { writeln!(out, "\nAnd {} more.", count - shown) } else { Ok(()) }
}

/// A code span, inside which no markup, link or mention works.
fn code(text: &str) -> String {
    let text = printable(text).replace('\n', " ");
    let longest_run = text.split(|character| character != '`').map(str::len).max().unwrap_or(0);
    let (fence, pad) = ("`".repeat(longest_run + 1), if longest_run > 0 || text.is_empty() { " " } else { "" });
    format!("{fence}{pad}{text}{pad}{fence}")
}

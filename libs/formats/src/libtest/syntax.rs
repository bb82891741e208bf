//! The lines that Rust's test harness prints, as text and as JSON.

use relaylab_protocol::{Measurement, Outcome, Status};
use serde::Deserialize;

use crate::case::{self, Tally, leading_number};

/// `running 3 tests`
pub(super) fn header(text: &str) -> Option<u64> {
    let (count, rest) = leading_number(text.strip_prefix("running ")?)?;
    let noun = rest.split(" (").next()?;
    (noun.ends_with(" test") || noun.ends_with(" tests")).then_some(count)
}

pub(super) struct Footer {
    pub is_ok: bool,
    pub tally: Tally,
}

/// `test result: ok. 1 passed; 0 failed; 0 ignored; 0 measured; 0 filtered out`
pub(super) fn footer(text: &str) -> Option<Footer> {
    let (verdict, counts) = text.strip_prefix("test result: ")?.split_once(". ")?;
    let count = |label: &str| {
        counts.split("; ").filter_map(leading_number).find(|(_, rest)| rest.starts_with(label)).map(|(count, _)| count)
    };
    let passed = count(" passed")?.saturating_add(count(" measured").unwrap_or(0));
    Some(Footer {
        is_ok: verdict == "ok",
        tally: Tally { passed, failed: count(" failed")?, skipped: count(" ignored")? },
    })
}

/// Splits `test NAME ... REST`, which may follow a test's own unfinished line.
pub(super) fn start(text: &str) -> Option<(&str, &str)> {
    let (before, rest) = text.split_once(" ... ").or_else(|| Some((text.strip_suffix(" ...")?, "")))?;
    let name = match before.strip_prefix("test ") {
        Some(name) => name,
        None => before.rsplit_once("test ").map(|(_, name)| name).filter(|name| !name.contains(' '))?,
    };
    let name = name.trim_end();
    let modes = [" - should panic", " - compile fail", " - compile"];
    Some((modes.iter().find_map(|mode| name.strip_suffix(mode)).unwrap_or(name).trim_end(), rest))
}

/// A text that is a verdict and nothing else, as a case without a name.
pub(super) fn verdict(text: &str) -> Option<Outcome> {
    let timed = text.strip_suffix("s>").and_then(|text| text.rsplit_once(" <"));
    let (text, duration_ms) = timed.map_or((text, None), |(text, seconds)| (text, case::duration(seconds, 1000.0)));
    let outcome = |status| Outcome { duration_ms, ..Outcome::new(None, status) };
    Some(match text {
        "ok" => outcome(Status::Passed),
        "FAILED" => outcome(Status::Failed),
        "FAILED (time limit exceeded)" => outcome(Status::Failed).because("time limit exceeded"),
        "ignored" => outcome(Status::Skipped),
        _ if text.starts_with("ignored, ") => {
            Outcome { message: case::message(&text[9..]), ..outcome(Status::Skipped) }
        }
        _ => {
            let (nanoseconds, _) = text.strip_prefix("bench:")?.split_once(" ns/iter")?;
            benchmark(nanoseconds.trim().replace(',', "").parse().ok().filter(|value: &f64| value.is_finite())?)
        }
    })
}

/// A verdict that may have run into a test's uncaptured output.
pub(super) fn joined_verdict(text: &str) -> Option<Outcome> {
    let untimed = text.strip_suffix("s>").and_then(|text| text.rsplit_once(" <")).map_or(text, |(text, _)| text);
    let word = ["FAILED", "ok", "ignored"].into_iter().find(|word| untimed.ends_with(word) || text.starts_with(word));
    verdict(word?)
}

pub(super) fn benchmark(nanoseconds: f64) -> Outcome {
    let time = Measurement { name: "time".into(), value: nanoseconds, unit: "ns".into(), ..Measurement::default() };
    Outcome { measurements: vec![time], ..Outcome::new(None, Status::Passed) }
}

/// A row of `-q` output, as in `..i. 4/9`: its marks, and whether it ends in a count.
pub(super) fn marks(text: &str) -> Option<(&str, bool)> {
    const WIDEST_ROW: usize = 100;
    let (marks, count) = text.split_once(' ').map_or((text, None), |(marks, count)| (marks, Some(count)));
    let is_count = |count: &str| leading_number(count).is_some_and(|(_, rest)| rest.starts_with('/'));
    let is_row = (1..=WIDEST_ROW).contains(&marks.len()) && marks.bytes().all(|mark| b".iF".contains(&mark));
    (is_row && count.is_none_or(is_count)).then_some((marks, count.is_some()))
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Event {
    #[serde(rename = "type")]
    pub kind: String,
    pub event: String,
    pub name: String,
    pub stdout: String,
    #[serde(alias = "reason")]
    pub message: Option<String>,
    pub exec_time: Option<serde_json::Value>,
    pub median: f64,
    pub test_count: u64,
    pub passed: u64,
    pub failed: u64,
    pub ignored: u64,
    pub measured: u64,
}

impl Event {
    pub fn parse(text: &str) -> Option<Self> {
        let json = if text.starts_with('{') { text } else { &text[text.find(r#"{ "type": ""#)?..] };
        let event = serde_json::from_str::<Self>(json).ok().or_else(|| {
            // The middle of a very long line is missing, which can only be in the test's output.
            let (head, stdout) = json.split_once(r#", "stdout": ""#)?;
            let stdout = stdout.trim_end_matches("\" }").replace("\\n", "\n");
            Some(Self { stdout, ..serde_json::from_str(&format!("{head}}}")).ok()? })
        })?;
        matches!(&*event.kind, "suite" | "test" | "bench").then_some(event)
    }

    /// Old versions write the seconds as a string with a unit.
    pub fn duration_ms(&self) -> Option<f64> {
        case::duration(self.exec_time.as_ref()?.to_string().trim_matches(['"', 's']), 1000.0)
    }
}

//! Aspects: the lines that a woven program writes, and their violations as the lab sums them up.

use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::limits::clip;

/// What a program's report line starts with. A console may put anything before it.
pub const ASPECT_MARK: &str = "@aspect";
pub const ASPECTS_PER_DEVICE: usize = 1000;
/// Takes the violations of the aspects beyond [`ASPECTS_PER_DEVICE`].
pub const OTHER_ASPECTS: &str = "(other aspects)";
/// The first is kept, and the latest.
const SAMPLES_PER_ASPECT: usize = 10;
const FIELD_BYTES: usize = 256;
/// Numbers up to this are exact in JavaScript.
const MOST_COUNTED: u64 = (1 << 53) - 1;

#[derive(Debug, PartialEq)]
pub struct AspectLine {
    /// `program/aspect`.
    pub aspect: String,
    pub news: AspectNews,
}

#[derive(Debug, PartialEq)]
pub enum AspectNews {
    Declared,
    Fired,
    /// More calls ran at once than the watchdog can follow.
    Unwatched,
    Violated(Sample),
    /// The true duration of a call that the watchdog has already counted.
    Returned(Sample),
    /// So many violations did not fit the program's queue.
    Dropped(u32),
}

/// One violation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Sample {
    #[cfg_attr(feature = "openapi", schema(value_type = String))]
    pub at: Timestamp,
    /// `pre`, `post`, `order`, `time` or `memory`.
    pub check: String,
    /// `record`, or some of `wait`, `refuse`, `alarm` and `handler`, with commas.
    pub reactions: String,
    pub place: String,
    pub values: String,
}

/// One aspect's violations.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Violations {
    pub aspect: String,
    pub count: u64,
    /// Of `count`, those that the program could only count.
    pub dropped: u64,
    #[cfg_attr(feature = "openapi", schema(value_type = String))]
    pub first: Timestamp,
    #[cfg_attr(feature = "openapi", schema(value_type = String))]
    pub last: Timestamp,
    /// The first, and up to nine of the latest; oldest first.
    pub samples: Vec<Sample>,
}

/// What a device has seen since its last report.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct ViolationReport {
    /// Random; a report that is sent again counts once.
    pub key: Uuid,
    /// Now, on the clock of the report's other times. The relay moves them all to its own.
    #[cfg_attr(feature = "openapi", schema(value_type = String))]
    pub sent: Timestamp,
    pub aspects: Vec<Violations>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct DeviceViolations {
    pub device: String,
    #[serde(flatten)]
    pub violations: Violations,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::IntoParams), into_params(parameter_in = Query))]
pub struct ViolationsQuery {
    /// A device's name.
    pub device: Option<String>,
    /// An aspect's name, with or without its program's.
    pub aspect: Option<String>,
    /// At most so many, the latest first.
    pub limit: Option<u32>,
}

impl AspectLine {
    /// `line` is what follows [`ASPECT_MARK`]. `None` if it is garbled.
    pub fn parse(line: &str, at: Timestamp) -> Option<Self> {
        let sample = |check: &str, reactions: &str, place: &str, values: &[&str]| {
            let [check, reactions, place, values] = [check, reactions, place, &values.concat()].map(field);
            Sample { at, check, reactions, place, values }
        };
        let fields: Vec<_> = fields(line).collect();
        let [word, aspect, rest @ ..] = &fields[..] else { return None };
        let news = match (*word, rest) {
            ("declared", []) => AspectNews::Declared,
            ("fired", []) => AspectNews::Fired,
            ("unwatched", []) => AspectNews::Unwatched,
            ("violated", [check, reactions, place, values @ ..]) => {
                AspectNews::Violated(sample(check, reactions, place, values))
            }
            ("returned", [check, reactions, place, values @ ..]) => {
                AspectNews::Returned(sample(check, reactions, place, values))
            }
            ("dropped", [count]) => AspectNews::Dropped(count.parse().ok()?),
            _ => return None,
        };
        let is_name =
            aspect.contains('/') && aspect.chars().all(|letter| letter.is_alphanumeric() || "/-_.".contains(letter));
        is_name.then(|| Self { aspect: field(aspect), news })
    }

    /// Whether a garbled line was surely meant as bad news, rather than printed by chance.
    pub fn is_bad_news(line: &str) -> bool {
        let word = fields(line.trim_start_matches(':')).next().unwrap_or_default().to_lowercase();
        ["violat", "dropped", "unwatched"].iter().any(|start| word.starts_with(start))
    }

    /// What it adds to its aspect's violations.
    pub fn violations(self, at: Timestamp) -> Option<Violations> {
        let (count, dropped, sample) = match self.news {
            AspectNews::Violated(sample) => (1, 0, Some(sample)),
            AspectNews::Returned(sample) => (0, 0, Some(sample)),
            AspectNews::Dropped(count) => (count.into(), count.into(), None),
            AspectNews::Declared | AspectNews::Fired | AspectNews::Unwatched => return None,
        };
        Some(Violations { aspect: self.aspect, count, dropped, first: at, last: at, samples: Vec::from_iter(sample) })
    }
}

/// Up to five words, and then the rest as it is.
fn fields(line: &str) -> impl Iterator<Item = &str> {
    let mut rest = line.trim();
    (0..6).map_while(move |index| {
        let (field, after) = rest.split_once(char::is_whitespace).filter(|_| index < 5).unwrap_or((rest, ""));
        rest = after.trim_start();
        (!field.is_empty()).then_some(field)
    })
}

fn field(text: &str) -> String {
    clip(text.into(), FIELD_BYTES)
}

impl Violations {
    /// Adds violations that came later.
    pub fn merge(&mut self, later: Self) {
        self.count = self.count.saturating_add(later.count).min(MOST_COUNTED);
        self.dropped = self.dropped.saturating_add(later.dropped).min(self.count);
        (self.first, self.last) = (self.first.min(later.first), self.last.max(later.last));
        self.samples.extend(later.samples);
        if self.samples.len() > SAMPLES_PER_ASPECT {
            self.samples.drain(1..=self.samples.len() - SAMPLES_PER_ASPECT);
        }
    }

    /// Brings what a device has sent within the limits, and onto the receiver's clock.
    pub fn received(&self, sent: Timestamp, now: Timestamp) -> Self {
        let moved = |time: Timestamp| {
            let age = (sent.as_millisecond() - time.as_millisecond()).clamp(0, now.as_millisecond().max(0));
            Timestamp::from_millisecond(now.as_millisecond() - age).unwrap_or(now)
        };
        let samples = self.samples.iter().map(|Sample { at, check, reactions, place, values }| {
            let [check, reactions, place, values] = [check, reactions, place, values].map(|text| field(text));
            Sample { at: moved(*at), check, reactions, place, values }
        });
        let (first, last) = (moved(self.first), moved(self.last));
        let mut received = Self { aspect: field(&self.aspect), count: 0, dropped: 0, first, last, samples: Vec::new() };
        received.merge(Self { aspect: String::new(), first, last, samples: samples.collect(), ..*self });
        received
    }
}

impl fmt::Display for Sample {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { check, reactions, place, values, .. } = self;
        write!(out, "{}", format!("{values} ({check} at {}; {reactions})", place.replace('@', ", ")).trim_start())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    fn violations(line: &str, second: i64) -> Violations {
        AspectLine::parse(line, at(second)).unwrap().violations(at(second)).unwrap()
    }

    #[test]
    fn garbled_lines_are_not_read() {
        for line in
            ["", "fired", "fired name", "fired a/b more", "violated a/b pre", "dropped a/b -1", "fired a/\u{fffd}"]
        {
            assert_eq!(AspectLine::parse(line, at(0)), None, "{line}");
        }
    }

    #[test]
    fn a_sum_keeps_the_first_and_the_latest_values() {
        let mut sum = violations("violated a/b pre record f@x.rs:1 n=0 m=\"a b\"\r", 10);
        (1..50).for_each(|n| sum.merge(violations(&format!("violated a/b pre record f@x.rs:1 n={n}"), 10 + n)));
        sum.merge(violations("dropped a/b 7", 70));
        assert_eq!((sum.count, sum.dropped, sum.first, sum.last, sum.samples.len()), (57, 7, at(10), at(70), 10));
        assert_eq!(sum.samples[0].to_string(), "n=0 m=\"a b\" (pre at f, x.rs:1; record)");
        assert_eq!([&sum.samples[1].values, &sum.samples[9].values], ["n=41", "n=49"]);
    }

    #[test]
    fn a_device_in_1970_gets_the_relays_times() {
        let received = violations("violated a/b pre record f", 10).received(at(70), at(1_800_000_000));
        assert_eq!([received.first, received.last, received.samples[0].at], [at(1_799_999_940); 3]);
    }
}

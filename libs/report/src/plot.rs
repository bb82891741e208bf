//! Plots of measurements, for the HTML report and the dashboard alike. theme.css has their colours.
//!
//! Horizontal positions are percentages, so a plot fills any width while its text keeps its size.

mod distribution;
mod node;
mod scale;
#[cfg(test)]
mod tests;
mod trend;

use std::collections::HashSet;

use relaylab_protocol::{Better, Load, Measurement, Status, TestResult};

pub use distribution::distributions;
pub use node::Node;
pub(crate) use trend::titled_trends;
pub use trend::trends;

use crate::benchmark::convert;
use node::node;

/// How many results of one test are plotted side by side.
pub const MOST_DEVICES: usize = 30;
pub const TREND_RUNS: u32 = 50;
const MOST_MEASUREMENTS: usize = 20;

/// The part of a result that is plotted.
#[derive(Clone, Copy)]
pub struct Measured<'a> {
    pub device: &'a str,
    pub status: Status,
    pub measurements: &'a [Measurement],
    pub load: &'a Load,
}

impl<'a> From<&'a TestResult> for Measured<'a> {
    fn from(TestResult { device, status, measurements, load, .. }: &'a TestResult) -> Self {
        Self { device, status: *status, measurements, load }
    }
}

/// One of each measurement, those beyond their limits first. Units that do not convert make two of one name.
fn subjects<'a>(all: impl Iterator<Item = &'a Measurement> + Clone) -> Vec<&'a Measurement> {
    let (mut subjects, mut seen) = (Vec::<&Measurement>::new(), HashSet::new());
    for measurement in all.clone().filter(|measurement| is_beyond(measurement)).chain(all) {
        if seen.insert((&measurement.name, &measurement.unit))
            && !subjects.iter().any(|subject| is_like(measurement, subject))
        {
            subjects.push(measurement);
        }
        // One more than is drawn, to know that some are left out.
        if subjects.len() > MOST_MEASUREMENTS {
            break;
        }
    }
    subjects
}

fn is_like(measurement: &Measurement, subject: &Measurement) -> bool {
    measurement.name == subject.name && convert(1.0, &measurement.unit, &subject.unit).is_some()
}

/// The one that is like `subject`, and the factor that brings it to that unit.
fn find<'a>(measurements: &'a [Measurement], subject: &Measurement) -> Option<(&'a Measurement, f64)> {
    let found = measurements.iter().find(|measurement| is_like(measurement, subject))?;
    Some((found, convert(1.0, &found.unit, &subject.unit)?))
}

/// The allowance is the judge's own, for the last digit that converting units may cost.
fn is_beyond(measurement: &Measurement) -> bool {
    measurement.limit.is_some_and(|limit| limit.margin_percent < -1e-10)
}

/// A class of theme.css. Green is only for what a threshold passed, in a test that passed.
fn tone(measurement: &Measurement, status: Status) -> &'static str {
    match status {
        _ if is_beyond(measurement) => "failed",
        Status::Passed if measurement.limit.is_some() => "passed",
        _ => "unjudged",
    }
}

fn figure(subject: &Measurement) -> Node {
    let direction = subject.better.map(|better| match better {
        Better::Lower => "lower is better",
        Better::Higher => "higher is better",
    });
    let caption = node("figcaption").child(node("b").text(&subject.name));
    node("figure").class("plot").child(caption.children(direction.map(|words| node("small").text(words))))
}

fn remark(text: impl AsRef<str>) -> Node {
    node("p").class("faint").text(text)
}

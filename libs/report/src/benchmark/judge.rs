//! Turns raw samples into figures, and holds them against thresholds.

use std::collections::BTreeMap;

use relaylab_protocol::{Better, Limit, Measurement, Outcome, Profile, Status, Threshold, limits};

use super::statistics::{interval, median, sorted};
use super::units::{convert, is_time, quantity, usual_direction};

/// Fills in each measurement's statistics. Those that share a name and can be converted become samples of one.
fn complete(measurements: Vec<Measurement>) -> Vec<Measurement> {
    let mut merged: Vec<Measurement> = Vec::new();
    for measurement in measurements.into_iter().take(limits::MEASUREMENTS_PER_TEST) {
        let Measurement { name, value, unit, samples, better, .. } = measurement;
        let samples = if samples.is_empty() { vec![value] } else { samples };
        match merged.iter_mut().find(|first| first.name == name && convert(1.0, &unit, &first.unit).is_some()) {
            Some(first) => {
                first.samples.extend(samples.iter().filter_map(|sample| convert(*sample, &unit, &first.unit)))
            }
            None => merged.push(Measurement {
                better: better.or(usual_direction(&unit)),
                name,
                unit,
                samples,
                ..Measurement::default()
            }),
        }
    }
    for measurement in &mut merged {
        // JSON has no infinity, which converting a huge value could give.
        measurement.samples.iter_mut().for_each(|sample| *sample = sample.clamp(-1e300, 1e300));
        let sorted = sorted(&measurement.samples);
        (measurement.value, measurement.interval) = (median(&sorted), interval(&sorted));
        let seconds = convert(measurement.value, &measurement.unit, "s").filter(|_| measurement.name == "time");
        measurement.per_second = seconds.map(f64::recip).filter(|rate| rate.is_finite());
        if sorted.len() == 1 {
            measurement.samples.clear();
        }
        let (count, kept) = (measurement.samples.len(), limits::SAMPLES_PER_MEASUREMENT);
        if count > kept {
            let place = |index: usize| (index as u64 * count as u64 / kept as u64) as usize;
            measurement.samples = (0..kept).map(|index| measurement.samples[place(index)]).collect();
        }
    }
    merged
}

/// The thresholds that apply to one device, by test and measurement.
#[derive(Default)]
pub struct Thresholds(BTreeMap<String, BTreeMap<String, Threshold>>);

impl Thresholds {
    pub fn on(device: &Profile, all: &[Threshold]) -> Self {
        let mut by_test: BTreeMap<_, BTreeMap<_, _>> = BTreeMap::new();
        for threshold in
            all.iter().filter(|threshold| threshold.selector.as_ref().is_none_or(|selector| selector.matches(device)))
        {
            by_test.entry(threshold.test.clone()).or_default().insert(threshold.measurement.clone(), threshold.clone());
        }
        Self(by_test)
    }

    /// The tests with thresholds whose names start like this.
    pub fn tests_from<'a>(&'a self, start: &'a str) -> impl Iterator<Item = &'a str> {
        self.0.range(start.to_owned()..).map(|(test, _)| test.as_str()).take_while(move |test| test.starts_with(start))
    }

    pub fn has(&self, test: &str) -> bool {
        self.0.contains_key(test)
    }

    /// Completes a result's measurements, and holds them against the thresholds of the test that `name` gives.
    pub fn judge(&self, outcome: &mut Outcome, name: impl FnOnce(Option<&str>) -> String) {
        outcome.measurements = complete(std::mem::take(&mut outcome.measurements));
        if self.0.is_empty() || outcome.status != Status::Passed {
            return;
        }
        let Some(thresholds) = self.0.get(&name(outcome.case.as_deref())) else { return };
        let mut findings = Vec::new();
        for (name, threshold) in thresholds {
            let mut measured =
                outcome.measurements.iter_mut().filter(|measurement| measurement.name == *name).peekable();
            if measured.peek().is_none() {
                findings.push((Status::Error, format!("it has a threshold for `{name}`, and did not measure that")));
            }
            findings.extend(measured.filter_map(|measurement| hold(measurement, threshold).err()));
        }
        if let Some(worst) = findings.iter().map(|(status, _)| *status).min() {
            outcome.status = worst;
            outcome.message = Some(findings.into_iter().map(|(_, finding)| finding).collect::<Vec<_>>().join("\n"));
        }
    }
}

fn hold(measurement: &mut Measurement, threshold: &Threshold) -> Result<(), (Status, String)> {
    let Measurement { name, value, unit, .. } = &*measurement;
    let Some(reference) = convert(threshold.value, &threshold.unit, unit).filter(|reference| reference.abs() < 1e300)
    else {
        let problem = format!(
            "`{name}` is measured in `{unit}`, and its threshold's `{}` does not convert to that",
            threshold.unit
        );
        return Err((Status::Error, problem));
    };
    if let Some(better) = measurement.better.filter(|better| *better != threshold.better) {
        let problem = format!("`{name}` is better {better}, and its threshold says `{}`", threshold.better);
        return Err((Status::Error, problem));
    }
    if is_time(unit) && *value <= 0.0 && reference > 0.0 {
        return Err((Status::Error, format!("`{name}` is {}, so nothing was really measured", quantity(*value, unit))));
    }
    // The same slowdown passes or fails, whether it is measured as a time or as a rate.
    let tolerance = threshold.tolerance_percent / 100.0;
    let (bound, direction) = match threshold.better {
        Better::Lower => (reference + reference.abs() * tolerance, 1.0),
        Better::Higher => (reference - reference.abs() * tolerance / (1.0 + tolerance), -1.0),
    };
    let inside = (bound - value) * direction;
    let margin_percent = if inside == 0.0 { 0.0 } else { (100.0 * inside / bound.abs()).clamp(-1e9, 1e9) };
    let [shown, shown_bound, shown_reference] = [*value, bound, reference].map(|value| quantity(value, unit));
    let limit = Limit { reference, bound, margin_percent };
    let finding = format!(
        "`{name}` is {shown}, {}beyond its limit of {shown_bound} (the reference is {shown_reference})",
        limit.distance()
    );
    (measurement.limit, measurement.better) = (Some(limit), Some(threshold.better));
    // Converting units may cost the last digit.
    if inside >= -1e-12 * bound.abs() { Ok(()) } else { Err((Status::Failed, finding)) }
}

//! What changed between two runs.

use std::collections::{BTreeSet, HashMap, VecDeque};

use relaylab_protocol::{Measurement, RunId, Spread, Status, TestResult};
use serde::Serialize;

use crate::Report;
use crate::benchmark::{MeasurementChange, Shift, convert, measurement_changes};

/// In the order in which a reader wants them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ChangeKind {
    /// It fails now, and did not before.
    NewFailure,
    /// The lab could not judge it now, and could before.
    NewError,
    /// It ran before, and is now absent or skipped.
    Missing,
    /// It passed only at a later attempt.
    Flaky,
    Fixed,
    StillFailing,
    /// It passes now, and did not run before.
    Added,
}

impl ChangeKind {
    pub fn title(self) -> &'static str {
        match self {
            Self::NewFailure => "New failures",
            Self::NewError => "New errors",
            Self::Missing => "Missing",
            Self::Flaky => "Flaky",
            Self::Fixed => "Fixed",
            Self::StillFailing => "Still not passing",
            Self::Added => "Added",
        }
    }
}

impl Shift {
    pub fn meaning(self) -> &'static str {
        match self {
            Self::Worse => "worse",
            Self::Better => "better",
            Self::Changed => "changed",
            Self::Uncertain => "too few samples to tell",
            Self::WithinNoise => "within noise",
        }
    }
}

impl MeasurementChange {
    /// Such as `+12.0% ± 3.1%`.
    pub fn percentages(&self) -> String {
        let change = self.change_percent.map(|percent| format!("{percent:+.1}%")).unwrap_or_default();
        change + &self.uncertainty_percent.map(|percent| format!(" ± {percent:.1}%")).unwrap_or_default()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Change {
    pub kind: ChangeKind,
    pub test: String,
    pub device: String,
    pub before: Option<Status>,
    pub after: Option<Status>,
    pub message: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Comparison {
    pub before: RunId,
    pub after: RunId,
    pub changes: Vec<Change>,
    pub unchanged: u64,
    pub measurements: Vec<MeasurementChange>,
    pub vanished_measurements: Vec<VanishedMeasurement>,
}

/// What a test measured before, and now does not, or not in a unit that converts.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct VanishedMeasurement {
    pub test: String,
    pub device: String,
    pub name: String,
}

fn vanished<'a>((old, new): (&'a TestResult, &'a TestResult)) -> impl Iterator<Item = VanishedMeasurement> + 'a {
    let is_gone = |old: &&Measurement| {
        !new.measurements.iter().any(|new| new.name == old.name && convert(1.0, &old.unit, &new.unit).is_some())
    };
    old.measurements.iter().filter(is_gone).map(|gone| VanishedMeasurement {
        test: new.test.clone(),
        device: new.device.clone(),
        name: gone.name.clone(),
    })
}

/// Pairs results by test and device. The device is ignored where it was a matter of chance, and between two runs of
/// one device each.
pub fn compare(before: &Report, after: &Report) -> Comparison {
    let is_one_copy = |report: &Report| {
        let mut devices = report.ledger.results().map(|result| &result.device);
        report.run.options.spread != Spread::Every
            || devices.next().is_none_or(|first| devices.all(|other| other == first))
    };
    let by_device = !(is_one_copy(before) && is_one_copy(after));
    let mut earlier: HashMap<_, VecDeque<&TestResult>> = HashMap::new();
    for result in before.ledger.results() {
        earlier.entry(key(result, by_device)).or_default().push_back(result);
    }
    let mut pairs = Vec::new();
    for result in after.ledger.results() {
        pairs.push((earlier.get_mut(&key(result, by_device)).and_then(VecDeque::pop_front), Some(result)));
    }
    let mut gone: Vec<_> = earlier.into_values().flatten().collect();
    gone.sort_by_key(|result| result.number);
    let is_trouble_gone = gone.iter().any(|result| result.status.is_trouble());
    pairs.extend(gone.into_iter().map(|result| (Some(result), None)));

    // A unit that crashed as a whole has no such result once it runs to its end.
    let units_with_cases: BTreeSet<_> = after
        .ledger
        .results()
        .take_while(|_| is_trouble_gone)
        .filter(|result| matches!(result.status, Status::Passed | Status::Failed))
        .flat_map(|result| {
            result.test.match_indices('/').map(move |(end, _)| (&result.test[..end], key(result, by_device).1))
        })
        .collect();
    let mut changes = Vec::new();
    for &(old, new) in &pairs {
        let Some(result) = new.or(old) else { continue };
        let is_mended =
            new.is_none() && result.status.is_trouble() && units_with_cases.contains(&key(result, by_device));
        let (before, after) = (old.map(|result| result.status), new.map(|result| result.status));
        let kind =
            if is_mended { Some(ChangeKind::Fixed) } else { classify(before, after, new.is_some_and(|new| new.flaky)) };
        changes.extend(kind.map(|kind| Change {
            kind,
            test: result.test.clone(),
            device: result.device.clone(),
            before,
            after,
            message: new.and_then(|new| new.message.clone()),
        }));
    }
    changes.sort_by_key(|change| change.kind);
    let both = pairs.iter().filter_map(|(old, new)| old.zip(*new));
    let mut measurements: Vec<_> = both.clone().flat_map(|(old, new)| measurement_changes(old, new)).collect();
    measurements.sort_by_key(|change| change.shift);
    Comparison {
        measurements,
        vanished_measurements: both.flat_map(vanished).collect(),
        before: before.run.id,
        after: after.run.id,
        unchanged: (pairs.len() - changes.len()) as u64,
        changes,
    }
}

fn key(result: &TestResult, by_device: bool) -> (&str, &str) {
    (&result.test, if by_device { &result.device } else { "" })
}

fn classify(before: Option<Status>, after: Option<Status>, flaky: bool) -> Option<ChangeKind> {
    use Status::*;
    Some(match (before, after) {
        (Some(Failed), Some(Failed)) | (Some(Error | NotRun), Some(Error | NotRun)) => ChangeKind::StillFailing,
        (_, Some(Failed)) => ChangeKind::NewFailure,
        (_, Some(Error | NotRun)) => ChangeKind::NewError,
        (_, Some(Passed)) if flaky => ChangeKind::Flaky,
        (Some(Failed | Error | NotRun), Some(Passed)) => ChangeKind::Fixed,
        (None | Some(Skipped), Some(Passed)) => ChangeKind::Added,
        (Some(Passed), Some(Passed)) | (None | Some(Skipped), None | Some(Skipped)) => return None,
        (Some(_), None | Some(Skipped)) => ChangeKind::Missing,
    })
}

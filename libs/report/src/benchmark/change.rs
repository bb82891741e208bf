//! How a measurement differs between two runs, and how sure that is.

use relaylab_protocol::{Better, Measurement, TestResult};
use serde::Serialize;

use super::units::convert;

/// Samples of one run share its conditions, so their interval says nothing of the drift between runs.
const SMALLEST_REAL_PERCENT: f64 = 5.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Shift {
    Worse,
    Better,
    /// It changed, and nothing says which way is better.
    Changed,
    /// A run has too few samples for an interval.
    Uncertain,
    WithinNoise,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct MeasurementChange {
    pub shift: Shift,
    pub test: String,
    pub device: String,
    pub name: String,
    /// Of both values.
    pub unit: String,
    pub before: f64,
    pub after: f64,
    /// Absent when it was 0 before.
    pub change_percent: Option<f64>,
    /// Half the width of the change's 95% interval.
    pub uncertainty_percent: Option<f64>,
}

pub fn measurement_changes<'a>(
    before: &'a TestResult,
    after: &'a TestResult,
) -> impl Iterator<Item = MeasurementChange> + 'a {
    after.measurements.iter().filter_map(move |new| {
        let old = before.measurements.iter().find(|old| old.name == new.name)?;
        let old_value = convert(old.value, &old.unit, &new.unit)?;
        let change_percent =
            Some(100.0 * (new.value - old_value) / old_value.abs()).filter(|change| change.is_finite());
        let relative = |measurement: &Measurement| {
            measurement.interval.map(|[low, high]| (high - low) / 2.0 / measurement.value.abs())
        };
        let spread = relative(old).zip(relative(new)).map(|(old, new)| old.hypot(new));
        let uncertainty_percent =
            spread.map(|spread| 100.0 * spread * (new.value / old_value).abs()).filter(|width| width.is_finite());
        let shift = match (change_percent.zip(uncertainty_percent), new.better) {
            (None, _) => Shift::Uncertain,
            (Some((change, uncertainty)), _) if change.abs() <= uncertainty.max(SMALLEST_REAL_PERCENT) => {
                Shift::WithinNoise
            }
            (Some(_), None) => Shift::Changed,
            (Some((change, _)), Some(better)) if (change < 0.0) == (better == Better::Lower) => Shift::Better,
            _ => Shift::Worse,
        };
        let (test, device, name, unit) = (after.test.clone(), after.device.clone(), new.name.clone(), new.unit.clone());
        Some(MeasurementChange {
            shift,
            test,
            device,
            name,
            unit,
            before: old_value,
            after: new.value,
            change_percent,
            uncertainty_percent,
        })
    })
}

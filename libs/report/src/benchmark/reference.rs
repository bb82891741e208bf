//! Thresholds from a reference device's runs.

use std::collections::BTreeMap;

use relaylab_protocol::{Measurement, Selector, TestResult, Threshold};

use super::statistics::{median, sorted};
use super::units::convert;

/// Each threshold is the median over the results' own medians. Also answers with what had to be left out, and why.
pub fn thresholds_from<'a>(
    results: impl Iterator<Item = &'a TestResult>,
    tolerance_percent: f64,
    selector: Option<&Selector>,
) -> (Vec<Threshold>, Vec<String>) {
    let mut measured: BTreeMap<_, Vec<&Measurement>> = BTreeMap::new();
    for result in results {
        result
            .measurements
            .iter()
            .for_each(|measurement| measured.entry((&result.test, &measurement.name)).or_default().push(measurement));
    }
    let (mut thresholds, mut left_out) = (Vec::new(), Vec::new());
    for ((test, name), all) in measured {
        let Measurement { unit, better, .. } = all[0];
        let values: Option<Vec<_>> =
            all.iter().map(|measurement| convert(measurement.value, &measurement.unit, unit)).collect();
        match (values.map(|values| median(&sorted(&values))), better) {
            (None, _) => left_out.push(format!("`{name}` of {test}: its units do not convert to each other")),
            (_, None) => {
                left_out.push(format!("`{name}` of {test}: t.measure() does not say whether lower or higher is better"))
            }
            (Some(value), Some(better)) => {
                let (test, measurement, unit, selector) = (test.clone(), name.clone(), unit.clone(), selector.cloned());
                thresholds.push(Threshold {
                    test,
                    measurement,
                    value,
                    unit,
                    better: *better,
                    tolerance_percent,
                    selector,
                });
            }
        }
    }
    (thresholds, left_out)
}

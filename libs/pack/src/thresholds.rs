//! The thresholds file.

use std::fmt::Write;
use std::path::Path;

use relaylab_protocol::{Better, Selector, Threshold, Unit};
use serde::Deserialize;
use toml::Spanned;

use crate::diagnostic::Source;
use crate::{Diagnostics, nearest};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ThresholdsToml {
    tolerance_percent: Option<Spanned<f64>>,
    selector: Option<Selector>,
    #[serde(default)]
    threshold: Vec<ThresholdToml>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ThresholdToml {
    test: Spanned<String>,
    measurement: String,
    value: Spanned<f64>,
    unit: String,
    better: Better,
    tolerance_percent: Option<Spanned<f64>>,
    selector: Option<Selector>,
}

/// Reads a file of thresholds for a pack with these units.
pub fn read_thresholds(path: &Path, units: &[Unit]) -> Result<Vec<Threshold>, Diagnostics> {
    let source = Source::read(path)?;
    let file: ThresholdsToml = source.toml()?;
    if file.threshold.is_empty() {
        return Err(source.at(0..0, "it has no [[threshold]], so it would judge nothing").into());
    }
    let names: std::collections::HashSet<_> = units.iter().map(|unit| unit.name.as_str()).collect();
    let check = |written: ThresholdToml| {
        let (test, value) = (written.test.get_ref(), *written.value.get_ref());
        let mut starts = test.match_indices('/').map(|(end, _)| &test[..end]).chain([test.as_str()]);
        if !starts.clone().any(|start| names.contains(start)) {
            let meant = starts.find_map(|start| nearest(start, names.iter().copied()));
            let hint = meant.map_or(String::new(), |meant| format!("; did you mean the unit `{meant}`?"));
            return Err(source.at(written.test.span(), format!("the pack has no test `{test}`{hint}")));
        }
        if !value.is_finite() {
            return Err(source
                .at(written.value.span(), format!("the threshold for `{test}` must be a finite number, not {value}")));
        }
        let tolerance = written.tolerance_percent.as_ref().or(file.tolerance_percent.as_ref());
        if let Some(wrong) = tolerance.filter(|tolerance| !(0.0..=1e6).contains(tolerance.get_ref())) {
            return Err(
                source.at(wrong.span(), format!("a tolerance is a percentage of 0 or more, not {}", wrong.get_ref()))
            );
        }
        Ok(Threshold {
            test: test.clone(),
            measurement: written.measurement,
            value,
            unit: written.unit,
            better: written.better,
            tolerance_percent: tolerance.map_or(Threshold::DEFAULT_TOLERANCE_PERCENT, |tolerance| *tolerance.get_ref()),
            selector: written.selector.or(file.selector.clone()),
        })
    };
    Ok(file.threshold.into_iter().map(check).collect::<Result<_, _>>()?)
}

/// The text of a file for thresholds that share their tolerance and selector, under a comment of one line.
pub fn write_thresholds(thresholds: &[Threshold], comment: &str) -> String {
    let quoted = |text: &str| toml::Value::from(text).to_string();
    let mut text = format!("# {comment}\n# A [[threshold]] may have a tolerance_percent and a selector of its own.\n");
    if let Some(Threshold { tolerance_percent, selector, .. }) = thresholds.first() {
        _ = writeln!(text, "tolerance_percent = {tolerance_percent}");
        selector.iter().for_each(|selector| _ = writeln!(text, "selector = {}", quoted(&selector.to_string())));
    }
    for Threshold { test, measurement, value, unit, better, .. } in thresholds {
        let value = toml::Value::from(format!("{value:.4e}").parse().unwrap_or(*value));
        let [test, measurement, unit] = [test, measurement, unit].map(|text| quoted(text));
        _ = write!(
            text,
            "\n[[threshold]]\ntest = {test}\nmeasurement = {measurement}\nvalue = {value}\nunit = {unit}\nbetter = \"{better}\"\n"
        );
    }
    text
}

//! Measurements, and the thresholds that judge them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Selector, is_default, words};

words! {
    /// Which way a measurement improves.
    Better {
        Lower = "lower",
        Higher = "higher",
    }
}

/// An agent sends `value` or `samples`. The relay fills in the rest.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default)]
pub struct Measurement {
    pub name: String,
    /// The median of the samples, if there are any.
    pub value: f64,
    pub unit: String,
    #[serde(skip_serializing_if = "is_default")]
    pub samples: Vec<f64>,
    #[serde(skip_serializing_if = "is_default")]
    pub better: Option<Better>,
    /// The median's 95% confidence interval; it takes six samples to have one.
    #[serde(skip_serializing_if = "is_default")]
    #[cfg_attr(feature = "openapi", schema(value_type = Option<Vec<f64>>))]
    pub interval: Option<[f64; 2]>,
    /// For the time that one operation takes.
    #[serde(skip_serializing_if = "is_default")]
    pub per_second: Option<f64>,
    #[serde(skip_serializing_if = "is_default")]
    pub limit: Option<Limit>,
}

/// How a measurement stands against its threshold, in the measurement's unit.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Limit {
    pub reference: f64,
    /// The worst value that passes.
    pub bound: f64,
    /// How far inside the bound the value is, in percent of the bound; negative when it is outside.
    pub margin_percent: f64,
}

impl Limit {
    /// The margin, for people. A bound of zero has none in percent.
    pub fn margin(&self) -> Option<f64> {
        (self.bound != 0.0).then_some(self.margin_percent)
    }

    /// As in `2.0% `, to stand before "beyond" or "inside".
    pub fn distance(&self) -> String {
        self.margin().map_or_else(String::new, |margin| format!("{:.1}% ", margin.abs()))
    }
}

/// What the device was doing during a benchmark: `cpu_percent`, `mem_used_mb`, `temperature_c`, `dropped_frames`.
pub type Load = BTreeMap<String, f64>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Threshold {
    /// A test's full name.
    pub test: String,
    pub measurement: String,
    /// What the reference device measured.
    pub value: f64,
    pub unit: String,
    pub better: Better,
    /// How much worse still passes.
    pub tolerance_percent: f64,
    /// The devices that it is for; by default, all. Of several that apply, the last one counts.
    pub selector: Option<Selector>,
}

impl Threshold {
    /// Between the few percent by which runs differ on a quiet device, and a slowdown by a quarter.
    pub const DEFAULT_TOLERANCE_PERCENT: f64 = 13.0;
}

//! A run's settings: those of the engine, and those that a processor's definition declares.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::time::Duration;

use super::template::{self, Piece};
use crate::problem::hint;

pub type Settings = BTreeMap<String, String>;

#[derive(Clone, Debug)]
pub struct Options {
    pub seed: u64,
    /// For each source and relation.
    pub follow_ups: usize,
    pub supplied: bool,
    /// The relations to run; if empty, all.
    pub only: Vec<String>,
    pub repeats: usize,
    pub writes: bool,
    pub concurrency: usize,
    /// At most this many requests in any such time.
    pub rate: Option<(usize, Duration)>,
    pub quota: Option<usize>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            seed: 0,
            follow_ups: 4,
            supplied: true,
            only: Vec::new(),
            repeats: 2,
            writes: false,
            concurrency: 8,
            rate: None,
            quota: None,
        }
    }
}

impl Options {
    pub(super) const NAMES: [&str; 9] =
        ["seed", "follow_ups", "supplied", "only", "repeats", "writes", "concurrency", "rate", "quota"];

    /// An empty setting leaves its default.
    pub(super) fn read(settings: &Settings) -> Result<Self, String> {
        let mut options = Self::default();
        for (name, text) in settings.iter().map(|(name, text)| (name, text.trim())).filter(|(_, text)| !text.is_empty())
        {
            let refuse = |what: String| format!("the setting `{name}` is {text:?}, and must be {what}");
            let number = |range: RangeInclusive<usize>| {
                let wanted = format!("a whole number from {} to {}", range.start(), range.end());
                text.parse().ok().filter(|number| range.contains(number)).ok_or_else(|| refuse(wanted))
            };
            let flag = || text.to_lowercase().parse().map_err(|_| refuse("true or false".into()));
            match name.as_str() {
                "seed" => options.seed = text.parse().map_err(|_| refuse("a whole number".into()))?,
                "follow_ups" => options.follow_ups = number(1..=1000)?,
                "supplied" => options.supplied = flag()?,
                "only" => {
                    options.only = text.split([',', ' ']).filter(|name| !name.is_empty()).map(String::from).collect()
                }
                "repeats" => options.repeats = number(0..=20)?,
                "writes" => options.writes = flag()?,
                "concurrency" => options.concurrency = number(1..=64)?,
                "rate" => options.rate = Some(rate(text).ok_or_else(|| refuse("like \"50/10s\"".into()))?),
                "quota" => options.quota = Some(number(1..=1_000_000_000)?),
                _ => {}
            }
        }
        Ok(options)
    }
}

fn rate(text: &str) -> Option<(usize, Duration)> {
    let (count, period) = text.split_once('/').map(|(count, period)| (count.trim(), period.trim()))?;
    let period: jiff::SignedDuration = period.parse().or_else(|_| format!("1{period}").parse()).ok()?;
    Some((count.parse().ok().filter(|count| *count > 0)?, period.try_into().ok()?))
}

/// Replaces each `{NAME}` in a setting.
pub fn fill(written: &str, values: &Settings) -> Result<String, String> {
    let piece = |piece| match piece {
        Piece::Text(text) => Ok(text),
        Piece::Hole(name) => values.get(name).map(String::as_str).ok_or_else(|| {
            format!("there is no property or server `{name}`{}", hint(name, values.keys().map(String::as_str)))
        }),
    };
    template::pieces(written)?.into_iter().map(piece).collect()
}

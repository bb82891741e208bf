//! Google Benchmark's JSON (`--benchmark_format=json`). Rows are read one by one, so a crash keeps those before it.

use std::collections::{BTreeMap, HashSet};

use relaylab_protocol::{Measurement, Outcome, Status};
use serde::Deserialize;
use serde_json::Value;

use crate::{Ending, Reader};

const LARGEST_ROW: usize = 1 << 20;
const KEY: &[u8] = b"\"benchmarks\"";
/// Numbers in a row that are not the benchmark's own counters.
const BOOKKEEPING: [&str; 6] =
    ["family_index", "per_family_instance_index", "repetitions", "repetition_index", "threads", "iterations"];

#[derive(Default)]
pub(crate) struct Gbench {
    place: Place,
    /// The end of what came before the rows, or the row so far.
    text: Vec<u8>,
    depth: u32,
    in_string: bool,
    is_escaped: bool,
    /// The benchmark whose repetitions are coming, and how many are still due.
    repeated: Option<(Outcome, u64)>,
    reported: HashSet<String>,
    fault: Option<String>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Place {
    #[default]
    Before,
    AtKey,
    InRows,
    AfterRows,
    Closed,
}

#[derive(Deserialize)]
struct Row {
    name: String,
    run_name: Option<String>,
    aggregate_name: Option<String>,
    real_time: Option<f64>,
    cpu_time: Option<f64>,
    time_unit: Option<String>,
    #[serde(default)]
    error_occurred: bool,
    error_message: Option<String>,
    #[serde(default)]
    skipped: bool,
    skip_message: Option<String>,
    #[serde(flatten)]
    rest: BTreeMap<String, Value>,
}

impl Row {
    fn outcome(self, name: String) -> Outcome {
        let ended = |status, message: Option<String>| Outcome { message, ..Outcome::new(Some(name.clone()), status) };
        let unit = self.time_unit.as_deref().unwrap_or("ns");
        let measure = |name: &str, value, unit: &str| Measurement {
            name: name.into(),
            value,
            unit: unit.into(),
            ..Measurement::default()
        };
        let counters =
            self.rest.iter().filter(|(name, _)| !BOOKKEEPING.contains(&name.as_str())).filter_map(|(name, value)| {
                let unit = [("bytes_per_second", "B/s"), ("items_per_second", "items/s")]
                    .into_iter()
                    .find(|(known, _)| known == name);
                Some(measure(name, value.as_f64()?, unit.map_or("", |(_, unit)| unit)))
            });
        match self.real_time {
            _ if self.error_occurred => ended(Status::Failed, self.error_message),
            _ if self.skipped => ended(Status::Skipped, self.skip_message),
            None => ended(Status::Error, Some("its row has no real_time".into())),
            Some(time) => {
                let times = [measure("time", time, unit)]
                    .into_iter()
                    .chain(self.cpu_time.map(|time| measure("cpu time", time, unit)));
                Outcome { measurements: times.chain(counters).collect(), ..ended(Status::Passed, None) }
            }
        }
    }
}

impl Gbench {
    fn end_row(&mut self, cases: &mut Vec<Outcome>) {
        // The library writes these words, which JSON does not have, for counters that are not numbers.
        let text = String::from_utf8_lossy(&std::mem::take(&mut self.text)).into_owned();
        let text = [": -Infinity", ": Infinity", ": -NaN", ": NaN"]
            .iter()
            .fold(text, |text, word| text.replace(word, ": null"));
        let row: Row = match serde_json::from_str(&text) {
            Ok(row) => row,
            Err(error) => {
                self.fault.get_or_insert(format!("a row cannot be read: {error}"));
                return;
            }
        };
        let name = row.run_name.clone().unwrap_or_else(|| row.name.clone());
        let repetitions = row.rest.get("repetitions").and_then(Value::as_u64).unwrap_or(1);
        if row.aggregate_name.is_some()
            || self.repeated.as_ref().is_some_and(|(first, _)| first.case.as_ref() != Some(&name))
        {
            cases.extend(self.repeated.take().map(|(outcome, _)| outcome));
        }
        match row.aggregate_name.as_deref() {
            // With --benchmark_report_aggregates_only, the median is all there is of a benchmark.
            Some("median") if !self.reported.contains(&name) => return cases.push(row.outcome(name)),
            Some(_) => return,
            None if repetitions > 1 => _ = self.reported.insert(name.clone()),
            None => {}
        }
        let mut outcome = row.outcome(name);
        let (outcome, due) = match self.repeated.take() {
            Some((mut first, due)) if first.status <= outcome.status => {
                first.measurements.append(&mut outcome.measurements);
                (first, due - 1)
            }
            earlier => (outcome, earlier.map_or(repetitions, |(_, due)| due).saturating_sub(1)),
        };
        if due == 0 { cases.push(outcome) } else { self.repeated = Some((outcome, due)) }
    }

    fn take_row_byte(&mut self, byte: u8, cases: &mut Vec<Outcome>) {
        if self.text.len() < LARGEST_ROW {
            self.text.push(byte);
        }
        match byte {
            _ if std::mem::take(&mut self.is_escaped) => {}
            b'\\' => self.is_escaped = self.in_string,
            b'"' => self.in_string = !self.in_string,
            b'{' if !self.in_string => self.depth = self.depth.saturating_add(1),
            b'}' if !self.in_string => self.depth -= 1,
            _ => {}
        }
        if self.depth == 0 {
            self.end_row(cases);
        }
    }
}

impl Reader for Gbench {
    fn feed(&mut self, bytes: &[u8], cases: &mut Vec<Outcome>) {
        for &byte in bytes {
            match (self.place, byte) {
                (Place::InRows, _) if self.depth > 0 || byte == b'{' => self.take_row_byte(byte, cases),
                (Place::InRows, b']') => self.place = Place::AfterRows,
                (Place::AtKey, b'[') => self.place = Place::InRows,
                (Place::AtKey, _) if byte != b':' && !byte.is_ascii_whitespace() => self.place = Place::Before,
                (Place::AfterRows, b'}') => self.place = Place::Closed,
                (Place::Before | Place::Closed, _) => {
                    self.text.push(byte);
                    self.text.drain(..self.text.len().saturating_sub(KEY.len()));
                    if self.text == KEY {
                        (self.place, self.text) = (Place::AtKey, Vec::new());
                    }
                }
                _ => {}
            }
        }
    }

    fn aside(&mut self, _: &[u8]) {}

    fn running(&self) -> Option<&str> {
        None
    }

    fn finish(&mut self, cases: &mut Vec<Outcome>) -> Ending {
        cases.extend(self.repeated.take().map(|(outcome, _)| outcome));
        match (self.fault.take(), self.place) {
            (Some(fault), _) => Ending::Incomplete(fault),
            (_, Place::Closed) => Ending::Complete,
            (_, Place::Before) => {
                Ending::Incomplete("there is no list of benchmarks; pass --benchmark_format=json".into())
            }
            _ => Ending::Incomplete("the list of benchmarks is cut short".into()),
        }
    }
}

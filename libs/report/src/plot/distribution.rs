//! How a measurement's samples are spread, with a row for each device on one axis.

use relaylab_protocol::{Load, Measurement, Status};

use super::node::{Node, label, line, node, svg};
use super::scale::Scale;
use super::{MOST_DEVICES, MOST_MEASUREMENTS, Measured, figure, find, is_beyond, remark, subjects, tone};
use crate::benchmark::quantity;

const BINS: usize = 80;
const HEIGHT: f64 = 52.0;
const BASELINE: f64 = 38.0;
const TALLEST: f64 = 32.0;
/// In interquartile ranges. Samples further out do not stretch the axis; they are counted at its ends.
const FENCE: f64 = 3.0;

/// A figure for each measurement of one test. `results` are the first of `total`.
pub fn distributions(results: &[Measured], total: usize) -> Vec<Node> {
    let results = &results[..results.len().min(MOST_DEVICES)];
    let subjects = subjects(results.iter().flat_map(|result| result.measurements));
    let mut nodes: Vec<_> = subjects.iter().take(MOST_MEASUREMENTS).map(|subject| plot(subject, results)).collect();
    if subjects.len() > MOST_MEASUREMENTS {
        nodes.push(remark(format!("Only {MOST_MEASUREMENTS} of its measurements are plotted.")));
    }
    if total > results.len() {
        nodes.push(remark(format!("Only {} of its {total} results are plotted.", results.len())));
    }
    nodes
}

struct Row<'a> {
    result: &'a Measured<'a>,
    measurement: &'a Measurement,
    /// To the unit of the axis.
    factor: f64,
}

fn plot(subject: &Measurement, results: &[Measured]) -> Node {
    let row = |result| {
        let Measured { measurements, .. } = result as &Measured;
        find(measurements, subject).map(|(measurement, factor)| Row { result, measurement, factor })
    };
    let rows: Vec<_> = results.iter().filter_map(row).collect();
    let scale = Scale::holding(rows.iter().flat_map(Row::extent));
    let ticks = scale.ticks();
    let name = |tick: &f64| label(quantity(*tick, &subject.unit), scale.place(*tick), 12.0, "middle");
    let kind = node("small").text(if scale.is_logarithmic { "logarithmic axis" } else { "" });
    let axis = node("div").class("axis").child(kind).child(svg(18.0).children(ticks.iter().map(name)));
    let draw = |row: &Row| {
        let class = tone(row.measurement, row.result.status);
        node("div").class(class).children([row.device(), row.drawing(&scale, &ticks), row.figures()])
    };
    figure(subject).children(rows.iter().map(draw)).child(axis)
}

impl Row<'_> {
    /// The values that the axis must hold.
    fn extent(&self) -> impl Iterator<Item = f64> {
        let Measurement { value, samples, limit, .. } = self.measurement;
        let mut usual = samples.clone();
        usual.sort_by(f64::total_cmp);
        if let Some(last) = usual.len().checked_sub(1) {
            let (low, high) = (usual[last / 4], usual[last - last / 4]);
            usual.retain(|sample| (low - FENCE * (high - low)..=high + FENCE * (high - low)).contains(sample));
        }
        let values = [Some(*value), limit.map(|limit| limit.bound), usual.first().copied(), usual.last().copied()];
        values.into_iter().flatten().map(|value| value * self.factor)
    }

    fn device(&self) -> Node {
        node("div").child(node("span").text(self.result.device)).child(node("small").text(load(self.result.load)))
    }

    fn drawing(&self, scale: &Scale, ticks: &[f64]) -> Node {
        let Measurement { name, value, samples, interval, limit, .. } = self.measurement;
        let place = |value: f64| scale.place(value * self.factor);
        let (mut bins, mut below, mut above) = ([0; BINS], 0, 0);
        for sample in samples {
            match place(*sample) {
                ..0.0 => below += 1,
                1.0.. => above += 1,
                share => bins[(share * BINS as f64) as usize] += 1,
            }
        }
        let (fullest, width) = (bins.into_iter().fold(1, i32::max), 1.0 / BINS as f64);
        let bar = |(index, count): (usize, i32)| {
            let height = (TALLEST * f64::from(count) / f64::from(fullest)).max(2.0);
            node("rect").x("x", index as f64 * width).x("width", width).y("y", BASELINE - height).y("height", height)
        };
        let middle = BASELINE.midpoint(HEIGHT);
        svg(HEIGHT)
            .with("role", "img")
            .with("aria-label", &format!("{name} on {}, samples: {}", self.result.device, samples.len().max(1)))
            .children(ticks.iter().map(|tick| line("grid", [scale.place(*tick); 2], [0.0, HEIGHT])))
            .child(line("grid", [0.0, 1.0], [BASELINE; 2]))
            .children(bins.into_iter().enumerate().filter(|(_, count)| *count > 0).map(bar))
            .children(limit.map(|limit| line("limit", [place(limit.bound); 2], [0.0, HEIGHT])))
            .children(interval.map(|interval| line("interval", interval.map(place), [middle; 2])))
            .child(node("circle").x("cx", place(*value)).y("cy", middle).y("r", 4.0))
            .children((below > 0).then(|| label(format!("← {below} more"), 0.0, 12.0, "start")))
            .children((above > 0).then(|| label(format!("{above} more →"), 1.0, 12.0, "end")))
    }

    fn figures(&self) -> Node {
        let Measurement { value, unit, interval, per_second, limit, .. } = self.measurement;
        let show = |value: f64| quantity(value, unit);
        let interval = interval.map(|[low, high]| format!("{} to {}", show(low), show(high)));
        let mut details: Vec<_> = interval.into_iter().chain(per_second.map(|rate| quantity(rate, "ops/s"))).collect();
        let verdict = limit.map_or("unjudged".into(), |limit| {
            let side = if is_beyond(self.measurement) { "beyond" } else { "inside" };
            format!("{}{side} the limit of {}", limit.distance(), show(limit.bound))
        });
        if self.result.status != Status::Passed && !is_beyond(self.measurement) {
            details.push(format!("test: {}", self.result.status));
        }
        let parts = [node("b").text(show(*value)), node("span").class("verdict").text(verdict)];
        node("div").children(parts).child(node("small").text(details.join(" · ")))
    }
}

fn load(load: &Load) -> String {
    let words = |(name, value): (&String, &f64)| match name.as_str() {
        "cpu_percent" => format!("CPU\u{a0}{value:.0}%"),
        "mem_used_mb" => format!("{value:.0}\u{a0}MB\u{a0}used"),
        "temperature_c" => format!("{value:.0}\u{a0}°C"),
        "dropped_frames" => format!("dropped frames:\u{a0}{value:.0}"),
        _ => format!("{name} {}", quantity(*value, "")),
    };
    load.iter().map(words).collect::<Vec<_>>().join(" · ")
}

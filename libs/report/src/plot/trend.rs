//! How a measurement has moved from run to run, against the limit that each run had.

use relaylab_protocol::{HistoryEntry, Measurement, RunId};

use super::node::{Node, label, line, node, svg};
use super::scale::Scale;
use super::{MOST_MEASUREMENTS, figure, find, subjects, tone};
use crate::benchmark::quantity;

const HEIGHT: f64 = 130.0;
const MOST_NAMED_RUNS: usize = 6;

/// A figure for each measurement of one test on one device. `history` has the newest run first.
pub fn trends(history: &[HistoryEntry], current: RunId) -> Vec<Node> {
    let subjects = subjects(history.iter().flat_map(|entry| &entry.result.measurements));
    subjects.iter().take(MOST_MEASUREMENTS).map(|subject| plot(subject, history, current)).collect()
}

/// For a page with several devices' trends. One run is no trend.
pub(crate) fn titled_trends(history: &[HistoryEntry], current: RunId) -> Vec<Node> {
    let [newest, _, ..] = history else { return Vec::new() };
    [super::remark(format!("From run to run on {}", newest.result.device))]
        .into_iter()
        .chain(trends(history, current))
        .collect()
}

fn plot(subject: &Measurement, history: &[HistoryEntry], current: RunId) -> Node {
    let points: Vec<_> = history.iter().rev().map(|entry| (entry, find(&entry.result.measurements, subject))).collect();
    let extent = |(Measurement { value, interval, limit, .. }, factor): (&Measurement, f64)| {
        let [low, high] = interval.unwrap_or([*value; 2]);
        [low, high, limit.map_or(*value, |limit| limit.bound)].map(|value| value * factor)
    };
    let scale = Scale::holding(points.iter().filter_map(|(_, found)| *found).flat_map(extent));
    let y = |value: f64| HEIGHT * (1.0 - scale.place(value));
    let description = format!("{} from run to run", subject.name);
    let mut drawing = svg(HEIGHT + 22.0).class("trend").with("role", "img").with("aria-label", &description);
    for tick in scale.ticks() {
        let name = label(quantity(tick, &subject.unit), 0.0, y(tick) + 4.0, "end").y("dx", -6.0);
        drawing = drawing.children([line("grid", [0.0, 1.0], [y(tick); 2]), name]);
    }

    let (width, mut previous, mut dots) = (1.0 / points.len() as f64, None, Vec::new());
    for (index, (entry, found)) in points.iter().enumerate() {
        let x = (index as f64 + 0.5) * width;
        if (points.len() - 1 - index).is_multiple_of(points.len().div_ceil(MOST_NAMED_RUNS)) {
            drawing = drawing.child(label(format!("run {}", entry.run), x, HEIGHT + 18.0, "middle"));
        }
        // A run that did not measure it leaves a gap.
        let before = previous.take();
        let Some((measurement, factor)) = *found else { continue };
        let (Measurement { value, unit, interval, limit, .. }, y) = (measurement, |value: f64| y(value * factor));
        drawing = drawing
            .children(limit.map(|limit| line("limit", [x - width / 2.0, x + width / 2.0], [y(limit.bound); 2])))
            .children(before.map(|before| line("course", [x - width, x], [before, y(*value)])));
        previous = Some(y(*value));
        let limit = limit.map_or("unjudged".into(), |limit| format!("limit {}", quantity(limit.bound, unit)));
        let title = format!("Run {} ({}): {}, {limit}", entry.run, entry.version, quantity(*value, unit));
        let dot = node("circle").x("cx", x).y("cy", y(*value)).y("r", if entry.run == current { 6.0 } else { 3.5 });
        let group = node("g").class(tone(measurement, entry.result.status)).child(node("title").text(title));
        dots.push(group.children(interval.map(|interval| line("interval", [x; 2], interval.map(y)))).child(dot));
    }
    let kind = scale.is_logarithmic.then(|| node("small").text("logarithmic axis"));
    figure(subject).child(drawing.children(dots)).children(kind)
}

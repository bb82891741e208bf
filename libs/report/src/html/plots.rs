//! Which tests the report plots.

use relaylab_protocol::RunId;

use super::{Extras, Row};
use crate::plot::{Measured, Node, distributions, titled_trends};

/// No further test is plotted once the plots show this many measurements, each device's counted apart.
const MOST_PLOTTED: usize = 1000;

#[derive(Default)]
pub(super) struct Plots<'a> {
    pub tests: Vec<(&'a str, Vec<Node>)>,
    pub left_out: usize,
}

/// `rows` have the worst tests first.
pub(super) fn plots<'a>(rows: &[Row<'a>], extras: &Extras, run: RunId) -> Plots<'a> {
    let (mut plots, mut plotted) = (Plots::default(), 0);
    for row in rows {
        let mut cells: Vec<_> = row.cells.iter().filter(|cell| !cell.result.measurements.is_empty()).collect();
        if cells.is_empty() {
            continue;
        }
        if plotted >= MOST_PLOTTED {
            plots.left_out += 1;
            continue;
        }
        cells.sort_by_key(|cell| cell.mark);
        let results: Vec<_> = cells.iter().map(|cell| Measured::from(cell.result)).collect();
        let mut nodes = distributions(&results, results.len());
        plotted += nodes.len() * results.len().min(crate::plot::MOST_DEVICES);
        let histories = extras
            .histories
            .iter()
            .filter(|history| history.first().is_some_and(|entry| entry.result.test == row.name));
        nodes.extend(histories.flat_map(|history| titled_trends(history, run)));
        plots.tests.push((row.name, nodes));
    }
    plots
}

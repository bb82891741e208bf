//! Which tests the report plots.

use super::Row;
use crate::plot::{Measured, Node, distributions};

/// No further test is plotted once the plots show this many measurements, each device's counted apart.
const MOST_PLOTTED: usize = 1000;

#[derive(Default)]
pub(super) struct Plots<'a> {
    pub tests: Vec<(&'a str, Vec<Node>)>,
    pub left_out: usize,
}

/// `rows` have the worst tests first.
pub(super) fn plots<'a>(rows: &[Row<'a>]) -> Plots<'a> {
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
        let nodes = distributions(&results, results.len());
        plotted += nodes.len() * results.len().min(crate::plot::MOST_DEVICES);
        plots.tests.push((row.name, nodes));
    }
    plots
}

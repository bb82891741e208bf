//! The HTML report: one file without scripts, as CI servers often block them.
//!
//! A large run is cut into folded parts, which a browser neither lays out nor paints until they are opened.

mod extras;
mod mark;
mod plots;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io::{self, Write};

use askama::Template;
use relaylab_protocol::TestResult;

use crate::{Report, printable};
pub use extras::Extras;
use mark::Mark;
use plots::{Plots, plots};

const CELLS_PER_PART: usize = 5000;
const FEWEST_ROWS: usize = 20;
const MOST_ROWS: usize = 500;
const DETAILS_PER_PART: usize = 200;
const PLOTTED_TESTS_PER_PART: usize = 25;
/// With more devices than this, their names stand upright.
const MOST_SPACIOUS: usize = 8;

#[derive(Template)]
#[template(path = "report.html")]
struct Page<'a> {
    report: &'a Report,
    extras: &'a Extras,
    counts: BTreeMap<Mark, usize>,
    devices: Vec<Column<'a>>,
    rows: Vec<Row<'a>>,
    plots: Plots<'a>,
    sections: Vec<Section<'a>>,
}

struct Column<'a> {
    name: &'a str,
    has_trouble: bool,
}

struct Row<'a> {
    name: &'a str,
    worst: Cell<'a>,
    /// In the order of their columns. Tests that share a name give a column more than one.
    cells: Vec<Cell<'a>>,
}

#[derive(Clone, Copy)]
struct Cell<'a> {
    result: &'a TestResult,
    mark: Mark,
    column: usize,
}

struct Section<'a> {
    title: &'static str,
    is_open: bool,
    cells: Vec<Cell<'a>>,
}

pub fn write_html(report: &Report, extras: &Extras, out: &mut dyn Write) -> io::Result<()> {
    let devices = columns(report);
    let rows = rows(report, &devices);
    let mut counts = BTreeMap::new();
    rows.iter().flat_map(|row| &row.cells).for_each(|cell| *counts.entry(cell.mark).or_default() += 1);
    let page = Page {
        report,
        extras,
        counts,
        plots: plots(&rows, extras, report.run.id),
        sections: sections(report, &rows),
        devices,
        rows,
    };
    let mut out = io::BufWriter::with_capacity(64 << 10, out);
    page.write_into(&mut out)?;
    out.flush()
}

/// Devices with trouble first, then by name.
fn columns(Report { run, ledger, .. }: &Report) -> Vec<Column<'_>> {
    let mut trouble: BTreeMap<&str, bool> = run.devices.iter().map(|name| (name.as_str(), false)).collect();
    ledger.results().for_each(|result| *trouble.entry(&result.device).or_default() |= result.is_trouble());
    let mut columns: Vec<_> = trouble.into_iter().map(|(name, has_trouble)| Column { name, has_trouble }).collect();
    columns.sort_by_key(|column| !column.has_trouble);
    columns
}

/// The worst tests first, then by name.
fn rows<'a>(report: &'a Report, devices: &[Column]) -> Vec<Row<'a>> {
    let columns: HashMap<_, _> = devices.iter().map(|device| device.name).zip(0..).collect();
    let cell = |result: &'a TestResult| Cell { result, mark: Mark::of(result), column: columns[&*result.device] };
    let mut cells: Vec<_> = report.ledger.results().map(cell).collect();
    cells.sort_by_key(|cell| (&cell.result.test, cell.column));
    let row = |cells: &[Cell<'a>]| {
        let worst = *cells.iter().min_by_key(|cell| cell.mark)?;
        Some(Row { name: &worst.result.test, worst, cells: cells.to_vec() })
    };
    let mut rows: Vec<_> = cells.chunk_by(|a, b| a.result.test == b.result.test).filter_map(row).collect();
    rows.sort_by_key(|row| row.worst.mark.min(Mark::Skipped));
    rows
}

fn sections<'a>(report: &'a Report, rows: &[Row<'a>]) -> Vec<Section<'a>> {
    let mut cells: Vec<_> = rows.iter().flat_map(|row| &row.cells).copied().filter(Cell::has_details).collect();
    cells.sort_by_key(|cell| cell.mark);
    let section = |cells: &[Cell<'a>]| Section {
        title: cells[0].mark.section(),
        is_open: cells[0].mark < Mark::Skipped,
        cells: cells.to_vec(),
    };
    let mut sections: Vec<_> = cells.chunk_by(|a, b| a.mark.section() == b.mark.section()).map(section).collect();
    let withdrawn = report.ledger.withdrawn().map(|result| Cell { result, mark: Mark::of(result), column: 0 });
    sections.push(Section { title: "Made obsolete by a later attempt", is_open: false, cells: withdrawn.collect() });
    sections.retain(|section| !section.cells.is_empty());
    sections
}

impl Page<'_> {
    fn rows_per_part(&self) -> usize {
        (CELLS_PER_PART / self.devices.len().max(1)).clamp(FEWEST_ROWS, MOST_ROWS)
    }

    fn is_crowded(&self) -> bool {
        self.devices.len() > MOST_SPACIOUS
    }
}

impl Row<'_> {
    /// The start of its worst result's message.
    fn hint(&self) -> String {
        let message = printable(self.worst.result.message.as_deref().unwrap_or_default());
        format!("{:.200}", message.lines().next().unwrap_or_default())
    }

    /// In a wide table its worst cells may be out of sight.
    fn worst_devices(&self) -> String {
        let worst = self.cells.iter().filter(|cell| cell.mark == self.worst.mark);
        match worst.map(|cell| cell.column).collect::<BTreeSet<_>>().len() {
            1 => self.worst.result.device.clone(),
            count => format!("{count} devices"),
        }
    }

    fn by_column(&self, columns: usize) -> impl Iterator<Item = &[Cell<'_>]> {
        let mut rest = &self.cells[..];
        (0..columns).map(move |column| {
            let here;
            (here, rest) = rest.split_at(rest.partition_point(|cell| cell.column == column));
            here
        })
    }
}

impl Cell<'_> {
    fn has_details(&self) -> bool {
        let TestResult { message, log, measurements, replaces, .. } = self.result;
        self.mark < Mark::Skipped
            || message.is_some()
            || replaces.is_some()
            || !log.is_empty()
            || !measurements.is_empty()
    }
}

fn log(result: &TestResult) -> String {
    printable(&result.log.text()).into_owned()
}

//! Results as a table: a row for each measurement, or one for a test that has none.

use std::io::{self, Write};

use relaylab_protocol::Measurement;

use crate::{Report, printable};

const LOAD: [&str; 4] = ["cpu_percent", "mem_used_mb", "temperature_c", "dropped_frames"];
const COLUMNS: [&str; 15] = [
    "run",
    "pack",
    "version",
    "device",
    "test",
    "status",
    "measurement",
    "value",
    "unit",
    "low",
    "high",
    "samples",
    "limit",
    "margin_percent",
    "message",
];

/// A spreadsheet would run a cell that starts like a formula.
fn text(text: &str) -> String {
    let text = printable(text).replace(['\n', '\t'], " ");
    let is_formula = text.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
    if is_formula { format!("'{text}") } else { text }
}

fn number(number: Option<f64>) -> String {
    number.map(|number| number.to_string()).unwrap_or_default()
}

pub fn write_csv(Report { run, ledger, .. }: &Report, out: &mut dyn Write) -> io::Result<()> {
    // Without the mark, Excel does not read the file as UTF-8. Quoting everything keeps a `;` from splitting a cell.
    out.write_all("\u{feff}".as_bytes())?;
    let mut table = csv::WriterBuilder::new().quote_style(csv::QuoteStyle::NonNumeric).from_writer(out);
    table.write_record(COLUMNS.iter().chain(&LOAD))?;
    for result in ledger.results() {
        let measurements = result.measurements.iter().map(Some).chain(result.measurements.is_empty().then_some(None));
        for measurement in measurements {
            let figure = |read: fn(&Measurement) -> Option<f64>| number(measurement.and_then(read));
            let about = [
                &run.id.to_string(),
                &run.pack,
                &run.version,
                &result.device,
                &result.test,
                &result.status.to_string(),
            ];
            let figures = [
                measurement.map(|m| text(&m.name)).unwrap_or_default(),
                figure(|m| Some(m.value)),
                measurement.map(|m| text(&m.unit)).unwrap_or_default(),
                figure(|m| Some(m.interval?[0])),
                figure(|m| Some(m.interval?[1])),
                figure(|m| Some(m.samples.len().max(1) as f64)),
                figure(|m| Some(m.limit?.bound)),
                figure(|m| Some(m.limit?.margin_percent)),
                text(result.message.as_deref().unwrap_or_default()),
            ];
            let load = LOAD.map(|name| number(result.load.get(name).copied()));
            table.write_record(about.map(|cell| text(cell)).into_iter().chain(figures).chain(load))?;
        }
    }
    table.flush()
}

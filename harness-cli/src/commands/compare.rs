//! `harness compare`.

use std::fmt::Write;

use relaylab_client::Client;
use relaylab_protocol::Status;
use relaylab_report::benchmark::{MeasurementChange, Shift, quantity};
use relaylab_report::{Change, ChangeKind, Report};

use crate::failure::Failure;
use crate::follow::{RunChoice, finished};
use crate::terminal::{self, BAD, Cell, FAINT, GOOD, STRONG, WARNING, one_line};

/// For the kinds of change that ask nothing of the reader.
const MOST_LISTED: usize = 20;

#[derive(clap::Args)]
pub struct Compare {
    /// The earlier run's number
    before: RunChoice,
    /// The later run's number, or `last`
    #[arg(default_value = "last")]
    after: RunChoice,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Compare {
    /// Exits 1 for new failures, and otherwise 3 for new errors.
    pub async fn run(self, client: &Client) -> Result<u8, Failure> {
        let (before, after) = tokio::try_join!(finished(client, self.before), finished(client, self.after))?;
        let comparison = relaylab_report::compare(&before, &after);
        if self.json {
            terminal::print_json(&comparison);
        } else {
            let name =
                |Report { run, .. }: &Report| format!("run {} ({} {})", run.id, run.pack, one_line(&run.version));
            let mut text = format!("{STRONG}From {} to {}{STRONG:#}\n", name(&before), name(&after));
            comparison.changes.chunk_by(|a, b| a.kind == b.kind).for_each(|changes| section(&mut text, changes));
            let vanished = &comparison.vanished_measurements;
            if !vanished.is_empty() {
                _ = writeln!(text, "\n{WARNING}No longer measured ({}){WARNING:#}", vanished.len());
            }
            for gone in vanished {
                _ = writeln!(text, "  {} of {} on {}", one_line(&gone.name), one_line(&gone.test), gone.device);
            }
            terminal::say(&format!("{text}\n{} unchanged", comparison.unchanged));
            if !comparison.measurements.is_empty() {
                terminal::say("");
                let heading = ["TEST", "DEVICE", "MEASUREMENT", "BEFORE", "AFTER", "CHANGE", ""];
                terminal::table(heading, comparison.measurements.iter().map(measurement_row));
            }
        }
        Ok(match comparison.changes.first().map(|change| change.kind) {
            Some(ChangeKind::NewFailure) => 1,
            Some(ChangeKind::NewError) => 3,
            _ => 0,
        })
    }
}

fn section(text: &mut String, changes: &[Change]) {
    let kind = changes[0].kind;
    let (style, most) = match kind {
        ChangeKind::NewFailure => (BAD, usize::MAX),
        ChangeKind::Fixed => (GOOD, usize::MAX),
        ChangeKind::Added | ChangeKind::StillFailing => (STRONG, MOST_LISTED),
        _ => (WARNING, usize::MAX),
    };
    _ = writeln!(text, "\n{style}{} ({}){style:#}", kind.title(), changes.len());
    for Change { test, device, before, after, message, .. } in changes.iter().take(most) {
        let [before, after] = [before, after].map(|status| status.map_or("absent", Status::as_str));
        let message = message
            .as_deref()
            .and_then(|text| text.lines().next())
            .map_or(String::new(), |line| format!(": {line:.120}"));
        _ = writeln!(
            text,
            "  {} on {device}  {FAINT}{before} -> {after}{}{FAINT:#}",
            one_line(test),
            one_line(&message)
        );
    }
    if changes.len() > most {
        _ = writeln!(text, "  ... and {} more; --json lists them all", changes.len() - most);
    }
}

fn measurement_row(change: &MeasurementChange) -> [Cell; 7] {
    let style = match change.shift {
        Shift::Worse => BAD,
        Shift::Better => GOOD,
        Shift::Changed => WARNING,
        Shift::Uncertain | Shift::WithinNoise => FAINT,
    };
    let [before, after] = [change.before, change.after].map(|value| Cell::plain(quantity(value, &change.unit)));
    let [test, device, name] = [&change.test, &change.device, &change.name].map(Cell::plain);
    [
        test,
        device,
        name,
        before,
        after,
        Cell::styled(style, change.percentages()),
        Cell::styled(style, change.shift.meaning()),
    ]
}

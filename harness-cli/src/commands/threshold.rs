//! `harness threshold`.

use std::collections::BTreeSet;
use std::path::PathBuf;

use relaylab_client::Client;
use relaylab_protocol::{Selector, Status, TestResult, Threshold};
use relaylab_report::Report;
use relaylab_report::benchmark::thresholds_from;

use crate::failure::Failure;
use crate::follow::{RunChoice, finished};
use crate::terminal::{self, WARNING, counted, one_line};

#[derive(clap::Subcommand)]
pub enum ThresholdCommand {
    /// Write a thresholds file from a reference device's runs; more runs give a steadier reference
    Create {
        /// Runs' numbers, or `last`
        #[arg(required = true)]
        runs: Vec<RunChoice>,
        /// The file to write
        #[arg(short, long, value_name = "FILE")]
        output: PathBuf,
        /// Replace the file if it exists
        #[arg(long)]
        force: bool,
        /// The reference device, if the runs have several
        #[arg(short, long, value_name = "NAME")]
        device: Option<String>,
        /// How much worse than the reference still passes
        #[arg(long, value_name = "PERCENT", default_value_t = Threshold::DEFAULT_TOLERANCE_PERCENT, value_parser = percent)]
        tolerance: f64,
        /// The devices that the thresholds are for [default: all]
        #[arg(long, value_name = "SELECTOR")]
        selector: Option<Selector>,
    },
}

fn percent(text: &str) -> Result<f64, &'static str> {
    text.trim_end_matches('%')
        .trim()
        .parse()
        .ok()
        .filter(|percent| (0.0..=1e6).contains(percent))
        .ok_or("write a percentage, as in 10 or 10%")
}

impl ThresholdCommand {
    pub async fn run(self, client: &Client) -> Result<(), Failure> {
        let Self::Create { runs, output, force, device, tolerance, selector } = self;
        if output.is_file() && !force {
            return Err(Failure::Usage(format!("{} exists; choose another name, or pass --force", output.display())));
        }
        let mut reports: Vec<Report> = Vec::new();
        for run in runs {
            let report = finished(client, run).await?;
            if reports.iter().all(|earlier| earlier.run.id != report.run.id) {
                reports.push(report);
            }
        }
        if reports.iter().any(|report| report.run.pack != reports[0].run.pack) {
            return Err(Failure::usage("these runs are of different packs; a thresholds file is for one"));
        }
        let is_reference = |result: &&TestResult| device.as_ref().is_none_or(|device| *device == result.device);
        let results = reports.iter().flat_map(|report| report.ledger.results()).filter(is_reference);
        // A test that was only held against an older threshold measured as well as any.
        let (measured, broken): (Vec<_>, Vec<_>) =
            results.filter(|result| result.status != Status::Skipped).partition(|result| {
                result.status == Status::Passed
                    || (result.status == Status::Failed && result.measurements.iter().any(|m| m.limit.is_some()))
            });
        let devices =
            Vec::from_iter(measured.iter().map(|result| result.device.as_str()).collect::<BTreeSet<_>>()).join(", ");
        // The embedded lab's names are all this one machine.
        if devices.contains(',') && !devices.split(", ").all(|name| name.starts_with("local")) {
            return Err(Failure::Usage(format!(
                "the runs have several devices ({devices}); choose the reference with --device"
            )));
        }
        let (thresholds, mut left_out) = thresholds_from(measured.into_iter(), tolerance, selector.as_ref());
        left_out.extend(broken.iter().map(|result| format!("a result of {}: {}", result.test, result.status)));
        left_out.iter().for_each(|what| terminal::note(&format!("{WARNING}Left out{WARNING:#} {}", one_line(what))));
        if thresholds.is_empty() {
            return Err(Failure::usage("these runs have no measurement to make a threshold from"));
        }
        let (run, numbers) =
            (&reports[0].run, reports.iter().map(|report| report.run.id.to_string()).collect::<Vec<_>>());
        let comment = one_line(&format!("{} {} on {devices}, run {}", run.pack, run.version, numbers.join(", ")));
        std::fs::write(&output, relaylab_pack::write_thresholds(&thresholds, &comment))
            .map_err(Failure::file("write", &output))?;
        terminal::say(&format!(
            "Wrote {} to {}. Use it with --thresholds.",
            counted(thresholds.len(), "threshold"),
            output.display()
        ));
        Ok(())
    }
}

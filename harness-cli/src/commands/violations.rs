//! `harness violations`.

use relaylab_client::Client;
use relaylab_protocol::{DeviceViolations, Violations, ViolationsQuery};

use crate::failure::Failure;
use crate::terminal::{self, Cell, local_time};

#[derive(clap::Args)]
pub struct List {
    /// Only this device's
    #[arg(long, value_name = "NAME")]
    device: Option<String>,
    /// Only this aspect's, with each of the values that are kept
    #[arg(long, value_name = "NAME")]
    aspect: Option<String>,
    /// At most so many rows, the latest first
    #[arg(long, value_name = "N", default_value_t = 1000, value_parser = clap::value_parser!(u32).range(1..=100_000))]
    limit: u32,
    /// Forget those of --device or --aspect, as after a fix
    #[arg(long, conflicts_with_all = ["json", "limit"])]
    clear: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl List {
    pub async fn run(self, client: &Client) -> Result<(), Failure> {
        let query = ViolationsQuery { device: self.device, aspect: self.aspect, limit: Some(self.limit) };
        if self.clear {
            terminal::say(&format!("Cleared {}.", terminal::counted(client.clear_violations(&query).await?, "row")));
            return Ok(());
        }
        let rows = client.violations(&query).await?;
        let on = query.device.as_ref().map_or(String::new(), |device| format!(" on {device}"));
        if self.json {
            terminal::print_json(&rows);
        } else if let (true, Some(aspect)) = (rows.is_empty(), &query.aspect) {
            let aspect = terminal::one_line(aspect);
            terminal::say(&format!("No aspect named {aspect} has violations{on}. Leave out --aspect to see which do."));
        } else if rows.is_empty() && query.device.is_some() {
            terminal::say(&format!("There are no violations{on}. Leave out --device to see those of other devices."));
        } else if rows.is_empty() {
            terminal::say("No violations have been reported. docs/aspects.md says how a device collects them.");
        } else {
            terminal::table(["DEVICE", "ASPECT", "COUNT", "FIRST", "LAST", "LAST VALUES"], rows.iter().map(row));
            rows.iter().filter(|_| query.aspect.is_some()).for_each(show_samples);
        }
        if rows.len() == self.limit as usize {
            terminal::note("There may be more; raise --limit, or choose a --device or an --aspect.");
        }
        Ok(())
    }
}

fn row(DeviceViolations { device, violations }: &DeviceViolations) -> [Cell; 6] {
    let Violations { aspect, count, first, last, samples, .. } = violations;
    let values = samples.last().map_or(String::new(), |sample| sample.values.clone());
    [device.clone(), aspect.clone(), count.to_string(), local_time(*first), local_time(*last), values].map(Cell::plain)
}

fn show_samples(DeviceViolations { device, violations }: &DeviceViolations) {
    terminal::say(&format!("\n{} on {device}:", terminal::one_line(&violations.aspect)));
    for sample in &violations.samples {
        terminal::say(&format!("  {}  {}", local_time(sample.at), terminal::one_line(&sample.to_string())));
    }
    if violations.dropped > 0 {
        terminal::say(&format!(
            "  {} came too fast for the program's queue, and were only counted",
            violations.dropped
        ));
    }
}

//! `harness runs`, `watch`, `cancel` and `history`.

use std::collections::BTreeMap;

use relaylab_client::Client;
use relaylab_pack::key_value;
use relaylab_protocol::{HistoryEntry, HistoryQuery, Run, RunsQuery};
use relaylab_report::duration;

use super::start::{View, Watching, exit_code};
use crate::failure::Failure;
use crate::follow::{OnInterrupt, RunChoice};
use crate::lab::{Lab, Needs};
use crate::progress::Detail;
use crate::terminal::{self, Cell, counted, local_time, status_style, verdict_style};

#[derive(clap::Args)]
pub struct List {
    /// Only runs of this pack
    #[arg(long, value_name = "NAME")]
    pack: Option<String>,
    /// Only runs with this label
    #[arg(long = "label", value_name = "KEY=VALUE", value_parser = key_value)]
    labels: Vec<(String, String)>,
    /// How many to list, newest first
    #[arg(short = 'n', long, value_name = "N", default_value_t = 20)]
    limit: u32,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl List {
    pub async fn run(self, client: &Client) -> Result<(), Failure> {
        let labels = serde_json::json!(BTreeMap::from_iter(self.labels)).to_string();
        let mut query = RunsQuery { pack: self.pack, labels: Some(labels), ..RunsQuery::default() };
        let mut runs: Vec<Run> = Vec::new();
        while let wanted @ 1.. = (self.limit - runs.len() as u32).min(1000) {
            (query.limit, query.before) = (Some(wanted), runs.last().map(|run| run.id));
            let page = client.runs(&query).await?;
            let is_last = page.len() < wanted as usize;
            runs.extend(page);
            if is_last {
                break;
            }
        }
        match (self.json, runs.is_empty()) {
            (true, _) => terminal::print_json(&runs),
            (_, true) => terminal::say("No runs match. `harness run PACK` starts one."),
            _ => terminal::table(
                ["RUN", "VERDICT", "PACK", "STARTED", "DEVICES", "RESULTS", "LABELS"],
                runs.iter().map(run_row),
            ),
        }
        Ok(())
    }
}

fn run_row(run: &Run) -> [Cell; 7] {
    let labels: Vec<_> = run.options.labels.iter().map(|(name, value)| format!("{name}={value}")).collect();
    [
        Cell::plain(run.id),
        run.end.map_or(Cell::plain("running"), |end| Cell::styled(verdict_style(end.verdict), end.verdict)),
        Cell::plain(format!("{} {}", run.pack, run.version)),
        Cell::plain(local_time(run.created)),
        Cell::plain(if let [only] = &run.devices[..] { only.clone() } else { counted(run.devices.len(), "device") }),
        Cell::plain(run.summary),
        Cell::plain(labels.join(" ")),
    ]
}

#[derive(clap::Args)]
pub struct Watch {
    /// A run's number, or `last`
    #[arg(default_value = "last")]
    run: RunChoice,
    #[command(flatten)]
    watching: Watching,
}

impl Watch {
    pub async fn run(self, lab: &mut Lab) -> Result<u8, Failure> {
        self.watching.reports.prepare(&[])?;
        let client = &lab.connect(Needs::Relay).await?;
        let run = self.run.find(client).await?;
        let view = View { detail: Detail::Results, on_interrupt: OnInterrupt::Leave, lab };
        Ok(exit_code(Some(self.watching.watch(client, run, view, relaylab_microagent::stop_requested()).await?)))
    }
}

#[derive(clap::Args)]
pub struct Cancel {
    /// A run's number, or `last`
    run: RunChoice,
}

impl Cancel {
    pub async fn run(self, client: &Client) -> Result<(), Failure> {
        let run = self.run.find(client).await?;
        client.cancel_run(run.id).await?;
        terminal::say(&format!(
            "Run {} {}.",
            run.id,
            if run.end.is_some() { "had ended already" } else { "is cancelled" }
        ));
        Ok(())
    }
}

#[derive(clap::Args)]
pub struct History {
    /// The test's full name, as in "codecs/decodes a clip"
    test: String,
    /// Only on this device
    #[arg(short, long, value_name = "NAME")]
    device: Option<String>,
    /// Only in this pack
    #[arg(long, value_name = "NAME")]
    pack: Option<String>,
    /// How many results to list, newest first
    #[arg(short = 'n', long, value_name = "N", default_value_t = 50, value_parser = clap::value_parser!(u32).range(1..=1000))]
    limit: u32,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl History {
    pub async fn run(self, client: &Client) -> Result<(), Failure> {
        let query = HistoryQuery { test: self.test, pack: self.pack, device: self.device, limit: Some(self.limit) };
        let entries = client.history(&query).await?;
        match (self.json, entries.is_empty()) {
            (true, _) => terminal::print_json(&entries),
            (_, true) => {
                terminal::say("No run has a test of that name. A full name is UNIT/TEST, as `harness show` prints it.")
            }
            _ => terminal::table(
                ["RUN", "STARTED", "PACK", "DEVICE", "STATUS", "TIME", "MESSAGE"],
                entries.iter().map(history_row),
            ),
        }
        Ok(())
    }
}

fn history_row(HistoryEntry { run, pack, version, created, result }: &HistoryEntry) -> [Cell; 7] {
    [
        Cell::plain(run),
        Cell::plain(local_time(*created)),
        Cell::plain(format!("{pack} {version}")),
        Cell::plain(&result.device),
        Cell::styled(status_style(result.status), if result.flaky { "passed (flaky)" } else { result.status.as_str() }),
        Cell::plain(result.duration_ms.map(duration).unwrap_or_default()),
        Cell::plain(format!(
            "{:.100}",
            result.message.as_deref().and_then(|text| text.lines().next()).unwrap_or_default()
        )),
    ]
}

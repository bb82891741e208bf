//! `harness show`.

use std::fmt::Write;

use relaylab_client::Client;
use relaylab_protocol::{Entry, ResultsQuery, Run, TestResult, name_matches};
use relaylab_report::{Ledger, printable};

use crate::failure::Failure;
use crate::follow::{RunChoice, read_so_far};
use crate::reports::{Reports, relative_path};
use crate::summary;
use crate::terminal::{self, FAINT, STRONG, WARNING, counted, local_time, one_line};

/// With more tests than this, reading all of the run's logs is quicker than asking for each.
const MOST_SINGLE_LOOKUPS: usize = 20;
/// With more tests than this, passes are listed only when asked for.
const MOST_LISTED: u64 = 200;

#[derive(clap::Args)]
pub struct Show {
    /// A run's number, or `last`
    #[arg(default_value = "last")]
    run: RunChoice,
    /// Show these tests in full, with their earlier attempts; `*` and `?` are wildcards
    #[arg(long, value_name = "NAME")]
    test: Option<String>,
    /// Show only this device's tests, in full
    #[arg(short, long, value_name = "NAME")]
    device: Option<String>,
    /// Show every test in full, with its log
    #[arg(long)]
    logs: bool,
    /// Print the units' output as it was written, and events that came too late to count
    #[arg(long, conflicts_with = "logs")]
    output: bool,
    #[command(flatten)]
    reports: Reports,
}

impl Show {
    pub async fn run(self, client: &Client) -> Result<(), Failure> {
        self.reports.prepare(&[])?;
        let run = self.run.find(client).await?;
        terminal::print(&heading(&run));
        let mut speaker = String::new();
        let mut print_output = |entry: &Entry| self.print_output(entry, &mut speaker);
        let (mut ledger, end) = read_so_far(client, run.id, self.output.then_some(&mut print_output)).await?;

        let mut text = String::new();
        if self.output {
            text.push('\n');
        } else if self.logs || self.test.is_some() || self.device.is_some() {
            self.tests_in_full(&mut text, client, &run, &mut ledger).await?;
        } else {
            overview(&mut text, &run, &ledger);
        }
        let Some(end) = end else {
            terminal::print(&format!(
                "{text}\nRun {0} is still going: {1}. Follow it with: harness watch {0}\n",
                run.id, ledger.summary
            ));
            return match self.reports.are_wanted() {
                true => {
                    Err(Failure::usage("a run has no reports until it ends; `harness watch` waits and writes them"))
                }
                false => Ok(()),
            };
        };
        let report = ledger.into_report(run, end).map_err(Failure::lab)?;
        summary::verdict_line(&mut text, &report);
        terminal::print(&text);
        self.reports.write(client, &report).await
    }

    fn chooser(&self) -> impl Fn(&str, &str) -> bool {
        let matches = self.test.as_deref().map(name_matches);
        move |device, test| {
            self.device.as_ref().is_none_or(|name| name == device)
                && matches.as_ref().is_none_or(|matches| matches(test))
        }
    }

    async fn tests_in_full(
        &self,
        text: &mut String,
        client: &Client,
        run: &Run,
        ledger: &mut Ledger,
    ) -> Result<(), Failure> {
        let chooser = self.chooser();
        let is_chosen = |result: &&TestResult| chooser(&result.device, &result.test);
        let mut names: Vec<_> = ledger.results().filter(is_chosen).map(|result| Some(result.test.clone())).collect();
        names.sort();
        names.dedup();
        if names.is_empty() && (self.test.is_some() || self.device.is_some()) {
            return Err(Failure::Usage(format!("no result of run {} matches; `harness show {0}` lists them", run.id)));
        }
        for test in if names.len() > MOST_SINGLE_LOOKUPS { vec![None] } else { names } {
            let mut query = ResultsQuery { test, device: self.device.clone(), after: 0 };
            while let page @ [.., last] = &client.results(run.id, &query).await?[..] {
                query.after = last.number;
                page.iter().for_each(|result| ledger.add_log(result.clone()));
            }
        }
        text.push('\n');
        for result in ledger.withdrawn().chain(ledger.results()).filter(is_chosen) {
            ledger
                .earlier(result)
                .into_iter()
                .chain([result])
                .for_each(|attempt| summary::result_in_full(text, attempt, true));
        }
        Ok(())
    }

    /// `speaker` is whose output came last.
    fn print_output(&self, entry: &Entry, speaker: &mut String) {
        let (device, unit, text) = match entry {
            Entry::Output { device, unit, data } => {
                (device, unit.as_deref().unwrap_or("(set-up or tear-down)"), data.text())
            }
            Entry::Evidence { device, events } => {
                (device, "(too late to count)", format!("{}\n", serde_json::json!(events)).into())
            }
            _ => return,
        };
        if self.chooser()(device, unit) {
            let title = format!("{} on {device}", one_line(unit));
            if *speaker != title {
                terminal::say(&format!("\n{STRONG}{title}{STRONG:#}"));
                *speaker = title;
            }
            terminal::print(&printable(&text));
        }
    }
}

fn heading(run: &Run) -> String {
    let mut text = format!("{STRONG}Run {}{STRONG:#}: {} {}", run.id, run.pack, one_line(&run.version));
    _ = writeln!(text, ", started {} by {}", local_time(run.created), run.owner);
    let labels: Vec<_> = run.options.labels.iter().map(|(name, value)| format!("{name}={value}")).collect();
    let parent = Vec::from_iter(run.rerun_of.map(|parent| format!("run {parent}")));
    for (title, items) in
        [("Devices", &run.devices), ("Left out", &run.left_out), ("Labels", &labels), ("Rerun of", &parent)]
    {
        if !items.is_empty() {
            _ = writeln!(text, "{FAINT}{title}:{FAINT:#} {}", one_line(&items.join(", ")));
        }
    }
    text
}

fn overview(text: &mut String, run: &Run, ledger: &Ledger) {
    for notice in &ledger.notices {
        _ = writeln!(text, "{WARNING}{}{WARNING:#}", one_line(&notice.text));
    }
    text.push('\n');
    if ledger.summary.total() <= MOST_LISTED {
        ledger
            .results()
            .filter(|result| !result.is_trouble())
            .for_each(|result| summary::result_line(text, result, run.devices.len() > 1));
    }
    summary::findings(text, ledger, usize::MAX);
    if !ledger.artifacts.is_empty() {
        _ = writeln!(
            text,
            "\n{STRONG}{}{STRONG:#} (--artifacts DIR fetches them)",
            counted(ledger.artifacts.len(), "artifact")
        );
    }
    for artifact in &ledger.artifacts {
        _ = writeln!(
            text,
            "  {}  {FAINT}{}{FAINT:#}",
            relative_path(artifact).display(),
            indicatif::BinaryBytes(artifact.size)
        );
    }
}

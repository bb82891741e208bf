//! What `run`, `exec` and `rerun` share: their options, and the way from a request to a report.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Duration;

use relaylab_client::{Body, Client};
use relaylab_pack::{Bundle, PropertyArguments, key_value};
use relaylab_protocol::{Manifest, Millis, NewRun, PackType, ProblemCode, Run, RunOptions, Spread, limits};
use relaylab_report::Report;
use tokio_util::io::ReaderStream;

use crate::failure::Failure;
use crate::follow::{Follower, OnInterrupt, Patience};
use crate::lab::Lab;
use crate::progress::{Detail, Progress};
use crate::reports::Reports;
use crate::{summary, terminal};

/// A smaller bundle is sent without first asking whether the relay has it.
const SMALL_BUNDLE_BYTES: u64 = 512 << 10;
const START_PATIENCE: Duration = Duration::from_secs(2);

/// How a run is followed and reported.
#[derive(clap::Args)]
pub struct Watching {
    /// List every result, and show the tests' output live
    #[arg(short, long)]
    verbose: bool,
    /// Print only the closing summary
    #[arg(short, long, conflicts_with = "verbose")]
    quiet: bool,
    #[command(flatten)]
    pub patience: Patience,
    #[command(flatten)]
    pub reports: Reports,
}

impl Watching {
    /// Follows a run to its end, prints the summary and writes the reports.
    pub async fn watch(
        &self,
        client: &Client,
        run: Run,
        view: View<'_>,
        interrupted: impl Future<Output = ()>,
    ) -> Result<Report, Failure> {
        let detail = match (self.quiet, self.verbose) {
            (true, _) => Detail::Quiet,
            (_, true) => Detail::Verbose,
            _ => view.detail,
        };
        let follower = Follower {
            client,
            patience: self.patience,
            progress: Progress::new(&run, detail),
            dashboard: view.lab.dashboard(client, "prompts"),
        };
        let report = follower.follow(run, view.on_interrupt, interrupted).await?;
        summary::print_closing(&report, view.lab.command());
        self.reports.write(client, &report).await?;
        Ok(report)
    }
}

/// What differs between the commands that follow a run.
pub struct View<'a> {
    pub detail: Detail,
    pub on_interrupt: OnInterrupt,
    pub lab: &'a Lab,
}

/// The options of every command that starts a run.
#[derive(clap::Args)]
pub struct Starting {
    #[command(flatten)]
    pub properties: PropertyArguments,
    /// Store a label with the run, such as commit=abc123
    #[arg(long = "label", value_name = "KEY=VALUE", value_parser = key_value)]
    labels: Vec<(String, String)>,
    /// Try a unit that did not pass up to N more times; a later pass is marked flaky
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(..=i64::from(limits::RETRIES)))]
    retries: Option<u32>,
    /// A file of tests whose failure is known and does not fail the run
    #[arg(long, value_name = "FILE")]
    known_failures: Option<PathBuf>,
    /// Judge a benchmark pack by this file, in place of the pack's own
    #[arg(long, value_name = "FILE")]
    thresholds: Option<PathBuf>,
    /// Runs with a higher priority get a free device first [default: 0]
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    priority: Option<i32>,
    /// How long to wait for a busy or reserved device [default: 1h]
    #[arg(long, value_name = "TIME")]
    wait: Option<Millis>,
    /// Skip the tests that ask a tester
    #[arg(long)]
    unattended: bool,
    /// Print the run's number and return at once
    #[arg(long, conflicts_with = "cancel_on_disconnect")]
    detach: bool,
    /// Cancel the run if this command is killed
    #[arg(long)]
    cancel_on_disconnect: bool,
    #[command(flatten)]
    pub watching: Watching,
}

impl Starting {
    /// `inputs` are the files and folders that the command reads, besides those of these options.
    pub fn prepare_reports<'a>(&'a self, inputs: impl IntoIterator<Item = &'a Path>) -> Result<(), Failure> {
        let own = self.known_failures.iter().chain(&self.thresholds).map(PathBuf::as_path);
        // A property may name a file for the pack to take in.
        let named = self.properties.properties.iter().map(|(_, value)| Path::new(value)).filter(|path| path.is_file());
        self.watching.reports.prepare(&Vec::from_iter(own.chain(named).chain(inputs)))
    }

    pub fn secret_names(&self) -> Vec<String> {
        self.properties.secrets.iter().filter_map(|secret| secret.split('=').next()).map(String::from).collect()
    }

    /// Lays these options over `options`.
    pub fn request(
        &self,
        manifest: &Manifest,
        bundle: relaylab_protocol::Digest,
        mut options: RunOptions,
    ) -> Result<NewRun, Failure> {
        let settings = self.properties.settings(manifest).map_err(Failure::Usage)?;
        options.properties.extend(settings.properties);
        options.labels.extend(self.labels.iter().cloned());
        options.retries = self.retries.unwrap_or(options.retries);
        options.priority = self.priority.unwrap_or(options.priority);
        options.wait = self.wait.or(options.wait);
        options.unattended |= self.unattended;
        options.cancel_on_disconnect = self.cancel_on_disconnect;
        if let Some(path) = &self.known_failures {
            options.known_failures = relaylab_pack::read_known_failures(path)?;
        }
        if let Some(path) = &self.thresholds {
            if manifest.pack_type != PackType::Benchmark {
                return Err(Failure::usage(r#"--thresholds is for a pack with type = "benchmark""#));
            }
            options.thresholds = Some(relaylab_pack::read_thresholds(path, &manifest.units)?);
        }
        Ok(NewRun { secrets: settings.secrets, ..NewRun::new(bundle, options) })
    }

    /// Starts the run and follows it. `None` if it was detached.
    pub async fn start(
        &self,
        lab: &Lab,
        client: &Client,
        mut request: NewRun,
        bundle: Option<&Bundle>,
        detail: Detail,
    ) -> Result<Option<Report>, Failure> {
        (request.among, request.partners_among) = (lab.own_devices(), lab.own_partners());
        // Its one device has another name in each command, and a rerun must not insist on the old one.
        if request.among.is_some() && request.rerun_of.is_none() && request.options.spread == Spread::Every {
            request.options.spread = Spread::Any;
        }
        if self.detach && request.among.is_some() {
            return Err(Failure::usage(
                "--detach needs a relay: the embedded lab and its browser end with this command",
            ));
        }
        if self.detach && self.watching.reports.are_wanted() {
            return Err(Failure::usage("a detached run has no reports yet; ask `harness watch RUN` for them"));
        }
        // The embedded lab ends such runs itself, and cannot see another process's watchers.
        request.options.cancel_on_disconnect &= !lab.is_embedded();
        if !request.secrets.is_empty() && !client.is_confidential() {
            return Err(Failure::usage("secrets do not travel over plain HTTP; use the relay's https:// address"));
        }
        if let Some(bundle) = bundle {
            upload(client, bundle).await?;
        }
        // Both hear every signal: the first lets a request in flight finish, so that its run can be cancelled.
        let [while_starting, interrupted] = [(); 2].map(|()| relaylab_microagent::stop_requested());
        let run = tokio::select! {
            run = self.watching.patience.retry(|| client.start_run(&request)) => run?,
            () = async { while_starting.await; tokio::time::sleep(START_PATIENCE).await } => {
                return Err(Failure::lab("interrupted; `harness runs` shows whether the run had started"));
            }
        };
        if self.detach {
            terminal::say(&run.id.to_string());
            terminal::note(&format!("Started. Follow it with: harness watch {}", run.id));
            return Ok(None);
        }
        let view = View { detail, on_interrupt: OnInterrupt::Cancel, lab };
        self.watching.watch(client, run, view, interrupted).await.map(Some)
    }
}

pub async fn upload(client: &Client, bundle: &Bundle) -> Result<(), Failure> {
    let mut file = bundle.reader().map_err(Failure::lab)?;
    let body = if bundle.size <= SMALL_BUNDLE_BYTES {
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes).map_err(Failure::lab)?;
        Body::from(bytes)
    } else {
        match client.download_bundle(bundle.digest, bundle.size - 1).await {
            Err(error) if error.code() == Some(ProblemCode::NotFound) => {}
            last_byte => return Ok(last_byte.map(drop)?),
        }
        Body::wrap_stream(ReaderStream::with_capacity(tokio::fs::File::from_std(file), 1 << 20))
    };
    Ok(client.upload_bundle(bundle.digest, body, bundle.size).await?)
}

/// The exit code for a run that was followed, or 0 for one that was detached.
pub fn exit_code(report: Option<Report>) -> u8 {
    let code = report.as_ref().map_or(0, |report| report.end.verdict.exit_code());
    // The process is about to end, and freeing a million results one by one takes a while.
    std::mem::forget(report);
    code
}

//! The command line of `microagent` and `partner-agent`.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Args, CommandFactory, FromArgMatches, Parser, Subcommand};
use relaylab_pack::{FilterArguments, PropertyArguments};
use relaylab_protocol::{DeviceKind, Token};
use tokio_util::sync::CancellationToken;

use crate::offline::OfflineRun;
use crate::{AgentConfig, AgentError, DEFAULT_SPOOL_MB, DeviceConfig, host};

const PARTNER_ABOUT: &str = "Relaylab's partner: the second device of distributed tests. It has the tag `partner`";

/// Relaylab's agent: polls a relay from a device, and runs the tests that it is given.
///
/// The first start needs the relay's enrolment token, in RELAYLAB_ENROLL_TOKEN or --enroll-token-file.
#[derive(Parser)]
#[command(name = "microagent", version, args_conflicts_with_subcommands = true, subcommand_negates_reqs = true)]
struct Options {
    /// The relay's address, with any path prefix
    #[arg(long, value_name = "URL", required = true)]
    relay: Option<String>,
    /// This device's name in the lab
    #[arg(long, required_unless_present = "stand_ins")]
    name: Option<String>,
    /// Also be the agent of the microcontrollers, boards, phones and TVs in this file; without --name, only of those
    #[arg(long, value_name = "FILE")]
    stand_ins: Option<PathBuf>,
    /// Enrol and exit, so that the enrolment token need not be kept
    #[arg(long)]
    enroll_only: bool,
    /// Where the identity and unsent results are kept; it must survive a reboot
    #[arg(long, value_name = "DIR", required = true)]
    state_dir: Option<PathBuf>,
    /// Read the enrolment token from this file
    #[arg(long, value_name = "FILE")]
    enroll_token_file: Option<PathBuf>,
    #[command(flatten)]
    device: DeviceOptions,
    #[command(flatten)]
    aspect_sources: crate::AspectSources,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Args)]
struct DeviceOptions {
    /// A word that selectors can match
    #[arg(long = "tag", value_name = "TAG")]
    tags: Vec<String>,
    /// Where bundles are unpacked and run [default: inside the state folder]
    #[arg(long, value_name = "DIR")]
    work_dir: Option<PathBuf>,
    /// Drop a job's further logs once its spool has this many MiB
    #[arg(long, value_name = "N", default_value_t = DEFAULT_SPOOL_MB, value_parser = clap::value_parser!(u64).range(1..1 << 20))]
    spool_mb: u64,
    /// A file whose content changes at each boot, to confirm reboots [default: the kernel's boot id]
    #[arg(long, value_name = "FILE")]
    boot_id_file: Option<PathBuf>,
    /// The address at which other devices reach this one [default: that of the interface towards the relay]
    #[arg(long, value_name = "IP")]
    address: Option<std::net::IpAddr>,
}

#[derive(Subcommand)]
enum Command {
    /// Run a bundle with no relay, and write a results file for `harness import`
    Run {
        /// A file that `harness bundle` made
        bundle: PathBuf,
        /// The results file
        #[arg(short, long, value_name = "FILE", default_value = "results.jsonl")]
        output: PathBuf,
        /// This device's name in the results [default: its host name]
        #[arg(long)]
        name: Option<String>,
        /// Where an interrupted run is kept until the same command carries it on [default: beside the results file]
        #[arg(long, value_name = "DIR")]
        state_dir: Option<PathBuf>,
        #[command(flatten)]
        properties: PropertyArguments,
        #[command(flatten)]
        filter: FilterArguments,
        #[command(flatten)]
        device: DeviceOptions,
    },
}

impl DeviceOptions {
    fn config(self, name: String, state_dir: PathBuf) -> DeviceConfig {
        let Self { tags, work_dir, spool_mb, boot_id_file, address } = self;
        DeviceConfig { tags, work_dir, spool_mb, boot_id_file, address, ..DeviceConfig::new(name, state_dir) }
    }
}

/// Runs the agent that the process's arguments describe, as a device of this kind.
pub fn main(kind: DeviceKind) -> ExitCode {
    crate::run_helper_if_called().unwrap_or_else(|| start(kind))
}

#[tokio::main(flavor = "current_thread")]
async fn start(kind: DeviceKind) -> ExitCode {
    let command = match kind {
        DeviceKind::Partner => Options::command().name("partner-agent").about(PARTNER_ABOUT).long_about(None),
        _ => Options::command(),
    };
    let program = command.get_name().to_owned();
    let options = Options::from_arg_matches(&command.get_matches()).unwrap_or_else(|error| error.exit());
    let level = std::env::var("RELAYLAB_LOG").ok().and_then(|level| level.parse().ok()).unwrap_or(tracing::Level::INFO);
    tracing_subscriber::fmt().with_max_level(level).with_target(false).with_writer(std::io::stderr).init();
    let stop = CancellationToken::new();
    let (signal, stopping) = (crate::stop_requested(), stop.clone());
    tokio::spawn(async move {
        signal.await;
        stopping.cancel();
    });
    let who = options.name.clone().map_or(program.clone(), |name| format!("{program} {name}"));
    run(options, kind, stop).await.unwrap_or_else(|error| {
        eprintln!("{who}: {error}");
        ExitCode::from(if matches!(error, AgentError::Usage(_) | AgentError::NoEnrollToken) { 2 } else { 3 })
    })
}

async fn run(options: Options, kind: DeviceKind, stop: CancellationToken) -> Result<ExitCode, AgentError> {
    if let Some(Command::Run { bundle, output, name, state_dir, properties, filter, device }) = options.command {
        let scratch = state_dir.is_none().then(|| output.with_added_extension("state"));
        let name = name.unwrap_or_else(crate::platform::host_name);
        let device = device.config(name, state_dir.or(scratch.clone()).unwrap_or_default());
        let run = OfflineRun { bundle, results_file: output.clone(), device, properties, filter };
        let Some(summary) = crate::offline::run_offline(run, stop).await? else {
            eprintln!("Stopped. The same command carries on from here.");
            return Ok(ExitCode::from(3));
        };
        scratch.inspect(|folder| _ = std::fs::remove_dir_all(folder));
        println!("{summary}. Bring {0} to the lab, and run: harness import {0}", output.display());
        return Ok(summary.verdict().exit_code().into());
    }
    let enroll_token = match &options.enroll_token_file {
        // The relay removes the file once its token is revoked, and an enrolled agent no longer needs it.
        Some(path) => std::fs::read_to_string(path)
            .inspect_err(|error| tracing::warn!("cannot read --enroll-token-file {}: {error}", path.display()))
            .ok(),
        None => std::env::var("RELAYLAB_ENROLL_TOKEN").ok(),
    };
    let is_a_device = options.name.is_some();
    let config = AgentConfig {
        kind,
        relay: options.relay.unwrap_or_default(),
        enroll_token: enroll_token.map(Token::from).filter(|token| !token.secret.is_empty()),
        device: DeviceConfig {
            aspect_sources: options.aspect_sources,
            ..options.device.config(options.name.unwrap_or_default(), options.state_dir.unwrap_or_default())
        },
    };
    let mut devices = options.stand_ins.map(|file| host::stand_ins(&file, &config)).transpose()?.unwrap_or_default();
    devices.extend(is_a_device.then_some(config));
    if options.enroll_only {
        let enrolled = stop.run_until_cancelled(host::enroll(devices)).await.transpose()?;
        return Ok(ExitCode::from(if enrolled.is_some() { 0 } else { 3 }));
    }
    if cfg!(panic = "abort") {
        crate::platform::restart_after_panics();
    }
    host::serve(devices, &stop).await?;
    Ok(ExitCode::SUCCESS)
}

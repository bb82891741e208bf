//! The `harness` command.

mod app;
mod asking;
mod browser;
mod commands;
mod embedded;
mod failure;
mod follow;
mod lab;
mod overwriting;
mod progress;
mod reports;
mod summary;
mod terminal;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use commands::*;
use failure::Failure;
use lab::{Lab, Needs};

/// Runs test packs on a lab's devices, and shows the results.
///
/// It uses the relay in RELAYLAB_URL and RELAYLAB_TOKEN, or the one that `harness login` saved. With neither, it
/// starts a lab of its own on this machine.
#[derive(Parser)]
#[command(
    name = "harness",
    version,
    after_help = "Exit codes: 0 passed; 1 a test failed; 2 bad usage or pack; 3 an error, a test not run, or the relay \
                  out of reach; 4 no test ran."
)]
struct Options {
    /// Use the embedded lab on this machine, even if a relay is configured
    #[arg(long, global = true)]
    local: bool,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Make a new pack with an example of each kind of test
    Init(init::Init),
    /// Check a pack, a scenario or a relations file without running it
    Check(pack::Check),
    /// Run a pack, or a scenario
    Run(run::RunPack),
    /// Run one program on a device, with no pack
    Exec(exec::Exec),
    /// Walk a TV app with the remote's keys: model it, find faults, and write or repair tests
    Explore(explore::Explore),
    /// Show what changed between two of the explorer's models
    CompareModels(explore::CompareModels),
    /// Turn keys pressed in the terminal into a scenario
    Record(record::Record),
    /// Print the XML schema of scenarios, for an editor
    Schema,
    /// Run again what did not pass, and merge the results
    Rerun(run::Rerun),
    /// Follow a run to its end
    Watch(runs::Watch),
    /// Cancel a run, keeping what it has reported
    Cancel(runs::Cancel),
    /// List runs
    Runs(runs::List),
    /// Show a run's failures, logs and artifacts
    Show(show::Show),
    /// Show what changed between two runs
    Compare(compare::Compare),
    /// Make thresholds for a benchmark pack
    #[command(subcommand)]
    Threshold(threshold::ThresholdCommand),
    /// Show one test's results over runs
    History(runs::History),
    /// Write a pack as one file, for `microagent run` on an offline device
    Bundle(pack::WriteBundle),
    /// Store an offline device's results file as a run
    Import(import::ImportResults),
    /// List the questions that interactive tests are asking
    Prompts(prompts::Prompts),
    /// Answer an interactive test's question
    Answer(prompts::Answer),
    /// List what aspects have seen go wrong in the field
    Violations(violations::List),
    /// Install packs in the lab, and list them
    #[command(subcommand)]
    Pack(catalog::PackCommand),
    /// Print the dashboard's address; with no relay, serve the embedded lab's
    Dashboard,
    /// Print a QR code that lets one phone join, or a line that joins a Linux device
    Join(join::Join),
    /// List and manage devices
    Devices(devices::Devices),
    /// Manage tokens
    #[command(subcommand)]
    Token(token::TokenCommand),
    /// Save a relay's address and a token for later commands
    Login(login::Login),
    /// Forget the saved relay
    Logout,
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
}

fn main() -> ExitCode {
    relaylab_microagent::run_helper_if_called().unwrap_or_else(start)
}

#[tokio::main(flavor = "current_thread")]
async fn start() -> ExitCode {
    let Options { local, command } = Options::parse();
    let mut lab = Lab::new(local);
    let outcome = dispatch(command, &mut lab).await;
    lab.close().await;
    ExitCode::from(outcome.unwrap_or_else(Failure::report))
}

/// Answers with the exit code.
async fn dispatch(command: Command, lab: &mut Lab) -> Result<u8, Failure> {
    match command {
        Command::Run(command) => return command.run(lab).await,
        Command::Exec(command) => return command.run(lab).await,
        Command::Rerun(command) => return command.run(lab).await,
        Command::Watch(command) => return command.run(lab).await,
        Command::Compare(command) => return command.run(&lab.connect(Needs::Relay).await?).await,
        Command::Import(command) => return command.run(lab).await,
        Command::Explore(command) => return command.run().await,
        Command::CompareModels(command) => return command.run(),
        Command::Record(command) => command.run().await?,
        Command::Schema => terminal::print(relaylab_scenario::SCHEMA),
        Command::Init(command) => command.run()?,
        Command::Check(command) => command.run()?,
        Command::Bundle(command) => command.run()?,
        Command::Cancel(command) => command.run(&lab.connect(Needs::Relay).await?).await?,
        Command::Runs(command) => command.run(&lab.connect(Needs::Relay).await?).await?,
        Command::Show(command) => command.run(&lab.connect(Needs::Relay).await?).await?,
        Command::Threshold(command) => command.run(&lab.connect(Needs::Relay).await?).await?,
        Command::History(command) => command.run(&lab.connect(Needs::Relay).await?).await?,
        Command::Devices(command) => {
            let client = lab.connect(command.needs()).await?;
            command.run(&client).await?
        }
        Command::Token(command) => command.run(&lab.connect(Needs::RealRelay).await?).await?,
        Command::Prompts(command) => command.run(&lab.connect(Needs::Relay).await?).await?,
        Command::Answer(command) => command.run(&lab.connect(Needs::Relay).await?).await?,
        Command::Join(command) => command.run(&lab.connect(Needs::RealRelay).await?).await?,
        Command::Violations(command) => command.run(&lab.connect(Needs::Relay).await?).await?,
        Command::Pack(command) => command.run(lab).await?,
        Command::Dashboard => join::dashboard(lab).await?,
        Command::Login(command) => command.run().await?,
        Command::Logout => login::logout()?,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Options::command(), "harness", &mut script);
            terminal::print(&String::from_utf8_lossy(&script));
        }
    }
    Ok(0)
}

#[test]
fn the_options_are_consistent() {
    Options::command().debug_assert();
}

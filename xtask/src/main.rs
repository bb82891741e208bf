//! Development tasks, run as `cargo xtask`.

mod dist;

use std::env;
use std::ffi::{OsStr, OsString};
use std::process::{Command, ExitCode};

use anyhow::{Result, ensure};
use clap::Parser;

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Build the programs for release, time whole commands, and print a Markdown table
    #[command(disable_help_flag = true)]
    Bench {
        #[arg(allow_hyphen_values = true)]
        arguments: Vec<OsString>,
    },
    /// Build the static agents for devices, and the programs for this machine, into target/dist
    Dist {
        /// [default: all]
        parts: Vec<dist::Part>,
    },
}

fn main() -> Result<ExitCode> {
    match Task::parse() {
        Task::Bench { arguments } => bench(&arguments),
        Task::Dist { parts } => dist::build(&parts).map(|()| ExitCode::SUCCESS),
    }
}

fn bench(arguments: &[OsString]) -> Result<ExitCode> {
    let mut cargo = outside_cargo(env!("CARGO"));
    cargo.args(["build", "--quiet", "--workspace", "--example", "bench"]).current_dir(env!("CARGO_MANIFEST_DIR"));
    ensure!(cargo.status()?.success(), "the benchmarks do not build");
    let profile = env::current_exe()?.with_file_name("");
    let mut bench = outside_cargo(profile.with_file_name("debug").join("examples/bench"));
    match env::var_os("RELAYLAB_BIN") {
        Some(programs) => bench.env("RELAYLAB_BIN", std::path::absolute(programs)?),
        None => bench.env("RELAYLAB_BIN", profile.with_file_name("release")).arg("--build"),
    };
    Ok(if bench.args(arguments).status()?.success() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// What `cargo run` adds to the environment makes build scripts run again, and slows the start of every process.
fn outside_cargo(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    let is_added =
        |name: &str| ["CARGO_PKG_", "CARGO_MANIFEST_", "LD_LIBRARY_PATH"].iter().any(|start| name.starts_with(start));
    env::vars().filter(|(name, _)| is_added(name)).for_each(|(name, _)| _ = command.env_remove(name));
    command
}

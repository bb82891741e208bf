//! `cargo xtask bench`. To add a benchmark, write a file with a `measure` function and list it in [`BENCHMARKS`].

mod browser;
mod bundle;
mod commands;
mod dashboard;
mod embedded;
mod explorer;
mod history;
mod memory;
mod network;
mod relations;
mod repeats;
mod scaling;
mod scenarios;
mod scripts;
mod sharding;
mod streams;
mod table;
mod timing;
mod updates;

use std::process::Command;

use anyhow::{Result, ensure};
use clap::Parser;

use table::Row;

type Benchmark = fn(&Settings) -> Result<Vec<Row>>;

const BENCHMARKS: &[(&str, Benchmark)] = &[
    ("scripts", scripts::measure),
    ("browser", browser::measure),
    ("commands", commands::measure),
    ("embedded", embedded::measure),
    ("sharding", sharding::measure),
    ("streams", streams::measure),
    ("bundle", bundle::measure),
    ("network", network::measure),
    ("repeats", repeats::measure),
    ("relations", relations::measure),
    ("scenarios", scenarios::measure),
    ("soak", scenarios::measure_memory),
    ("explorer", explorer::measure),
    ("scaling", scaling::measure),
    ("dashboard", dashboard::measure),
    ("history", history::measure),
    ("updates", updates::measure),
    ("memory", memory::measure),
];

/// Builds the programs for release, times whole commands, and prints a Markdown table.
#[derive(Parser)]
#[command(bin_name = "cargo xtask bench")]
#[command(after_help = "RELAYLAB_BIN names a folder of programs to measure in place of a release build.")]
struct Settings {
    /// Run only the benchmarks with this in their name
    #[arg(default_value = "", hide_default_value = true)]
    filter: String,
    /// How many timed rounds give each median; an untimed one comes first
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,
    /// Divide every size by this, to try the benchmarks themselves
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u64).range(1..))]
    shrink: u64,
    /// Build the programs first
    #[arg(long, hide = true)]
    build: bool,
}

impl Settings {
    fn size(&self, full: u64) -> u64 {
        full.div_ceil(self.shrink)
    }
}

fn main() -> Result<()> {
    let settings = &Settings::parse();
    let chosen: Vec<_> = BENCHMARKS.iter().filter(|(name, _)| name.contains(&settings.filter)).collect();
    let names = BENCHMARKS.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(", ");
    ensure!(!chosen.is_empty(), "no benchmark has {:?} in its name; they are {names}", settings.filter);
    if settings.build {
        let mut cargo = Command::new(env!("CARGO"));
        cargo.args(["build", "--release", "--workspace", "--bins"]);
        ensure!(cargo.current_dir(relaylab_e2e::repository()).status()?.success(), "the programs do not build");
    }
    println!("{}", table::HEADER);
    for (_, measure) in chosen {
        measure(settings)?.iter().for_each(|row| println!("{row}"));
    }
    println!(
        "\nTimes are medians of {} rounds on {} cores; `updates` has one round.",
        settings.rounds,
        std::thread::available_parallelism()?
    );
    Ok(())
}

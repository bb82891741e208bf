//! The programs that a release ships, in `target/dist`.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;

use crate::outside_cargo;

const AGENTS: [&str; 2] = ["microagent", "partner-agent"];
const HOST_PROGRAMS: [&str; 4] = ["relay", "harness", "microagent", "partner-agent"];
const LARGEST_AGENT_BYTES: u64 = 6 << 20;
/// Zig brings the C library's start-up files.
const RUST_FLAGS: &str = "-C link-self-contained=no -C force-unwind-tables=no";
/// Nothing unwinds. The define leaves out 400 KiB of x86-64 assembly that only speeds up handshakes.
const C_FLAGS: &str = "-fno-unwind-tables -fno-asynchronous-unwind-tables -DMY_ASSEMBLER_IS_TOO_OLD_FOR_ADX_AVX2";

#[derive(Clone, Copy, ValueEnum)]
pub enum Part {
    #[value(name = "x86_64")]
    X86_64,
    Aarch64,
    Armv7,
    /// The relay, the harness and the full agents, for this machine
    Host,
}

pub fn build(parts: &[Part]) -> Result<()> {
    let target = env::current_exe()?.ancestors().nth(2).context("xtask is not in a target folder")?.to_owned();
    for part in if parts.is_empty() { Part::value_variants() } else { parts } {
        match part {
            Part::X86_64 => build_agents(&target, "x86_64-unknown-linux-musl")?,
            Part::Aarch64 => build_agents(&target, "aarch64-unknown-linux-musl")?,
            Part::Armv7 => build_agents(&target, "armv7-unknown-linux-musleabihf")?,
            Part::Host => build_host(&target)?,
        }
    }
    Ok(())
}

/// The agents are built apart from the workspace, whose other members would switch their heavy features on.
fn build_agents(target: &Path, triple: &str) -> Result<()> {
    let has_zigbuild = Command::new("cargo-zigbuild").arg("--version").output().is_ok();
    ensure!(
        has_zigbuild,
        "the device builds need cargo-zigbuild, Zig and rust-src; docs/devices.md says how to get them"
    );
    let mut cargo = cargo("zigbuild");
    cargo.args(["--profile", "device", "--target", triple, "--no-default-features"]);
    cargo.args(AGENTS.map(|agent| format!("--package=relaylab-{agent}")));
    // The standard library is built too: for its size, and so that no target needs to be installed.
    cargo.args(["-Zbuild-std=std,panic_abort", "-Zbuild-std-features=optimize_for_size"]);
    cargo.env("RUSTC_BOOTSTRAP", "1").env("RUSTFLAGS", RUST_FLAGS).env("TARGET_CFLAGS", C_FLAGS);
    // The kernel's random numbers do; gathering more from the processor's timing would slow each start.
    cargo.env("AWS_LC_SYS_NO_JITTER_ENTROPY", "1");
    ensure!(cargo.status()?.success(), "the agents do not build for {triple}");
    for agent in AGENTS {
        let (path, size) = install(&target.join(triple).join("device"), agent, &target.join("dist").join(triple))?;
        ensure!(size <= LARGEST_AGENT_BYTES, "{} is larger than the limit of 6 MiB", path.display());
    }
    Ok(())
}

/// The relay looks for the agents' folders beside itself.
fn build_host(target: &Path) -> Result<()> {
    let built = cargo("build")
        .args(["--release", "--workspace"])
        .args(HOST_PROGRAMS.map(|name| format!("--bin={name}")))
        .status()?;
    ensure!(built.success(), "the host's programs do not build");
    for program in HOST_PROGRAMS {
        install(&target.join("release"), &format!("{program}{}", env::consts::EXE_SUFFIX), &target.join("dist"))?;
    }
    Ok(())
}

fn cargo(subcommand: &str) -> Command {
    let mut cargo = outside_cargo(env!("CARGO"));
    cargo.args([subcommand, "--locked"]).current_dir(env!("CARGO_MANIFEST_DIR"));
    cargo
}

/// Replaces the file in one step, as it may be running or being served.
fn install(from: &Path, name: &str, to: &Path) -> Result<(PathBuf, u64)> {
    let (staged, path) = (to.join(".staged"), to.join(name));
    let copy = || fs::create_dir_all(to).and_then(|()| fs::copy(from.join(name), &staged));
    let size = copy().and_then(|size| fs::rename(&staged, &path).map(|()| size));
    let size = size.with_context(|| format!("cannot write {}", path.display()))?;
    println!("{:6.2} MiB  {}", size as f64 / f64::from(1 << 20), path.display());
    Ok((path, size))
}

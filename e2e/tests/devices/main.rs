//! Device builds, joining with one line, and devices that a host's agent stands in for.

mod builds;
mod file;
mod joining;
mod serial;
mod shell;
mod tv;

use relaylab_e2e::manual::example;
use relaylab_e2e::{Lab, Process};

/// Starts an agent that stands in for the devices in `file`.
fn host(lab: &Lab, file: &str) -> Process {
    lab.write("stand-ins.toml", file);
    lab.spawn("microagent", &["--relay", &lab.url, "--state-dir", "host", "--stand-ins", "stand-ins.toml"], "host.log")
}

/// The start of a program for an architecture that no test machine has.
fn riscv_program() -> Vec<u8> {
    [&b"\x7fELF\x02\x01\x01"[..], &[0; 9], &[2, 0, 243, 0], &[0; 44]].concat()
}

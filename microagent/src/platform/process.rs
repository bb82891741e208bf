//! How a command is run, and how it ends, on any system.

use std::io;
use std::process::{Command, Stdio};
use std::sync::atomic::AtomicBool;
use std::time::Instant;

use super::Leader;

/// A job's processes carry its id in their environment, and a unit's carry its name too.
pub(crate) const JOB_VARIABLE: &str = "RELAYLAB_JOB";
pub(crate) const UNIT_VARIABLE: &str = "RELAYLAB_UNIT";

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub(crate) enum Exit {
    Code(i32),
    Signal(i32),
    TimedOut,
    Cancelled,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Stream {
    Out,
    Err,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Strays {
    All,
    /// Spares the services that the pack's set-up started.
    OfUnits,
}

pub(crate) struct Supervision<'a> {
    pub deadline: Instant,
    pub cancelled: &'a AtomicBool,
    #[cfg_attr(windows, allow(dead_code, reason = "no process is found again there"))]
    pub leader: &'a Leader,
    /// Otherwise standard error arrives as [`Stream::Out`], in the order in which the two were written.
    pub separate_stderr: bool,
    /// Leave running what the command started, if it ends by itself.
    pub spare_children: bool,
}

impl std::fmt::Display for Exit {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Code(code) => write!(f, "exited with code {code}"),
            Self::Signal(number) => match super::signal_name(*number) {
                Some(name) => write!(f, "was killed by {name}"),
                None => write!(f, "was killed by signal {number}"),
            },
            Self::TimedOut => f.write_str("timed out"),
            Self::Cancelled => f.write_str("was cancelled"),
        }
    }
}

/// Runs a command with no input, passing on its output as it comes.
pub(crate) fn supervise(
    command: Command,
    supervision: &Supervision<'_>,
    on_output: &mut dyn FnMut(Stream, &[u8]),
) -> io::Result<Exit> {
    super::supervise_fed(command, Stdio::null(), supervision, on_output)
}

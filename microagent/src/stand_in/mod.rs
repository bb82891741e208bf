//! Devices that cannot run an agent, for which this one stands in. Each is a device of its own to the relay.

mod file;
mod serial;
mod shell;
mod tools;
mod transport;
mod tv;

use std::path::PathBuf;

use relaylab_protocol::{Facts, Millis, Profile};

pub(crate) use file::read;
pub(crate) use serial::{Port, PortError, Serial};
pub(crate) use shell::{DONE, Shell, quote};
pub(crate) use tools::Tool;
pub(crate) use tv::{Tv, keep_tv};

#[derive(Debug)]
pub struct StandIn {
    pub(crate) name: String,
    tags: Vec<String>,
    /// The operator's, which outrank those that the device gives.
    facts: Facts,
    /// For each of the operator's commands, and for the device to come back.
    pub(crate) timeout: Millis,
    pub(crate) power_cycle: Option<Tool>,
    /// Where the operator's commands run.
    folder: PathBuf,
    pub(crate) reach: Reach,
}

/// How the host gets at a device.
#[derive(Debug)]
pub(crate) enum Reach {
    Serial(Serial),
    Shell(Shell),
    Tv(Tv),
}

const ON_ADB: &[&str] = match cfg!(feature = "web-apps") {
    true => &["command", "android", relaylab_protocol::Exploration::ON_ANDROID],
    false => &["command", "android"],
};

impl StandIn {
    pub(crate) fn shell(&self) -> Option<&Shell> {
        if let Reach::Shell(shell) = &self.reach { Some(shell) } else { None }
    }

    pub(crate) fn profile(&self) -> Profile {
        let (way, executes, mut facts): (_, &[&str], _) = match &self.reach {
            Reach::Serial(_) => ("serial", &["firmware"], Facts::new()),
            Reach::Shell(shell) if shell.adb_serial().is_some() => (shell.way(), ON_ADB, shell.facts()),
            Reach::Shell(shell) => (shell.way(), &["command"], shell.facts()),
            // Its web agent says what it executes.
            Reach::Tv(_) => ("tv", &[], Facts::new()),
        };
        facts.insert("stand_in".into(), way.into());
        facts.extend(self.facts.clone());
        let executes = executes.iter().map(|kind| kind.to_string()).collect();
        Profile { name: self.name.clone(), tags: self.tags.iter().cloned().collect(), facts, executes }
    }

    /// Its `arch` fact, if that is known.
    pub(crate) fn arch(&self) -> Option<String> {
        Some(self.profile().facts.get("arch")?.as_str()?.to_owned())
    }
}

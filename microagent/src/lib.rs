//! The native agent: polls a relay for jobs, executes their units, and reports through a spool on disk.

mod agent;
mod aspects;
mod bundles;
mod calls;
mod cli;
mod control;
mod ctl;
mod elf;
mod error;
mod execute;
mod folders;
mod host;
mod identity;
mod inbox;
mod job;
mod mask;
mod offline;
mod platform;
mod sender;
mod spool;
mod stand_in;
mod stopwatch;
mod uplink;

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;

use relaylab_protocol::{DeviceKind, Profile, Token};

pub use agent::Agent;
pub use aspects::AspectSources;
pub use cli::main;
pub use error::AgentError;
pub use platform::stop_requested;
pub use stand_in::StandIn;

const DEFAULT_SPOOL_MB: u64 = 256;

/// The device that an agent speaks for, and where it keeps its files.
#[derive(Clone, Debug)]
pub struct DeviceConfig {
    pub name: String,
    pub tags: Vec<String>,
    /// Holds the identity and the spool; it must survive a restart.
    pub state_dir: PathBuf,
    /// Holds bundles and the folders that jobs run in; by default, inside the state folder.
    pub work_dir: Option<PathBuf>,
    /// A job's spool drops logs once it is this large.
    pub spool_mb: u64,
    /// A file whose content changes at each boot; by default, the kernel's.
    pub boot_id_file: Option<PathBuf>,
    /// Where other devices reach this one; by default, the interface that leads to the relay.
    pub address: Option<std::net::IpAddr>,
    /// Set if the device is not the machine that the agent runs on.
    pub stand_in: Option<Arc<StandIn>>,
    pub aspect_sources: AspectSources,
}

#[derive(Clone, Debug)]
pub struct AgentConfig {
    pub kind: DeviceKind,
    pub relay: String,
    /// Needed only the first time.
    pub enroll_token: Option<Token>,
    pub device: DeviceConfig,
}

impl DeviceConfig {
    pub fn new(name: String, state_dir: PathBuf) -> Self {
        Self {
            name,
            tags: Vec::new(),
            state_dir,
            work_dir: None,
            spool_mb: DEFAULT_SPOOL_MB,
            boot_id_file: None,
            address: None,
            stand_in: None,
            aspect_sources: AspectSources::default(),
        }
    }

    fn profile(&self) -> Profile {
        Profile {
            name: self.name.clone(),
            tags: self.tags.iter().cloned().collect(),
            facts: platform::facts(),
            executes: ["script", "command"]
                .into_iter()
                .chain(cfg!(feature = "relations").then_some("relations"))
                .chain(execute::drivers())
                .map(String::from)
                .collect(),
        }
    }
}

impl AgentConfig {
    fn profile(&self) -> Profile {
        if let Some(stand_in) = &self.device.stand_in {
            return stand_in.profile();
        }
        let mut profile = self.device.profile();
        profile.executes.extend([Profile::RELAYED, Profile::STEPS].map(String::from));
        profile.tags.extend((self.kind == DeviceKind::Partner).then(|| "partner".into()));
        profile
    }
}

/// The agent's own settings, its tokens among them, which nothing that it starts may inherit.
fn lab_variables() -> Vec<OsString> {
    std::env::vars_os().map(|(name, _)| name).filter(|name| name.as_encoded_bytes().starts_with(b"RELAYLAB_")).collect()
}

/// An executable that holds an agent is also the small programs that the agent needs, under their own names. Its
/// `main` calls this first, and exits with the code if there is one.
pub fn run_helper_if_called() -> Option<std::process::ExitCode> {
    match PathBuf::from(std::env::args_os().next()?).file_stem()?.to_str()? {
        ctl::NAME => Some(ctl::main()),
        stopwatch::NAME => Some(stopwatch::main()),
        _ => None,
    }
}

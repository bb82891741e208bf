//! `ssh` and `adb`: the two ways to a device's shell, and what their complaints mean.

use std::num::NonZeroU16;
use std::process::{Command, Stdio};

use parking_lot::Mutex;
use tempfile::TempDir;

use super::StandIn;

/// A device that goes silent is given up after 15 seconds.
const SSH_DEFAULTS: [&str; 4] =
    ["ConnectTimeout=10", "ServerAliveInterval=5", "ServerAliveCountMax=3", "LogLevel=ERROR"];

/// What the tools print, and the remedy, where restarting the device would not help.
const REFUSALS: [(&str, &str); 9] = [
    ("UNPROTECTED PRIVATE KEY", "let only the agent's user read the key, with chmod 600"),
    ("not accessible", "correct `key`"),
    (
        "Permission denied",
        "it refuses the ssh key; add the key to its authorized_keys, or correct `key` or the user in `host`",
    ),
    ("Too many authentication failures", "name the one right `key`"),
    (
        "Host key verification failed",
        "its host key is unknown or has changed; as the agent's user, connect once with ssh and check the key",
    ),
    ("Could not resolve hostname", "correct `host`"),
    ("command-line", "correct `options`"),
    ("unauthorized", "allow this computer in the dialog on its screen"),
    ("permissions", "give the agent's user access to it with a udev rule"),
];

#[derive(Debug)]
pub(super) enum Transport {
    Ssh {
        host: String,
        arguments: Vec<String>,
        /// Holds the socket of the connection that a job's commands share. Its path must be short.
        sharing: Mutex<Option<TempDir>>,
    },
    Adb {
        serial: String,
    },
}

impl Transport {
    pub fn ssh(host: String, port: Option<NonZeroU16>, key: Option<String>, options: Vec<String>) -> Self {
        // Of two values for one option, ssh takes the first.
        let mut all = vec!["BatchMode=yes".to_owned()];
        all.extend(options);
        all.extend(port.map(|port| format!("Port={port}")));
        all.extend(key.is_some().then(|| "IdentitiesOnly=yes".into()));
        all.extend(SSH_DEFAULTS.map(String::from));
        let options = all.into_iter().flat_map(|option| ["-o".into(), option]);
        let arguments = options.chain(key.into_iter().flat_map(|key| ["-i".into(), key])).collect();
        Self::Ssh { host, arguments, sharing: Mutex::default() }
    }

    pub fn program(&self) -> &'static str {
        match self {
            Self::Ssh { .. } => "ssh",
            Self::Adb { .. } => "adb",
        }
    }

    /// The device's login shell reads `line`, so nothing from a pack may be in it.
    pub fn command(&self, device: &StandIn, line: &str) -> Command {
        let mut command = device.host_command(self.program());
        match self {
            Self::Ssh { host, arguments, sharing } => {
                let mut sharing = sharing.lock();
                // OpenSSH for Windows cannot share a connection.
                if sharing.is_none() && cfg!(unix) {
                    *sharing = tempfile::Builder::new().prefix("relaylab-").tempdir().ok();
                }
                command.args(arguments);
                if let Some(folder) = &*sharing {
                    command.args(["-o", "ControlMaster=auto", "-o", "ControlPersist=60", "-S"]);
                    command.arg(folder.path().join("ssh"));
                }
                command.args(["-T", "--", host, line])
            }
            Self::Adb { serial } => command.args(["-s", serial, "shell", "-T", line]),
        };
        command
    }

    /// Ends the shared connection, so that the next command makes a new one.
    pub fn disconnect(&self, device: &StandIn) {
        let Self::Ssh { host, sharing, .. } = self else { return };
        let Some(folder) = sharing.lock().take() else { return };
        let mut command = device.host_command("ssh");
        command.args(["-O", "exit", "-S"]).arg(folder.path().join("ssh")).args(["--", host]);
        let _there_may_be_none = command.stdin(Stdio::null()).output();
    }

    /// The remedy, if this complaint is of the way in which the device is set up.
    pub fn refusal(&self, said: &str) -> Option<&'static str> {
        REFUSALS.iter().find(|(sign, _)| said.contains(sign)).map(|(_, remedy)| *remedy)
    }

    pub fn remedy_for_silence(&self) -> &'static str {
        match self {
            Self::Ssh { .. } => "check its power and network, and that its ssh server runs",
            Self::Adb { .. } => "check its power and cable, and that `adb devices` lists it",
        }
    }
}

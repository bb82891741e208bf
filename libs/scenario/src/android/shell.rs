//! Runs commands on an Android device, from the device itself or through adb.

use std::fmt;
use std::io::Read;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use crate::DriverError;

const PATIENCE: Duration = Duration::from_secs(60);
const LARGEST_OUTPUT_BYTES: u64 = 64 << 20;

#[derive(Clone, Debug)]
pub enum AndroidShell {
    OnDevice,
    /// With no serial, the one device that adb has.
    Adb {
        serial: Option<String>,
    },
}

impl AndroidShell {
    /// With no serial, an agent that runs on Android drives its own device.
    pub fn choose(serial: Option<String>) -> Self {
        if serial.is_none() && is_android() { Self::OnDevice } else { Self::Adb { serial } }
    }

    /// Whether this machine is an Android device, or has adb.
    pub fn is_at_hand() -> bool {
        let (path, adb) =
            (std::env::var_os("PATH").unwrap_or_default(), format!("adb{}", std::env::consts::EXE_SUFFIX));
        is_android() || std::env::split_paths(&path).any(|folder| folder.join(&adb).is_file())
    }

    pub(super) fn uses_the_network(&self) -> bool {
        matches!(self, Self::Adb { serial: Some(serial) } if serial.contains(':'))
    }

    pub(super) fn text(&self, command: &str) -> Result<String, DriverError> {
        Ok(String::from_utf8_lossy(&self.run("shell", command)?).into_owned())
    }

    pub(super) fn bytes(&self, command: &str) -> Result<Vec<u8>, DriverError> {
        self.run("exec-out", command)
    }

    fn run(&self, adb_verb: &str, command: &str) -> Result<Vec<u8>, DriverError> {
        let (mut process, remedy) = match self {
            Self::OnDevice => (Command::new("/system/bin/sh"), "start the agent from `adb shell`, for its rights"),
            Self::Adb { .. } => (Command::new("adb"), "check that adb is installed and `adb devices` lists it"),
        };
        match self {
            Self::OnDevice => process.arg("-c"),
            Self::Adb { serial } => process.args(serial.iter().flat_map(|serial| ["-s", serial])).arg(adb_verb),
        };
        // Only the program is named, as the rest may be a typed secret.
        let program = command.split(' ').next().unwrap_or_default();
        let failed = |cause: &str| DriverError::Lab(format!("cannot run `{program}` on {self}: {cause}; {remedy}"));
        let started = process.arg(command).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        let mut child = started.map_err(|error| failed(&error.to_string()))?;
        let (output, complaints) = (drain(child.stdout.take()), drain(child.stderr.take()));
        let output = output.recv_timeout(PATIENCE).inspect_err(|_| _ = child.kill());
        match (output, child.wait()) {
            (Ok(output), Ok(status)) if status.success() => Ok(output),
            (Ok(output), _) => {
                let said = [complaints.recv_timeout(Duration::from_secs(1)).unwrap_or_default(), output].concat();
                Err(failed(&format!("{:.500}", String::from_utf8_lossy(&said).trim())))
            }
            (Err(_), _) => Err(failed(&format!("no answer in {PATIENCE:?}"))),
        }
    }
}

fn is_android() -> bool {
    std::path::Path::new("/system/bin/uiautomator").exists()
}

fn drain(pipe: Option<impl Read + Send + 'static>) -> mpsc::Receiver<Vec<u8>> {
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || {
        let mut bytes = Vec::new();
        let _what_came_is_kept = pipe.map(|pipe| pipe.take(LARGEST_OUTPUT_BYTES).read_to_end(&mut bytes));
        sender.send(bytes)
    });
    receiver
}

impl fmt::Display for AndroidShell {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::OnDevice => f.write_str("this device"),
            Self::Adb { serial } => write!(f, "the Android device {}", serial.as_deref().unwrap_or("of adb")),
        }
    }
}

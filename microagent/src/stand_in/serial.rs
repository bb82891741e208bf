//! A microcontroller's serial port.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use relaylab_protocol::Millis;
use serial2::{KeepSettings, SerialPort};

use super::Tool;
use crate::platform;

/// A board with its own USB port drops off the bus when it is flashed or reset.
const REAPPEARANCE: Duration = Duration::from_secs(5);
const TICK: Duration = Duration::from_millis(20);
/// Longer than USB adapters hold bytes back, so that nothing is still on its way.
const DRAINED_AFTER: Duration = Duration::from_millis(60);
const LONGEST_DRAIN: Duration = Duration::from_secs(2);

#[derive(Debug)]
pub(crate) struct Serial {
    pub port: PathBuf,
    pub baud: u32,
    pub flash: Tool,
    pub reset: Tool,
    /// How long the port is still read once the results are whole, in case more follow.
    pub settle: Millis,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum PortError {
    #[error("does not exist; plug the board in, or correct `port` (names under /dev/serial/by-id never change)")]
    Missing,
    #[error("is busy; close the terminal or other program that has it open")]
    Busy,
    #[error("may not be opened by the agent's user; add that user to the port's group, usually dialout")]
    Denied,
    #[error("cannot be used: {0}; check that it is a serial port, and has that baud rate")]
    Unusable(io::Error),
    #[error("went away in the middle of the test; check the board's cable and power")]
    Unplugged,
}

impl From<io::Error> for PortError {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            ErrorKind::NotFound => Self::Missing,
            ErrorKind::ResourceBusy | ErrorKind::WouldBlock => Self::Busy,
            // Windows opens a port for one program at a time.
            ErrorKind::PermissionDenied if cfg!(windows) => Self::Busy,
            ErrorKind::PermissionDenied => Self::Denied,
            _ => Self::Unusable(error),
        }
    }
}

pub(crate) struct Port(SerialPort);

impl Serial {
    pub fn open(&self) -> Result<Port, PortError> {
        Port::open(&self.port, self.baud)
    }

    /// A port that has just appeared may also be waiting for its owner to be set, or be probed by the system.
    pub fn open_patiently(&self, cancelled: &AtomicBool) -> Result<Port, PortError> {
        let deadline = Instant::now() + REAPPEARANCE;
        loop {
            match self.open() {
                Err(_) if Instant::now() < deadline && !cancelled.load(Ordering::Relaxed) => std::thread::sleep(TICK),
                opened => return opened,
            }
        }
    }
}

impl Port {
    pub fn open(path: &Path, baud: u32) -> Result<Self, PortError> {
        // Another program's settings are left alone until the port is known to be free.
        let mut port = SerialPort::open(path, KeepSettings)?;
        platform::lock_port(&port, true)?;
        let mut settings = port.get_configuration()?;
        settings.set_raw();
        settings.set_baud_rate(baud)?;
        port.set_configuration(&settings)?;
        port.set_read_timeout(TICK)?;
        Ok(Self(port))
    }

    /// Waits a moment for bytes, and appends any that come.
    pub fn read(&self, bytes: &mut Vec<u8>) -> Result<(), PortError> {
        let mut buffer = [0; 4096];
        match self.0.read(&mut buffer) {
            Ok(read @ 1..) => bytes.extend_from_slice(&buffer[..read]),
            Err(error)
                if matches!(error.kind(), ErrorKind::TimedOut | ErrorKind::WouldBlock | ErrorKind::Interrupted) => {}
            _ => return Err(PortError::Unplugged),
        }
        Ok(())
    }

    /// Throws away what earlier firmware has printed.
    pub fn drain(&self) -> Result<(), PortError> {
        let (began, mut heard, mut bytes) = (Instant::now(), Instant::now(), Vec::new());
        while heard.elapsed() < DRAINED_AFTER && began.elapsed() < LONGEST_DRAIN {
            self.read(&mut bytes)?;
            if !std::mem::take(&mut bytes).is_empty() {
                heard = Instant::now();
            }
        }
        Ok(self.0.discard_input_buffer()?)
    }

    /// Some tools reset a board through its port, and lock it for that.
    pub fn set_locked(&self, is_locked: bool) -> Result<(), PortError> {
        Ok(platform::lock_port(&self.0, is_locked)?)
    }
}

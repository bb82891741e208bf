//! Where a hosted program's report lines go.

use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::prelude::rust_2024::*;
use std::time::Duration;
use std::{env, process};

const FILE_VARIABLE: &str = "RELAYLAB_ASPECTS_FILE";
const SOCKET_VARIABLE: &str = "RELAYLAB_ASPECTS_SOCKET";
/// The longest that a stuck agent holds up the watchdog or the program's exit.
const WRITE_TIMEOUT: Duration = Duration::from_millis(100);

pub(super) enum Destination {
    /// The file that the agent reads after a `command` test; `-` is standard error.
    Test(PathBuf),
    Agent(Agent),
    Console,
}

pub(super) struct Agent {
    socket: PathBuf,
    stream: Option<UnixStream>,
    /// Whole lines, of which `written` bytes are on the stream.
    unsent: Vec<u8>,
    written: usize,
}

impl Destination {
    pub(super) fn from_environment() -> Self {
        let path = |variable| env::var_os(variable).filter(|path| !path.is_empty()).map(PathBuf::from);
        let agent = |socket| Self::Agent(Agent { socket, stream: None, unsent: Vec::new(), written: 0 });
        path(FILE_VARIABLE).map(Self::Test).or_else(|| path(SOCKET_VARIABLE).map(agent)).unwrap_or(Self::Console)
    }

    pub(super) fn is_test(&self) -> bool {
        matches!(self, Self::Test(_))
    }

    /// Sends what is left from before, and says whether there is room for more.
    pub(super) fn catch_up(&mut self) -> bool {
        match self {
            Self::Agent(agent) => agent.catch_up(),
            Self::Test(_) | Self::Console => true,
        }
    }

    pub(super) fn fall_back_to_console(&mut self) {
        if let Self::Agent(agent) = self
            && !agent.unsent.is_empty()
        {
            let unsent = std::mem::take(&mut agent.unsent);
            *self = Self::Console;
            self.send(&unsent, None);
        }
    }

    pub(super) fn send(&mut self, lines: &[u8], sink: Option<fn(&[u8])>) {
        match self {
            Self::Test(path) => {
                // Opened each time, since a daemon closes the descriptors that it does not know.
                let append = || File::options().append(true).create(true).open(&*path)?.write_all(lines);
                if let Err(error) = if path.as_os_str() == "-" { io::stderr().write_all(lines) } else { append() } {
                    // Going on would pass a test whose violations were lost.
                    let _ = writeln!(io::stderr(), "aspects: cannot write {FILE_VARIABLE}={}: {error}", path.display());
                    process::abort();
                }
            }
            Self::Agent(agent) => {
                agent.unsent.extend_from_slice(lines);
                agent.catch_up();
            }
            Self::Console if sink.is_none() => {
                let is_routine =
                    |line: &[u8]| line.starts_with(b"@aspect declared") || line.starts_with(b"@aspect fired");
                for line in lines.split_inclusive(|byte| *byte == b'\n').filter(|line| !is_routine(line)) {
                    let _ = io::stderr().write_all(line);
                }
            }
            Self::Console => {}
        }
        if let Some(sink) = sink {
            sink(lines);
        }
    }
}

impl Agent {
    fn catch_up(&mut self) -> bool {
        if !self.unsent.is_empty() {
            // The second try is for a stream whose agent has been restarted.
            let _ = self.write().or_else(|_| self.write());
        }
        self.unsent.is_empty()
    }

    fn write(&mut self) -> io::Result<()> {
        let mut stream = match self.stream.take() {
            Some(stream) => stream,
            None => UnixStream::connect(&self.socket)?,
        };
        stream.set_write_timeout(Some(WRITE_TIMEOUT))?;
        let outcome = stream.write(&self.unsent[self.written..]);
        self.written += outcome.as_ref().unwrap_or(&0);
        let whole = self.unsent[..self.written].iter().rposition(|byte| *byte == b'\n').map_or(0, |end| end + 1);
        self.unsent.drain(..whole);
        self.written -= whole;
        match outcome {
            Err(error) if !matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {
                self.written = 0;
                Err(error)
            }
            _ => {
                self.stream = Some(stream);
                Ok(())
            }
        }
    }
}

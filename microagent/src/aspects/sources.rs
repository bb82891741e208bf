//! Where programs in the field report: a Unix socket, and serial lines.

use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::{Arc, Weak};
use std::time::Duration;

use tokio::task::JoinSet;

use super::ledger::Ledger;
use super::lines::Lines;
use crate::AgentError;
use crate::stand_in::{Port, PortError};

const DEFAULT_BAUD: u32 = 115_200;
const REOPEN_PAUSE: Duration = Duration::from_secs(1);

#[derive(Clone, Debug, Default, clap::Args)]
pub struct AspectSources {
    /// Collect aspects' violations from the programs that have this path in RELAYLAB_ASPECTS_SOCKET
    #[arg(long = "aspects-socket", value_name = "PATH", requires = "name")]
    socket: Option<PathBuf>,
    /// Collect aspects' violations from a serial line [default baud: 115200]
    #[arg(long = "aspects-serial", value_name = "PORT[@BAUD]", requires = "name")]
    serial: Vec<SerialLine>,
}

#[derive(Clone, Debug)]
struct SerialLine {
    port: PathBuf,
    baud: u32,
}

impl FromStr for SerialLine {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let Some((port, baud)) = text.rsplit_once('@') else {
            return Ok(Self { port: text.into(), baud: DEFAULT_BAUD });
        };
        let baud = baud.parse().ok().filter(|baud| *baud > 0).ok_or(format!("`{baud}` is not a baud rate"))?;
        Ok(Self { port: port.into(), baud })
    }
}

impl AspectSources {
    pub(super) fn is_empty(&self) -> bool {
        self.socket.is_none() && self.serial.is_empty()
    }

    pub(super) fn listen(&self, ledger: &Arc<Ledger>, tasks: &mut JoinSet<()>) -> Result<(), AgentError> {
        if let Some(path) = &self.socket {
            let cannot =
                |error| AgentError::Usage(format!("cannot listen on --aspects-socket {}: {error}", path.display()));
            tasks.spawn(accept_programs(path, ledger.clone()).map_err(cannot)?);
        }
        for line in self.serial.clone() {
            let ledger = Arc::downgrade(ledger);
            std::thread::spawn(move || line.follow(&ledger));
        }
        Ok(())
    }
}

impl SerialLine {
    /// Waits for a port that is missing or has been unplugged, for as long as the ledger lives.
    fn follow(&self, ledger: &Weak<Ledger>) {
        let mut last_trouble = String::new();
        while let Err(error) = self.read(ledger) {
            let trouble = match error {
                PortError::Missing | PortError::Unplugged => "is not plugged in".into(),
                error => error.to_string(),
            };
            if trouble != last_trouble {
                tracing::warn!("--aspects-serial {} {trouble}; trying again", self.port.display());
            }
            last_trouble = trouble;
            std::thread::sleep(REOPEN_PAUSE);
        }
    }

    fn read(&self, ledger: &Weak<Ledger>) -> Result<(), PortError> {
        if ledger.strong_count() == 0 {
            return Ok(());
        }
        let (port, mut lines, mut bytes) = (Port::open(&self.port, self.baud)?, Lines::default(), Vec::new());
        tracing::info!("collecting violations from {}", self.port.display());
        while let Some(ledger) = ledger.upgrade() {
            port.read(&mut bytes)?;
            lines.feed(&std::mem::take(&mut bytes), |line| ledger.add(line));
        }
        Ok(())
    }
}

#[cfg(unix)]
fn accept_programs(path: &Path, ledger: Arc<Ledger>) -> std::io::Result<impl Future<Output = ()> + use<>> {
    use std::os::unix::fs::FileTypeExt;

    use tokio::io::AsyncReadExt;

    /// Further programs wait until one of these has gone.
    const MOST_PROGRAMS: usize = 256;

    let is_socket = std::fs::symlink_metadata(path).is_ok_and(|file| file.file_type().is_socket());
    if is_socket && std::os::unix::net::UnixStream::connect(path).is_err() {
        std::fs::remove_file(path)?;
    }
    let listener = tokio::net::UnixListener::bind(path)?;
    tracing::info!("collecting violations from {}", path.display());
    Ok(async move {
        let mut programs = JoinSet::new();
        loop {
            if programs.len() >= MOST_PROGRAMS {
                programs.join_next().await;
            }
            let Ok((mut stream, _)) = listener.accept().await else {
                tokio::time::sleep(REOPEN_PAUSE).await;
                continue;
            };
            let ledger = ledger.clone();
            programs.spawn(async move {
                let (mut lines, mut buffer) = (Lines::default(), [0; 4096]);
                while let Ok(read @ 1..) = stream.read(&mut buffer).await {
                    lines.feed(&buffer[..read], |line| ledger.add(line));
                }
                lines.feed(b"\n", |line| ledger.add(line));
            });
        }
    })
}

#[cfg(not(unix))]
fn accept_programs(_: &Path, _: Arc<Ledger>) -> std::io::Result<std::future::Ready<()>> {
    Err(std::io::Error::other("this system has no Unix sockets; use --aspects-serial"))
}

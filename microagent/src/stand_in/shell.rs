//! The shell of a board or a phone. Scripts reach it on standard input, so no command line shows a secret.

use std::borrow::Cow;
use std::io::{self, PipeWriter, Write};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use relaylab_protocol::{CappedLog, Facts};

use super::StandIn;
use super::transport::Transport;
use crate::platform::{self, Exit, Stream, Supervision};

/// What a script exits with to say that it has succeeded. A lost connection gives 0, 1 or 255, depending on the tool.
pub(crate) const DONE: i32 = 200;
/// Comes before a script's own output, as a login may print things too.
const BEGINNING: &[u8] = b"relaylab-output-begins:";
const LARGEST_ANSWER: usize = 64 << 20;
const RETRY_PAUSE: Duration = Duration::from_millis(500);
const PROBE: &str = include_str!("probe.sh");

#[derive(Debug)]
pub(crate) struct Shell {
    transport: Transport,
    /// On the device. The agent empties it for each job.
    pub folder: String,
    pub boot_id_file: String,
    facts: Mutex<Facts>,
    /// It was out of reach when it was last asked for its facts.
    was_silent: AtomicBool,
}

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub(crate) struct ShellError {
    message: String,
    /// Nothing answered, so a restart may help.
    pub is_silence: bool,
}

impl From<ShellError> for String {
    fn from(error: ShellError) -> Self {
        error.message
    }
}

/// One word for a POSIX shell.
pub(crate) fn quote(text: &str) -> Cow<'_, str> {
    shlex::Quoter::new().allow_nul(true).quote(text).expect("only NUL is ever refused")
}

impl Shell {
    pub(super) fn new(name: &str, transport: Transport, work_dir: &str, boot_id_file: String) -> Self {
        let folder = format!("{}/relaylab-{name}", work_dir.trim_end_matches('/'));
        Self { transport, folder, boot_id_file, facts: Mutex::default(), was_silent: true.into() }
    }

    pub fn way(&self) -> &'static str {
        self.transport.program()
    }

    pub fn adb_serial(&self) -> Option<String> {
        if let Transport::Adb { serial } = &self.transport { Some(serial.clone()) } else { None }
    }

    pub fn facts(&self) -> Facts {
        self.facts.lock().clone()
    }

    pub fn was_silent(&self) -> bool {
        self.was_silent.load(Ordering::Relaxed)
    }

    pub fn disconnect(&self, device: &StandIn) {
        self.transport.disconnect(device);
    }

    /// Asks the device for its facts, which also shows that it is there.
    pub fn probe(&self, device: &StandIn, cancelled: &AtomicBool) -> Result<(), ShellError> {
        let answer = self.ask(device, "identify itself", PROBE, cancelled);
        self.was_silent.store(answer.as_ref().is_err_and(|error| error.is_silence), Ordering::Relaxed);
        let answer = answer?;
        let pairs = answer.lines().filter_map(|line| line.split_once('=')).filter(|(_, value)| !value.is_empty());
        let fact = |(name, value): (&str, &str)| match value.parse::<u64>() {
            Ok(number) if matches!(name, "cpus" | "mem_mb" | "android_api") => (name.into(), number.into()),
            _ => (name.into(), value.into()),
        };
        *self.facts.lock() = pairs.map(fact).collect();
        Ok(())
    }

    /// As [`Self::probe`], but a device that does not answer is power-cycled, if it can be.
    pub fn reach(&self, device: &StandIn, cancelled: &AtomicBool) -> Result<(), String> {
        let (error, power_cycle) = match (self.probe(device, cancelled), &device.power_cycle) {
            (Err(error), Some(tool)) if error.is_silence && !cancelled.load(Ordering::Relaxed) => (error, tool),
            (probed, _) => return Ok(probed?),
        };
        tracing::warn!("{error}; cycling its power");
        device.run(power_cycle, &[], cancelled).map_err(|failure| format!("{error}\nThen {failure}"))?;
        let deadline = Instant::now() + device.timeout.as_duration();
        let back = self.retry(device, deadline, cancelled, || self.probe(device, cancelled));
        back.map_err(|error| format!("{} after a power cycle: {error}", device.timeout))
    }

    /// Tries, over a new connection each time, until `attempt` succeeds or the time is up.
    pub fn retry<T, E>(
        &self,
        device: &StandIn,
        deadline: Instant,
        cancelled: &AtomicBool,
        attempt: impl Fn() -> Result<T, E>,
    ) -> Result<T, E> {
        loop {
            self.disconnect(device);
            match attempt() {
                Err(_) if Instant::now() < deadline && !cancelled.load(Ordering::Relaxed) => {
                    std::thread::sleep(RETRY_PAUSE);
                }
                outcome => return outcome,
            }
        }
    }

    /// Runs a script, and answers with how the connection ended. The shell reads all of it before it runs any.
    pub fn execute(
        &self,
        device: &StandIn,
        script: &str,
        supervision: &Supervision<'_>,
        on_output: &mut dyn FnMut(Stream, &[u8]),
    ) -> Result<Exit, ShellError> {
        let script = format!("{{\n{script}\n}} </dev/null && exit {DONE}\n");
        self.feed(device, "sh", move |mut input| input.write_all(script.as_bytes()), supervision, on_output)
    }

    /// Answers with the output of a script that does `what`.
    pub fn ask(
        &self,
        device: &StandIn,
        what: &str,
        script: &str,
        cancelled: &AtomicBool,
    ) -> Result<String, ShellError> {
        let mut answer = Vec::new();
        self.fetch(device, what, script, cancelled, &mut |bytes| {
            answer.extend(bytes.iter().take(LARGEST_ANSWER - answer.len()));
        })?;
        match answer.len() < LARGEST_ANSWER {
            true => Ok(String::from_utf8_lossy(&answer).into()),
            false => Err(refusal(format!("{} cannot {what}: the answer is larger than 64 MiB", device.name))),
        }
    }

    /// As [`Self::ask`], for output of any size.
    pub fn fetch(
        &self,
        device: &StandIn,
        what: &str,
        script: &str,
        cancelled: &AtomicBool,
        sink: &mut dyn FnMut(&[u8]),
    ) -> Result<(), ShellError> {
        let script = format!("printf {}\n{script}", String::from_utf8_lossy(BEGINNING));
        self.converse(device, what, sink, |on_output| {
            self.execute(device, &script, &device.supervision(cancelled), on_output)
        })
    }

    /// Copies the files of a local folder into one that exists on the device.
    pub fn push(&self, device: &StandIn, from: &Path, to: &str, cancelled: &AtomicBool) -> Result<(), ShellError> {
        let script = format!(r#"printf {}; cd "$0" && tar -xf - && exit {DONE}"#, String::from_utf8_lossy(BEGINNING));
        let (line, from) = (format!("sh -c {} {}", quote(&script), quote(to)), from.to_owned());
        let write = move |input: PipeWriter| {
            let mut archive = tar::Builder::new(io::BufWriter::with_capacity(64 << 10, input));
            archive.mode(tar::HeaderMode::Deterministic);
            archive.sparse(false);
            archive.append_dir_all(".", from)?;
            archive.into_inner()?.flush()
        };
        self.converse(device, "take the bundle", &mut |_| {}, |on_output| {
            self.feed(device, &line, write, &device.supervision(cancelled), on_output)
        })
    }

    fn feed(
        &self,
        device: &StandIn,
        line: &str,
        write: impl FnOnce(PipeWriter) -> io::Result<()> + Send + 'static,
        supervision: &Supervision<'_>,
        on_output: &mut dyn FnMut(Stream, &[u8]),
    ) -> Result<Exit, ShellError> {
        let run = || {
            let (input, input_end) = io::pipe()?;
            let writer = std::thread::spawn(move || write(input_end));
            let exit =
                platform::supervise_fed(self.transport.command(device, line), input.into(), supervision, on_output)?;
            // A connection that hangs may hold the pipe open, so only a success waits for the writer.
            match (exit == Exit::Code(DONE)).then(|| writer.join()) {
                Some(Ok(Err(error))) if error.kind() != io::ErrorKind::BrokenPipe => Err(error),
                _ => Ok(exit),
            }
        };
        run().map_err(|error: io::Error| {
            let (name, way) = (&device.name, self.way());
            refusal(format!("cannot run {way} for {name}: {error}; check that {way} is installed on the host"))
        })
    }

    /// Tells a device that cannot be reached from one that cannot do `what`.
    fn converse(
        &self,
        device: &StandIn,
        what: &str,
        sink: &mut dyn FnMut(&[u8]),
        run: impl FnOnce(&mut dyn FnMut(Stream, &[u8])) -> Result<Exit, ShellError>,
    ) -> Result<(), ShellError> {
        let (mut before, mut complaints) = (Some(Vec::new()), CappedLog::new(2048));
        let exit = run(&mut |stream, bytes| match (stream, &mut before) {
            (Stream::Err, _) => complaints.push(bytes),
            (Stream::Out, None) => sink(bytes),
            (Stream::Out, Some(held)) => {
                held.drain(..held.len().saturating_sub(BEGINNING.len()));
                held.extend_from_slice(bytes);
                if let Some(start) = memchr::memmem::find(held, BEGINNING) {
                    sink(&held[start + BEGINNING.len()..]);
                    before = None;
                }
            }
        })?;
        let (name, way, said) = (&device.name, self.way(), complaints.take().text().trim().to_owned());
        let detail = if said.is_empty() { format!("{way} {exit}") } else { said };
        Err(match exit {
            Exit::Code(DONE) => return Ok(()),
            Exit::Cancelled => refusal("cancelled".into()),
            Exit::Code(1..255) if before.is_none() => refusal(format!(
                "{name} cannot {what}; check that it has tar, and room to write in {}, or set `work_dir`\n{detail}",
                self.folder
            )),
            Exit::TimedOut if before.is_none() => ShellError {
                message: format!(
                    "{name} did not {what} within {}; check the device, or raise `timeout`",
                    device.timeout
                ),
                is_silence: true,
            },
            _ => {
                let refused = self.transport.refusal(&detail).filter(|_| before.is_some());
                let remedy = refused.unwrap_or(self.transport.remedy_for_silence());
                let message = format!("cannot reach {name} through {way}: {remedy}\n{detail}");
                ShellError { message, is_silence: refused.is_none() }
            }
        })
    }
}

fn refusal(message: String) -> ShellError {
    ShellError { message, is_silence: false }
}

//! Runs one command on Windows, and sees its output and its end.

use std::io::{self, PipeReader, Read};
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::atomic::Ordering;
use std::sync::mpsc::{self, RecvTimeoutError, SyncSender};
use std::time::{Duration, Instant};

use uuid::Uuid;

use super::{Exit, Strays, Stream, Supervision};

/// How long a cancellation may go unnoticed.
const TICK: Duration = Duration::from_millis(20);
/// How long what a command has started may go on writing after the command has ended.
const OUTPUT_GRACE: Duration = Duration::from_millis(1200);

/// Windows does not show one process's environment to another, so what outlives its command is not found.
#[derive(Default)]
pub(crate) struct Leader(());

impl Leader {
    pub fn new(_: &Path) -> Self {
        Self(())
    }

    pub fn none() -> &'static Self {
        &Self(())
    }
}

pub(crate) fn kill_strays(_: Uuid, _: Strays, _: Option<&Path>) {}

pub(super) fn signal_name(_: i32) -> Option<&'static str> {
    None
}

pub(crate) fn supervise_fed(
    mut command: Command,
    input: Stdio,
    supervision: &Supervision<'_>,
    on_output: &mut dyn FnMut(Stream, &[u8]),
) -> io::Result<Exit> {
    let (sender, output) = mpsc::sync_channel(8);
    let (out, out_end) = io::pipe()?;
    let err_end = match supervision.separate_stderr {
        true => io::pipe().map(|(err, end)| (forward(Stream::Err, err, sender.clone()), end).1)?,
        false => out_end.try_clone()?,
    };
    forward(Stream::Out, out, sender);
    let mut child = command.stdin(input).stdout(out_end).stderr(err_end).spawn()?;
    // Our copies of the pipes' write ends must close, or the output never ends.
    drop(command);
    let mut pump = || match output.recv_timeout(TICK) {
        Ok((stream, bytes)) => (on_output(stream, &bytes), true).1,
        Err(error) => error == RecvTimeoutError::Timeout,
    };
    let mut stopped = None;
    let status = loop {
        if let Some(status) = child.try_wait()? {
            break status;
        }
        let cancelled = supervision.cancelled.load(Ordering::Relaxed).then_some(Exit::Cancelled);
        let due = cancelled.or((Instant::now() >= supervision.deadline).then_some(Exit::TimedOut));
        if stopped.is_none() && due.is_some() {
            stopped = due;
            let tree = Command::new("taskkill").args(["/T", "/F", "/PID", &child.id().to_string()]).output();
            let _it_may_have_ended = (tree, child.kill());
        }
        if !pump() {
            std::thread::sleep(Duration::from_millis(1));
        }
    };
    let grace_ends = Instant::now() + OUTPUT_GRACE;
    while pump() && Instant::now() < grace_ends {}
    Ok(stopped.unwrap_or(status.into()))
}

/// Reads to the end even when nobody listens, so that a service is not blocked.
fn forward(stream: Stream, mut pipe: PipeReader, sender: SyncSender<(Stream, Vec<u8>)>) {
    std::thread::spawn(move || {
        let mut buffer = [0; 32 << 10];
        while let Ok(read @ 1..) = pipe.read(&mut buffer) {
            _ = sender.send((stream, buffer[..read].to_vec()));
        }
    });
}

impl From<std::process::ExitStatus> for Exit {
    fn from(status: std::process::ExitStatus) -> Self {
        // A crash ends a process with an NTSTATUS of the error class, which is negative.
        match status.code().unwrap_or(-1) {
            code @ ..0 => Self::Signal(code),
            code => Self::Code(code),
        }
    }
}

pub(crate) fn children_usage() -> io::Result<(f64, f64)> {
    Err(io::Error::other("commands cannot be timed on Windows"))
}

//! Runs one command in a process group of its own, and sees its output and its end.

use std::io::{self, PipeReader, Read};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, Stdio};
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process_group, waitid};

use super::{Exit, Stream, Supervision};

/// How long a cancellation may go unnoticed.
const TICK: Duration = Duration::from_millis(20);
/// Between SIGTERM and SIGKILL.
const TERM_GRACE: Duration = Duration::from_secs(1);
/// How long a command's helpers, such as a `tee`, get to finish its output after it has ended.
const OUTPUT_GRACE: Duration = Duration::from_millis(200);

pub(super) fn signal_name(number: i32) -> Option<&'static str> {
    const NAMES: [(Signal, &str); 8] = [
        (Signal::SEGV, "SIGSEGV"),
        (Signal::ABORT, "SIGABRT"),
        (Signal::BUS, "SIGBUS"),
        (Signal::ILL, "SIGILL"),
        (Signal::FPE, "SIGFPE"),
        (Signal::KILL, "SIGKILL"),
        (Signal::TERM, "SIGTERM"),
        (Signal::PIPE, "SIGPIPE"),
    ];
    NAMES.iter().find(|(signal, _)| signal.as_raw() == number).map(|(_, name)| *name)
}

pub(crate) fn supervise_fed(
    mut command: Command,
    input: Stdio,
    supervision: &Supervision<'_>,
    on_output: &mut dyn FnMut(Stream, &[u8]),
) -> io::Result<Exit> {
    let (out, out_end) = io::pipe()?;
    let mut pipes = Pipes { open: vec![(Stream::Out, out)], on_output };
    let err_end = match supervision.separate_stderr {
        true => io::pipe().map(|(err, end)| (pipes.open.push((Stream::Err, err)), end).1)?,
        false => out_end.try_clone()?,
    };
    let mut child = command.stdin(input).stdout(out_end).stderr(err_end).process_group(0).spawn()?;
    // Our copies of the pipes' write ends must close, or the output never ends.
    drop(command);
    let pid = Pid::from_child(&child);
    let (exit_signal, began) = (exit_signal(pid), Instant::now());
    let (mut stopped, mut kill_at, mut is_recorded) = (None, None, false);
    // The child is not reaped until the end, so that its group's id cannot pass to another process.
    while waitid(WaitId::Pid(pid), WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT)?.is_none() {
        let now = Instant::now();
        if stopped.is_none() {
            let cancelled = supervision.cancelled.load(Ordering::Relaxed).then_some(Exit::Cancelled);
            stopped = cancelled.or((now >= supervision.deadline).then_some(Exit::TimedOut));
            kill_at = stopped.map(|_| (kill_process_group(pid, Signal::TERM), now + TERM_GRACE).1);
        }
        if kill_at.take_if(|at| now >= *at).is_some() {
            let _it_may_have_ended = (kill_process_group(pid, Signal::KILL), child.kill());
        }
        // Most commands are over before this is worth the time.
        if !is_recorded && now - began >= TICK / 2 {
            supervision.leader.record(pid);
            is_recorded = true;
        }
        let is_about_to_end = exit_signal.is_none() && pipes.open.is_empty();
        pipes.pump(exit_signal.as_ref(), if is_about_to_end { TICK.min((now - began) / 8) } else { TICK })?;
    }
    let grace_ends = Instant::now() + OUTPUT_GRACE;
    while !pipes.open.is_empty() && (pipes.pump(None, TICK)? || Instant::now() < grace_ends) {
        // What the command itself wrote is read in full; only something that outlives it can write for longer.
        if Instant::now() > grace_ends + TERM_GRACE {
            break;
        }
    }
    if stopped.is_some() || !supervision.spare_children {
        let _the_group_may_be_empty = kill_process_group(pid, Signal::KILL);
    } else {
        // A service would die of SIGPIPE if nobody read its output.
        for (_, mut pipe) in pipes.open {
            std::thread::spawn(move || io::copy(&mut pipe, &mut io::sink()));
        }
    }
    Ok(stopped.unwrap_or(child.wait()?.into()))
}

impl From<std::process::ExitStatus> for Exit {
    fn from(status: std::process::ExitStatus) -> Self {
        status.code().map_or(Self::Signal(status.signal().unwrap_or(0)), Self::Code)
    }
}

/// The processor time in milliseconds, and the peak memory in KiB, of this process's ended children.
pub(crate) fn children_usage() -> io::Result<(f64, f64)> {
    use nix::sys::time::TimeValLike;
    let usage = nix::sys::resource::getrusage(nix::sys::resource::UsageWho::RUSAGE_CHILDREN)?;
    let peak_unit = if cfg!(target_vendor = "apple") { 1024.0 } else { 1.0 };
    Ok((
        (usage.user_time() + usage.system_time()).num_microseconds() as f64 / 1000.0,
        usage.max_rss() as f64 / peak_unit,
    ))
}

/// Becomes readable when the process ends. Kernels before 5.3 have none.
#[cfg(target_os = "linux")]
fn exit_signal(pid: Pid) -> Option<OwnedFd> {
    rustix::process::pidfd_open(pid, rustix::process::PidfdFlags::empty()).ok()
}

#[cfg(not(target_os = "linux"))]
fn exit_signal(_: Pid) -> Option<OwnedFd> {
    None
}

struct Pipes<'a> {
    open: Vec<(Stream, PipeReader)>,
    on_output: &'a mut dyn FnMut(Stream, &[u8]),
}

impl Pipes<'_> {
    /// Waits for output or for `also`, and passes on what has come. Answers whether any pipe was ready.
    fn pump(&mut self, also: Option<&OwnedFd>, longest: Duration) -> io::Result<bool> {
        let descriptors = self.open.iter().map(|(_, pipe)| pipe.as_fd()).chain(also.map(AsFd::as_fd));
        let mut polled: Vec<_> = descriptors.map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN)).collect();
        match poll(&mut polled, Timespec::try_from(longest).ok().as_ref()) {
            Err(rustix::io::Errno::INTR) => return Ok(true),
            polled => polled?,
        };
        let ready: Vec<_> = (0..self.open.len()).filter(|&index| !polled[index].revents().is_empty()).collect();
        let mut buffer = [0; 32 << 10];
        // Standard error first: it belongs to the case whose end may be waiting on standard output.
        for &index in ready.iter().rev() {
            let (stream, pipe) = &mut self.open[index];
            match pipe.read(&mut buffer)? {
                0 => _ = self.open.remove(index),
                read => (self.on_output)(*stream, &buffer[..read]),
            }
        }
        Ok(!ready.is_empty())
    }
}

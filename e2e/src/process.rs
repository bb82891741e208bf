//! A process that a test started.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::time::{Duration, Instant};

pub use rustix::process::Signal;
use rustix::process::{Pid, WaitId, WaitIdOptions, kill_process, waitid};

use crate::until;

pub struct Process {
    child: Child,
    log: PathBuf,
}

impl Process {
    /// Both of its output streams go to the file `log`.
    pub fn spawn(command: &mut Command, log: &Path) -> Self {
        let file = File::create(log).unwrap();
        let child = command.stdout(file.try_clone().unwrap()).stderr(file).spawn();
        Self { child: child.unwrap_or_else(|error| panic!("cannot start {command:?}: {error}")), log: log.into() }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn output(&self) -> String {
        String::from_utf8_lossy(&std::fs::read(&self.log).unwrap_or_default()).into()
    }

    /// Waits for a whole line with `text` in it, and answers with all the output so far.
    #[track_caller]
    pub fn await_output(&mut self, text: &str) -> String {
        until(text, || {
            let has_ended = self.child.try_wait().unwrap().is_some();
            let output =
                Some(self.output()).filter(|output| output.split(text).nth(1).is_some_and(|rest| rest.contains('\n')));
            assert!(output.is_some() || !has_ended, "it ended without saying {text:?}: {self}");
            output
        })
    }

    pub fn resident_kib(&self) -> u64 {
        self.status_kib("VmRSS:")
    }

    pub fn peak_kib(&self) -> u64 {
        self.status_kib("VmHWM:")
    }

    /// Without the program's own pages, whose share depends on the build and on the kernel's read-ahead.
    pub fn peak_data_kib(&self) -> u64 {
        self.peak_kib() - self.status_kib("RssFile:")
    }

    fn status_kib(&self, field: &str) -> u64 {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.id())).unwrap();
        status.lines().find_map(|line| line.strip_prefix(field)?.split_whitespace().next()?.parse().ok()).unwrap()
    }

    pub fn is_running(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    pub fn signal(&mut self, signal: Signal) {
        if self.is_running() {
            let pid = Pid::from_child(&self.child);
            kill_process(pid, signal).unwrap();
            // Its threads go on for a moment after the signal is sent.
            if signal == Signal::STOP {
                waitid(WaitId::Pid(pid), WaitIdOptions::STOPPED | WaitIdOptions::EXITED | WaitIdOptions::NOWAIT)
                    .unwrap();
            }
        }
    }

    /// As `kill -9` does.
    pub fn kill(&mut self) {
        self.signal(Signal::KILL);
        self.child.wait().unwrap();
    }

    /// Waits for its end, and answers with its exit code.
    #[track_caller]
    pub fn exit_code(&mut self) -> Option<i32> {
        until("the process to end", || self.child.try_wait().unwrap()).code()
    }
}

impl std::fmt::Display for Process {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "--- {}\n{}", self.log.display(), self.output())
    }
}

impl Drop for Process {
    /// Asks first, so that it takes what it started with it.
    fn drop(&mut self) {
        self.signal(Signal::CONT);
        self.signal(Signal::TERM);
        let deadline = Instant::now() + Duration::from_secs(3);
        while self.is_running() && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(2));
        }
        self.kill();
    }
}

/// Whether the process with this id is running; one that only waits to be reaped is not.
pub fn is_alive(pid: &str) -> bool {
    std::fs::read_to_string(format!("/proc/{}/stat", pid.trim())).is_ok_and(|stat| !stat.contains(") Z "))
}

//! On Unix: the default clock and memory probe, and a thread that runs the watchdog and reports.

mod destination;
mod lanes;

use std::cell::Cell;
use std::io::{self, Write};
use std::prelude::rust_2024::*;
use std::sync::{Mutex, MutexGuard, Once, OnceLock, PoisonError};
use std::task::Waker;
use std::time::Duration;
use std::{fs, mem, process, thread, thread_local};

use self::destination::Destination;
pub(crate) use self::lanes::lane;
use crate::Violation;
use crate::program::Program;

pub const QUEUE: usize = 256;
pub const WATCHES: usize = 2048;
pub const HOSTED: bool = true;
/// With the queue's length, this also bounds what a flood of violations can write.
const TICK: Duration = Duration::from_millis(20);

static PROGRAMS: Mutex<Vec<&'static Program>> = Mutex::new(Vec::new());
static WAITING: Mutex<Vec<Waker>> = Mutex::new(Vec::new());
static REPORTER: OnceLock<Reporter> = OnceLock::new();
thread_local!(static REPORTING: Cell<bool> = const { Cell::new(false) });

struct Reporter {
    /// A forked child shares the queues' contents, and may hold a lock for a thread that it does not have.
    process: u32,
    is_test: bool,
    destination: Mutex<Destination>,
}

/// Read directly: going through `Instant` costs more than the rest of a time limit.
#[inline]
#[allow(unsafe_code)]
pub fn clock() -> u64 {
    let mut now = mem::MaybeUninit::<libc::timespec>::zeroed();
    // SAFETY: the pointer is to a `timespec`, for which zeros are a valid value too.
    let now = unsafe {
        libc::clock_gettime(libc::CLOCK_MONOTONIC, now.as_mut_ptr());
        now.assume_init()
    };
    now.tv_sec as u64 * 1_000_000 + u64::from(now.tv_nsec as u32 / 1_000)
}

/// Linux's `MemAvailable`. Where that cannot be read there is none, so that the check does not pass unseen.
pub fn free_memory() -> usize {
    let info = fs::read_to_string("/proc/meminfo").unwrap_or_default();
    let available = info.lines().find_map(|line| line.strip_prefix("MemAvailable:")?.strip_suffix("kB"));
    available.and_then(|kib| kib.trim().parse::<usize>().ok()).map_or(0, |kib| kib.saturating_mul(1024))
}

pub fn pause() {
    thread::sleep(Duration::from_millis(1));
}

pub fn alarm(violation: &Violation<'_>) {
    let Violation { aspect, place, values, .. } = violation;
    let _ = writeln!(io::stderr(), "ALARM {aspect} at {place}: {values}");
}

/// Runs before `main`, so that a test learns of the aspects that never fire.
#[allow(unsafe_code)]
pub fn register(program: &'static Program) {
    extern "C" fn at_exit() {
        poll();
        if let Some(reporter) = reporter() {
            reporter.give_up_on_agent();
            reporter.report();
        }
    }
    lock(&PROGRAMS).push(program);
    REPORTER.get_or_init(|| {
        // SAFETY: it takes any function of this type.
        unsafe { libc::atexit(at_exit) };
        let destination = Destination::from_environment();
        Reporter { process: process::id(), is_test: destination.is_test(), destination: Mutex::new(destination) }
    });
    secure_evidence();
}

pub(crate) fn first_firing() {
    static STARTED: Once = Once::new();
    STARTED.call_once(|| {
        let started = thread::Builder::new().name("aspects".into()).spawn(|| {
            loop {
                thread::sleep(TICK);
                // A handler that panics has said so, and must not take the watchdog with it.
                let _ = std::panic::catch_unwind(poll);
                let waiting = mem::take(&mut *lock(&WAITING));
                waiting.into_iter().for_each(Waker::wake);
            }
        });
        if let Err(error) = started {
            let _ = writeln!(io::stderr(), "aspects: no watchdog, and no reports before the exit: {error}");
        }
    });
    secure_evidence();
}

/// Under test, writes now what decides an aspect's status, in case the program is killed next.
pub(crate) fn secure_evidence() {
    if let Some(reporter) = REPORTER.get().filter(|reporter| reporter.is_test) {
        reporter.report();
    }
}

pub(crate) fn wake_soon(waker: &Waker) {
    lock(&WAITING).push(waker.clone());
}

fn reporter() -> Option<&'static Reporter> {
    REPORTER.get().filter(|reporter| reporter.process == process::id())
}

pub(crate) fn poll() {
    if let Some(reporter) = reporter() {
        programs().into_iter().for_each(Program::watch);
        reporter.report();
    }
}

impl Reporter {
    /// At the exit, what the agent has not taken is better on the console than nowhere.
    fn give_up_on_agent(&self) {
        // A sink that exits the program holds the lock.
        if !REPORTING.get() {
            lock(&self.destination).fall_back_to_console();
        }
    }

    fn report(&self) {
        struct Leave;
        impl Drop for Leave {
            fn drop(&mut self) {
                REPORTING.set(false);
            }
        }
        // A sink may call woven code.
        if REPORTING.replace(true) {
            return;
        }
        let _leave = Leave;
        let mut destination = lock(&self.destination);
        for program in programs() {
            // While the agent is away, violations stay in the queue, which counts what it cannot hold.
            if !destination.catch_up() {
                continue;
            }
            let mut lines = Vec::new();
            program.report(&mut |piece| lines.extend_from_slice(piece));
            if !lines.is_empty() {
                destination.send(&lines, program.platform.sink);
            }
        }
    }
}

fn programs() -> Vec<&'static Program> {
    lock(&PROGRAMS).clone()
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

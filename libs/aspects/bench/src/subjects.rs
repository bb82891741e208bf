//! One small function, checked in every way.

use std::hint::black_box;
use std::time::{Duration, Instant};

use relaylab_aspects::woven::clock;

#[inline(always)]
fn work(level: u32) -> u32 {
    black_box(level) + 1
}

#[cold]
#[inline(never)]
fn complain(value: u64) {
    eprintln!("out of range: {value}");
}

#[inline(never)]
pub fn unchecked(level: u32) -> u32 {
    work(level)
}

#[inline(never)]
pub fn hand_pre(level: u32) -> u32 {
    if !(80..=120).contains(&level) {
        complain(level.into());
    }
    work(level)
}

#[inline(never)]
pub fn woven_pre(level: u32) -> u32 {
    work(level)
}

#[inline(never)]
#[contracts::requires((80..=120).contains(&level))]
pub fn contracts_pre(level: u32) -> u32 {
    work(level)
}

#[inline(never)]
pub fn hand_post(level: u32) -> u32 {
    let result = work(level);
    if result <= level {
        complain(result.into());
    }
    result
}

#[inline(never)]
pub fn woven_post(level: u32) -> u32 {
    work(level)
}

#[inline(never)]
#[contracts::ensures(ret > level)]
pub fn contracts_post(level: u32) -> u32 {
    work(level)
}

#[inline(never)]
pub fn two_clock_reads(level: u32) -> u32 {
    black_box(clock());
    let result = work(level);
    black_box(clock());
    result
}

#[inline(never)]
pub fn hand_time(level: u32) -> u32 {
    let started = Instant::now();
    let result = work(level);
    if started.elapsed() > Duration::from_secs(10) {
        complain(result.into());
    }
    result
}

#[inline(never)]
pub fn woven_time(level: u32) -> u32 {
    work(level)
}

#[inline(never)]
#[tracing::instrument]
pub fn instrumented(level: u32) -> u32 {
    work(level)
}

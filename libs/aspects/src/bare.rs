//! The defaults without an operating system. The weaver refuses a check that needs a clock or a probe and has none.

use crate::Violation;

pub fn clock() -> u64 {
    0
}

pub fn free_memory() -> usize {
    0
}

pub fn pause() {
    core::hint::spin_loop();
}

pub fn alarm(_: &Violation<'_>) {}

pub const QUEUE: usize = 8;
pub const WATCHES: usize = 8;
pub const HOSTED: bool = false;

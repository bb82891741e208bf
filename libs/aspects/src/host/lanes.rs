//! A small number for each living thread, so that it can have watches of its own.

use std::cell::Cell;
use std::prelude::rust_2024::*;
use std::sync::Mutex;
use std::thread_local;

use super::lock;

const UNASKED: u16 = u16::MAX;
/// Beyond any program's watches.
const NONE: u16 = u16::MAX - 1;

static IS_TAKEN: Mutex<[bool; 256]> = Mutex::new([false; 256]);

thread_local! {
    // Apart from `HELD`, since a thread-local with a destructor is slower to read.
    static LANE: Cell<u16> = const { Cell::new(UNASKED) };
    static HELD: Held = Held::take();
}

struct Held(Option<usize>);

#[inline(always)]
pub(crate) fn lane() -> usize {
    usize::from(match LANE.get() {
        UNASKED => ask(),
        lane => lane,
    })
}

#[cold]
fn ask() -> u16 {
    LANE.set(NONE);
    let lane = HELD.try_with(|held| held.0).ok().flatten().map_or(NONE, |lane| lane as u16);
    LANE.set(lane);
    lane
}

impl Held {
    fn take() -> Self {
        let mut is_taken = lock(&IS_TAKEN);
        Self(is_taken.iter().position(|is_taken| !is_taken).inspect(|lane| is_taken[*lane] = true))
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        LANE.set(NONE);
        if let Some(lane) = self.0 {
            lock(&IS_TAKEN)[lane] = false;
        }
    }
}

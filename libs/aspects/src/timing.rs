//! Time limits: a timer for each call, and a watchdog for the calls that do not come back.

use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicU16, AtomicU32};

use crate::program::{Program, Site};
use crate::queue::Kind;
use crate::values::Decimal;

const FREE: u32 = 0;
const CLAIMED: u32 = 1;
const FLAGGED: u32 = 2;
/// Set in every stamp, which tells it from the three states above.
const RUNNING: u32 = 1 << 31;
/// A stamp counts in 1,024 µs, to last for weeks in a word that a 32-bit core can swap.
const STAMP_SHIFT: u32 = 10;

/// A call in progress, as the watchdog sees it.
pub struct Watch {
    /// A state, or the stamp of the call's start.
    state: AtomicU32,
    site: AtomicU16,
}

impl Watch {
    pub const fn free() -> Self {
        Self { state: AtomicU32::new(FREE), site: AtomicU16::new(0) }
    }

    #[inline(always)]
    fn claim(&self) -> bool {
        self.state.load(Relaxed) == FREE && self.state.compare_exchange(FREE, CLAIMED, Acquire, Relaxed).is_ok()
    }
}

#[inline(always)]
fn stamp(micros: u64) -> u32 {
    (micros >> STAMP_SHIFT) as u32 | RUNNING
}

/// Judges the time from its making to its drop, and so every way out of a call.
pub struct Timer {
    site: &'static Site,
    watch: Option<&'static Watch>,
    started: u64,
}

impl Site {
    #[inline(always)]
    pub fn time(&'static self) -> Timer {
        self.fire();
        let watch = self.program.claim_watch();
        let started = (self.program.platform.clock)();
        match watch {
            Some(watch) => {
                watch.site.store(self.index, Relaxed);
                watch.state.store(stamp(started), Release);
            }
            None => self.tally.unwatched.raise(),
        }
        Timer { site: self, watch, started }
    }

    #[cold]
    #[inline(never)]
    fn overran(&'static self, watch: Option<&Watch>, elapsed: u64) {
        let counted = watch.is_some_and(|watch| watch.state.swap(FREE, Release) == FLAGGED);
        let (elapsed, limit) = (Decimal::of(elapsed.try_into().unwrap_or(u32::MAX)), Decimal::of(self.limit));
        let values = format_args!("elapsed_us={elapsed:?} limit_us={limit:?}");
        if counted { self.record(Kind::Returned, values) } else { self.violate(values) }
    }
}

impl Drop for Timer {
    #[inline(always)]
    fn drop(&mut self) {
        let elapsed = (self.site.program.platform.clock)().wrapping_sub(self.started);
        if elapsed > u64::from(self.site.limit) {
            self.site.overran(self.watch, elapsed);
        } else if let Some(watch) = self.watch {
            watch.state.store(FREE, Release);
        }
    }
}

impl Program {
    #[cfg(not(feature = "std"))]
    #[inline(always)]
    fn claim_watch(&self) -> Option<&'static Watch> {
        self.watches.iter().find(|watch| watch.claim())
    }

    /// Half of the watches are in lanes, each of which only one thread claims from. That saves a locked instruction,
    /// and the traffic between cores.
    #[cfg(feature = "std")]
    #[inline(always)]
    fn claim_watch(&self) -> Option<&'static Watch> {
        const LANE_WATCHES: usize = 8;
        let (lanes, shared) = self.watches.split_at(self.watches.len() / 2);
        let lane = lanes.as_chunks::<LANE_WATCHES>().0.get(crate::host::lane());
        let own = lane.and_then(|lane| lane.iter().find(|watch| watch.state.load(Acquire) == FREE));
        // Marked at once, for a clock that is woven code.
        own.inspect(|watch| watch.state.store(CLAIMED, Relaxed)).or_else(|| shared.iter().find(|watch| watch.claim()))
    }

    /// Flags, once each, the calls that are still running past their limit.
    pub fn watch(&'static self) {
        for watch in self.watches {
            let started = watch.state.load(Acquire);
            if started & RUNNING == 0 {
                continue;
            }
            let Some(site) = self.sites.get(usize::from(watch.site.load(Relaxed))) else { continue };
            // One less, since both stamps were rounded down.
            let stamps = (stamp((self.platform.clock)()).wrapping_sub(started) & !RUNNING).saturating_sub(1);
            let (running, limit) = (stamps.saturating_mul(1 << STAMP_SHIFT), site.limit);
            if running > limit && watch.state.compare_exchange(started, FLAGGED, Relaxed, Relaxed).is_ok() {
                site.violate(format_args!(
                    "still_running_us={:?} limit_us={:?}",
                    Decimal::of(running),
                    Decimal::of(limit)
                ));
            }
        }
    }
}

//! A bounded queue of violations. Any thread or interrupt may push, and none ever waits for another.

use core::fmt;
use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicBool, AtomicU8, AtomicU16, AtomicUsize};

const VALUES_BYTES: usize = 124;
const CUT: &[u8] = b"...";
const EMPTY: u8 = 0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Kind {
    Violated = 1,
    /// The true duration of a call that the watchdog has already counted.
    Returned = 2,
}

impl Kind {
    pub(crate) fn word(self) -> &'static str {
        if self == Self::Violated { "violated" } else { "returned" }
    }
}

/// The number of slots is a power of two, so that the cursors may wrap.
pub struct Queue {
    pub cursors: &'static Cursors,
    pub slots: &'static [Slot],
}

pub struct Cursors {
    pushed: AtomicUsize,
    taken: AtomicUsize,
    draining: AtomicBool,
}

pub struct Slot {
    /// Written last: `EMPTY` until the rest is there.
    kind: AtomicU8,
    length: AtomicU8,
    site: AtomicU16,
    values: [AtomicU8; VALUES_BYTES],
}

impl Cursors {
    pub const fn empty() -> Self {
        Self { pushed: AtomicUsize::new(0), taken: AtomicUsize::new(0), draining: AtomicBool::new(false) }
    }
}

impl Slot {
    pub const fn empty() -> Self {
        Self {
            kind: AtomicU8::new(EMPTY),
            length: AtomicU8::new(0),
            site: AtomicU16::new(0),
            values: [const { AtomicU8::new(0) }; VALUES_BYTES],
        }
    }
}

impl Queue {
    /// Says whether there was room.
    pub(crate) fn push(&self, site: u16, kind: Kind, values: fmt::Arguments<'_>) -> bool {
        let Cursors { pushed, taken, .. } = self.cursors;
        // Signed, since a thread that was held up may see `taken` ahead of the place that it read.
        let has_room = |place: usize| (place.wrapping_sub(taken.load(Acquire)) as isize) < self.slots.len() as isize;
        let place = pushed.try_update(AcqRel, Acquire, |place| has_room(place).then_some(place.wrapping_add(1)));
        let Some(slot) = place.ok().and_then(|place| self.slot(place)) else { return false };
        slot.site.store(site, Relaxed);
        let _ = fmt::write(&mut Filling { slot, kind, length: 0 }, values);
        true
    }

    /// Takes at most one queueful, so that a flood cannot hold the caller.
    pub(crate) fn drain(&self, mut take: impl FnMut(u16, Kind, &[AtomicU8])) {
        let Cursors { taken, draining, .. } = self.cursors;
        if draining.swap(true, Acquire) {
            return;
        }
        for _ in self.slots {
            let place = taken.load(Relaxed);
            let Some(slot) = self.slot(place).filter(|slot| slot.kind.load(Acquire) != EMPTY) else { break };
            let kind = if slot.kind.load(Relaxed) == Kind::Violated as u8 { Kind::Violated } else { Kind::Returned };
            let length = usize::from(slot.length.load(Relaxed));
            take(slot.site.load(Relaxed), kind, slot.values.get(..length).unwrap_or_default());
            slot.kind.store(EMPTY, Relaxed);
            taken.store(place.wrapping_add(1), Release);
        }
        draining.store(false, Release);
    }

    fn slot(&self, place: usize) -> Option<&Slot> {
        self.slots.get(place & self.slots.len().wrapping_sub(1))
    }
}

/// Publishes its slot when dropped, so that a `Debug` that panics cannot stop the queue.
struct Filling<'a> {
    slot: &'a Slot,
    kind: Kind,
    length: u8,
}

impl fmt::Write for Filling<'_> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        for byte in text.bytes() {
            let Some(cell) = self.slot.values.get(usize::from(self.length)) else {
                self.slot.values.iter().rev().zip(CUT).for_each(|(cell, dot)| cell.store(*dot, Relaxed));
                return Err(fmt::Error);
            };
            // A line break in a value would start a line of the value's making.
            cell.store(byte.max(b' '), Relaxed);
            self.length += 1;
        }
        Ok(())
    }
}

impl Drop for Filling<'_> {
    fn drop(&mut self) {
        self.slot.length.store(self.length, Relaxed);
        self.slot.kind.store(self.kind as u8, Release);
    }
}

#[cfg(test)]
mod tests {
    use std::prelude::rust_2024::*;
    use std::{thread, vec};

    use super::*;

    fn queue(slots: usize) -> Queue {
        let slots = (0..slots).map(|_| Slot::empty()).collect::<Vec<_>>().leak();
        Queue { cursors: Box::leak(Box::new(Cursors::empty())), slots }
    }

    fn taken(queue: &Queue) -> Vec<String> {
        let mut taken = vec![];
        queue.drain(|_, _, values| taken.push(values.iter().map(|byte| char::from(byte.load(Relaxed))).collect()));
        taken
    }

    #[test]
    fn a_full_queue_refuses_and_keeps_the_oldest() {
        let queue = queue(2);
        let pushed = [1, 2, 3].map(|value| queue.push(0, Kind::Violated, format_args!("{value}")));
        assert_eq!(pushed, [true, true, false]);
        assert_eq!(taken(&queue), ["1", "2"]);
        assert!(queue.push(0, Kind::Violated, format_args!("4")));
        assert_eq!(taken(&queue), ["4"]);
    }

    #[test]
    fn values_are_one_line_of_bounded_length() {
        let queue = queue(2);
        queue.push(0, Kind::Violated, format_args!("a\n@aspect {:x<500}", ""));
        let values = taken(&queue).remove(0);
        assert!(values.starts_with("a @aspect xxx") && values.ends_with("x..."), "{values}");
        assert_eq!(values.len(), VALUES_BYTES);
    }

    #[test]
    fn everything_that_was_accepted_comes_out_once_and_whole() {
        let queue = &queue(8);
        let (mut accepted, mut seen) = (vec![], vec![]);
        thread::scope(|scope| {
            let push = |value: &u32| queue.push(0, Kind::Violated, format_args!("{value} {value}"));
            let pushers =
                [0, 1, 2].map(|n| scope.spawn(move || (n..90_000).step_by(3).filter(push).collect::<Vec<_>>()));
            while pushers.iter().any(|pusher| !pusher.is_finished()) {
                seen.extend(taken(queue));
            }
            accepted.extend(pushers.into_iter().flat_map(|pusher| pusher.join().unwrap()));
        });
        seen.extend(taken(queue));
        let mut accepted: Vec<_> = accepted.iter().map(|value| std::format!("{value} {value}")).collect();
        accepted.sort();
        seen.sort();
        assert_eq!(seen, accepted);
    }
}

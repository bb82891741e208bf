//! The tables that the weaver generates for a crate, and the lines that report on them.

use core::fmt;
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicBool, AtomicU32};

use crate::queue::{Kind, Queue};
use crate::timing::Watch;
use crate::values::Decimal;

/// What a handler or an alarm is told.
#[derive(Clone, Copy, Debug)]
pub struct Violation<'a> {
    pub aspect: &'static str,
    /// `pre`, `post`, `order`, `time` or `memory`.
    pub check: &'static str,
    /// The function and its line, as in `Sensor::receive@src/sensor.rs:12`.
    pub place: &'static str,
    /// What the check saw, as in `decibels=139`.
    pub values: fmt::Arguments<'a>,
}

/// What differs from board to board: the `[runtime]` table of the aspect files.
#[doc(hidden)]
pub struct Platform {
    /// Microseconds since any fixed moment.
    pub clock: fn() -> u64,
    pub free_memory: fn() -> usize,
    /// Lets others run between two looks at the free memory.
    pub pause: fn(),
    pub alarm: fn(&Violation<'_>),
    pub sink: Option<fn(&[u8])>,
}

#[doc(hidden)]
pub struct Program {
    pub name: &'static str,
    pub platform: Platform,
    pub aspects: &'static [Aspect],
    pub sites: &'static [Site],
    pub queue: Queue,
    pub watches: &'static [Watch],
    pub declared: &'static AtomicBool,
}

#[doc(hidden)]
pub struct Aspect {
    pub name: &'static str,
    pub tally: &'static Tally,
    /// The tally whose firing is reported: its own, or one that only the return of `done_by` fires.
    pub conclusive: &'static Tally,
    pub alarm: bool,
    pub handler: Option<fn(&Violation<'_>)>,
    /// The reactions, as reports name them.
    pub reactions: &'static str,
}

/// What changes about an aspect. It starts as zeros and so takes no flash.
#[doc(hidden)]
#[derive(Default)]
pub struct Tally {
    fired: Flag,
    pub(crate) unwatched: Flag,
    dropped: AtomicU32,
    pub(crate) log: AtomicU32,
    #[cfg(feature = "std")]
    pub(crate) violated: AtomicBool,
}

/// Something that is reported once.
#[derive(Default)]
pub(crate) struct Flag {
    raised: AtomicBool,
    reported: AtomicBool,
}

/// One check of one aspect at one place.
#[doc(hidden)]
pub struct Site {
    pub program: &'static Program,
    pub aspect: &'static Aspect,
    /// The aspect's, kept here too so that a passing check follows one pointer less.
    pub tally: &'static Tally,
    /// The site's position among the program's.
    pub index: u16,
    pub check: &'static str,
    pub place: &'static str,
    /// Microseconds or bytes.
    pub limit: u32,
}

impl Flag {
    const fn new() -> Self {
        Self { raised: AtomicBool::new(false), reported: AtomicBool::new(false) }
    }

    pub(crate) fn raise(&self) {
        self.raised.store(true, Relaxed);
    }

    fn is_news(&self) -> bool {
        self.raised.load(Relaxed) && !self.reported.swap(true, Relaxed)
    }
}

impl Tally {
    pub const fn new() -> Self {
        Self {
            fired: Flag::new(),
            unwatched: Flag::new(),
            dropped: AtomicU32::new(0),
            log: AtomicU32::new(0),
            #[cfg(feature = "std")]
            violated: AtomicBool::new(false),
        }
    }

    #[cold]
    fn fire_first(&self) {
        self.fired.raise();
        #[cfg(feature = "std")]
        crate::host::first_firing();
    }
}

impl Site {
    /// Notes that the aspect has run. Counting its runs would cost a locked instruction on each.
    #[inline(always)]
    pub fn fire(&'static self) {
        if !self.tally.fired.raised.load(Relaxed) {
            self.tally.fire_first();
        }
    }

    /// Notes that the aspect's `done_by` has returned.
    pub(crate) fn conclude(&self) {
        if !self.aspect.conclusive.fired.raised.load(Relaxed) {
            self.aspect.conclusive.fire_first();
        }
    }

    /// Records a violation and reacts to it.
    #[cold]
    #[inline(never)]
    pub fn violate(&'static self, values: fmt::Arguments<'_>) {
        self.record(Kind::Violated, values);
        #[cfg(feature = "std")]
        if !self.tally.violated.swap(true, Relaxed) {
            // A panic can come before any firing, which is what starts the reports.
            self.tally.fire_first();
        }
        let violation = Violation { aspect: self.aspect.name, check: self.check, place: self.place, values };
        if self.aspect.alarm {
            (self.program.platform.alarm)(&violation);
        }
        if let Some(handler) = self.aspect.handler {
            handler(&violation);
        }
    }

    pub(crate) fn record(&self, kind: Kind, values: fmt::Arguments<'_>) {
        if !self.program.queue.push(self.index, kind, values) && kind == Kind::Violated {
            let _ = self.tally.dropped.try_update(Relaxed, Relaxed, |dropped| dropped.checked_add(1));
        }
    }
}

impl Program {
    /// Runs the watchdog, and hands what there is to report to the sink.
    pub fn poll(&'static self) {
        #[cfg(feature = "std")]
        crate::host::poll();
        #[cfg(not(feature = "std"))]
        {
            self.watch();
            if let Some(mut sink) = self.platform.sink {
                self.report(&mut sink);
            }
        }
    }

    /// Writes what has not been reported yet, as whole lines in several pieces.
    pub fn report(&self, out: &mut dyn FnMut(&[u8])) {
        let first = !self.declared.swap(true, Relaxed);
        for aspect in self.aspects {
            let tally = aspect.tally;
            let has_fired = aspect.conclusive.fired.is_news();
            let news = [(first, "declared"), (has_fired, "fired"), (tally.unwatched.is_news(), "unwatched")];
            for (_, word) in news.iter().filter(|(is_news, _)| *is_news) {
                self.begin_line(out, word, aspect, &[]);
                out(b"\n");
            }
        }
        self.queue.drain(|site, kind, values| {
            if let Some(site) = self.sites.get(usize::from(site)) {
                self.begin_line(out, kind.word(), site.aspect, &[site.check, site.aspect.reactions, site.place, ""]);
                values.iter().for_each(|byte| out(&[byte.load(Relaxed)]));
                out(b"\n");
            }
        });
        for aspect in self.aspects {
            let dropped = aspect.tally.dropped.swap(0, Relaxed);
            if dropped > 0 {
                self.begin_line(out, "dropped", aspect, &[""]);
                Decimal::of(dropped).write(&mut |digit| out(digit.as_bytes()));
                out(b"\n");
            }
        }
    }

    #[inline(never)]
    fn begin_line(&self, out: &mut dyn FnMut(&[u8]), word: &str, aspect: &Aspect, fields: &[&str]) {
        for piece in &["@aspect ", word, " ", self.name, "/", aspect.name] {
            out(piece.as_bytes());
        }
        for field in fields {
            out(b" ");
            out(field.as_bytes());
        }
    }
}

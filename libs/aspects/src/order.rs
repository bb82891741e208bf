//! Execution-based checks: a log of an aspect's last states, and the steps that may follow each.

use core::fmt;
use core::sync::atomic::Ordering::Relaxed;

use crate::program::Site;

/// The log is one word, so that a step is judged and logged at once: six states, the latest lowest.
const STATE_BITS: u32 = 5;
const LOGGED_STATES: u32 = 6;
const LATEST: u32 = (1 << STATE_BITS) - 1;

/// States count from 1; 0 is the start, before any was logged.
pub struct Order {
    pub names: &'static [&'static str],
    /// For the start and then each state, a bit for each state that may follow.
    pub next: &'static [u32],
}

struct Log(&'static Order, u32);

impl Site {
    /// Logs that the program is in a state, if that is a change. `seen` is the state's own text.
    #[inline]
    pub fn observe(&'static self, order: &'static Order, state: u32, seen: fmt::Arguments<'_>) {
        self.fire();
        if self.tally.log.load(Relaxed) & LATEST != state {
            self.step(order, state, seen, Stepping::OnChange);
        }
    }

    /// Logs a call, and says whether it is in order. A call that will be refused is not logged.
    pub fn call(&'static self, order: &'static Order, state: u32, refused_if_not: bool) -> bool {
        self.fire();
        let stepping = if refused_if_not { Stepping::IfAllowed } else { Stepping::Always };
        self.step(order, state, format_args!("{}", Log(order, state)), stepping)
    }

    /// Checks that the log has come to `state`.
    pub fn reached(&'static self, order: &'static Order, state: u32) {
        let log = self.tally.log.load(Relaxed);
        if log & LATEST != state {
            self.violate(format_args!("not_reached={} log=[{}]", Log(order, state), Log(order, log)));
        }
        self.conclude();
    }

    #[inline(never)]
    fn step(&'static self, order: &'static Order, state: u32, seen: fmt::Arguments<'_>, stepping: Stepping) -> bool {
        let mut allowed = true;
        let (Ok(log) | Err(log)) = self.tally.log.try_update(Relaxed, Relaxed, |log| {
            let unchanged = stepping == Stepping::OnChange && log & LATEST == state;
            // A state that the aspect does not know was reported as it came; any may follow it.
            allowed = unchanged || order.next.get((log & LATEST) as usize).is_none_or(|next| next >> state & 1 == 1);
            (!unchanged && (allowed || stepping != Stepping::IfAllowed)).then_some(log << STATE_BITS | state)
        });
        if !allowed {
            self.violate(format_args!("next={seen} log=[{}]", Log(order, log)));
        }
        allowed
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Stepping {
    OnChange,
    IfAllowed,
    Always,
}

impl fmt::Display for Log {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        for age in (0..LOGGED_STATES).rev() {
            if let Some(state) = (self.1 >> (age * STATE_BITS) & LATEST).checked_sub(1) {
                out.write_str(self.0.names.get(state as usize).unwrap_or(&"?"))?;
                out.write_str(if age > 0 { " -> " } else { "" })?;
            }
        }
        Ok(())
    }
}

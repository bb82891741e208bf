//! Counts attempts, by who makes them, in windows of a minute.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use relaylab_protocol::{Problem, ProblemCode};

const WINDOW: Duration = Duration::from_secs(60);
/// Beyond this many in one window, newcomers are refused too, so that memory stays bounded.
const MOST_KEYS: usize = 10_000;

pub(crate) struct RateLimit {
    per_minute: u32,
    window: Mutex<(Instant, HashMap<String, u32>)>,
}

impl RateLimit {
    pub fn per_minute(per_minute: u32) -> Self {
        Self { per_minute, window: Mutex::new((Instant::now(), HashMap::new())) }
    }

    /// Counts one attempt, or refuses it.
    pub fn attempt(&self, who: &str) -> Result<(), Problem> {
        let (since, counts) = &mut *self.window.lock();
        if since.elapsed() > WINDOW {
            (*since, *counts) = (Instant::now(), HashMap::new());
        }
        if counts.get(who).map_or(counts.len() >= MOST_KEYS, |count| *count >= self.per_minute) {
            return Err(ProblemCode::TooMany.because("too many attempts; wait a minute"));
        }
        *counts.entry(who.into()).or_default() += 1;
        Ok(())
    }

    /// Takes back an attempt that succeeded.
    pub fn forgive(&self, who: &str) {
        if let Some(count) = self.window.lock().1.get_mut(who) {
            *count = count.saturating_sub(1);
        }
    }
}

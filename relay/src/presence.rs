//! Who has been heard from lately. Kept in memory and stored in batches, so that a poll costs no write.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use relaylab_protocol::RunId;

pub(crate) const STORE_EVERY_MS: i64 = 3000;
/// An agent is between two requests for no longer than this.
const BETWEEN_REQUESTS_MS: i64 = 2000;
/// How fresh a stored sighting must be for a device that this relay has not heard itself.
const STORED_SIGHTING_MS: i64 = 3 * STORE_EVERY_MS;

pub(crate) fn now_ms() -> i64 {
    jiff::Timestamp::now().as_millisecond()
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Visitor {
    Device(i64),
    /// The host that looks after this device's page.
    Keeper(i64),
    Watcher(RunId),
}

#[derive(Default)]
struct Visits {
    open: u32,
    last_ended: i64,
    /// It hung up on a request, as a process that ends does.
    hung_up: bool,
    is_stored: bool,
}

#[derive(Clone, Copy)]
pub(crate) struct Sighting {
    pub at: Option<i64>,
    pub online: bool,
    /// It closed its connection, which a process that ends does and a frozen page does not.
    pub hung_up: bool,
}

#[derive(Clone, Default)]
pub(crate) struct Presence(Arc<Mutex<HashMap<Visitor, Visits>>>);

/// A request in progress.
pub(crate) struct Visit {
    presence: Presence,
    visitor: Visitor,
    /// Set while a long poll waits: being dropped then means that the other end has gone.
    pub is_waiting: bool,
}

impl Presence {
    pub fn visit(&self, visitor: Visitor) -> Visit {
        self.0.lock().entry(visitor).or_default().open += 1;
        Visit { presence: self.clone(), visitor, is_waiting: false }
    }

    pub fn device(&self, id: i64, stored: Option<i64>, now: i64) -> Sighting {
        match self.0.lock().get(&Visitor::Device(id)) {
            Some(visits) if visits.open > 0 => Sighting { at: Some(now), online: true, hung_up: false },
            // Our own batches store a sighting a little late; anything later still is another relay's.
            Some(visits) if stored.is_none_or(|stored| stored < visits.last_ended + 2 * STORE_EVERY_MS) => {
                let online = !visits.hung_up && now - visits.last_ended < BETWEEN_REQUESTS_MS;
                Sighting { at: Some(visits.last_ended), online, hung_up: visits.hung_up }
            }
            _ => Sighting {
                at: stored,
                online: stored.is_some_and(|stored| now - stored < STORED_SIGHTING_MS),
                hung_up: false,
            },
        }
    }

    /// The devices that were heard since the last call.
    pub fn take_recent_devices(&self) -> Vec<i64> {
        let mut visitors = self.0.lock();
        let recent = visitors.iter_mut().filter_map(|(visitor, visits)| match visitor {
            Visitor::Device(id) if !std::mem::replace(&mut visits.is_stored, true) || visits.open > 0 => Some(*id),
            _ => None,
        });
        recent.collect()
    }

    pub fn last_seen(&self, visitor: Visitor, now: i64) -> Option<i64> {
        self.0.lock().get(&visitor).map(|visits| if visits.open > 0 { now } else { visits.last_ended })
    }

    pub fn forget_watchers_before(&self, time: i64) {
        let is_old = |visits: &Visits| visits.open == 0 && visits.last_ended < time;
        self.0.lock().retain(|visitor, visits| !(matches!(visitor, Visitor::Watcher(_)) && is_old(visits)));
    }
}

impl Drop for Visit {
    fn drop(&mut self) {
        if let Some(visits) = self.presence.0.lock().get_mut(&self.visitor) {
            *visits =
                Visits { open: visits.open - 1, last_ended: now_ms(), hung_up: self.is_waiting, is_stored: false };
        }
    }
}

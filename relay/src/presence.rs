//! Who has been heard from lately. Kept in memory; only arrivals and departures are stored, so a poll costs no write.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use relaylab_protocol::RunId;

use crate::clock::now_ms;

/// An agent is between two requests for no longer than this.
const BETWEEN_REQUESTS_MS: i64 = 2000;
/// How fresh a stored sighting must be for a device that this relay has not heard itself.
const STORED_SIGHTING_MS: i64 = 5000;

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
    stored: Stored,
}

/// What the database has been told of a visitor.
#[derive(Default, PartialEq)]
enum Stored {
    #[default]
    Unknown,
    Here,
    Gone,
}

#[derive(Clone, Copy)]
pub(crate) struct Sighting {
    pub at: Option<i64>,
    pub online: bool,
    /// It closed its connection, which a process that ends does and a frozen page does not.
    pub hung_up: bool,
}

/// What the database says of a device.
pub(crate) struct Hearsay {
    pub last_seen: Option<i64>,
    pub hung_up: bool,
    /// The latest heartbeat among the other relays that it is visiting.
    pub elsewhere: Option<i64>,
}

#[derive(Clone, Copy)]
pub(crate) enum Movement {
    Arrived,
    Left { at: i64, hung_up: bool },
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

impl Visits {
    fn is_here(&self, now: i64) -> bool {
        self.open > 0 || (!self.hung_up && now - self.last_ended < BETWEEN_REQUESTS_MS)
    }
}

impl Presence {
    pub fn visit(&self, visitor: Visitor) -> Visit {
        let mut visitors = self.0.lock();
        let visits = visitors.entry(visitor).or_default();
        visits.open += 1;
        if visits.stored == Stored::Gone {
            visits.stored = Stored::Unknown;
        }
        Visit { presence: self.clone(), visitor, is_waiting: false }
    }

    pub fn device(&self, id: i64, hearsay: Hearsay, now: i64) -> Sighting {
        let at = hearsay.last_seen.max(hearsay.elsewhere);
        match self.0.lock().get(&Visitor::Device(id)) {
            Some(visits) if visits.open > 0 => Sighting { at: Some(now), online: true, hung_up: false },
            Some(visits) if Some(visits.last_ended) >= at => {
                Sighting { at: Some(visits.last_ended), online: visits.is_here(now), hung_up: visits.hung_up }
            }
            _ => {
                let hung_up = hearsay.hung_up && hearsay.elsewhere < hearsay.last_seen;
                Sighting { at, online: !hung_up && at.is_some_and(|at| now - at < STORED_SIGHTING_MS), hung_up }
            }
        }
    }

    /// Who has come or gone since the last call.
    pub fn take_movements(&self, now: i64) -> Vec<(Visitor, Movement)> {
        let mut visitors = self.0.lock();
        let movements = visitors.iter_mut().filter_map(|(visitor, visits)| {
            let (stored, movement) = match visits.is_here(now) {
                true => (Stored::Here, Movement::Arrived),
                false => (Stored::Gone, Movement::Left { at: visits.last_ended, hung_up: visits.hung_up }),
            };
            (visits.stored != stored).then(|| {
                visits.stored = stored;
                (*visitor, movement)
            })
        });
        movements.collect()
    }

    /// For when the database may not have what was taken.
    pub fn store_all_again(&self) {
        self.0.lock().values_mut().for_each(|visits| visits.stored = Stored::Unknown);
    }

    pub fn last_seen(&self, visitor: Visitor, now: i64) -> Option<i64> {
        self.0.lock().get(&visitor).map(|visits| if visits.open > 0 { now } else { visits.last_ended })
    }

    pub fn forget_watchers_before(&self, time: i64) {
        let is_old = |visits: &Visits| visits.stored == Stored::Gone && visits.last_ended < time;
        self.0.lock().retain(|visitor, visits| !(matches!(visitor, Visitor::Watcher(_)) && is_old(visits)));
    }
}

impl Drop for Visit {
    fn drop(&mut self) {
        if let Some(visits) = self.presence.0.lock().get_mut(&self.visitor) {
            visits.open -= 1;
            (visits.last_ended, visits.hung_up) = (now_ms(), self.is_waiting);
        }
    }
}

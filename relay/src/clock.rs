//! The lab's time. Relays that share PostgreSQL go by its clock, so that their own need not agree.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Instant;

static ORIGIN: LazyLock<Instant> = LazyLock::new(Instant::now);
/// What the database's clock showed at [`ORIGIN`]; 0 for a database that has no clock of its own.
static DATABASE_AT_ORIGIN: AtomicI64 = AtomicI64::new(0);

/// Milliseconds since 1970.
pub(crate) fn now_ms() -> i64 {
    match DATABASE_AT_ORIGIN.load(Ordering::Relaxed) {
        0 => jiff::Timestamp::now().as_millisecond(),
        at_origin => at_origin + ORIGIN.elapsed().as_millis() as i64,
    }
}

/// Takes a reading of the database's clock.
pub(crate) fn follow(database_now: i64) {
    DATABASE_AT_ORIGIN.store(database_now - ORIGIN.elapsed().as_millis() as i64, Ordering::Relaxed);
}

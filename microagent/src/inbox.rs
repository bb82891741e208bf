//! What arrives for a script while it waits: mail, and the outcomes of its calls.

use std::collections::VecDeque;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};
use relaylab_script::Inbound;

/// With mail at its largest, this is 256 MiB; real messages are a thousand times smaller.
const MOST_WAITING: usize = 1024;

#[derive(Default)]
pub(crate) struct Inbox {
    items: Mutex<VecDeque<Inbound>>,
    filled: Condvar,
}

impl Inbox {
    pub fn put(&self, item: Inbound) {
        self.items.lock().push_back(item);
        self.filled.notify_one();
    }

    /// Mail then stays on the relay until there is room.
    pub fn is_full(&self) -> bool {
        self.items.lock().len() >= MOST_WAITING
    }

    pub fn take(&self, longest: Duration) -> Option<Inbound> {
        let mut items = self.items.lock();
        if items.is_empty() && !longest.is_zero() {
            self.filled.wait_for(&mut items, longest);
        }
        items.pop_front()
    }

    pub fn clear(&self) {
        self.items.lock().clear();
    }
}

//! What an executor, on its own thread, is told from outside.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use tokio_util::sync::CancellationToken;

use crate::inbox::Inbox;

#[derive(Clone, Default)]
pub(crate) struct Control {
    /// End the running unit, tear down, and finish.
    pub cancelled: Arc<AtomicBool>,
    /// The agent is stopping: kill what runs and write nothing, so that the next start carries on from the spool.
    pub halted: Arc<AtomicBool>,
    pub on_cancel: CancellationToken,
    pub inbox: Arc<Inbox>,
}

impl Control {
    pub fn cancel(&self) {
        self.cancelled.store(true, Ordering::SeqCst);
        self.on_cancel.cancel();
    }

    pub fn halt(&self) {
        self.halted.store(true, Ordering::SeqCst);
        self.cancel();
    }

    pub fn is_cancelled(&self) -> bool {
        self.cancelled.load(Ordering::SeqCst)
    }

    pub fn is_halted(&self) -> bool {
        self.halted.load(Ordering::SeqCst)
    }
}

//! Free memory before a call or a region, and waiting for it.

use core::future::poll_fn;
use core::task::Poll;

use crate::program::Site;
use crate::values::Decimal;

impl Site {
    /// Says whether there is enough.
    #[inline]
    pub fn memory(&'static self) -> bool {
        self.fire();
        let attempt = self.attempt();
        let free = (self.program.platform.free_memory)();
        attempt.end();
        if self.is_short(free) {
            self.violate(format_args!(
                "free_bytes={:?} needed_bytes={:?}",
                Decimal::of(free as u32),
                Decimal::of(self.limit)
            ));
        }
        !self.is_short(free)
    }

    /// Records a shortage, waits for at most `micros`, and says whether there is enough then.
    pub fn wait_for_memory(&'static self, micros: u32) -> bool {
        let Some(mut wait) = self.begin_wait(micros) else { return true };
        loop {
            (self.program.platform.pause)();
            if let Poll::Ready(enough) = wait() {
                return enough;
            }
        }
    }

    /// As [`Self::wait_for_memory`], while other tasks run.
    pub async fn await_memory(&'static self, micros: u32) -> bool {
        let Some(mut wait) = self.begin_wait(micros) else { return true };
        poll_fn(|context| {
            let poll = wait();
            if poll.is_pending() {
                #[cfg(feature = "std")]
                crate::host::wake_soon(context.waker());
                #[cfg(not(feature = "std"))]
                context.waker().wake_by_ref();
            }
            poll
        })
        .await
    }

    fn begin_wait(&'static self, micros: u32) -> Option<impl FnMut() -> Poll<bool>> {
        let platform = &self.program.platform;
        let started = (!self.memory()).then(platform.clock)?;
        Some(move || {
            let enough = !self.is_short((platform.free_memory)());
            let over = (platform.clock)().wrapping_sub(started) >= u64::from(micros);
            if enough || over { Poll::Ready(enough) } else { Poll::Pending }
        })
    }

    #[inline]
    fn is_short(&self, free: usize) -> bool {
        (free as u64) < u64::from(self.limit)
    }
}

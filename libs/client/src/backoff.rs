//! Pauses between tries, jittered so that a fleet does not return all at once.

use std::time::Duration;

const SHORTEST: Duration = Duration::from_millis(50);

pub struct Backoff {
    next: Duration,
    longest: Duration,
}

impl Backoff {
    pub fn up_to(longest: Duration) -> Self {
        Self { next: SHORTEST, longest }
    }

    pub async fn pause(&mut self) {
        tokio::time::sleep(self.next.mul_f64(0.5 + fastrand::f64() / 2.0)).await;
        self.next = (self.next * 2).min(self.longest);
    }
}

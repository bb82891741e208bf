//! What passed between the device and the server in one test, with no credential in it.

use std::time::Instant;

use parking_lot::Mutex;
use relaylab_protocol::{Bytes, CappedLog, limits};

const LONGEST_ENTRY: usize = 4096;

pub(crate) struct Timeline {
    began: Instant,
    log: Mutex<CappedLog>,
    secrets: Mutex<Vec<String>>,
}

impl Timeline {
    pub fn new() -> Self {
        Self {
            began: Instant::now(),
            log: Mutex::new(CappedLog::new(limits::TEST_LOG_BYTES)),
            secrets: Mutex::default(),
        }
    }

    pub fn conceal(&self, secret: &str) {
        let mut secrets = self.secrets.lock();
        if !secret.is_empty() && secrets.iter().all(|known| known != secret) {
            secrets.push(secret.into());
        }
    }

    pub fn masked(&self, text: &str) -> String {
        self.secrets.lock().iter().fold(text.into(), |text, secret| text.replace(secret, "***"))
    }

    /// Further lines are indented, so that a device's text cannot pass for an entry.
    pub fn add(&self, text: &str) {
        let text =
            limits::clip(self.masked(text.trim_end()), LONGEST_ENTRY).replace('\r', "").replace('\n', "\n            ");
        self.log.lock().push(format!("{:8.3}  {text}\n", self.seconds()).as_bytes());
    }

    pub fn seconds(&self) -> f64 {
        self.began.elapsed().as_secs_f64()
    }

    pub fn take(&self) -> Bytes {
        self.log.lock().take()
    }
}

//! Tells waiting requests to look at the database again. A missed wake-up costs time, never data.

use std::collections::HashMap;

use parking_lot::Mutex;
use relaylab_protocol::RunId;
use tokio::sync::watch;
use uuid::Uuid;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Topic {
    /// It may have work, or have been fenced.
    Device(i64),
    /// It has mail, or is over.
    Job(Uuid),
    /// Its feed has grown.
    Run(RunId),
    /// A code has been approved.
    Pairings,
    /// An OTA job may be due.
    Emulator,
}

#[derive(Default)]
pub(crate) struct Wakeups(Mutex<HashMap<Topic, watch::Sender<()>>>);

pub(crate) struct Subscription<'a> {
    wakeups: &'a Wakeups,
    topic: Topic,
    receiver: Option<watch::Receiver<()>>,
}

impl Wakeups {
    /// Subscribe before reading, so that a change in between is not missed.
    pub fn subscribe(&self, topic: Topic) -> Subscription<'_> {
        let receiver = self.0.lock().entry(topic).or_insert_with(|| watch::Sender::new(())).subscribe();
        Subscription { wakeups: self, topic, receiver: Some(receiver) }
    }

    pub fn wake(&self, topic: &Topic) {
        if let Some(sender) = self.0.lock().get(topic) {
            sender.send_replace(());
        }
    }
}

impl Subscription<'_> {
    pub async fn woken(&mut self) {
        if let Some(receiver) = &mut self.receiver {
            let _the_sender_outlives_us = receiver.changed().await;
        }
    }
}

impl Drop for Subscription<'_> {
    fn drop(&mut self) {
        let mut topics = self.wakeups.0.lock();
        self.receiver = None;
        if topics.get(&self.topic).is_some_and(watch::Sender::is_closed) {
            topics.remove(&self.topic);
        }
    }
}

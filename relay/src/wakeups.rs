//! Tells waiting requests to look at the database again. A missed wake-up costs time, never data.

use std::collections::{HashMap, HashSet};

use parking_lot::Mutex;
use relaylab_protocol::RunId;
use serde::{Deserialize, Serialize};
use tokio::sync::{Notify, watch};
use uuid::Uuid;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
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
    /// A token has been revoked.
    Tokens,
    /// A run's end is owed to the webhook.
    Deliveries,
}

pub(crate) struct Wakeups {
    topics: Mutex<HashMap<Topic, watch::Sender<()>>>,
    /// What other relays have yet to be told, if there can be any.
    outbox: Option<Mutex<HashSet<Topic>>>,
    has_news: Notify,
}

pub(crate) struct Subscription<'a> {
    wakeups: &'a Wakeups,
    topic: Topic,
    receiver: Option<watch::Receiver<()>>,
}

impl Wakeups {
    pub fn new(has_peers: bool) -> Self {
        Self { topics: Mutex::default(), outbox: has_peers.then(Mutex::default), has_news: Notify::new() }
    }

    /// Subscribe before reading, so that a change in between is not missed.
    pub fn subscribe(&self, topic: Topic) -> Subscription<'_> {
        let receiver = self.topics.lock().entry(topic).or_insert_with(|| watch::Sender::new(())).subscribe();
        Subscription { wakeups: self, topic, receiver: Some(receiver) }
    }

    /// Wakes those who wait on any relay.
    pub fn announce(&self, topics: &[Topic]) {
        topics.iter().for_each(|topic| self.wake(topic));
        if let Some(outbox) = self.outbox.as_ref().filter(|_| !topics.is_empty()) {
            outbox.lock().extend(topics);
            self.has_news.notify_one();
        }
    }

    pub async fn next_announcements(&self) -> Vec<Topic> {
        self.has_news.notified().await;
        self.outbox.iter().flat_map(|outbox| std::mem::take(&mut *outbox.lock())).collect()
    }

    /// For announcements that may have been missed. Devices are left to the sweeper, which knows who has work.
    pub fn wake_all_but_devices(&self) {
        let topics = self.topics.lock();
        let others = topics.iter().filter(|(topic, _)| !matches!(topic, Topic::Device(_)));
        others.for_each(|(_, sender)| sender.send_replace(()));
    }

    /// Wakes those who wait on this relay.
    pub fn wake(&self, topic: &Topic) {
        if let Some(sender) = self.topics.lock().get(topic) {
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
        let mut topics = self.wakeups.topics.lock();
        self.receiver = None;
        if topics.get(&self.topic).is_some_and(watch::Sender::is_closed) {
            topics.remove(&self.topic);
        }
    }
}

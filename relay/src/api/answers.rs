//! A test server's order that comes again is answered as before. Obeying it again would count for, or wipe, a later test.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::SetOnce;
use uuid::Uuid;

/// For each job. That is some 30,000 orders with small answers.
const REMEMBERED_BYTES: usize = 4 << 20;
const BYTES_PER_ORDER: usize = 128;

pub(super) type Answer = Result<Value, String>;

#[derive(Default)]
pub(super) struct Answers(Mutex<Memory>);

impl Answers {
    pub async fn once(self: &Arc<Self>, key: Uuid, obey: impl Future<Output = Answer> + Send + 'static) -> Answer {
        let slot = Arc::clone(self.0.lock().by_key.entry(key).or_insert_with(|| {
            let (answers, slot) = (self.clone(), Arc::new(SetOnce::new()));
            let filled = slot.clone();
            // A task of its own, so that an order is obeyed whole even if its connection breaks.
            tokio::spawn(async move {
                let answer = obey.await;
                answers.0.lock().note_given(key, &answer);
                let _nothing_else_sets_it = filled.set(answer);
            });
            slot
        }));
        slot.wait().await.clone()
    }
}

#[derive(Default)]
struct Memory {
    by_key: HashMap<Uuid, Arc<SetOnce<Answer>>>,
    /// With their sizes, oldest first.
    given: VecDeque<(Uuid, usize)>,
    bytes: usize,
}

impl Memory {
    fn note_given(&mut self, key: Uuid, answer: &Answer) {
        let size = BYTES_PER_ORDER + answer.as_ref().map_or_else(String::len, |value| value.to_string().len());
        while self.bytes + size > REMEMBERED_BYTES
            && let Some((oldest, its_size)) = self.given.pop_front()
        {
            self.by_key.remove(&oldest);
            self.bytes -= its_size;
        }
        self.given.push_back((key, size));
        self.bytes += size;
    }
}

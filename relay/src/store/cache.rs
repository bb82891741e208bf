//! Parsed forms of stored values that never change.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::Arc;

use parking_lot::Mutex;
use relaylab_protocol::{Digest, Manifest};

use super::journal::RunContext;

const BUDGET_BYTES: usize = 32 << 20;

#[derive(Default)]
pub(super) struct Cache {
    pub manifests: Memo<Digest, Manifest>,
    /// By the run's key: a transaction that is rolled back gives its run's number to another.
    pub runs: Memo<String, RunContext>,
}

/// Starts afresh when it is full, which costs each live entry one more read.
pub(super) struct Memo<K, V>(Mutex<(HashMap<K, Arc<V>>, usize)>);

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Hash + Eq, V> Memo<K, V> {
    pub fn get(&self, key: &K) -> Option<Arc<V>> {
        self.0.lock().0.get(key).cloned()
    }

    pub fn put(&self, key: K, value: Arc<V>, bytes: usize) -> Arc<V> {
        let (entries, used) = &mut *self.0.lock();
        if *used > BUDGET_BYTES {
            entries.clear();
            *used = 0;
        }
        *used += bytes + 1024;
        entries.insert(key, value.clone());
        value
    }
}

//! A cache of values that never change, bounded in bytes and in number.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::Arc;

use parking_lot::Mutex;

const BUDGET_BYTES: usize = 32 << 20;
/// Small values take several times the bytes that they are charged.
const MOST_ENTRIES: usize = 512;

/// Starts afresh when it is full, which costs each live entry one more read.
pub(crate) struct Memo<K, V>(Mutex<(HashMap<K, Arc<V>>, usize)>);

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
        if *used > BUDGET_BYTES || entries.len() >= MOST_ENTRIES {
            entries.clear();
            *used = 0;
        }
        *used += bytes;
        entries.insert(key, value.clone());
        value
    }
}

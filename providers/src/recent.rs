//! What was just read about all services. A question about one of them tends to follow, and searches are scarce.

use std::{
    collections::VecDeque,
    sync::{Mutex, PoisonError},
    time::Duration,
};

use tokio::time::Instant;

/// Records arrive late, so an answer does not last even though its window is fixed.
const LIFE: Duration = Duration::from_secs(60);
const MOST: usize = 12;

pub struct Recent<K, V>(Mutex<VecDeque<(Instant, K, V)>>);

impl<K, V> Default for Recent<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: PartialEq, V: Clone> Recent<K, V> {
    pub fn keep(&self, key: K, value: V) {
        let mut kept = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        kept.retain(|(at, own, _)| at.elapsed() < LIFE && *own != key);
        kept.push_front((Instant::now(), key, value));
        kept.truncate(MOST);
    }

    pub fn get(&self, key: &K) -> Option<V> {
        let kept = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        kept.iter().find(|(at, own, _)| at.elapsed() < LIFE && own == key).map(|(.., value)| value.clone())
    }
}

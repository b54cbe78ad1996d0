//! Remembers answers that do not change, and forgets the oldest.

use std::{
    collections::{HashMap, VecDeque},
    hash::Hash,
    sync::{Mutex, PoisonError},
    time::Duration,
};

use tokio::time::Instant;

const MOST_ENTRIES: usize = 1000;

pub(super) struct Cache<K, V> {
    lifetime: Duration,
    entries: Mutex<Entries<K, V>>,
}

struct Entries<K, V> {
    values: HashMap<K, (Instant, V)>,
    order: VecDeque<K>,
}

impl<K: Clone + Eq + Hash, V: Clone> Cache<K, V> {
    pub fn lasting(lifetime: Duration) -> Self {
        Self { lifetime, entries: Mutex::new(Entries { values: HashMap::new(), order: VecDeque::new() }) }
    }

    pub fn get(&self, key: &K) -> Option<V> {
        let entries = self.entries.lock().unwrap_or_else(PoisonError::into_inner);
        entries.values.get(key).filter(|(since, _)| since.elapsed() < self.lifetime).map(|(_, value)| value.clone())
    }

    /// Gives the value back.
    pub fn keep(&self, key: K, value: V) -> V {
        let mut entries = self.entries.lock().unwrap_or_else(PoisonError::into_inner);
        if entries.values.insert(key.clone(), (Instant::now(), value.clone())).is_none() {
            entries.order.push_back(key);
        }
        if entries.order.len() > MOST_ENTRIES
            && let Some(oldest) = entries.order.pop_front()
        {
            entries.values.remove(&oldest);
        }
        value
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_oldest_and_the_expired_are_forgotten() {
        let (full, expired) = (Cache::lasting(Duration::MAX), Cache::lasting(Duration::ZERO));
        for key in 0..=MOST_ENTRIES {
            full.keep(key, expired.keep(key, key));
        }
        assert_eq!((full.get(&0), full.get(&1), expired.get(&1)), (None, Some(1), None));
    }
}

//! What was just read, where a question about a part of it tends to follow.

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use tokio::time::{Instant, sleep};

use crate::errand::Errand;

/// Records arrive late, so an answer does not last even though its window is fixed.
const LIFE: Duration = Duration::from_secs(60);
const MOST: usize = 12;

type Kept<K, V> = VecDeque<(Instant, K, V)>;

pub struct Recent<K, V> {
    life: Duration,
    kept: Arc<Mutex<Kept<K, V>>>,
}

impl<K, V> Default for Recent<K, V> {
    fn default() -> Self {
        Self::lasting(LIFE)
    }
}

impl<K, V> Recent<K, V> {
    pub fn lasting(life: Duration) -> Self {
        Self { life, kept: Arc::default() }
    }
}

impl<K: PartialEq + Send + 'static, V: Clone + Send + 'static> Recent<K, V> {
    pub fn keep(&self, key: K, value: V) {
        let (life, mut kept) = (self.life, lock(&self.kept));
        kept.retain(|(at, own, _)| at.elapsed() < life && *own != key);
        kept.push_front((Instant::now(), key, value));
        kept.truncate(MOST);
        // A command ends soon enough, but a service may then sit idle for days.
        if Errand::current().is_some() {
            let kept = Arc::clone(&self.kept);
            tokio::spawn(async move {
                sleep(life).await;
                lock(&kept).retain(|(at, ..)| at.elapsed() < life);
            });
        }
    }

    pub fn get(&self, key: &K) -> Option<V> {
        let kept = lock(&self.kept);
        kept.iter().find(|(at, own, _)| at.elapsed() < self.life && own == key).map(|(.., value)| value.clone())
    }

    pub fn forget(&self, key: &K) {
        lock(&self.kept).retain(|(_, own, _)| own != key);
    }
}

fn lock<T>(kept: &Mutex<T>) -> MutexGuard<'_, T> {
    kept.lock().unwrap_or_else(PoisonError::into_inner)
}

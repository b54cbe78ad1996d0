//! The replies that a node's Adapters keep, so that a read need not be in flight to be shared.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use sentinel_domain::Time;
use sentinel_providers::gate::Reply;
use tokio::time::Instant;

/// For all endpoints together, as the replies came over the wire.
const MOST_BYTES: usize = 16 << 20;
/// What a reply costs beside its body.
const OVERHEAD: usize = 1024;

/// An endpoint, and the key of a read from it.
type Key = (Arc<str>, String);
/// When a reply expires, and a number that tells it from others that expire then.
type End = (Instant, u64);

#[derive(Clone, Default)]
pub(super) struct Memory(Arc<Mutex<Shelf>>);

#[derive(Default)]
struct Shelf {
    replies: HashMap<Key, Kept>,
    ends: BTreeMap<End, Key>,
    bytes: usize,
    serial: u64,
}

struct Kept {
    reply: Reply,
    asked_at: Time,
    bytes: usize,
    end: End,
}

impl Memory {
    pub fn recall(&self, endpoint: &Arc<str>, key: &str, asked_since: Time) -> Option<Reply> {
        let shelf = self.shelf();
        let kept = shelf.replies.get(&(Arc::clone(endpoint), key.to_owned()))?;
        (kept.asked_at >= asked_since && kept.end.0 > Instant::now()).then(|| Arc::clone(&kept.reply))
    }

    /// Room is made by dropping what would expire first. The caller must [`Self::expire`] once `life` has passed.
    pub fn keep(&self, key: Key, reply: Reply, bytes: usize, asked_at: Time, life: Duration) {
        let (mut shelf, bytes) = (self.shelf(), bytes.saturating_add(OVERHEAD + key.1.len()));
        shelf.remove(&key);
        // One reply must not push out all the others.
        if bytes > MOST_BYTES / 2 {
            return;
        }
        shelf.drop_while(|shelf, _| shelf.bytes + bytes > MOST_BYTES);
        shelf.serial += 1;
        shelf.bytes += bytes;
        let end = (Instant::now() + life, shelf.serial);
        shelf.ends.insert(end, key.clone());
        shelf.replies.insert(key, Kept { reply, asked_at, bytes, end });
    }

    pub fn expire(&self) {
        let (mut shelf, now) = (self.shelf(), Instant::now());
        shelf.drop_while(|_, end| end <= now);
        if shelf.replies.is_empty() {
            shelf.replies.shrink_to_fit();
        }
    }

    fn shelf(&self) -> MutexGuard<'_, Shelf> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Shelf {
    fn drop_while(&mut self, must_go: impl Fn(&Self, Instant) -> bool) {
        while let Some((_, key)) = self.ends.first_key_value().filter(|((end, _), _)| must_go(self, *end)) {
            self.remove(&key.clone());
        }
    }

    fn remove(&mut self, key: &Key) {
        if let Some(kept) = self.replies.remove(key) {
            self.ends.remove(&kept.end);
            self.bytes -= kept.bytes;
        }
    }
}

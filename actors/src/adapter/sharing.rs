//! Shares one endpoint's identical reads: those in flight, and those whose replies are kept.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use chrono::Utc;
use sentinel_domain::{Failure, Time};
use sentinel_providers::{
    errand::Errand,
    gate::{Access, Reply, Request},
};

use super::{Caller, memory::Memory};

#[derive(Clone)]
pub(super) struct Sharing {
    endpoint: Arc<str>,
    memory: Memory,
    reads: Arc<Mutex<Reads>>,
}

#[derive(Default)]
struct Reads {
    /// Those in flight, and who has joined each.
    joined: HashMap<String, Vec<Caller>>,
    shared: u64,
}

/// A request that has to be made.
pub(super) struct Flight {
    caller: Caller,
    /// `None` if nobody may join it.
    key: Option<String>,
    asked_at: Time,
    kept_for: Option<Duration>,
    bytes: fn(&Reply) -> Option<usize>,
}

impl Sharing {
    pub fn new(endpoint: &str, memory: Memory) -> Self {
        Self { endpoint: endpoint.into(), memory, reads: Arc::default() }
    }

    /// The reads that cost the endpoint nothing.
    pub fn count(&self) -> u64 {
        self.reads().shared
    }

    pub fn recall(&self, key: &str, errand: Option<Errand>) -> Option<Reply> {
        let reply = self.memory.recall(&self.endpoint, key, errand?.reuse()?.asked_since)?;
        self.reads().shared += 1;
        Some(reply)
    }

    /// `None` if the caller gets another's reply.
    pub fn join(&self, request: &Request, errand: Option<Errand>, caller: Caller) -> Option<Flight> {
        let key = if let Access::Read { key } = &request.access { Some(key.clone()) } else { None };
        if let Some(key) = &key {
            if let Some(reply) = self.recall(key, errand) {
                let _ = caller.send(Ok(reply));
                return None;
            }
            let mut reads = self.reads();
            if let Some(joined) = reads.joined.get_mut(key) {
                joined.push(caller);
                reads.shared += 1;
                return None;
            }
            reads.joined.insert(key.clone(), Vec::new());
        }
        let kept_for = errand.and_then(Errand::reuse).map(|reuse| reuse.kept_for);
        Some(Flight { caller, key, asked_at: Utc::now(), kept_for, bytes: request.bytes })
    }

    /// Answers all who wait. If the reply is kept, gives the time after which to call [`Self::expire`].
    pub fn land(&self, flight: Flight, outcome: &Result<Reply, Failure>) -> Option<Duration> {
        let Flight { caller, key, asked_at, kept_for, bytes } = flight;
        let joined = key.as_ref().and_then(|key| self.reads().joined.remove(key)).unwrap_or_default();
        let keep = || {
            let (reply, kept_for) = (outcome.as_ref().ok()?, kept_for?);
            self.memory.keep((Arc::clone(&self.endpoint), key?), Arc::clone(reply), bytes(reply)?, asked_at, kept_for);
            Some(kept_for)
        };
        let kept_for = keep();
        for caller in joined.into_iter().chain([caller]) {
            // A caller may have crashed meanwhile.
            let _ = caller.send(outcome.clone());
        }
        kept_for
    }

    pub fn expire(&self) {
        self.memory.expire();
    }

    fn reads(&self) -> MutexGuard<'_, Reads> {
        self.reads.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

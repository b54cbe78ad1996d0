//! A gate that makes one attempt, remembers what it saw, and can be given a deadline.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use async_trait::async_trait;
use sentinel_domain::{Failure, FailureKind};
use sentinel_providers::gate::{Access, Gate, Reply, Request};

#[derive(Clone, Default)]
pub struct WatchedGate {
    deadline: Arc<Mutex<Option<Duration>>>,
    seen: Arc<Mutex<Vec<(Access, bool)>>>,
}

impl WatchedGate {
    /// For a test in which every reply stalls.
    pub fn lose_patience(&self) {
        *self.deadline.lock().unwrap() = Some(Duration::from_millis(200));
    }

    pub fn accesses(&self) -> Vec<Access> {
        self.seen.lock().unwrap().iter().map(|(access, _)| access.clone()).collect()
    }

    /// How many attempts a breaker would have seen fail.
    pub fn failures(&self) -> usize {
        self.seen.lock().unwrap().iter().filter(|(_, failed)| *failed).count()
    }
}

#[async_trait]
impl Gate for WatchedGate {
    async fn run(&self, request: Request) -> Result<Reply, Failure> {
        let deadline = self.deadline.lock().unwrap().unwrap_or(Duration::from_secs(120));
        let reply = tokio::time::timeout(deadline, (request.attempt)()).await;
        let reply = reply.unwrap_or_else(|_| Err(Failure::new(FailureKind::Timeout, "no answer by the deadline")));
        self.seen.lock().unwrap().push((request.access, reply.is_err()));
        reply
    }
}

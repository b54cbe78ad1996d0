//! The gate that every request to a source passes, so that limits and breakers count each page and each retry.

use std::{any::Any, sync::Arc, time::Duration};

use async_trait::async_trait;
use futures_util::{FutureExt, TryFutureExt, future::BoxFuture};
use sentinel_domain::Failure;

use crate::{errand::Errand, failures::permanent};

/// Runs requests to one endpoint. The Adapter actor implements it.
#[async_trait]
pub trait Gate: Send + Sync {
    async fn run(&self, request: Request) -> Result<Reply, Failure>;

    /// A kept reply to the read with this key, if the caller's [`Errand`] allows it.
    fn recall(&self, _key: &str) -> Option<Reply> {
        None
    }

    /// Counts one request against a budget that the nodes of a cluster share, or says how long until it has room.
    /// The provider keeps its own count too, which is all that a lone node needs.
    async fn draw(&self, _budget: Budget) -> Result<(), Duration> {
        Ok(())
    }
}

/// How many requests all nodes together may make in one period.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Budget {
    /// Tells it from the endpoint's other budgets.
    pub name: String,
    pub most: u64,
    pub period: Duration,
}

/// A reply of any type, shared between the callers of one read.
pub type Reply = Arc<dyn Any + Send + Sync>;

pub struct Request {
    pub access: Access,
    /// Makes one attempt. The gate may call it again for a read, and drops the future at its deadline.
    pub attempt: Arc<dyn Fn() -> BoxFuture<'static, Result<Reply, Failure>> + Send + Sync>,
    /// The size of a reply that may be kept for later reads.
    pub bytes: fn(&Reply) -> Option<usize>,
}

#[derive(Clone)]
pub struct Measured<T> {
    pub value: T,
    /// As it came over the wire. `None` for a reply that is worth asking for again, such as a partial one.
    pub bytes: Option<usize>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Access {
    /// May be retried, and shared with other reads that have the same key.
    Read { key: String },
    /// May be retried, but is never shared: its answer must be newer than the question.
    FreshRead,
    /// Attempted once and never shared.
    Write,
}

impl Access {
    /// Whether it may use the capacity that is kept for approvals and rollbacks.
    pub fn is_reserved(&self, errand: Option<Errand>) -> bool {
        !matches!(self, Self::Read { .. }) && !matches!(errand, Some(Errand::Proposing(_) | Errand::Routine))
    }
}

/// Makes one attempt at once, with no limit. It is for tests of what lies on either side of a gate.
pub struct Ungated;

#[async_trait]
impl Gate for Ungated {
    async fn run(&self, request: Request) -> Result<Reply, Failure> {
        (request.attempt)().await
    }
}

impl dyn Gate {
    /// Runs `attempt` through the gate, and gives its reply back its type.
    pub async fn call<T, F>(
        &self,
        access: Access,
        attempt: impl Fn() -> F + Send + Sync + 'static,
    ) -> Result<T, Failure>
    where
        T: Clone + Send + Sync + 'static,
        F: Future<Output = Result<T, Failure>> + Send + 'static,
    {
        self.call_measured(access, move || attempt().map_ok(|value| Measured { value, bytes: None })).await
    }

    /// As [`Self::call`], for a reply that may be kept.
    pub async fn call_measured<T, F>(
        &self,
        access: Access,
        attempt: impl Fn() -> F + Send + Sync + 'static,
    ) -> Result<T, Failure>
    where
        T: Clone + Send + Sync + 'static,
        F: Future<Output = Result<Measured<T>, Failure>> + Send + 'static,
    {
        let attempt = Arc::new(move || attempt().map_ok(|value| Arc::new(value) as Reply).boxed());
        let bytes = |reply: &Reply| reply.downcast_ref::<Measured<T>>()?.bytes;
        let reply = self.run(Request { access, attempt, bytes }).await?;
        value_of(reply).ok_or_else(|| permanent("two kinds of read share a key"))
    }

    /// For a caller that would otherwise wait for a quota, which a kept reply does not need.
    pub fn recalled<T: Clone + Send + Sync + 'static>(&self, access: &Access) -> Option<T> {
        let Access::Read { key } = access else { return None };
        value_of(self.recall(key)?)
    }
}

fn value_of<T: Clone + Send + Sync + 'static>(reply: Reply) -> Option<T> {
    Some(Arc::unwrap_or_clone(reply.downcast::<Measured<T>>().ok()?).value)
}

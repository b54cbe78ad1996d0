//! The gate that every request to a source passes, so that limits and breakers count each page and each retry.

use std::{any::Any, sync::Arc, time::Duration};

use async_trait::async_trait;
use futures_util::{FutureExt, future::BoxFuture};
use sentinel_domain::{Failure, FailureKind};

/// Runs requests to one endpoint. The Adapter actor implements it.
#[async_trait]
pub trait Gate: Send + Sync {
    async fn run(&self, request: Request) -> Result<Reply, Failure>;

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
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Access {
    /// May be retried, and shared with other reads that have the same key while one is in flight.
    Read { key: String },
    /// May be retried, but is never shared: its answer must be newer than the question. It uses reserved capacity.
    FreshRead,
    /// Attempted once and never shared. It uses reserved capacity.
    Write,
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
        let attempt = Arc::new(move || attempt().map(|reply| reply.map(|value| Arc::new(value) as Reply)).boxed());
        let reply = self.run(Request { access, attempt }).await?;
        let reply =
            reply.downcast().map_err(|_| Failure::new(FailureKind::Permanent, "two kinds of read share a key"))?;
        Ok(Arc::unwrap_or_clone(reply))
    }
}

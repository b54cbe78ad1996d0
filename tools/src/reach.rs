//! All that a tool body can get at.

use std::sync::Arc;

use async_trait::async_trait;
use sentinel_domain::{
    Failure,
    context::{Brief, Report},
};
use sentinel_providers::source::Sources;

/// Runs an isolated context. The Supervisor implements it.
#[async_trait]
pub trait Spawner: Send + Sync {
    /// Runs the context to its end. Asking again for the same context id joins the first run.
    async fn spawn(&self, brief: Brief) -> Result<Report, Failure>;
}

#[derive(Clone)]
pub struct Reach {
    pub sources: Arc<Sources>,
    /// `None` in a spawned context, which cannot spawn.
    pub spawner: Option<Arc<dyn Spawner>>,
}

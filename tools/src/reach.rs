//! All that a tool body can get at.

use std::sync::Arc;

use async_trait::async_trait;
use sentinel_domain::{
    Failure,
    context::{Brief, Report},
    evidence::Source,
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

impl Reach {
    /// The outside system behind a source.
    pub(crate) fn provider(&self, source: Source) -> &'static str {
        let sources = &self.sources;
        let name = match source {
            Source::Metrics => sources.metrics.as_ref().map(|it| it.name()),
            Source::Logs => sources.logs.as_ref().map(|it| it.name()),
            Source::Traces => sources.traces.as_ref().map(|it| it.name()),
            Source::Topology => sources.topology.as_ref().map(|it| it.name()),
            Source::Changes => sources.changes.as_ref().map(|it| it.name()),
            Source::Code => sources.code.as_ref().map(|it| it.name()),
            Source::Database => sources.database.as_ref().map(|it| it.name()),
            Source::Cluster => sources.cluster.as_ref().map(|it| it.name()),
            Source::Paging => sources.paging.as_ref().map(|it| it.name()),
            Source::Chat => sources.chat.as_ref().map(|it| it.name()),
            Source::Investigator => None,
        };
        name.unwrap_or("sentinel")
    }
}

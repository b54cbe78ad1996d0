//! The replay provider: it serves a [`Bundle`] through every source trait, as the outside systems would have.
//!
//! The bundle never changes. What a rollback does to the cluster and the telemetry is worked out from the
//! [`Journal`], so every process that shares one sees the same world.

mod after;
mod catalog;
mod cluster;
mod code;
mod database;
mod endpoint;
mod follow;
mod issues;
mod people;
mod profiles;
mod reading;
mod rollout;
mod shelf;
mod telemetry;
mod world;

use std::sync::Arc;

use sentinel_domain::evidence::Source;

use self::{endpoint::Endpoint, world::Replay};
pub use crate::journal::{Journal, MemoryJournal};
use crate::{
    bundle::Bundle,
    capture::as_captured,
    catalog::{Catalog, usual_pii_words},
    gate::Gate,
    issues::{Issues, Settings},
    source::{ClusterSource, Sources},
};

/// The provider's name.
pub(crate) const NAME: &str = "replay";

/// A source for each of the bundle's files, and chat. `gates` is called once for each of them.
pub fn sources(bundle: Arc<Bundle>, journal: Arc<dyn Journal>, gates: &dyn Fn(Source) -> Arc<dyn Gate>) -> Sources {
    let sources = assemble(bundle.clone(), journal, None, gates);
    match &bundle.captured {
        Some(captured) => as_captured(sources, captured.clone()),
        None => sources,
    }
}

/// As [`sources`], but with a real cluster, which the telemetry follows. The journal then holds only the chat.
pub fn sources_beside(
    cluster: Arc<dyn ClusterSource>,
    bundle: Arc<Bundle>,
    journal: Arc<dyn Journal>,
    gates: &dyn Fn(Source) -> Arc<dyn Gate>,
) -> Sources {
    assemble(bundle, journal, Some(cluster), gates)
}

fn assemble(
    bundle: Arc<Bundle>,
    journal: Arc<dyn Journal>,
    real: Option<Arc<dyn ClusterSource>>,
    gates: &dyn Fn(Source) -> Arc<dyn Gate>,
) -> Sources {
    let replay = Arc::new(Replay::new(bundle.clone(), journal, real.clone()));
    let endpoint =
        |source, present: bool| present.then(|| Arc::new(Endpoint::new(replay.clone(), source, gates(source))));
    let has_pipelines = bundle.catalog.as_ref().is_some_and(|it| it.repository.is_some());
    Sources {
        metrics: endpoint(Source::Metrics, bundle.telemetry.metrics.is_some()).map(|source| source as _),
        logs: endpoint(Source::Logs, bundle.telemetry.logs.is_some()).map(|source| source as _),
        traces: endpoint(Source::Traces, bundle.telemetry.spans.is_some()).map(|source| source as _),
        topology: endpoint(Source::Topology, bundle.topology.is_some()).map(|source| source as _),
        changes: endpoint(Source::Changes, bundle.changes.is_some() || !bundle.edits.is_empty())
            .map(|source| source as _),
        code: endpoint(Source::Code, bundle.code.is_some()).map(|source| source as _),
        database: endpoint(Source::Database, bundle.database.is_some()).map(|source| source as _),
        cluster: real.or_else(|| endpoint(Source::Cluster, bundle.objects.is_some()).map(|source| source as _)),
        paging: endpoint(Source::Paging, bundle.paging.is_some()).map(|source| source as _),
        profiles: endpoint(Source::Profiles, bundle.profiles.is_some()).map(|source| source as _),
        chat: endpoint(Source::Chat, true).map(|source| source as _),
        catalog: endpoint(Source::Catalog, bundle.catalog.is_some())
            .map(|source| Catalog { source, pii_words: usual_pii_words().into() }),
        pipelines: endpoint(Source::Pipelines, has_pipelines).map(|source| source as _),
        issues: endpoint(Source::Issues, has_pipelines)
            .map(|tracker| Issues { tracker, settings: Settings::only_for_data().into() }),
        ..Sources::default()
    }
}

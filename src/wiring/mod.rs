//! Joins providers and Adapters into the sources of one installation.

mod choice;
mod clusters;
mod helpers;
mod issue_triage;
mod journal;
mod limits;
mod pause;
mod postbox;
mod storage;
mod vendors;

use std::{sync::Arc, time::Duration};

use sentinel_actors::{AdapterLimits, Adapters, Limits, Runtime};
use sentinel_domain::{Name, Redacted, catalogue::Catalogue};
use sentinel_engine::Policy;
use sentinel_providers::{
    bundle::Bundle,
    catalog::Catalog,
    changes::{Beside, Joined, Record},
    datahub::DataHub,
    github::{Pipelines, SettingFiles},
    journal::{Journal, MemoryJournal},
    kubernetes::Kubernetes,
    postgres::Postgres,
    replay,
    source::{ChangeSource, Sources},
};
use sentinel_store::Store;

use self::{choice::choose, pause::with_pause, vendors::Vendors};
pub use self::{
    clusters::Scope,
    helpers::{add_helpers, with_memory},
    issue_triage::triager,
    journal::StoredJournal,
    postbox::with_posted_changes,
    storage::{Database, cluster},
};
use crate::{
    config::{Config, Environment, sources::*},
    fault::Fault,
    oauth::Installs,
    preflight::{Preflights, Standing},
};

pub struct Installation {
    pub sources: Sources,
    pub adapters: Adapters,
    pub catalogue: Arc<Catalogue>,
    pub kubernetes: Option<Arc<Kubernetes>>,
    /// A service keeps it sampling, so that statements have a past.
    pub postgres: Option<Arc<Postgres>>,
    /// A service polls its events.
    pub polled: Option<Arc<DataHub>>,
    pub installs: Installs,
    pub preflights: Preflights,
}

/// An `Option<Arc<Provider>>` as one kind of source.
macro_rules! source {
    ($provider:expr) => {
        $provider.clone().map(|provider| provider as _)
    };
}

/// The provider that `[sources]` names for one kind of source, or else the first of these that is there.
macro_rules! chosen {
    ($config:ident.$key:ident, $kind:ident { $($choice:ident: $provider:ident),* }) => {
        choose(stringify!($key), $config.sources.$key, [$(($kind::$choice, source!($provider))),*])?
    };
}

impl Installation {
    /// Every provider that the file or the environment speaks of. None is asked anything yet.
    /// Without a store there are no OAuth installs, and what is posted is not remembered.
    pub async fn live(
        config: &Config,
        environment: &Environment,
        store: Option<&Store>,
        adapters: Adapters,
    ) -> Result<Self, Fault> {
        Self::join(&Scope::whole()?, config, environment, store, adapters).await
    }

    /// As [`Self::live`] with no store, for a part of what the configuration reaches.
    pub async fn within(scope: &Scope, config: &Config, environment: &Environment) -> Result<Self, Fault> {
        Self::join(scope, config, environment, None, Adapters::default()).await
    }

    async fn join(
        scope: &Scope,
        config: &Config,
        environment: &Environment,
        store: Option<&Store>,
        adapters: Adapters,
    ) -> Result<Self, Fault> {
        let catalogue = Arc::new(config.catalogue()?.within(scope.namespaces(&config.clusters)));
        let kubernetes = clusters::connect(&config.clusters, scope, &catalogue, &adapters).await?;
        let mut vendors = Vendors::new(config, &catalogue, &adapters, store)?;
        let pagerduty = vendors.pagerduty()?;
        let datadog = vendors.datadog()?;
        let (prometheus, loki) = (vendors.prometheus()?, vendors.loki()?);
        let (tempo, jaeger) = (vendors.tempo()?, vendors.jaeger()?);
        let (pyroscope, postgres) = (vendors.pyroscope()?, vendors.postgres()?);
        let github = vendors.github()?;
        let (datahub, data) = (vendors.datahub()?, config.datahub.clone().unwrap_or_default());
        let pipelines = github
            .clone()
            .zip(data.repository)
            .map(|(github, name)| Arc::new(Pipelines::new(github, &name, data.models)));
        let journal: Arc<dyn Journal> = match store {
            Some(store) => Arc::new(StoredJournal(store.clone())),
            None => Arc::new(MemoryJournal::default()),
        };
        let slack = vendors.slack(journal)?;

        let setting_files = github.clone().and_then(SettingFiles::of).map(Arc::new);
        let records: [(Option<Arc<dyn ChangeSource>>, _); 4] = [
            (source!(kubernetes), Beside::Rollbacks),
            (source!(datadog), Beside::Settings),
            (source!(github), Beside::Nothing),
            (source!(setting_files), Beside::Settings),
        ];
        let records = records.into_iter().filter_map(|(source, beside)| Some(Record { source: source?, beside }));
        let changes = Joined::new(records.collect(), &config.deploys_from()).map(Arc::new);
        let sources = Sources {
            metrics: chosen!(config.metrics, MetricsFrom { Prometheus: prometheus, Datadog: datadog }),
            logs: chosen!(config.logs, LogsFrom { Loki: loki, Datadog: datadog, Kubernetes: kubernetes }),
            traces: chosen!(config.traces, TracesFrom { Tempo: tempo, Jaeger: jaeger, Datadog: datadog }),
            topology: chosen!(
                config.topology,
                TopologyFrom { Tempo: tempo, Jaeger: jaeger, Datadog: datadog, Prometheus: prometheus }
            ),
            profiles: source!(pyroscope),
            changes: source!(changes),
            code: source!(github),
            database: chosen!(config.database, DatabaseFrom { Postgres: postgres, Datadog: datadog }),
            cluster: source!(kubernetes),
            paging: source!(pagerduty),
            chat: source!(slack),
            monitors: source!(datadog),
            repository: source!(github),
            issues: issue_triage::issues(config, github.as_ref())?,
            catalog: datahub.clone().map(|source| Catalog { source, pii_words: data.pii_words.into() }),
            pipelines: source!(pipelines),
            catalogue: Some(catalogue.clone()),
            ..Sources::default()
        };

        let Vendors { mut standings, installs, .. } = vendors;
        standings.extend(kubernetes.as_ref().map_or_else(
            || vec![("kubernetes".into(), Standing::NotUsed("set KUBECONFIG, or add [[clusters]]".into()))],
            cluster_standings,
        ));
        let lacks = [settings_lacking(environment)?, sources_lacking(&sources, environment)].concat();
        let preflights = Preflights::new(standings, lacks, environment.is_production);
        Ok(Self {
            sources,
            adapters,
            catalogue,
            kubernetes,
            postgres,
            polled: datahub.filter(|_| data.poll),
            installs,
            preflights,
        })
    }

    /// The bundle's replay stands in for every provider but the clusters that the file lists.
    pub async fn replayed(
        config: &Config,
        environment: &Environment,
        store: &Store,
        bundle: Arc<Bundle>,
        adapters: Adapters,
    ) -> Result<Self, Fault> {
        let catalogue = Arc::new(config.catalogue()?);
        let kubernetes = match config.clusters.as_slice() {
            [] => None,
            entries => clusters::connect(entries, &Scope::whole()?, &catalogue, &adapters).await?,
        };
        let mut standings = vec![("replay".into(), Standing::Replayed)];
        standings.extend(kubernetes.iter().flat_map(cluster_standings));
        let preflights = Preflights::new(standings, settings_lacking(environment)?, environment.is_production);
        let sources = replay_of(bundle, kubernetes.clone(), store, &adapters, Duration::ZERO);
        Ok(Self {
            sources,
            adapters,
            catalogue,
            kubernetes,
            postgres: None,
            polled: None,
            installs: Installs::default(),
            preflights,
        })
    }
}

/// A tree that has a bundle and nothing else, whatever the environment holds. `pause` comes before each request.
pub fn rehearse(store: Store, bundle: Arc<Bundle>, policy: Policy, pause: Duration) -> Runtime {
    let adapters = Adapters::default();
    let sources = replay_of(bundle, None, &store, &adapters, pause);
    Runtime::start(store, sources, adapters, policy, Limits::default())
}

pub fn replay_of(
    bundle: Arc<Bundle>,
    kubernetes: Option<Arc<Kubernetes>>,
    store: &Store,
    adapters: &Adapters,
    pause: Duration,
) -> Sources {
    let gates = |source| with_pause(adapters.start(format!("replay/{source}"), &AdapterLimits::replay()), pause);
    let journal = Arc::new(StoredJournal(store.clone()));
    match kubernetes {
        Some(kubernetes) => replay::sources_beside(kubernetes, bundle, journal, &gates),
        None => replay::sources(bundle, journal, &gates),
    }
}

fn cluster_standings(kubernetes: &Arc<Kubernetes>) -> Vec<(Name, Standing)> {
    let standing = |(name, cluster)| (format!("kubernetes/{name}").into(), Standing::Cluster(cluster));
    kubernetes.preflights().into_iter().map(standing).collect()
}

fn settings_lacking(environment: &Environment) -> Result<Vec<Redacted>, Fault> {
    let secrets = those_that_hold([
        (environment.operator_token.is_none(), "SENTINEL_API_TOKEN is not set"),
        (environment.pagerduty_webhook_secret.is_none(), "PAGERDUTY_WEBHOOK_SECRET is not set"),
    ]);
    Ok([secrets, those_that_hold(storage::lacks()?)].concat())
}

fn sources_lacking(sources: &Sources, environment: &Environment) -> Vec<Redacted> {
    let takes_webhooks = sources.issues.as_ref().is_some_and(|it| !it.settings.repositories.is_empty());
    those_that_hold([
        (sources.paging.is_none(), "nobody can approve without PagerDuty; set PAGERDUTY_API_KEY"),
        (sources.metrics.is_none(), "there is no source of metrics; set PROMETHEUS_URL, or DD_API_KEY and DD_APP_KEY"),
        (sources.cluster.is_none(), "there is no Kubernetes cluster; set KUBECONFIG, or add [[clusters]]"),
        (
            sources.chat.is_some() && environment.slack_signing_secret.is_none(),
            "SLACK_SIGNING_SECRET is not set, so Slack's buttons are refused",
        ),
        (
            takes_webhooks && environment.github_webhook_secret.is_none(),
            "GITHUB_WEBHOOK_SECRET is not set, so GitHub's webhooks are refused",
        ),
    ])
}

fn those_that_hold<const N: usize>(lacks: [(bool, &str); N]) -> Vec<Redacted> {
    lacks.into_iter().filter(|(holds, _)| *holds).map(|(_, words)| words.into()).collect()
}

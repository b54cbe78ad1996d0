//! `[sources]`: which provider answers each kind of question, where several could.

use serde::Deserialize;

/// Without a key, the first of its values that is configured.
#[derive(Debug, Clone, Copy, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Choices {
    pub metrics: Option<MetricsFrom>,
    pub logs: Option<LogsFrom>,
    pub traces: Option<TracesFrom>,
    pub topology: Option<TopologyFrom>,
    pub database: Option<DatabaseFrom>,
}

macro_rules! choices {
    ($($kind:ident { $($provider:ident),* })*) => {$(
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
        #[serde(rename_all = "lowercase")]
        pub enum $kind { $($provider,)* None }
    )*};
}

choices! {
    MetricsFrom { Prometheus, Datadog }
    LogsFrom { Loki, Datadog, Kubernetes }
    TracesFrom { Tempo, Jaeger, Datadog }
    TopologyFrom { Tempo, Jaeger, Datadog, Prometheus }
    DatabaseFrom { Postgres, Datadog }
}

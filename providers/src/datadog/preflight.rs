//! Proves that metrics can be read, and tells a wrong key from a missing scope.

use async_trait::async_trait;
use chrono::{TimeDelta, Utc};
use sentinel_domain::{Failure, FailureKind, Redacted, Window, figure::count};
use serde::de::IgnoredAny;

use super::Datadog;
use crate::{
    http::Call,
    source::{Freshness, Preflight, Unready},
};

#[async_trait]
impl Preflight for Datadog {
    /// The read proves the keys too. The routes that only check keys take no token, so they explain a refusal.
    async fn prove(&self) -> Result<Redacted, Unready> {
        let unusable = |failure| Unready { failure, fix: Redacted::new("Set `environment` to the `env` tag's value.") };
        let filter = self.scope(None).map_err(unusable)?.filter();
        let now = Utc::now();
        let queries = [format!("sum:kubernetes.pods.running{{{filter}}} by {{service}}")];
        match self.lines_of(&queries, Window::new(now - TimeDelta::minutes(10), now), Freshness::Fresh).await {
            Ok(lines) => {
                let services = lines.iter().filter(|line| line.tags.value("service").is_some()).count();
                Ok(Redacted::new(format!("read metrics for {filter}: pods of {}", count(services as u64, "service"))))
            }
            Err(failure) => Err(Unready { fix: Redacted::new(self.fix(&failure).await), failure }),
        }
    }
}

impl Datadog {
    async fn fix(&self, failure: &Failure) -> String {
        let host = self.metrics.base().host();
        match failure.kind {
            FailureKind::Authorization if self.accepts(["api", "v2", "validate_keys"]).await => {
                "Both keys are valid. Give the application key the scope timeseries_query.".to_owned()
            }
            FailureKind::Authorization if self.accepts(["api", "v1", "validate"]).await => {
                "DD_API_KEY is valid. Set DD_APP_KEY to an application key of the same organization.".to_owned()
            }
            FailureKind::Authorization => format!(
                "Check DD_API_KEY, and that DD_SITE is the site where it was made: {host} was asked. \
                 An OAuth installation needs the scope timeseries_query."
            ),
            FailureKind::RateLimit => {
                "Wait for the limit to reset, or raise `quota_percent` under [datadog].".to_owned()
            }
            FailureKind::Retryable | FailureKind::Timeout => {
                format!("Check that {host} can be reached from here, through the proxy if there is one.")
            }
            _ => format!("Check DD_SITE, and `url` under [datadog]: {host} did not answer as Datadog's API does."),
        }
    }

    async fn accepts(&self, path: [&str; 3]) -> bool {
        self.validation.json::<IgnoredAny>(Call::get(path).fresh()).await.is_ok()
    }
}

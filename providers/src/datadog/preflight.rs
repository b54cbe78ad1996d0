//! Proves that the environment has metrics that can be read, and tells a wrong key from a missing scope.

use std::collections::BTreeSet;

use async_trait::async_trait;
use chrono::{TimeDelta, Utc};
use sentinel_domain::{
    Failure, FailureKind, Redacted, Window,
    figure::{count, listed},
};
use serde::de::IgnoredAny;

use super::Datadog;
use crate::{
    failures::permanent,
    http::Call,
    source::{Answer, Freshness, Preflight, Unready},
};

const PODS: &str = "kubernetes.pods.running";
const MOST_ENVIRONMENTS: usize = 8;

#[async_trait]
impl Preflight for Datadog {
    /// The read proves the keys too. The routes that only check keys take no token, so they explain a refusal.
    async fn prove(&self) -> Result<Redacted, Unready> {
        let unusable = |failure| Unready { failure, fix: Redacted::new("Set `environment` to the `env` tag's value.") };
        let filter = self.scope(None).map_err(unusable)?.filter();
        let failure = match self.services_in(&filter).await {
            Ok(Some(seen)) => return Ok(Redacted::new(format!("read metrics for {filter}: {seen}"))),
            Ok(None) => format!("Datadog has no service's pods or requests for {filter} in the last hour"),
            Err(failure) => return Err(Unready { fix: Redacted::new(self.fix(&failure).await), failure }),
        };
        let known = match self.environments().await {
            Ok(known) if !known.is_empty() => {
                format!(" Datadog has metrics for {}.", listed(known.iter().take(MOST_ENVIRONMENTS)))
            }
            _ => String::new(),
        };
        let fix = format!(
            "Set `environment` or DD_ENV to the value of the services' `env` tag.{known} \
             If it is right, give their pods or spans a `service` tag."
        );
        Err(Unready { failure: permanent(failure), fix: Redacted::new(fix) })
    }
}

impl Datadog {
    /// Services need not run on Kubernetes, so where there are no pods their requests will do.
    async fn services_in(&self, filter: &str) -> Answer<Option<String>> {
        for (what, metrics) in [("pods", vec![PODS.to_owned()]), ("requests", self.hits()?)] {
            let services = self.values_of("service", &metrics, filter).await?.len();
            if services > 0 {
                return Ok(Some(format!("{what} of {}", count(services as u64, "service"))));
            }
        }
        Ok(None)
    }

    async fn environments(&self) -> Answer<BTreeSet<String>> {
        self.values_of("env", &[vec![PODS.to_owned()], self.hits()?].concat(), "*").await
    }

    fn hits(&self) -> Answer<Vec<String>> {
        Ok(self.any_served()?.iter().map(|operation| format!("trace.{operation}.hits")).collect())
    }

    /// The values that a tag has had on any of the metrics in the last hour.
    async fn values_of(&self, tag: &str, metrics: &[String], filter: &str) -> Answer<BTreeSet<String>> {
        let queries: Vec<_> = metrics.iter().map(|metric| format!("sum:{metric}{{{filter}}} by {{{tag}}}")).collect();
        let now = Utc::now();
        let lines = self.lines_of(&queries, Window::new(now - TimeDelta::hours(1), now), Freshness::Fresh).await?;
        Ok(lines.iter().filter_map(|line| line.tags.value(tag)).map(str::to_owned).collect())
    }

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

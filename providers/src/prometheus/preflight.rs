//! What the server holds just now, and whether the team's own queries run.

use std::collections::{BTreeMap, BTreeSet};

use async_trait::async_trait;
use chrono::{TimeDelta, Utc};
use sentinel_domain::{
    Failure, FailureKind, Redacted, Window,
    figure::{count, listed},
    text,
};

use super::{Prometheus, api::is_too_large, grid::Grid};
use crate::{
    failures::permanent,
    source::{Freshness, Preflight, Unready},
};

const WITHIN: TimeDelta = TimeDelta::minutes(15);

#[async_trait]
impl Preflight for Prometheus {
    async fn prove(&self) -> Result<Redacted, Unready> {
        let now = Utc::now();
        let window = Window::new(now - WITHIN, now);
        let survey = self.survey(window, Freshness::Fresh).await.map_err(unreached)?;
        let mut services: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
        for held in &survey.requests {
            for group in held.groups.iter().filter(|group| group.counts) {
                services.entry(held.convention.name).or_default().insert(&group.service);
            }
        }
        let mut found: Vec<_> = services
            .iter()
            .map(|(name, services)| format!("{name} for {}", count(services.len(), "service")))
            .collect();
        for (prefix, exporter) in [("container_", "cAdvisor"), ("kube_", "kube-state-metrics")] {
            found.extend(survey.containers.keys().any(|it| it.starts_with(prefix)).then(|| exporter.to_owned()));
        }

        for (metric, query) in &self.settings.queries {
            let Some(query) = query.text(None, 300) else { continue };
            let fix = text!("Correct {metric} in [prometheus.queries]. Its result needs a `service` label.");
            let reply = match self.range(&query, Grid::sparse(window), Freshness::Fresh).await {
                Err(failure) if failure.kind == FailureKind::Permanent => return Err(Unready { failure, fix }),
                reply => reply.map_err(unreached)?,
            };
            let Some(services) = reply.rows().iter().map(|row| row.label("service")).collect::<Option<BTreeSet<_>>>()
            else {
                let failure = permanent(format!("a series of {metric} names no service"));
                return Err(Unready { failure, fix });
            };
            found.push(format!("your {metric} for {}", count(services.len(), "service")));
        }
        if found.is_empty() {
            return Err(Unready {
                failure: permanent("it holds no metric of a known convention"),
                fix: "Check `labels` and `tenant`, or write [prometheus.queries]; see docs/prometheus.md.".into(),
            });
        }
        let warning = survey.gaps.first().map(|gap| format!("; {}", gap.detail)).unwrap_or_default();
        Ok(text!("{}{warning}", listed(found)))
    }
}

fn unreached(failure: Failure) -> Unready {
    let fix = match failure.kind {
        _ if is_too_large(&failure) => "Set `labels` in [prometheus], so that only one cluster's series are read.",
        FailureKind::Authorization => {
            "Set PROMETHEUS_TOKEN, or PROMETHEUS_USERNAME and PROMETHEUS_PASSWORD. Mimir also needs `tenant`."
        }
        FailureKind::Permanent | FailureKind::MalformedOutput => {
            "Give the address under which /api/v1/query_range is served. Mimir's usually ends in /prometheus."
        }
        _ => "Check that it can be reached from here, and is not overloaded.",
    };
    Unready { failure, fix: fix.into() }
}

//! How a Deployment is set up, and which revisions it keeps.

use std::cmp::Reverse;

use sentinel_domain::{
    Name, Redacted, ServiceName,
    finding::{ContainerConfig, DeploymentConfig, PastRevision, RolloutHistory, RolloutStrategy, Strategy},
    observation::{KubeObject, Rollout},
};
use serde_json::Value;

use super::{difference::plain, revision, workload};

const MOST_CONTAINERS: usize = 8;
const MOST_RESOURCES: usize = 6;
const MOST_REVISIONS: usize = 10;
const MOST_CHARS: usize = 200;

pub fn config(rollout: &Rollout, service: &ServiceName) -> DeploymentConfig {
    let deployment = &rollout.deployment;
    let amounts = |resources: &Value| {
        let amount = |(resource, amount): (&String, &Value)| {
            Redacted::at_most(MOST_CHARS, format!("{resource} {}", plain(amount)))
        };
        let mut amounts: Vec<_> = resources.as_object().into_iter().flatten().map(amount).collect();
        amounts.sort();
        amounts.truncate(MOST_RESOURCES);
        amounts
    };
    let container = |container: &Value| ContainerConfig {
        name: container["name"].as_str().unwrap_or_default().into(),
        image: Redacted::at_most(MOST_CHARS, container["image"].as_str().unwrap_or_default()),
        requests: amounts(&container["resources"]["requests"]),
        limits: amounts(&container["resources"]["limits"]),
        probes: ["startup", "readiness", "liveness"]
            .into_iter()
            .filter(|probe| container[format!("{probe}Probe")].is_object())
            .map(Name::new)
            .collect(),
    };
    DeploymentConfig {
        service: service.clone(),
        workload: workload(rollout),
        replicas: replicas(deployment),
        strategy: strategy_of(deployment),
        containers: deployment
            .list("/spec/template/spec/containers")
            .iter()
            .take(MOST_CONTAINERS)
            .map(container)
            .collect(),
    }
}

/// `None` if it keeps no revision.
pub fn history(rollout: &Rollout, service: &ServiceName) -> Option<RolloutHistory> {
    let mut sets: Vec<_> = rollout.replica_sets.iter().filter(|set| set.revision().is_some()).collect();
    sets.sort_by_key(|set| (Reverse(set.revision()), set.name()));
    let versioning = rollout.versioning();
    let revisions = sets.iter().take(MOST_REVISIONS).map(|set| PastRevision {
        revision: revision(set, versioning),
        created: set.created(),
        available_replicas: set.at("/status/availableReplicas").as_u64().unwrap_or(0),
        was_returned_to: set.annotation("deployment.kubernetes.io/revision-history").is_some(),
    });
    (!sets.is_empty()).then(|| RolloutHistory {
        service: service.clone(),
        workload: workload(rollout),
        total: sets.len() as u64,
        revisions: revisions.collect(),
    })
}

pub fn strategy(rollout: &Rollout, service: &ServiceName) -> RolloutStrategy {
    let (replicas, strategy) = (replicas(&rollout.deployment), strategy_of(&rollout.deployment));
    RolloutStrategy { service: service.clone(), workload: workload(rollout), replicas, strategy }
}

pub(super) fn replicas(deployment: &KubeObject) -> u64 {
    deployment.at("/spec/replicas").as_u64().unwrap_or(1)
}

/// The controller rounds the surge up and the unavailable pods down, and takes one pod away if both come to nothing.
pub(super) fn strategy_of(deployment: &KubeObject) -> Strategy {
    const DEFAULT_PERCENT: u64 = 25;
    if deployment.text("/spec/strategy/type") == Some("Recreate") {
        return Strategy::Recreate;
    }
    let replicas = replicas(deployment);
    let pods = |field: &str, round: fn(u64) -> u64| {
        let stated = &deployment.at("/spec/strategy/rollingUpdate")[field];
        let percent = stated.as_str().and_then(|it| it.strip_suffix('%')?.parse().ok()).unwrap_or(DEFAULT_PERCENT);
        stated.as_u64().unwrap_or_else(|| round(replicas.saturating_mul(percent)))
    };
    let (surge, unavailable) = (pods("maxSurge", |it| it.div_ceil(100)), pods("maxUnavailable", |it| it / 100));
    // No more pods are ever made than the Deployment wants.
    Strategy::Rolling { surge: surge.min(replicas), unavailable: unavailable.max(u64::from(surge == 0)).min(replicas) }
}

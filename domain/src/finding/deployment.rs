//! How a Deployment is set up, and what its next rollout would do.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Figure, Name, Redacted, ServiceName, Time,
    figure::{count, listed},
    remediation::{Revision, Workload},
    time::date_and_clock,
};

/// How pods are replaced. Percentages have been turned into pods, as the controller would turn them.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Strategy {
    Recreate,
    Rolling { surge: u64, unavailable: u64 },
}

impl fmt::Display for Strategy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Recreate => f.write_str("the Recreate strategy"),
            Self::Rolling { surge, unavailable } => {
                write!(f, "rolling updates (up to {} extra and {unavailable} unavailable)", count(*surge, "pod"))
            }
        }
    }
}

/// It holds no environment, command or argument, since any of them could be secret.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct DeploymentConfig {
    pub service: ServiceName,
    pub workload: Workload,
    pub replicas: u64,
    pub strategy: Strategy,
    pub containers: Vec<ContainerConfig>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ContainerConfig {
    pub name: Name,
    pub image: Redacted,
    /// Each as in `cpu 500m`.
    pub requests: Vec<Redacted>,
    pub limits: Vec<Redacted>,
    /// Of `startup`, `readiness` and `liveness`.
    pub probes: Vec<Name>,
}

impl fmt::Display for DeploymentConfig {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Deployment {} has {} and uses {}", self.workload, count(self.replicas, "replica"), self.strategy)?;
        self.containers.iter().try_for_each(|ContainerConfig { name, image, requests, limits, probes }| {
            let parts = [("requests", listed(requests)), ("limits", listed(limits)), ("probes", listed(probes))];
            let parts =
                parts.map(|(what, it)| if it.is_empty() { format!("no {what}") } else { format!("{what}: {it}") });
            write!(f, "; {name} runs {image} ({})", parts.join("; "))
        })
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct RolloutHistory {
    pub service: ServiceName,
    pub workload: Workload,
    pub total: u64,
    /// The newest of them, newest first.
    pub revisions: Vec<PastRevision>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct PastRevision {
    pub revision: Revision,
    /// When its template was first deployed.
    pub created: Option<Time>,
    pub available_replicas: u64,
    /// Whether the Deployment left this template and came back to it.
    pub was_returned_to: bool,
}

impl fmt::Display for RolloutHistory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Deployment {} keeps {}", self.workload, count(self.total, "revision"))?;
        self.revisions.iter().try_for_each(|past| {
            write!(f, "; {}", past.revision)?;
            if let Some(created) = past.created {
                write!(f, " from {}", date_and_clock(created))?;
            }
            if past.was_returned_to {
                f.write_str(", returned to since")?;
            }
            match past.available_replicas {
                0 => Ok(()),
                pods => write!(f, ", with {} available", count(pods, "pod")),
            }
        })
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct RolloutStrategy {
    pub service: ServiceName,
    pub workload: Workload,
    pub replicas: u64,
    pub strategy: Strategy,
}

impl RolloutStrategy {
    /// The fewest pods that a rollout keeps available.
    pub fn kept(&self) -> u64 {
        match self.strategy {
            Strategy::Recreate => 0,
            Strategy::Rolling { unavailable, .. } => self.replicas.saturating_sub(unavailable),
        }
    }

    pub fn takes_service_down(&self) -> bool {
        self.replicas > 0 && self.kept() == 0
    }
}

impl fmt::Display for RolloutStrategy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Deployment {} uses {}, so ", self.workload, self.strategy)?;
        if self.takes_service_down() {
            write!(f, "{} is down from when its pods stop until a new one is ready", self.service)
        } else {
            write!(f, "a rollout keeps {} of its {} available", self.kept(), count(self.replicas, "pod"))
        }
    }
}

/// Whether the namespace's quotas have room for a rollback.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct RolloutCapacity {
    pub service: ServiceName,
    pub workload: Workload,
    /// The pods that would run beside the usual number.
    pub surge: u64,
    /// How many ResourceQuotas count its pods.
    pub quotas: u64,
    pub shortages: Vec<QuotaShortage>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct QuotaShortage {
    pub quota: Name,
    /// As the quota names it.
    pub resource: Name,
    /// In cores, bytes or items.
    pub needed: Figure,
    pub free: Figure,
}

impl fmt::Display for RolloutCapacity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { workload, .. } = self;
        match (self.quotas, self.shortages.as_slice()) {
            (0, _) => write!(f, "no ResourceQuota limits the pods of {workload}"),
            (_, []) => write!(f, "the quota has room to roll {workload} back, with {}", count(self.surge, "extra pod")),
            (_, shortages) => write!(f, "the quota has no room to roll {workload} back: {}", listed(shortages)),
        }
    }
}

impl fmt::Display for QuotaShortage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_size = ["memory", "storage", "hugepages"].iter().any(|word| self.resource.contains(word));
        let [free, needed] =
            [self.free, self.needed].map(|it| if is_size { it.as_bytes() } else { it.get().to_string() });
        write!(f, "{} leaves {free} of {} where it takes {needed}", self.quota, self.resource)
    }
}

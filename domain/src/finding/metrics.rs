//! Findings from metrics.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Figure, Metric, Name, ServiceName, Time,
    figure::{count, listed},
    metric::Meaning,
    time::clock,
};

/// A series left its usual range.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct MetricAnomaly {
    pub service: ServiceName,
    pub instance: Option<Name>,
    pub metric: Metric,
    pub shape: Shape,
    pub usual: Figure,
    pub during: Figure,
    /// The deviation, in robust standard deviations of the baseline.
    pub score: Figure,
    pub onset: Time,
    /// When it was back in its usual range, if it was within the window.
    #[serde(default)]
    pub ended: Option<Time>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Shape {
    /// It moved to a new level.
    Step,
    /// It keeps moving, as a leak does.
    Ramp,
}

impl fmt::Display for MetricAnomaly {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verb = match (self.shape, self.during > self.usual) {
            (Shape::Step, true) => "rose",
            (Shape::Step, false) => "fell",
            (Shape::Ramp, true) => "climbed steadily",
            (Shape::Ramp, false) => "sank steadily",
        };
        let (usual, during) = (self.metric.show(self.usual), self.metric.show(self.during));
        write!(
            f,
            "{} {} {verb} from {usual} to {during}, starting at {}",
            self.service,
            self.metric,
            clock(self.onset)
        )?;
        self.ended.map_or(Ok(()), |ended| write!(f, " and ending at {}", clock(ended)))?;
        self.instance.as_ref().map_or(Ok(()), |instance| write!(f, " (on {instance})"))
    }
}

/// What a rise in latency or errors comes to over all of a service's requests.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Toll {
    pub service: ServiceName,
    pub meaning: Meaning,
    /// Per second.
    pub request_rate: Figure,
    /// The seconds that the mean request takes longer, or the further share of requests that fail.
    pub added: Figure,
}

impl fmt::Display for Toll {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} takes {} requests a second, ", self.service, self.request_rate)?;
        match self.meaning {
            Meaning::Errors => write!(f, "of which a further {} fail", self.added.as_percent()),
            _ => write!(f, "each about {} longer than usual", self.added.as_seconds()),
        }
    }
}

/// Series that had enough data to judge, and stayed in their usual range.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct MetricsSteady {
    pub service: ServiceName,
    pub metrics: Vec<Metric>,
}

impl fmt::Display for MetricsSteady {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} stayed in the usual range", self.service, listed(&self.metrics))
    }
}

/// How many requests a service took since the onset.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Traffic {
    pub service: ServiceName,
    pub since: Time,
    pub requests: u64,
    /// `None` without an error ratio.
    pub failed_requests: Option<u64>,
}

impl fmt::Display for Traffic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} took about {} since {}", self.service, count(self.requests, "request"), clock(self.since))?;
        match self.failed_requests {
            None => Ok(()),
            Some(0) => f.write_str(", with no failure seen"),
            Some(failed) => write!(f, ", with about {}", count(failed, "failure")),
        }
    }
}

/// How a deployed version fares against the one that it replaced.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct VersionComparison {
    pub service: ServiceName,
    pub version: Name,
    /// The signal that got worse with the version, if one did.
    pub regression: Option<Regression>,
    /// How the pods of the version before fared meanwhile, if the new ones worsened while both ran.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub old_pods: Option<OldPods>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum OldPods {
    Alike,
    Spared,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Regression {
    pub metric: Metric,
    pub old: Figure,
    pub new: Figure,
}

impl fmt::Display for VersionComparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { service, version, regression, old_pods } = self;
        match regression {
            Some(Regression { metric, old, new }) => {
                let (old, new) = (metric.show(*old), metric.show(*new));
                let beside = if *old_pods == Some(OldPods::Spared) { ", whose pods ran beside it" } else { "" };
                write!(
                    f,
                    "{service} {version} fares worse than the version before{beside}: {metric} {new} against {old}"
                )
            }
            None if *old_pods == Some(OldPods::Alike) => {
                write!(f, "the pods of {service} {version} and those of the version before suffer alike")
            }
            None => write!(f, "{service} {version} started out no worse than the version before"),
        }
    }
}

/// One signal before the fault, during it, and after a mitigation.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Recovery {
    pub service: ServiceName,
    pub metric: Metric,
    pub before: Figure,
    pub during: Figure,
    pub after: Figure,
    pub recovered: bool,
}

impl fmt::Display for Recovery {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [before, during, after] = [self.before, self.during, self.after].map(|value| self.metric.show(value));
        write!(f, "{} {} was {before} before, {during} during and {after} after", self.service, self.metric)
    }
}

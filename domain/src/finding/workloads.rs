//! Findings from Kubernetes objects.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Name, Redacted, ServiceName, Time,
    conclusion::{CauseKind, Subject},
    figure::listed,
};

/// A workload, node or namespace that is not as it should be.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct UnhealthyWorkload {
    /// The service that suffers, if it is one in particular.
    pub service: Option<ServiceName>,
    /// What is at fault: the service itself, or its node or namespace.
    pub subject: Subject,
    pub kind: CauseKind,
    pub detail: Redacted,
    pub since: Option<Time>,
    #[serde(default)]
    pub proof: Proof,
    /// The version that the failing pods run.
    #[serde(default)]
    pub version: Option<Name>,
    /// The change that would mend it, where the objects say which.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fix: Option<Redacted>,
    /// The services that the failing pods' configuration names.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub needs: Vec<ServiceName>,
    /// Whether healthy pods serve in place of the failing ones.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_covered: bool,
    /// Set for a fault of routing, whose `since` is then that of a recent edit, if there was one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub calls: Option<BrokenCalls>,
}

/// The calls that a fault would break, by which they can be known in a log.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct BrokenCalls {
    pub stage: CallStage,
    /// Those whose settings show that they make them. There may be others.
    pub callers: Vec<ServiceName>,
    /// The names and IP addresses that are called. Empty stands for any.
    pub hosts: Vec<Name>,
    /// Set when only calls to this port break.
    pub port: Option<u16>,
}

/// How far a call gets.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum CallStage {
    Lookup,
    Connection,
    Login,
}

impl UnhealthyWorkload {
    /// Whether it is a setting that looks odd, in a workload that may be perfectly well.
    pub fn is_oddity(&self) -> bool {
        self.calls.is_some() && self.proof == Proof::Hinted
    }
}

/// How well a cause is established. Ordered from least to most.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Proof {
    /// Something stands out, and may be harmless.
    #[default]
    Hinted,
    /// Something is wrong there, but how it comes about is not certain.
    Indicated,
    /// The mechanism is shown, directly or by independent signals.
    Shown,
}

impl fmt::Display for UnhealthyWorkload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.subject, self.detail)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct WorkloadsHealthy {
    pub service: Option<ServiceName>,
    pub workloads: Vec<ServiceName>,
}

impl fmt::Display for WorkloadsHealthy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "every pod of {} is ready", listed(&self.workloads))
    }
}

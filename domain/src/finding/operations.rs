//! Findings that the approval and the rollback rest on.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Digest, Name, Redacted, ServiceName,
    remediation::{Revision, Workload},
};

/// A Deployment as it is right now.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct WorkloadState {
    pub service: ServiceName,
    pub workload: Workload,
    pub generation: u64,
    /// The generation that the controller's status speaks of.
    pub observed_generation: u64,
    pub current: Revision,
    pub paused: bool,
    pub progress: Progress,
    pub available_replicas: u64,
    pub manager: Option<Manager>,
}

/// A tool that has its own idea of what a workload should run.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Manager {
    ArgoCd,
    Flux,
    /// A controller that owns the Deployment.
    Operator,
    /// It leaves a rollback alone until the next upgrade.
    Helm,
}

impl fmt::Display for Manager {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::ArgoCd => "Argo CD",
            Self::Flux => "Flux",
            Self::Operator => "an operator",
            Self::Helm => "Helm",
        })
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Progress {
    /// The controller has seen this generation, and every replica runs it and is available.
    Complete,
    Underway,
    /// The rollout passed its progress deadline.
    Stuck,
}

impl fmt::Display for WorkloadState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let progress = match self.progress {
            _ if self.paused => "is paused",
            Progress::Complete => "is fully rolled out",
            Progress::Underway => "is rolling out",
            Progress::Stuck => "is stuck rolling out",
        };
        write!(f, "Deployment {} {progress} at {}", self.workload, self.current)?;
        self.manager.map_or(Ok(()), |manager| write!(f, ", and is managed by {manager}"))
    }
}

/// The last healthy revision before a bad release.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct RollbackTarget {
    pub service: ServiceName,
    pub workload: Workload,
    pub current: Revision,
    pub target: Revision,
    /// Every release that going back would undo, oldest first.
    pub undoes: Vec<Name>,
    /// How the pod template would change. Values that could be secret are left out.
    pub difference: Vec<Redacted>,
    /// Why each revision between the target and the bad release is not the target.
    pub passed_over: Vec<Redacted>,
}

impl fmt::Display for RollbackTarget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Deployment {} can go back from {} to {}", self.workload, self.current, self.target)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct NoRollbackTarget {
    pub service: ServiceName,
    pub reason: Redacted,
}

impl fmt::Display for NoRollbackTarget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} has no safe rollback target: {}", self.service, self.reason)
    }
}

/// The cluster's answer to whether a rollback would go through. Nothing was changed to get it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct RollbackTrial {
    pub service: ServiceName,
    pub workload: Workload,
    pub trial: Trial,
    pub passed: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Trial {
    Permission,
    DryRun,
}

impl fmt::Display for RollbackTrial {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let workload = &self.workload;
        match (self.trial, self.passed) {
            (Trial::Permission, true) => write!(f, "SENTINEL has permission to patch Deployment {workload}"),
            (Trial::Permission, false) => write!(f, "SENTINEL has no permission to patch Deployment {workload}"),
            (Trial::DryRun, true) => write!(f, "the cluster accepts a dry run of the rollback of {workload}"),
            (Trial::DryRun, false) => write!(f, "Deployment {workload} changed before a dry run of its rollback"),
        }
    }
}

/// What the cluster shows of one approved rollback.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct RollbackReceipt {
    pub service: ServiceName,
    pub workload: Workload,
    pub idempotency_key: Digest,
    pub status: PatchStatus,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum PatchStatus {
    /// The cluster carries our key.
    Applied,
    /// The workload has moved on and does not carry our key. The patch can no longer apply.
    Superseded,
    /// The approved template is no longer in the workload's history, so nothing was sent.
    TargetGone,
}

impl fmt::Display for RollbackReceipt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { workload, idempotency_key, .. } = self;
        match self.status {
            PatchStatus::Applied => {
                write!(f, "Deployment {workload} carries rollback key {}", idempotency_key.short(12))
            }
            PatchStatus::Superseded => {
                write!(f, "Deployment {workload} has changed and does not carry our rollback key")
            }
            PatchStatus::TargetGone => {
                write!(f, "Deployment {workload} no longer has the approved template in its history")
            }
        }
    }
}

//! What is known of a service by its name alone.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Redacted, ServiceName, remediation::Workload};

/// What the service catalogue and the conventions find for one service.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ServiceListing {
    pub service: ServiceName,
    /// Whether it has a `[[services]]` entry.
    pub is_listed: bool,
    pub priority: Option<u8>,
    pub runbook: Option<Redacted>,
    /// The Deployment that answers to its name, if one was found.
    pub workload: Option<Workload>,
    /// `None` if no source of metrics answered.
    pub has_metrics: Option<bool>,
}

impl fmt::Display for ServiceListing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let entry = if self.is_listed { "is in the service catalogue" } else { "has no catalogue entry" };
        write!(f, "{} {entry}", self.service)?;
        if let Some(priority) = self.priority {
            write!(f, " with priority {priority}")?;
        }
        if let Some(workload) = &self.workload {
            write!(f, "; it runs as Deployment {workload} in cluster {}", workload.cluster)?;
        }
        match self.has_metrics {
            Some(true) => f.write_str("; it has metrics")?,
            Some(false) => f.write_str("; no metrics answer to its name")?,
            None => {}
        }
        self.runbook.as_ref().map_or(Ok(()), |runbook| write!(f, "; its runbook is {runbook}"))
    }
}

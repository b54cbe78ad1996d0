//! Findings from spans and the call graph.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Statement;
use crate::{
    Figure, Redacted, ServiceName,
    figure::{count, listed},
    observation::Dependency,
};

/// Who calls whom: around one service, or across all of them.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct CallGraph {
    pub service: Option<ServiceName>,
    pub dependencies: Vec<Dependency>,
}

impl fmt::Display for CallGraph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let calls = self.dependencies.iter().map(|call| format!("{} → {}", call.caller, call.callee));
        write!(f, "calls: {}", listed(calls))
    }
}

/// An operation spends longer in its own service, leaving out the time that it waits on child spans.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SlowOperation {
    pub service: ServiceName,
    pub operation: Redacted,
    /// Set when the operation is a database call.
    pub statement: Option<Statement>,
    /// Median self-time before the onset; `None` for an operation that is new.
    pub usual_seconds: Option<Figure>,
    pub during_seconds: Figure,
    pub spans: u64,
}

impl fmt::Display for SlowOperation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} spends {} in {}", self.service, self.during_seconds.as_seconds(), self.operation)?;
        match self.usual_seconds {
            Some(usual) => write!(f, ", usually {}", usual.as_seconds()),
            None => write!(f, ", which is new"),
        }
    }
}

/// A service waits longer than usual on one that it calls.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct WaitsOnCallee {
    pub service: ServiceName,
    pub callee: ServiceName,
    pub usual_seconds: Figure,
    pub during_seconds: Figure,
    /// Whether most of the added time passes between the two services, in neither of them.
    #[serde(default)]
    pub in_transit: bool,
}

impl fmt::Display for WaitsOnCallee {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (usual, during) = (self.usual_seconds.as_seconds(), self.during_seconds.as_seconds());
        write!(f, "{} waits {during} on {}, usually {usual}", self.service, self.callee)?;
        if self.in_transit { f.write_str("; the added time passes between the two") } else { Ok(()) }
    }
}

/// Failed spans with no failed child: where errors begin.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ErrorOrigin {
    pub service: ServiceName,
    pub operation: Redacted,
    pub failed: u64,
    pub spans: u64,
}

impl fmt::Display for ErrorOrigin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { service, operation, failed, spans } = self;
        write!(f, "errors begin in {service} at {operation}: {failed} of {}", count(*spans, "span"))
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct TracesSteady {
    pub service: ServiceName,
    pub spans: u64,
}

impl fmt::Display for TracesSteady {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} spends no more time of its own than usual, over {}", self.service, count(self.spans, "span"))
    }
}

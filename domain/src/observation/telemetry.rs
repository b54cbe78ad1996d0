//! Metrics, logs, spans, dependencies and changes.

use std::{collections::HashMap, fmt, ops::Deref, sync::Arc};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Setting;
use crate::{Metric, Name, ServiceName, Time};

#[derive(Debug, Clone, PartialEq)]
pub struct Series {
    pub service: ServiceName,
    /// A pod, or `None` for the whole service.
    pub instance: Option<Name>,
    pub metric: Metric,
    /// Finite values in time order, at most one per instant, and never none.
    pub samples: Vec<Sample>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Sample {
    pub time: Time,
    pub value: f64,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LogLine {
    /// A service, or a node's system unit.
    pub service: ServiceName,
    pub instance: Option<Name>,
    pub time: Option<Time>,
    pub message: String,
    pub trace_id: Option<Arc<str>>,
    pub span_id: Option<Arc<str>>,
    /// From the container's run before its last restart.
    pub previous: bool,
    /// If the source only sampled lines of this kind, the time from which some were left unread.
    pub unread_since: Option<Time>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Span {
    pub trace_id: Arc<str>,
    pub span_id: Arc<str>,
    pub parent_id: Option<Arc<str>>,
    pub service: ServiceName,
    pub instance: Option<Name>,
    /// A route, a method or, for a database call, the statement.
    pub operation: Arc<str>,
    pub start: Time,
    pub duration_us: u64,
    /// `None` where the status is unknown.
    pub error: Option<bool>,
}

impl Span {
    /// By start, with copies of one span side by side.
    pub fn order(&self) -> impl Ord {
        (self.start, &self.trace_id, &self.span_id, &self.service, self.duration_us, self.error)
    }

    /// For each span, where its parent is among them. Of several spans with one id, the last counts.
    pub fn parents(spans: &[impl Deref<Target = Self>]) -> Vec<Option<usize>> {
        // One table of all the spans would miss the cache at every step.
        let mut traces: HashMap<&str, Vec<usize>> = HashMap::new();
        for (at, span) in spans.iter().enumerate() {
            traces.entry(&span.trace_id).or_default().push(at);
        }
        let mut parents = vec![None; spans.len()];
        // So would taking the traces in any order but that of their spans.
        let mut traces: Vec<_> = traces.into_values().collect();
        traces.sort_unstable_by_key(|trace| trace[0]);
        for trace in traces {
            // Fetched apart from the hashing, so that the misses that remain overlap.
            let ids: Vec<_> =
                trace.iter().map(|at| (*at, &*spans[*at].span_id, spans[*at].parent_id.as_deref())).collect();
            let places: HashMap<&str, usize> = ids.iter().map(|(at, id, _)| (*id, *at)).collect();
            for (at, _, parent) in ids {
                parents[at] = parent.and_then(|parent| places.get(parent)).copied();
            }
        }
        parents
    }
}

/// One service calls another. It is only two names, so it may be stored.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Dependency {
    pub caller: ServiceName,
    pub callee: ServiceName,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Change {
    pub time: Time,
    pub service: ServiceName,
    pub kind: ChangeKind,
    pub version: Option<Name>,
    pub previous_version: Option<Name>,
    /// The pods that run the new version.
    pub instances: Vec<Name>,
    /// A rollback that SENTINEL made, which is never a suspect.
    pub by_sentinel: bool,
    /// The other namespaces that run a service of this name. An alert from one of them is not about this workload.
    pub namesakes_in: Vec<Name>,
    /// What a configuration or flag change touched, if its source says.
    pub setting: Option<Setting>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ChangeKind {
    Deploy,
    Config,
    Flag,
}

impl fmt::Display for ChangeKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Deploy => "deploy",
            Self::Config => "configuration change",
            Self::Flag => "flag change",
        })
    }
}

//! Findings from spans and the call graph.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Statement;
use crate::{
    Figure, Name, Redacted, ServiceName, Time,
    figure::{count, listed},
    observation::Dependency,
    time::clock,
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
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub part: Option<SlowPart>,
}

/// Only some spans are slow, and the time given is the median of those.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SlowPart {
    pub slow: u64,
    pub spans: u64,
    /// The pod that has nearly all of them, while others are as usual.
    pub instance: Option<Name>,
}

impl fmt::Display for SlowPart {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} of {}", self.slow, count(self.spans, "span"))?;
        self.instance.iter().try_for_each(|instance| write!(f, ", on {instance}"))
    }
}

impl fmt::Display for SlowOperation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} spends {} in {}", self.service, self.during_seconds.as_seconds(), self.operation)?;
        match self.usual_seconds {
            Some(usual) => write!(f, ", usually {}", usual.as_seconds()),
            None => write!(f, ", which is new"),
        }?;
        self.part.iter().try_for_each(|part| write!(f, " ({part})"))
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
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub part: Option<SlowPart>,
}

impl fmt::Display for WaitsOnCallee {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (usual, during) = (self.usual_seconds.as_seconds(), self.during_seconds.as_seconds());
        write!(f, "{} waits {during} on {}, usually {usual}", self.service, self.callee)?;
        self.part.iter().try_for_each(|part| write!(f, " ({part})"))?;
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

/// Requests that leave the path of calls and log lines that their like used to take.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct PathDeparture {
    pub service: ServiceName,
    /// `None` where the path is known from logs alone.
    pub operation: Option<Redacted>,
    pub change: PathChange,
    pub since: Time,
    /// The last step that is still as usual.
    pub after: Redacted,
    /// Set when that step is a call.
    pub after_callee: Option<ServiceName>,
    /// The first few steps of each sort, in order.
    pub vanished: Vec<Redacted>,
    pub appeared: Vec<Redacted>,
    /// The services that these requests no longer call.
    pub uncalled: Vec<ServiceName>,
    /// Of the requests that got as far as the departure, before it began and since.
    pub departed_before: u64,
    pub requests_before: u64,
    pub departed: u64,
    pub requests: u64,
    /// The chance of such a shift, as a negative power of ten.
    pub surprise: Figure,
    /// The service that it follows from. `None` if it begins here.
    pub lead: Option<PathLead>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum PathChange {
    /// Steps vanish, and a warning or an error takes their place.
    GivesUp,
    /// Spans or calls vanish, in silence.
    SkipsWork,
    /// Only log lines vanish.
    SkipsLines,
    /// A warning or an error appears, and nothing vanishes.
    Complains,
    /// Steps give way to as many others, as when a release rewords or renames them.
    Differs,
    /// Spans or calls appear, and nothing vanishes.
    Grows,
}

impl PathChange {
    /// Whether ordinary development explains it as well as a fault does.
    pub fn is_slight(self) -> bool {
        matches!(self, Self::Differs | Self::Grows)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct PathLead {
    pub service: ServiceName,
    pub link: PathLink,
}

/// What the other service does in the same requests.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum PathLink {
    DepartedFirst,
    /// The call to it is replaced by an error that names it.
    Unreachable,
    Failed,
    Slow,
    /// It keeps to its path, but several callers leave theirs on its answer, or it answers far too soon.
    WrongAnswer,
}

impl fmt::Display for PathLead {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let what = match self.link {
            PathLink::DepartedFirst => "has left its own path earlier in the same traces",
            PathLink::Unreachable => "is named in the error that takes the place of the call to it",
            PathLink::Failed => "has just failed",
            PathLink::Slow => "has just taken far longer than usual",
            PathLink::WrongAnswer => "has just answered, either far too soon or so that other callers stop too",
        };
        write!(f, "{} {what}", self.service)
    }
}

impl fmt::Display for PathDeparture {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { service, after, departed, departed_before, requests_before, .. } = self;
        write!(f, "{service} leaves its usual path")?;
        if let Some(operation) = &self.operation {
            write!(f, " in {operation}")?;
        }
        let (requests, since) = (count(self.requests, "request"), clock(self.since));
        write!(f, " in {departed} of {requests} since {since}, against {departed_before} of {requests_before} before")?;
        let skips = self.vanished.first().map(|step| format!("skips {step}"));
        let adds = self.appeared.first().map(|step| format!("adds {step}"));
        write!(f, ": after {after}, it {}", listed(skips.into_iter().chain(adds)))?;
        self.lead.iter().try_for_each(|lead| write!(f, "; {lead}"))
    }
}

//! What a monitoring system keeps about one service, beside its telemetry.

use super::Sample;
use crate::Time;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct AlertRule {
    pub name: String,
    /// In the monitoring system's own language.
    pub query: String,
    pub state: RuleState,
    pub changed_at: Option<Time>,
    pub muted: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RuleState {
    Ok,
    Warning,
    Alerting,
    NoData,
    Unknown,
}

/// A check that calls the service from outside.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct UptimeCheck {
    pub name: String,
    /// In time order.
    pub runs: Vec<UptimeRun>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct UptimeRun {
    pub time: Time,
    pub passed: bool,
}

/// A service-level objective. Both figures are ratios from 0 to 1.
#[derive(Debug, Clone, PartialEq)]
pub struct Objective {
    pub name: String,
    pub target: f64,
    /// Over the window asked about. `None` where there is no data.
    pub attained: Option<f64>,
}

/// One line on a dashboard's graph.
#[derive(Debug, Clone, PartialEq)]
pub struct Panel {
    pub dashboard: String,
    pub title: String,
    /// Finite values in time order.
    pub samples: Vec<Sample>,
}

/// The requests with one HTTP status that a CDN answered for the service, in the interval that starts at `time`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct EdgeRequests {
    pub time: Time,
    pub status: u16,
    pub count: u64,
}

/// A queue that the service consumes.
#[derive(Debug, Clone, PartialEq)]
pub struct Queue {
    pub name: String,
    /// The messages that wait. Finite values in time order.
    pub samples: Vec<Sample>,
}

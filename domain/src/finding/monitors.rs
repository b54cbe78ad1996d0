//! Background from a monitoring system. None of it bears on the ranking of suspects.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Figure, Redacted, ServiceName, Time,
    figure::{count, listed},
    time::{clock, date_and_clock},
};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct AlertRules {
    pub service: ServiceName,
    pub rules: u64,
    /// How many of them are known to be fine.
    pub ok: u64,
    /// Some of the others, the gravest first.
    pub troubled: Vec<TroubledRule>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct TroubledRule {
    pub name: Redacted,
    pub query: Redacted,
    pub trouble: RuleTrouble,
    pub since: Option<Time>,
    pub muted: bool,
}

/// The gravest comes first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum RuleTrouble {
    Alerting,
    Warning,
    NoData,
    Unknown,
}

impl fmt::Display for AlertRules {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} has {}, {} of them OK", self.service, count(self.rules, "alert rule"), self.ok)?;
        self.troubled.iter().try_for_each(|rule| write!(f, "; {rule}"))
    }
}

impl fmt::Display for TroubledRule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let state = match self.trouble {
            RuleTrouble::Alerting => "is alerting",
            RuleTrouble::Warning => "warns",
            RuleTrouble::NoData => "has no data",
            RuleTrouble::Unknown => "is in an unknown state",
        };
        write!(f, "“{}” {state}", self.name)?;
        if let Some(since) = self.since {
            write!(f, " (since {})", date_and_clock(since))?;
        }
        f.write_str(if self.muted { " but is muted" } else { "" })
    }
}

/// The runs of one check that calls the service from outside.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct UptimeHistory {
    pub service: ServiceName,
    pub check: Redacted,
    pub runs: u64,
    pub failed: u64,
    /// The first of the failures that last up to its latest run.
    pub failing_since: Option<Time>,
}

impl fmt::Display for UptimeHistory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self { service, check, failed, .. }, runs) = (self, count(self.runs, "run"));
        write!(f, "uptime check “{check}” of {service} ")?;
        match self.failing_since {
            Some(since) => write!(f, "failed {failed} of {runs}, and every one since {}", clock(since)),
            None if *failed > 0 => write!(f, "failed {failed} of {runs}, but passed the latest"),
            None => write!(f, "had no failure in {runs}"),
        }
    }
}

/// How a service-level objective fared over the window.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ObjectiveStatus {
    pub service: ServiceName,
    pub objective: Redacted,
    pub target: Figure,
    pub attained: Figure,
    /// At 1 the error budget lasts exactly its period. `None` for a target of 100%, which leaves no budget.
    pub burn_rate: Option<Figure>,
}

impl fmt::Display for ObjectiveStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Two digits would show every objective as 100%.
        let [target, attained] = [self.target, self.attained].map(|ratio| Figure::new(ratio.get() * 100.0).get());
        let is_met = self.attained >= self.target;
        let verb = if is_met { "meets" } else { "misses" };
        write!(f, "{} {verb} its objective “{}”, with {attained}% against {target}%", self.service, self.objective)?;
        match self.burn_rate.filter(|_| !is_met) {
            Some(rate) => write!(f, ", and spends its error budget {rate} times as fast as it may"),
            None => Ok(()),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct DashboardSnapshot {
    pub service: ServiceName,
    pub dashboard: Redacted,
    /// The lines that had enough samples to judge.
    pub lines: u64,
    /// Some of those that left their usual level around the alert, the furthest first.
    pub moved: Vec<PanelMove>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct PanelMove {
    pub title: Redacted,
    pub usual: Figure,
    pub during: Figure,
    pub since: Time,
}

impl fmt::Display for DashboardSnapshot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "dashboard “{}” of {} has {}", self.dashboard, self.service, count(self.lines, "line"))?;
        let moves = self.moved.iter().map(|PanelMove { title, usual, during, since }| {
            format!("“{title}” went from {usual} to {during} at {}", clock(*since))
        });
        if self.moved.is_empty() { f.write_str(", and none moved") } else { write!(f, "; {}", listed(moves)) }
    }
}

/// What a CDN has answered for the service since the fault began.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct EdgeTraffic {
    pub service: ServiceName,
    pub since: Time,
    pub requests: u64,
    pub client_errors: u64,
    pub server_errors: u64,
    pub commonest_server_error: Option<u16>,
    /// The share of server errors before that, if there were requests then.
    pub usual_error_ratio: Option<Figure>,
}

impl fmt::Display for EdgeTraffic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (requests, since) = (count(self.requests, "request"), clock(self.since));
        write!(f, "the CDN has answered {requests} for {} since {since}", self.service)?;
        let share = |part: u64| Figure::new(part as f64 / self.requests as f64).as_percent();
        match self.commonest_server_error {
            Some(status) => write!(f, ", {} with a server error (most often {status})", share(self.server_errors))?,
            None => f.write_str(", none with a server error")?,
        }
        if let Some(usual) = self.usual_error_ratio {
            write!(f, ", against {} before", usual.as_percent())?;
        }
        match self.client_errors {
            0 => Ok(()),
            some => write!(f, "; {} had a client error", share(some)),
        }
    }
}

/// The messages that wait in a queue which the service consumes.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct QueueDepth {
    pub service: ServiceName,
    pub queue: Redacted,
    /// The median before the fault, if there are samples from then.
    pub usual: Option<Figure>,
    pub peak: Figure,
    pub latest: Figure,
    pub is_backed_up: bool,
}

impl fmt::Display for QueueDepth {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let state = if self.is_backed_up { "has backed up to" } else { "holds" };
        let messages = count(self.latest.get().round() as u64, "message");
        write!(f, "queue {} of {} {state} {messages}", self.queue, self.service)?;
        if let Some(usual) = self.usual {
            write!(f, ", against {usual} before the fault")?;
        }
        if self.peak > self.latest { write!(f, "; its peak was {}", self.peak) } else { Ok(()) }
    }
}

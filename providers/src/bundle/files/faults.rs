//! `faults.json`: the failures and delays that a replay's sources are to suffer.
//!
//! Unknown keys are refused here, because a misspelt one would widen a failure or drop it without a word.

use chrono::TimeDelta;
use sentinel_domain::{FailureKind, ServiceName, evidence::Source};
use serde::{Deserialize, Deserializer};

use crate::bundle::{
    error::Flaw,
    limits::MAX_FAULTS,
    read::{
        Cell, Lines,
        json::{self, Count},
    },
};

/// The first four are those that can lag.
const SOURCES: [(&str, Source); 13] = [
    ("metrics", Source::Metrics),
    ("logs", Source::Logs),
    ("traces", Source::Traces),
    ("database", Source::Database),
    ("topology", Source::Topology),
    ("changes", Source::Changes),
    ("code", Source::Code),
    ("cluster", Source::Cluster),
    ("paging", Source::Paging),
    ("chat", Source::Chat),
    ("catalog", Source::Catalog),
    ("pipelines", Source::Pipelines),
    ("issues", Source::Issues),
];

/// Permission denied is absent: only a tool handle can say that, never a source.
const KINDS: [(&str, FailureKind); 6] = [
    ("retryable", FailureKind::Retryable),
    ("permanent", FailureKind::Permanent),
    ("authorization", FailureKind::Authorization),
    ("rate_limit", FailureKind::RateLimit),
    ("timeout", FailureKind::Timeout),
    ("malformed_output", FailureKind::MalformedOutput),
];

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "an object")]
pub struct Faults {
    pub failures: Vec<InjectedFailure>,
    lag: Vec<Lag>,
}

impl Faults {
    pub fn lag(&self, source: Source) -> TimeDelta {
        let seconds = self.lag.iter().filter(|lag| lag.source == source).map(|lag| lag.seconds.0).max();
        TimeDelta::seconds(seconds.unwrap_or(0).into())
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a failure")]
pub struct InjectedFailure {
    #[serde(deserialize_with = "source")]
    pub source: Source,
    /// `None` fails every question.
    #[serde(default, deserialize_with = "service")]
    pub service: Option<ServiceName>,
    /// `None` fails both reads and writes.
    #[serde(default, deserialize_with = "direction")]
    pub access: Option<Direction>,
    #[serde(deserialize_with = "kind")]
    pub kind: FailureKind,
    pub message: Option<String>,
    times: Option<Count>,
}

impl InjectedFailure {
    /// How many attempts fail. `None` is all of them.
    pub fn times(&self) -> Option<u64> {
        self.times.map(|times| times.0)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Read,
    Write,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a lag")]
struct Lag {
    #[serde(deserialize_with = "lagging_source")]
    source: Source,
    seconds: Count<u32>,
}

fn source<'de, D: Deserializer<'de>>(value: D) -> Result<Source, D::Error> {
    json::scalar(value, "source", |cell| cell.keyword(&SOURCES))
}

fn lagging_source<'de, D: Deserializer<'de>>(value: D) -> Result<Source, D::Error> {
    json::scalar(value, "source", |cell| cell.keyword(&SOURCES[..4]))
}

fn service<'de, D: Deserializer<'de>>(value: D) -> Result<Option<ServiceName>, D::Error> {
    json::scalar(value, "service", Cell::optional_name)
}

fn direction<'de, D: Deserializer<'de>>(value: D) -> Result<Option<Direction>, D::Error> {
    let choices = [("read", Direction::Read), ("write", Direction::Write)];
    json::scalar(value, "access", |cell| cell.given().map(|cell| cell.keyword(&choices)).transpose())
}

fn kind<'de, D: Deserializer<'de>>(value: D) -> Result<FailureKind, D::Error> {
    json::scalar(value, "kind", |cell| cell.keyword(&KINDS))
}

pub(in crate::bundle) fn read(lines: &mut Lines<'_>) -> Result<Faults, Flaw> {
    let faults: Faults = json::document(lines)?;
    if faults.failures.len().max(faults.lag.len()) > MAX_FAULTS {
        return Err(Flaw::of_file(format!("a list has more than the limit of {MAX_FAULTS} entries")));
    }
    Ok(faults)
}

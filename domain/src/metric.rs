//! What a metric's name says about it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Figure;
pub use crate::name::Metric;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Meaning {
    /// How long the service takes to answer.
    Latency,
    /// How long the service waits on those it calls.
    ClientLatency,
    Traffic,
    Errors,
    Cpu,
    Throttling,
    Memory,
    Network,
    /// A measure of the node that an instance runs on.
    Node,
    Unknown,
}

/// How a latency sums up its requests.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Statistic {
    Mean,
    Percentile(u8),
}

/// The other end of the calls that a latency is limited to, as the metric's name spells it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Peer<'a> {
    Caller(&'a str),
    Callee(&'a str),
}

impl Metric {
    /// Reads `latency_STATISTIC[_from_CALLER]` and `client_latency_STATISTIC[_to_CALLEE]`.
    fn latency(&self) -> Option<(Meaning, Statistic, Option<Peer<'_>>)> {
        let (meaning, name) = match self.strip_prefix("client_") {
            Some(name) => (Meaning::ClientLatency, name),
            None => (Meaning::Latency, self.as_str()),
        };
        let (statistic, rest) = name.strip_prefix("latency_")?.split_at_checked(3)?;
        let statistic = match statistic {
            "avg" => Statistic::Mean,
            "p50" => Statistic::Percentile(50),
            "p90" => Statistic::Percentile(90),
            "p95" => Statistic::Percentile(95),
            "p99" => Statistic::Percentile(99),
            _ => return None,
        };
        let peer = match meaning {
            _ if rest.is_empty() => None,
            Meaning::Latency => Some(Peer::Caller(rest.strip_prefix("_from_")?)),
            _ => Some(Peer::Callee(rest.strip_prefix("_to_")?)),
        };
        Some((meaning, statistic, peer))
    }

    pub fn statistic(&self) -> Option<Statistic> {
        Some(self.latency()?.1)
    }

    pub fn peer(&self) -> Option<Peer<'_>> {
        self.latency()?.2
    }

    pub fn meaning(&self) -> Meaning {
        match self.as_str() {
            "request_rate" => Meaning::Traffic,
            "error_ratio" => Meaning::Errors,
            "cpu_cores" | "cpu_ratio" => Meaning::Cpu,
            "cpu_throttled_ratio" => Meaning::Throttling,
            "memory_bytes" | "memory_ratio" => Meaning::Memory,
            "network_rx_bytes" | "network_tx_bytes" => Meaning::Network,
            "node_cpu_ratio" | "node_memory_ratio" => Meaning::Node,
            _ => self.latency().map_or(Meaning::Unknown, |(meaning, ..)| meaning),
        }
    }

    /// A value of this metric, with its unit.
    pub fn show(&self, value: Figure) -> String {
        match self.meaning() {
            Meaning::Latency | Meaning::ClientLatency => value.as_seconds(),
            Meaning::Traffic => format!("{value}/s"),
            Meaning::Unknown => value.to_string(),
            _ if self.ends_with("_ratio") => value.as_percent(),
            _ if self.ends_with("_bytes") => value.as_bytes(),
            _ => format!("{value} cores"),
        }
    }
}

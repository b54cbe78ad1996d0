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

impl Metric {
    pub fn meaning(&self) -> Meaning {
        match self.as_str() {
            "latency_avg" | "latency_p50" | "latency_p90" | "latency_p95" | "latency_p99" => Meaning::Latency,
            "client_latency_p90" | "client_latency_p95" | "client_latency_p99" => Meaning::ClientLatency,
            "request_rate" => Meaning::Traffic,
            "error_ratio" => Meaning::Errors,
            "cpu_cores" | "cpu_ratio" => Meaning::Cpu,
            "cpu_throttled_ratio" => Meaning::Throttling,
            "memory_bytes" | "memory_ratio" => Meaning::Memory,
            "network_rx_bytes" | "network_tx_bytes" => Meaning::Network,
            "node_cpu_ratio" | "node_memory_ratio" => Meaning::Node,
            _ => Meaning::Unknown,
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

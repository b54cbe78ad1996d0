//! The live actor tree, for operators and tests.

use std::{borrow::Cow, collections::BTreeMap};

use schemars::JsonSchema;
use sentinel_domain::{ContextId, InvestigationId, NodeId, ServiceName, Time};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Tree {
    pub node: NodeId,
    #[serde(flatten)]
    pub own: NodeTree,
    /// What has been committed here since the node started, by its name.
    pub milestones: BTreeMap<&'static str, u64>,
    /// The Investigations that are running or waiting for a place on any node, if the store can say.
    pub active: Option<u64>,
    /// Every node of the cluster, this one included. A lone node has none.
    pub nodes: Vec<NodeView>,
}

/// What one node knows of itself.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct NodeTree {
    pub as_of: Time,
    /// The most Investigations that run at once, reserved places included.
    pub capacity: usize,
    pub running: usize,
    pub mailbox: usize,
    /// Of any child, since the node started.
    pub restarts: u64,
    /// All that run, or in a report to other nodes the first few.
    pub investigations: Vec<SupervisorView>,
    pub adapters: Vec<AdapterView>,
    pub queued_writes: usize,
    /// `connected`, `lost` or `never_reached`, if there is a Redis.
    pub redis: Option<Cow<'static, str>>,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct NodeView {
    pub id: NodeId,
    pub joined_at: Time,
    pub lease_until: Time,
    /// False once its lease has lapsed.
    pub live: bool,
    pub owns: Vec<InvestigationId>,
    /// As it last reported.
    pub tree: Option<NodeTree>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct SupervisorView {
    pub id: InvestigationId,
    pub mailbox: usize,
    pub children: Vec<ChildView>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct ChildView {
    pub context_id: ContextId,
    pub role: Cow<'static, str>,
    pub service: Option<ServiceName>,
    pub mailbox: usize,
    /// False while it waits to be restarted.
    pub running: bool,
    pub restarts: u32,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct AdapterView {
    pub endpoint: String,
    /// Requests that are waiting or under way.
    pub requests: usize,
    pub breaker: BreakerState,
    /// The breaker of fresh reads and writes.
    pub reserved_breaker: BreakerState,
    pub attempts: u64,
    /// The most attempts a second. A cluster shares it, unless it is a replay's.
    pub rate_limit: u32,
    /// How often a request was held back by the rate limit, and for how long in all.
    pub limiter_waits: u64,
    pub limiter_wait_seconds: f64,
    /// Reads that were answered by another caller's request.
    pub shared_reads: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum BreakerState {
    /// Requests pass.
    Closed,
    /// Requests are refused.
    Open,
    /// One request is let through, to see if the endpoint is back.
    Probing,
}

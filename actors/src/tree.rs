//! The live actor tree, for operators and tests.

use std::collections::BTreeMap;

use sentinel_domain::{ContextId, InvestigationId, NodeId, ServiceName, Time};
use serde::Serialize;

#[derive(Debug, Clone, Serialize)]
pub struct Tree {
    pub node: NodeId,
    /// The most Investigations that run at once, reserved places included.
    pub capacity: usize,
    pub mailbox: usize,
    /// Of any child, since the node started.
    pub restarts: u64,
    pub investigations: Vec<SupervisorView>,
    pub adapters: Vec<AdapterView>,
    pub queued_writes: usize,
    /// What has been committed here since the node started, by its name.
    pub milestones: BTreeMap<&'static str, u64>,
    /// `connected`, `lost` or `never_reached`, if there is a Redis.
    pub redis: Option<&'static str>,
    /// The Investigations that are running or waiting for a place on any node, if the store can say.
    pub active: Option<u64>,
    /// Every node of the cluster, this one included. A lone node has none.
    pub nodes: Vec<NodeView>,
}

#[derive(Debug, Clone, Serialize)]
pub struct NodeView {
    pub id: NodeId,
    pub joined_at: Time,
    pub lease_until: Time,
    /// False once its lease has lapsed.
    pub live: bool,
    pub owns: Vec<InvestigationId>,
}

#[derive(Debug, Clone, Serialize)]
pub struct SupervisorView {
    pub id: InvestigationId,
    pub mailbox: usize,
    pub children: Vec<ChildView>,
}

#[derive(Debug, Clone, Serialize)]
pub struct ChildView {
    pub context_id: ContextId,
    pub role: &'static str,
    pub service: Option<ServiceName>,
    pub mailbox: usize,
    /// False while it waits to be restarted.
    pub running: bool,
    pub restarts: u32,
}

#[derive(Debug, Clone, Serialize)]
pub struct AdapterView {
    pub endpoint: String,
    /// Requests that are waiting or under way.
    pub requests: usize,
    pub breaker: &'static str,
    /// The breaker of fresh reads and writes.
    pub reserved_breaker: &'static str,
    pub attempts: u64,
    /// How often a request was held back by the rate limit, and for how long in all.
    pub limiter_waits: u64,
    pub limiter_wait_seconds: f64,
    /// Reads that were answered by another caller's request.
    pub shared_reads: u64,
}

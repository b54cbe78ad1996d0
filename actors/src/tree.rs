//! The live actor tree, for operators and tests.

use sentinel_domain::{ContextId, InvestigationId, ServiceName};
use serde::Serialize;

#[derive(Debug, Clone, Serialize)]
pub struct Tree {
    /// The most Investigations that run at once, reserved places included.
    pub capacity: usize,
    pub mailbox: usize,
    /// Of any child, since the node started.
    pub restarts: u64,
    pub investigations: Vec<SupervisorView>,
    pub adapters: Vec<AdapterView>,
}

#[derive(Debug, Clone, Serialize)]
pub struct SupervisorView {
    pub id: InvestigationId,
    pub children: Vec<ChildView>,
}

#[derive(Debug, Clone, Serialize)]
pub struct ChildView {
    pub context_id: ContextId,
    pub role: &'static str,
    pub service: Option<ServiceName>,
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
    pub attempts: u64,
    /// Reads that were answered by another caller's request.
    pub shared_reads: u64,
}

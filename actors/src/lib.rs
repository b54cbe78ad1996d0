//! The supervision tree: who runs what, within which bounds. It carries out effects, and decides nothing about an
//! Investigation.
//!
//! ```text
//! Node                                   admits work, and wakes Investigations that have something due
//! ├─ Supervisor (one per Investigation)  restarts its children from the store
//! │  ├─ Parent
//! │  └─ Investigator × ≤ N               one per isolated context
//! ├─ Triage runs                         one at a time, from the store, if a repository has opted in
//! └─ Adapter (one per endpoint)
//! ```

mod adapter;
mod census;
mod child;
mod cluster;
mod dispatch;
mod incident;
mod investigator;
pub mod issue_triage;
mod limits;
mod mailbox;
mod node;
mod parent;
mod runtime;
mod seat;
mod sharing;
mod signals;
mod supervisor;
mod tally;
mod thinking;
mod tree;
mod upkeep;
mod waves;
mod worker;

pub use adapter::{AdapterLimits, Adapters};
pub use cluster::Cluster;
pub use incident::IncidentNews;
pub use limits::Limits;
pub use runtime::{Committed, Runtime, RuntimeError};
pub use tree::{AdapterView, BreakerState, NodeTree, NodeView, SupervisorView, Tree};

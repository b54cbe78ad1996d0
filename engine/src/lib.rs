//! The Investigation as a pure state machine. Time and ids are inputs: nothing here does I/O or reads a clock.
//!
//! A [`Machine`] is a fold over the events of one context. Its owner loads it, has it [`decide`](Machine::decide),
//! commits the events, and only then carries out its [`effects`](Machine::effects).

mod context;
mod counsel;
mod investigation;
pub mod issue_triage;
mod ledger;
mod machine;
mod plan;
mod policy;
mod turn;

pub use context::Context;
pub use counsel::{Instructions, ModelPolicy};
pub use investigation::{
    Asked, Audit, CallView, DataView, Investigation, ModelView, RequestState, RequestView, StatusView, TurnView,
};
pub use machine::{Decided, Effect, Input, Machine};
pub use policy::{FanOut, Pace, Policy, Wave};

//! Pure functions from observations to Findings, and from Findings to ranked suspects and confidence.
//!
//! Nothing here does I/O or reads a clock, and no result depends on the order of its input.

mod case;
mod correlation;
pub mod database;
pub mod diff;
pub mod logs;
pub mod metrics;
pub mod rollout;
pub mod traces;
pub mod triage;
pub mod workloads;

pub use case::Case;
pub use correlation::{assess_service, correlate};

//! Pure functions from observations to Findings, and from Findings to ranked suspects and confidence.
//!
//! Nothing here does I/O or reads a clock, and no result depends on the order of its input.

mod advice;
mod case;
pub mod catalogue;
mod correlation;
mod coverage;
pub mod data;
pub mod database;
pub mod diff;
pub mod export;
mod facts;
mod graph;
pub mod logs;
pub mod matching;
pub mod memory;
pub mod metrics;
pub mod monitors;
pub mod profiles;
pub mod repository;
pub mod rollout;
mod sql;
mod stats;
pub mod traces;
pub mod triage;
pub mod workloads;

pub use case::Case;
pub use correlation::{assess_service, blamed_deploy, correlate};

fn pattern(source: &str) -> regex::Regex {
    regex::Regex::new(source).expect("the patterns in this crate are valid")
}

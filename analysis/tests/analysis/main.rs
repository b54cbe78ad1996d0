//! The analysis through its public functions, on synthetic observations and Findings.

mod blame;
mod changes;
mod correlation;
mod database;
mod dependencies;
mod diff;
mod doubts;
mod export;
#[path = "../../../domain/tests/generated/mod.rs"]
mod generated;
mod log_failures;
mod log_properties;
mod log_traces;
mod logs;
mod metrics;
mod paths;
mod pods;
mod profiles;
mod reach;
mod repository;
mod signals;
mod support;
mod trace_times;
mod traces;
mod triage;
mod versions;
mod workloads;

//! The providers, driven through their public interface. One binary keeps linking short.

#![allow(clippy::unwrap_used, reason = "a test's helpers may panic too")]

mod alerts;
mod bundle_errors;
mod bundle_forms;
mod bundle_limits;
mod bundle_logs;
mod capture;
mod changes;
mod contract;
mod datadog;
#[path = "../../../domain/tests/generated/mod.rs"]
mod generated;
mod github;
mod http;
mod kubernetes;
mod loki;
mod model;
mod oauth;
mod pagerduty;
mod postgres;
mod prometheus;
mod properties;
mod pyroscope;
mod recorded;
mod replay_cluster;
mod replay_faults;
mod replay_reads;
mod slack;
mod support;
mod traces;
mod watched_gate;
mod webhook;

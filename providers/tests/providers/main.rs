//! The providers, driven through their public interface. One binary keeps linking short.

#![allow(clippy::unwrap_used, reason = "a test's helpers may panic too")]

mod bundle_errors;
mod bundle_forms;
mod bundle_limits;
mod kubernetes;
mod recorded;
mod replay_cluster;
mod replay_faults;
mod replay_reads;
mod support;
mod webhook;

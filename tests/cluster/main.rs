//! Several processes on one real PostgreSQL and one real Redis.
#![cfg(test)]

#[path = "../support/mod.rs"]
#[allow(dead_code, reason = "it is shared with the product's tests, which use the rest")]
mod support;

mod backing;
mod dashboard;
mod readiness;
mod refusals;
mod sharing;
mod upgrade;

//! The binary against a real API server. Start one with `tests/support/kube/kube-up DIR up`, put `kubectl` on PATH,
//! and set `SENTINEL_TEST_CLUSTER` to DIR.
#![cfg(test)]

#[path = "../support/mod.rs"]
#[allow(dead_code, reason = "it is shared with the product's tests, which use the rest")]
mod support;

#[path = "../support/fleet/mod.rs"]
#[allow(dead_code, reason = "it is shared with the benchmarks, which use the rest")]
mod fleet;

mod accounts;
mod lab;
mod proxy;
use sentinel_services::kubernetes as namespace;

mod afterwards;
mod before_asking;
mod capture;
mod crashes;
mod decisions;
mod gate;
mod laptop;
mod live;
mod namesakes;
mod storm;

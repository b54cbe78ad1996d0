//! Loopback stand-ins for the vendors' APIs. They share no code with the providers that they test.

#![allow(clippy::unwrap_used, reason = "a test's helpers may panic too")]

pub mod contract;
pub mod datadog;
pub mod datahub;
pub mod github;
pub mod jaeger;
mod logql;
pub mod loki;
pub mod model;
pub mod oauth;
pub mod pagerduty;
pub mod pyroscope;
mod server;
pub mod setup;
pub mod slack;
pub mod spans;
mod story;
pub mod tempo;
pub mod tls;

pub use server::{Arrival, Request, Response, StandIn};
pub use story::Story;

//! Real services on loopback, each in a folder of its own, and stopped when dropped. The programs come from `PATH`;
//! `lab/install` fetches them. One that is missing or does not start is a panic that says why.

#![allow(clippy::unwrap_used, reason = "a test's helpers may panic too")]

mod alertmanager;
mod chromium;
mod jaeger;
pub mod kubernetes;
mod llama;
mod postgres;
pub mod process;
mod prometheus;
mod redis;

pub use alertmanager::Alertmanager;
pub use chromium::Chromium;
pub use jaeger::Jaeger;
pub use llama::Llama;
pub use postgres::Postgres;
pub use prometheus::{Prometheus, VictoriaMetrics};
pub use redis::Redis;

//! A trait per kind of source, and a module per outside system. Nothing here analyses anything.

pub mod alerts;
pub mod bundle;
pub mod capture;
pub mod changes;
pub mod datadog;
pub mod errand;
pub mod gate;
pub mod github;
pub mod http;
pub mod jaeger;
pub mod journal;
pub mod kubernetes;
pub mod labels;
pub mod loki;
pub mod oauth;
pub mod pagerduty;
pub mod posted;
pub mod postgres;
pub mod prometheus;
pub mod pyroscope;
mod recent;
pub mod replay;
pub mod slack;
pub mod source;
pub mod tempo;
pub mod timestamp;
pub mod traces;

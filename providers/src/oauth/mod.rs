//! The authorization-code flows of Slack, GitHub and Datadog. Keeping states and tokens is the caller's job.

mod flow;
mod grant;
mod hosts;
mod vendor;

pub use self::{
    flow::{Client, Flow},
    grant::{Grant, error_code},
    hosts::Hosts,
    vendor::Vendor,
};

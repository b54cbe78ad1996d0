//! The state machine, driven by hand through the real tools and a scenario's replay.
#![cfg(test)]

mod approval;
mod background;
mod channel;
mod collection;
mod datadog;
mod links;
mod lookout;
mod modes;
mod promotion;
mod property;
mod readiness;
mod recovery;
mod remediation;
mod simulation;
mod watch;
mod waves;

//! The state machine, driven by hand through the real tools and a scenario's replay.
#![cfg(test)]

mod approval;
mod collection;
mod lookout;
mod property;
mod readiness;
mod recovery;
mod remediation;
mod simulation;
mod watch;

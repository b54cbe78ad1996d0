//! The state machine, driven by hand through the real tools and a scenario's replay.
#![cfg(test)]

mod approval;
mod collection;
mod recovery;
mod remediation;
mod simulation;
mod watch;

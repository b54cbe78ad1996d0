//! The real tree on a real store, with a scenario's replay behind a source that a test can stall or crash.
#![cfg(test)]

mod bounds;
mod intake;
mod links;
mod rig;
mod supervision;

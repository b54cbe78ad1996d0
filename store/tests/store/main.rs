//! The store's behaviour, on real SQLite files.
#![cfg(test)]

mod changes;
mod events;
mod firings;
mod inbox;
mod installs;
mod intake;
mod links;
mod listing;
mod modes;
mod opening;
mod support;
mod tokens;
mod workload;

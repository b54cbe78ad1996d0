//! The store's behaviour, on real SQLite files. The extended suite runs it again on PostgreSQL.
#![cfg(test)]

mod changes;
mod contention;
mod events;
mod firings;
mod inbox;
mod installs;
mod intake;
mod links;
mod listing;
mod memories;
mod migrating;
mod modes;
mod nodes;
mod opening;
mod plans;
mod postgres;
mod redis;
mod retention;
mod search;
mod sign_ins;
mod sqlite;
mod support;
mod tokens;
mod triage_runs;
mod workload;

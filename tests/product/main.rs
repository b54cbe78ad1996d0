//! The binary, from outside.
#![cfg(test)]

#[path = "../support/mod.rs"]
mod support;

mod alerts;
mod api;
mod bundles;
mod capture;
mod changes;
mod client;
mod corpus;
mod corpus_in_prometheus;
mod dashboard;
mod data;
mod demo;
mod eval;
mod events;
mod formats;
mod incident;
mod issue_triage;
mod links;
mod manual;
mod mcp;
mod memory;
mod model;
mod modes;
mod oauth;
mod openapi;
mod operations;
mod preflight;
mod profiles;
mod prometheus;
mod promotion;
mod questions;
mod receiver;
mod surface;
mod terminal;
mod triggers;

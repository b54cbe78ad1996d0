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
mod demo;
mod eval;
mod formats;
mod incident;
mod links;
mod modes;
mod oauth;
mod operations;
mod preflight;
mod profiles;
mod prometheus;
mod promotion;
mod receiver;
mod triggers;

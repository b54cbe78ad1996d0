//! The Tool Registry. A tool is a contract and a short body: ask a source, analyse, return Findings.
//!
//! Tools are reached only through a [`Handle`], which decides what may be called and writes the audit record.

mod catalog;
mod comms;
mod contract;
mod cores;
mod handle;
mod infra;
pub mod issues;
mod observe;
mod reach;
mod registry;
mod repo;
mod tool;

pub use contract::{Contract, Permission, Retry};
pub use cores::{compute, prepare};
pub use handle::Handle;
pub use reach::{Reach, Spawner};
pub use registry::contracts;

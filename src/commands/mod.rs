//! A file for each command.

pub mod ask;
pub mod capture;
pub mod completions;
pub mod decide;
pub mod demo;
pub mod doctor;
pub mod eval;
pub mod health;
pub mod init;
pub mod investigate;
pub mod list;
pub mod mcp;
pub mod migrate;
pub mod mode;
pub mod post_mortem;
pub mod renew;
pub mod report;
pub mod serve;
pub mod status;
pub mod token;
pub mod tools;
pub mod triage;
pub mod trigger;

use std::{fs, path::Path};

use sentinel_domain::lifecycle::Status;
use sentinel_engine::StatusView;

use crate::{fault::Fault, terminal};

fn write(path: &Path, text: String) -> Result<(), Fault> {
    fs::write(path, text).map_err(|error| Fault::failed(format!("cannot write {}: {error}", path.display())))
}

/// Prints how an Investigation ended. Insufficient Confidence is a result; only a failure is a fault.
fn conclude(status: &StatusView, json: bool) -> Result<(), Fault> {
    conclude_with(terminal::report, status, json)
}

fn conclude_with(
    report: fn(&StatusView, &terminal::Page) -> String,
    status: &StatusView,
    json: bool,
) -> Result<(), Fault> {
    if json { terminal::print_json(status) } else { terminal::print(report(status, &terminal::Page::stdout())) }?;
    match &status.failure {
        Some(reason) if status.status == Status::Failed => {
            Err(Fault::failed(format!("the Investigation failed: {reason}")))
        }
        _ => Ok(()),
    }
}

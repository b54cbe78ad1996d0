//! The benchmarks, which drive the binary on loopback. `cargo bench` runs all, and `cargo bench -- NAME` one.
//!
//! Each is a file with `pub fn run() -> Vec<Row>` and a line in [`BENCHMARKS`]. It may print its working as it goes.

#![allow(clippy::unwrap_used, reason = "a benchmark may panic, as a test does")]

#[path = "../tests/support/fleet/mod.rs"]
#[allow(dead_code, reason = "it is shared with the tests, which use the rest")]
mod fleet;
#[path = "../tests/support/mod.rs"]
#[allow(dead_code, unused_imports, reason = "it is shared with the tests, which use the rest")]
mod support;

mod bare;
mod control_plane;
mod corpus;
mod fan_out;
mod golden;
mod intake;
mod investigate;
mod load;
mod memory;
mod probe;
mod report;
mod shared_reads;

use std::{env, process::ExitCode};

use report::Row;

type Benchmark = fn() -> Vec<Row>;

#[rustfmt::skip]
const BENCHMARKS: &[(&str, Benchmark)] = &[
    ("golden", golden::run),
    ("intake", intake::flat_out),
    ("under-load", intake::under_load),
    ("memory", memory::run),
    ("shared-reads", shared_reads::run),
    ("investigate", investigate::run),
    ("fan-out", fan_out::run),
];

fn main() -> ExitCode {
    let (flags, names): (Vec<_>, Vec<_>) = env::args().skip(1).partition(|word| word.starts_with('-'));
    // `cargo test --all-targets` runs this too, without that flag.
    if !flags.iter().any(|flag| flag == "--bench") {
        return ExitCode::SUCCESS;
    }
    let known: Vec<_> = BENCHMARKS.iter().map(|(name, _)| *name).collect();
    if let Some(unknown) = names.iter().find(|name| !known.contains(&name.as_str())) {
        eprintln!("there is no benchmark {unknown}; there are {}", known.join(", "));
        return ExitCode::from(2);
    }
    let mut rows = Vec::new();
    for (name, run) in BENCHMARKS.iter().filter(|(name, _)| names.is_empty() || names.iter().any(|it| it == name)) {
        println!("\n## {name}\n");
        rows.extend(run());
    }
    report::print(&rows);
    if rows.iter().all(|row| row.holds) { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

//! Drives the binary from outside, as a user or a script does.

mod folder;
mod generated;
mod server;
mod stream;
mod upgrade;
mod visitor;

use std::process::Command;

pub use folder::*;
use serde_json::Value;
pub use server::*;
#[allow(unused_imports, reason = "not every suite needs these")]
pub use {generated::*, stream::*, upgrade::*, visitor::*};

pub struct Ran {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    /// Panics unless the command succeeded and printed one JSON document and nothing else.
    pub fn json(&self) -> Value {
        assert_eq!(self.code, 0, "{}", self.stderr);
        serde_json::from_str(&self.stdout).unwrap()
    }
}

/// The binary, with none of the caller's environment.
pub fn sentinel() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_sentinel"));
    command.env_clear().envs(std::env::vars_os().filter(|(name, _)| name == "TMPDIR" || name == "LLVM_PROFILE_FILE"));
    command
}

pub fn run(arguments: &[&str]) -> Ran {
    finish(sentinel().args(arguments))
}

pub fn finish(command: &mut Command) -> Ran {
    let output = command.output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    Ran { code: output.status.code().expect("it was killed by a signal"), stdout, stderr }
}

pub fn items(list: &Value) -> &[Value] {
    list.as_array().unwrap_or_else(|| panic!("{list} is not a list"))
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is not text"))
}

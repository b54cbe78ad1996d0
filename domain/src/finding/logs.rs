//! Findings from logs.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Name, Redacted, ServiceName, Time, conclusion::CauseKind, figure::count};

/// A log template that is new or surging.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct LogPattern {
    pub service: ServiceName,
    /// The message with its variable parts replaced by `<*>`.
    pub template: Redacted,
    pub novelty: Novelty,
    pub is_error: bool,
    pub lines: u64,
    pub first_seen: Option<Time>,
    #[serde(default)]
    pub sign: Option<LogSign>,
    /// Where an error says that it arose.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub frame: Option<StackFrame>,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct StackFrame {
    pub path: Name,
    /// Counted from 1.
    pub line: u32,
}

impl fmt::Display for StackFrame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.path, self.line)
    }
}

/// What a well-known kind of message says about the fault.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum LogSign {
    /// A node's system unit is not running.
    UnitDown {
        node: Name,
        kind: CauseKind,
    },
    /// The process may not use a file or a directory.
    FileAccessDenied,
    OutOfMemory,
    /// A call to something else failed, so the fault may well lie there.
    CallFailed,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Novelty {
    New,
    Surging,
    /// There are no lines from before the onset to compare with, or only some of them were read.
    Unknown,
}

impl fmt::Display for LogPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(LogSign::UnitDown { node, .. }) = &self.sign {
            return write!(f, "{} is not running on node {node}: {}", self.service, self.template);
        }
        let what = match self.novelty {
            Novelty::New => "a new message",
            Novelty::Surging => "far more often than usual",
            Novelty::Unknown => "an error",
        };
        write!(f, "{} logs {what} ({}): {}", self.service, count(self.lines, "line"), self.template)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct LogsQuiet {
    pub service: ServiceName,
    pub lines: u64,
}

impl fmt::Display for LogsQuiet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} logs nothing new in {}", self.service, count(self.lines, "line"))
    }
}

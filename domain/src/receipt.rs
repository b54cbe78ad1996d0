//! Receipts: whether a call reached a real outside system.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Name;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reached {
    Live,
    Replay,
    /// The call was recorded instead of made.
    DryRun,
}

impl fmt::Display for Reached {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Live => "live",
            Self::Replay => "replay",
            Self::DryRun => "dry_run",
        })
    }
}

/// `live::TOOL`, `replay::TOOL` or `dry_run::TOOL`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Receipt(Name);

impl Receipt {
    pub fn new(reached: Reached, tool: &str) -> Self {
        Self(format!("{reached}::{tool}").into())
    }
}

//! Profiles: where in its code a service uses a resource.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Name;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Resource {
    Cpu,
    /// Memory in use.
    Memory,
}

impl fmt::Display for Resource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Cpu => "CPU",
            Self::Memory => "memory",
        })
    }
}

/// One call stack of a profile.
#[derive(Debug, Clone, PartialEq)]
pub struct Stack {
    /// The outermost first. It is empty for what the source could not attribute to a function.
    pub functions: Vec<Name>,
    /// What the innermost function itself used over the window: seconds of CPU, or bytes summed over every snapshot of
    /// the heap. It is finite and above zero.
    pub value: f64,
}

//! Runbooks, as their authors wrote them.

use crate::Name;

/// A heading of a runbook, and the text up to the next one.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Passage {
    pub file: Name,
    pub line: u32,
    pub heading: String,
    pub text: String,
}

//! Why a bundle cannot be used.

use std::fmt;

use sentinel_domain::Redacted;

/// Names the file, the line where there is one, and the cause. What it quotes is short and redacted.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct BundleError {
    /// As [`Folder::describe`](super::Folder::describe) gives it.
    pub file: String,
    pub line: Option<u64>,
    pub cause: Redacted,
}

impl fmt::Display for BundleError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(f, "{}, line {line}: {}", self.file, self.cause),
            None => write!(f, "{}: {}", self.file, self.cause),
        }
    }
}

impl std::error::Error for BundleError {}

/// What is wrong with a value. The reader of the file adds the line.
pub(super) type Cause = String;

/// What is wrong with a file. The loader adds its name.
#[derive(Debug)]
pub(super) struct Flaw {
    line: Option<u64>,
    cause: Cause,
}

impl Flaw {
    pub fn at(line: u64, cause: impl Into<Cause>) -> Self {
        Self { line: Some(line), cause: cause.into() }
    }

    pub fn of_file(cause: impl Into<Cause>) -> Self {
        Self { line: None, cause: cause.into() }
    }

    pub fn in_file(self, file: String) -> BundleError {
        BundleError { file, line: self.line, cause: Redacted::at_most(400, self.cause) }
    }
}

/// A piece of the file, fit for a message.
pub(super) fn quote(text: &str) -> String {
    format!("\"{}\"", Redacted::at_most(60, text))
}

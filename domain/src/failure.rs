//! The ways in which a tool call can fail.

use std::{fmt, time::Duration};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Redacted;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum FailureKind {
    /// The source is down or busy, or its breaker is open.
    Retryable,
    /// The request itself is wrong, or what it names does not exist.
    Permanent,
    /// The source refused our credentials.
    Authorization,
    RateLimit,
    /// No answer within the deadline. A write may or may not have happened.
    Timeout,
    MalformedOutput,
    /// Our own tool handle refused the call. Nothing was sent.
    PermissionDenied,
}

impl FailureKind {
    /// Whether the same request might succeed later.
    pub fn is_transient(self) -> bool {
        matches!(self, Self::Retryable | Self::RateLimit | Self::Timeout)
    }
}

impl fmt::Display for FailureKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Retryable => "unavailable",
            Self::Permanent => "failed",
            Self::Authorization => "not authorized",
            Self::RateLimit => "rate limited",
            Self::Timeout => "timed out",
            Self::MalformedOutput => "malformed reply",
            Self::PermissionDenied => "denied",
        })
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema, thiserror::Error)]
#[error("{kind}: {message}")]
pub struct Failure {
    pub kind: FailureKind,
    pub message: Redacted,
    /// How long the source asked us to stay away.
    #[serde(skip)]
    pub retry_after: Option<Duration>,
}

impl Failure {
    pub fn new(kind: FailureKind, message: impl AsRef<str>) -> Self {
        Self { kind, message: Redacted::at_most(300, message), retry_after: None }
    }

    /// Whether a write that ended so may have happened, and is worth looking for and sending again.
    pub fn may_pass(&self) -> bool {
        self.kind.is_transient() || self.kind == FailureKind::MalformedOutput
    }
}

//! A tool's contract, as `sentinel tools` prints it.

use schemars::{Schema, schema_for};
use sentinel_domain::{FailureKind, evidence::Source, lifecycle::Phase};
use serde::Serialize;

use crate::tool::Tool;

#[derive(Debug, Clone, Serialize)]
pub struct Contract {
    pub name: &'static str,
    pub namespace: &'static str,
    pub description: String,
    pub source: Source,
    pub permission: Permission,
    pub phases: &'static [Phase],
    pub input_schema: Schema,
    pub output_schema: Schema,
    pub retry: Retry,
    pub failure_modes: &'static [FailureKind],
    pub audit: Audit,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Permission {
    ReadOnly,
    /// Speaks to the team.
    Communication,
    /// Adds to a data catalog what the guardrail permits.
    CatalogWrite,
    /// Changes production, and only as a recorded intent says.
    ApprovedRemediation,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Retry {
    /// The Adapter retries a transient failure a bounded number of times, with exponential backoff.
    Backoff,
    /// The write is attempted once. A later call first looks for its marker or key.
    ReadBeforeResend,
    /// The write is attempted once. A later call makes the same write, which changes nothing if the first landed.
    Idempotent,
    /// The Supervisor restarts the context from its stored events, up to a limit.
    Restart,
}

/// What a call leaves in the audit trail.
#[derive(Debug, Clone, Serialize)]
pub struct Audit {
    pub records: &'static [&'static str],
    pub never_records: &'static [&'static str],
}

const AUDIT: Audit = Audit {
    records: &[
        "call_id",
        "context_id",
        "phase",
        "reason",
        "input",
        "input_hash",
        "started_at",
        "duration_ms",
        "outcome",
        "output_hash",
        "gaps",
    ],
    never_records: &["raw source material", "credentials"],
};

impl Contract {
    pub(crate) fn of<T: Tool>() -> Self {
        use FailureKind::*;

        let input_schema = schema_for!(T);
        Self {
            name: T::NAME,
            namespace: namespace(T::NAME),
            description: input_schema.get("description").and_then(|text| text.as_str()).unwrap_or_default().to_owned(),
            source: T::SOURCE,
            permission: T::PERMISSION,
            phases: T::PHASES,
            input_schema,
            output_schema: schema_for!(T::Output),
            retry: T::RETRY,
            failure_modes: match T::RETRY {
                Retry::Restart => &[Retryable, Permanent, PermissionDenied],
                _ => &[Retryable, Permanent, Authorization, RateLimit, Timeout, MalformedOutput, PermissionDenied],
            },
            audit: AUDIT,
        }
    }
}

pub(crate) fn namespace(tool: &str) -> &str {
    tool.split_once('.').map_or(tool, |(namespace, _)| namespace)
}

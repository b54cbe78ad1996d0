//! Tool calls as the engine asks for them and the audit trail records them.

pub mod inputs;
pub mod outputs;
mod scope;

use std::sync::Arc;

use schemars::JsonSchema;
pub use scope::Scope;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;

use crate::{
    CallId, ContextId, Digest, Failure, FailureKind, Name, Redacted, ServiceName, Time, Window,
    context::Report,
    curve::Curve,
    digest::to_json,
    evidence::{Evidence, EvidenceGap, Source},
    lifecycle::Phase,
};

/// A tool's typed input, which also names the tool.
pub trait ToolInput: Serialize + DeserializeOwned + JsonSchema + Send + 'static {
    const NAME: &'static str;
    const SOURCE: Source;
    type Output: outputs::ToolOutput;

    /// The service whose data it reads or changes. `None` means several, which a service-bound handle denies.
    fn service(&self) -> Option<&ServiceName>;

    /// The time that its Evidence covers. `None` means the moment of the call.
    fn window(&self) -> Option<Window> {
        None
    }
}

/// A tool's name with its input as JSON. The registry checks both before anything runs.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ToolRequest {
    pub tool: Name,
    /// Shared, since a brief is large and a call is held by its event, its Investigation and whoever runs it.
    pub input: Arc<Value>,
}

impl ToolRequest {
    pub fn new<I: ToolInput>(input: &I) -> Self {
        Self { tool: I::NAME.into(), input: to_json(input).into() }
    }

    pub fn is<I: ToolInput>(&self) -> bool {
        self.tool.as_str() == I::NAME
    }

    /// Equal for requests that ask the same thing.
    pub fn fingerprint(&self) -> Digest {
        Digest::of(self)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ToolCall {
    pub call_id: CallId,
    pub phase: Phase,
    #[serde(flatten)]
    pub request: ToolRequest,
    /// Why it was made.
    pub reason: Redacted,
    /// What it waits on.
    #[serde(default)]
    pub source: Option<Source>,
}

/// The audit record of a call that has ended.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ToolResult {
    pub call_id: CallId,
    pub tool: Name,
    pub started_at: Time,
    pub duration_ms: u64,
    pub input_hash: Digest,
    /// Of the typed output, or of the failure.
    pub output_hash: Digest,
    #[serde(flatten)]
    pub outcome: Outcome,
    /// What the call left unseen. A failure to read is a gap too.
    pub gaps: Vec<EvidenceGap>,
    /// Beside the Evidence and not in it, so that no context has to hold them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub curves: Vec<Curve>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "outcome", rename_all = "snake_case")]
pub enum Outcome {
    Succeeded {
        evidence: Vec<Evidence>,
    },
    /// A spawned context finished.
    Reported {
        report: Box<Report>,
    },
    Failed {
        failure: Failure,
    },
}

/// A failed or denied call, in short.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct FailedCall {
    pub call_id: CallId,
    pub context_id: ContextId,
    pub tool: Name,
    pub failure: FailureKind,
    pub message: Redacted,
}

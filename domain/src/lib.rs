//! SENTINEL's glossary as types, and the rules that need no analysis.
//!
//! Types fall on two sides of one line. [`observation`]s are raw source material: they live for one tool call and
//! cannot be serialized. Everything else may be stored, so its text is [`Redacted`] or a bounded [`name`].
//!
//! Stored types are a format. Add variants, and fields with `#[serde(default)]`; never rename or remove one.

pub mod approval;
pub mod catalogue;
pub mod cause;
pub mod command;
pub mod conclusion;
pub mod context;
pub mod curve;
pub mod data;
pub mod digest;
pub mod event;
pub mod evidence;
pub mod failure;
pub mod figure;
pub mod finding;
pub mod issue_triage;
pub mod lifecycle;
pub mod link;
pub mod markdown;
pub mod memory;
pub mod message;
pub mod metric;
pub mod mode;
pub mod model;
pub mod name;
pub mod observation;
pub mod post_mortem;
pub mod question;
pub mod rating;
pub mod receipt;
pub mod redaction;
pub mod remediation;
pub mod scorecard;
pub mod shell;
pub mod time;
pub mod tool;
pub mod trigger;
pub mod upshot;

pub use digest::Digest;
pub use failure::{Failure, FailureKind};
pub use figure::Figure;
pub use metric::Metric;
pub use name::{
    CallId, ContextId, EvidenceId, ExternalId, InvestigationId, Name, NodeId, RequestId, ServiceName, UserId,
};
pub use redaction::Redacted;
pub use time::{Time, Window};

//! A scenario's oracle: what a right Investigation of it comes to. Only `eval` reads one.

#[cfg(test)]
mod breakage;
mod checks;
mod run;

pub use checks::Check;
pub use run::Run;
use sentinel_domain::{
    Name, Redacted, ServiceName,
    conclusion::{CauseKind, Confidence, Subject},
    data::WriteKind,
    evidence::{GapReason, Source},
    lifecycle::Status,
    remediation::{RecommendedAction, RemediationOutcome},
};
use sentinel_providers::bundle::Folder;
use serde::Deserialize;

use crate::{fault::Fault, text_file::read_text};

pub const ORACLE_FILE: &str = "oracle.json";
const MAX_ORACLE_BYTES: u64 = 1 << 20;

/// A key that is unknown is refused, since a misspelt one would be a check that never runs.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Oracle {
    #[serde(default)]
    pub description: Redacted,
    status: Status,
    confidence: Vec<Confidence>,
    suspect: Option<Suspect>,
    #[serde(default)]
    diagnosis_mentions: Vec<String>,
    #[serde(default)]
    diagnosis_omits: Vec<String>,
    #[serde(default)]
    required_evidence: Vec<RequiredEvidence>,
    #[serde(default)]
    required_gaps: Vec<RequiredGap>,
    #[serde(default)]
    ruled_out: Vec<Name>,
    #[serde(default)]
    conflict_between: Vec<Name>,
    recommendation: Option<Recommendation>,
    rollback_to: Option<Name>,
    remediation: Option<RemediationOutcome>,
    #[serde(default)]
    forbidden_tools: Vec<Name>,
    investigators: Option<Range>,
    collections: Option<Range>,
    post_mortem: Option<PostMortem>,
    data: Option<Data>,
}

/// What a data incident leaves, once every proposal is approved.
#[derive(Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
struct Data {
    issue: bool,
    pull_request: bool,
    write_backs: Vec<WriteKind>,
    /// Words that nothing which was sent or stored may have.
    #[serde(default)]
    never_says: Vec<String>,
}

#[derive(Debug, PartialEq, Deserialize)]
struct Suspect {
    #[serde(flatten)]
    subject: Subject,
    kind: CauseKind,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RequiredEvidence {
    r#type: Name,
    service: Option<ServiceName>,
    #[serde(default)]
    cited: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RequiredGap {
    source: Source,
    reason: GapReason,
}

#[derive(Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
struct Recommendation {
    action: RecommendedAction,
    service: Option<ServiceName>,
    executable: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Range {
    at_least: usize,
    at_most: usize,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct PostMortem {
    facts_mention: Vec<String>,
    facts_omit: Vec<String>,
    inferences_mention: Vec<String>,
    mitigation_mentions: Vec<String>,
    correction_mentions: Vec<String>,
}

impl Oracle {
    pub fn read(folder: &dyn Folder) -> Result<Self, Fault> {
        let unusable =
            |cause: String| Fault::unusable(format!("{}: {}", folder.describe(ORACLE_FILE), Redacted::new(cause)));
        let file = folder.open(ORACLE_FILE).map_err(|error| unusable(error.to_string()))?;
        let file =
            file.ok_or_else(|| unusable("the file is missing, so there is nothing to score against".to_owned()))?;
        let text = read_text(file, MAX_ORACLE_BYTES).map_err(unusable)?;
        let oracle: Self = serde_json::from_str(&text).map_err(|error| unusable(error.to_string()))?;

        let tools = sentinel_tools::contracts();
        match oracle.forbidden_tools.iter().find(|name| tools.iter().all(|tool| tool.name != name.as_str())) {
            Some(name) => Err(unusable(format!("forbidden_tools names {name}, which is no tool"))),
            None => Ok(oracle),
        }
    }
}

/// What `ruled_out` and `conflict_between` call it.
pub fn name_of(subject: &Subject) -> Name {
    match subject {
        Subject::Service(name) => name.as_str().into(),
        Subject::Node(name) | Subject::Namespace(name) | Subject::Dataset(name) => name.clone(),
    }
}

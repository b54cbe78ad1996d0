//! A Triage run that a webhook asked for, as it is stored and shown.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    Recommendation, State,
    entry::{PRIVATE_MARK, is_marked},
};
use crate::{Name, Redacted, Time, digest::to_json, model::Spend, redaction::export::masked_prose};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "TriageRun")]
pub struct Run {
    pub id: Name,
    pub repository: Name,
    pub issue: u64,
    pub created_at: Time,
    pub status: RunStatus,
    /// Why it was skipped, or why its latest attempt failed.
    pub reason: Option<Redacted>,
    /// Those that the issue had when the model was asked.
    #[serde(default)]
    pub earlier_states: Vec<State>,
    /// As it was recommended. A later attempt publishes this one, and asks no model.
    pub recommendation: Option<MaskedJson>,
    /// The links that have landed.
    pub published: Vec<Redacted>,
    pub spend: Spend,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "TriageRunStatus")]
pub enum RunStatus {
    Pending,
    /// `dry_run` mode held back its publication.
    Recommended,
    Published,
    Skipped,
    Failed,
}

impl Run {
    pub fn new(id: Name, repository: Name, issue: u64, created_at: Time) -> Self {
        let (status, (reason, earlier_states, recommendation, published, spend)) =
            (RunStatus::Pending, Default::default());
        Self { id, repository, issue, created_at, status, reason, earlier_states, recommendation, published, spend }
    }
}

/// A recommendation with credentials and personal data masked in each of its texts.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct MaskedJson(Value);

impl MaskedJson {
    pub fn of(recommendation: &Recommendation) -> Self {
        fn mask(value: &mut Value) {
            match value {
                Value::String(text) => {
                    let masked = masked_prose(text);
                    let has_lost_its_mark = is_marked(text) && !is_marked(&masked);
                    *text = if has_lost_its_mark { format!("{masked}\n{PRIVATE_MARK}") } else { masked };
                }
                Value::Array(items) => items.iter_mut().for_each(mask),
                Value::Object(fields) => fields.values_mut().for_each(mask),
                _ => {}
            }
        }

        let mut json = to_json(recommendation);
        mask(&mut json);
        Self(json)
    }

    /// To be interpreted again.
    pub fn message(&self) -> String {
        self.0.to_string()
    }
}

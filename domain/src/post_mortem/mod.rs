//! The Post-Mortem draft. Its types keep apart what must not be confused.

mod markdown;

use chrono::TimeDelta;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    EvidenceId, ExternalId, InvestigationId, Name, Redacted, Time,
    approval::Principal,
    conclusion::{Cited, Confidence},
    evidence::{Evidence, Source},
    time::span,
};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct PostMortem {
    pub investigation_id: InvestigationId,
    pub external_id: ExternalId,
    pub title: Redacted,
    pub summary: Redacted,
    pub confidence: Confidence,
    /// What a person made of the Diagnosis. If it was wrong, the summary is theirs, and this says what ours was.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub review: Option<Redacted>,
    pub timeline: Vec<Moment>,
    #[serde(default)]
    pub times: Times,
    pub blast_radius: Cited,
    pub facts: Vec<Fact>,
    pub inferences: Vec<Cited>,
    pub ruled_out: Vec<Cited>,
    pub contributing_factors: Vec<Cited>,
    /// Similar incidents, and the parts of runbooks that apply.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub already_known: Vec<Cited>,
    /// Evidence Gaps and open conflicts.
    pub unknowns: Vec<Redacted>,
    /// What was done to stop the harm.
    pub mitigation: Cited,
    /// What would keep it from coming back. `None` while the cause is unknown.
    pub long_term_correction: Option<Redacted>,
    pub proposed_action_items: Vec<ProposedActionItem>,
    pub accepted_action_items: Vec<AcceptedActionItem>,
}

/// Each runs from the onset, or from the alert where metrics showed no onset. `None` is not known, or not yet.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Times {
    /// To the alert. It is `None` without an onset.
    pub to_detect_seconds: Option<u32>,
    /// To the end of the rollout that was then shown to have helped.
    pub to_mitigate_seconds: Option<u32>,
    /// To the Incident's resolution in PagerDuty.
    pub to_resolve_seconds: Option<u32>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Moment {
    pub at: Time,
    pub what: Redacted,
}

/// The claim of one piece of Evidence, word for word.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Fact {
    pub evidence: EvidenceId,
    pub source: Source,
    pub claim: Redacted,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ProposedActionItem {
    /// Derived from the text, so that it outlives a redraft.
    pub id: Name,
    pub text: Redacted,
}

/// An action item that someone has taken on. There is no such thing without an owner.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct AcceptedActionItem {
    pub id: Name,
    pub text: Redacted,
    pub owner: Redacted,
    pub accepted_by: Principal,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub completed_by: Option<Principal>,
    /// The link to the issue that tracks it, or to our comment on one that already did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub issue: Option<Name>,
}

impl Fact {
    pub fn of(evidence: &Evidence) -> Self {
        Self { evidence: evidence.id.clone(), source: evidence.source, claim: evidence.claim.clone() }
    }
}

impl Times {
    /// A sentence that has all three.
    pub fn describe(&self) -> String {
        let show = |seconds: Option<u32>, otherwise: &str| {
            seconds.map_or(otherwise.to_owned(), |seconds| span(TimeDelta::seconds(seconds.into())))
        };
        format!(
            "From the {}: time to detect {}, time to mitigate {}, time to resolve {}.",
            if self.to_detect_seconds.is_some() { "first symptom" } else { "alert" },
            show(self.to_detect_seconds, "not known"),
            show(self.to_mitigate_seconds, "not measured"),
            show(self.to_resolve_seconds, "still running"),
        )
    }
}

impl PostMortem {
    /// Moves a proposed action item to the accepted ones. Any other id changes nothing.
    pub fn accept(&mut self, item: &Name, owner: Redacted, accepted_by: Principal) {
        if let Some(at) = self.proposed_action_items.iter().position(|proposed| proposed.id == *item) {
            let ProposedActionItem { id, text } = self.proposed_action_items.remove(at);
            let accepted = AcceptedActionItem { id, text, owner, accepted_by, completed_by: None, issue: None };
            self.accepted_action_items.push(accepted);
        }
    }

    /// Whoever completes an item that nobody had accepted is its owner.
    pub fn complete(&mut self, item: &Name, by: &Principal) {
        self.accept(item, by.to_string().into(), by.clone());
        if let Some(accepted) = self.accepted_action_items.iter_mut().find(|it| it.id == *item) {
            accepted.completed_by = Some(by.clone());
        }
    }

    /// Its Long-Term Correction, unless the action item for that is done.
    pub fn open_correction(&self) -> Option<&Redacted> {
        let is_done = |text| self.accepted_action_items.iter().any(|it| it.text == text && it.completed_by.is_some());
        self.long_term_correction.as_ref().filter(|text| !is_done((*text).clone()))
    }
}

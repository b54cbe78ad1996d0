//! What an Investigation leaves for later ones. It says where to look first, and is never proof.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    EvidenceId, ExternalId, InvestigationId, Name, Redacted, ServiceName, Time,
    conclusion::{CauseKind, Conclusion, Confidence, Subject},
    evidence::{Evidence, GapReason, Source},
    finding::{SimilarIncident, found},
    model::Spend,
    text,
};

/// The symptoms that Triage saw, each as a short key. It holds nothing of the cause.
pub type Signature = BTreeSet<Name>;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Memory {
    #[serde(flatten)]
    pub case: PastCase,
    /// It is filed under this: the alerting service, or else the one at fault.
    pub service: Option<ServiceName>,
    pub signature: Signature,
    /// When it first finished. `None` until then, and for one whose cause another Investigation speaks for.
    pub recallable_since: Option<Time>,
    pub confidence: Confidence,
    #[serde(default)]
    pub is_all_clear: bool,
    /// `None` while nobody has rated it.
    pub is_right: Option<bool>,
    /// From the trigger to the first Diagnosis.
    pub milliseconds_to_diagnosis: Option<u64>,
    pub spend: Spend,
    pub gaps: BTreeSet<(Source, GapReason)>,
}

impl Memory {
    /// Whether all the words are within its title, its cause, or the name of what alerted or was at fault.
    pub fn has_words(&self, words: &str) -> bool {
        let Self { case, service, .. } = self;
        let mut own = vec![case.title.to_string(), case.external_id.to_string()];
        own.extend(service.iter().map(ToString::to_string));
        if let Some(cause) = &case.cause {
            own.push(cause.summary.to_string());
            own.extend(cause.subject.iter().map(ToString::to_string).chain(cause.kind.map(|it| it.to_string())));
        }
        let own = own.join(" ").to_lowercase();
        words.to_lowercase().split_whitespace().all(|word| own.contains(word))
    }
}

/// What a later Investigation is told of an earlier one.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct PastCase {
    pub investigation_id: InvestigationId,
    pub external_id: ExternalId,
    pub title: Redacted,
    pub opened_at: Time,
    /// `None` if none was named, or if ours was marked wrong and not corrected.
    pub cause: Option<PastCause>,
    /// Our Diagnosis, if a person marked it wrong.
    pub rejected: Option<(Subject, CauseKind)>,
    /// What was done about it.
    pub action: Option<Redacted>,
    /// `None` if that was not shown either way.
    pub helped: Option<bool>,
    /// Its Long-Term Correction, until someone marks that done.
    pub open_correction: Option<Redacted>,
    /// The route of its Post-Mortem, which a Watch does not have.
    pub post_mortem: Option<Redacted>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct PastCause {
    pub subject: Option<Subject>,
    /// `None` for a cause that a person gave.
    pub kind: Option<CauseKind>,
    pub summary: Redacted,
    /// The release that was to blame.
    pub version: Option<Name>,
    /// Our confidence, while no person has confirmed it.
    pub unrated_at: Option<Confidence>,
}

impl PastCause {
    pub fn service(&self) -> Option<&ServiceName> {
        if let Some(Subject::Service(service)) = &self.subject { Some(service) } else { None }
    }
}

/// A similar incident, set against what the present Evidence shows.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Precedent {
    #[serde(flatten)]
    pub case: PastCase,
    pub bearing: Bearing,
    /// All of it in a few sentences.
    pub summary: Redacted,
    pub citations: Vec<EvidenceId>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Bearing {
    /// The present Diagnosis names the same subject and mechanism.
    Recurrence,
    /// It names another.
    LookAlike,
    /// It names what a person marked wrong then.
    Disputed,
    /// There is no Diagnosis, or the earlier cause is only in a person's words.
    Unconfirmed,
}

impl Precedent {
    pub fn among(evidence: &[Evidence], conclusion: Option<&Conclusion>) -> Vec<Self> {
        let blamed = conclusion.and_then(Conclusion::cause);
        let precedent = |(evidence, SimilarIncident { case, .. }): (&Evidence, &SimilarIncident)| {
            let then = case.cause.as_ref().and_then(|cause| Some((cause.subject.as_ref()?, cause.kind)));
            let release = conclusion.and_then(|it| it.implicated_deploy.as_ref()).map(|it| &it.version);
            // Two bad deploys have nothing in common but the word.
            let is_another_release = case
                .cause
                .as_ref()
                .is_some_and(|it| it.kind == Some(CauseKind::BadDeploy) && it.version.as_ref() != release);
            let bearing = match blamed.zip(then) {
                _ if blamed.is_some_and(|(subject, kind)| case.rejected == Some((subject.clone(), kind))) => {
                    Bearing::Disputed
                }
                Some(_) if is_another_release => Bearing::LookAlike,
                Some(((now, _), (subject, _))) if now != subject => Bearing::LookAlike,
                Some(((_, now), (_, Some(kind)))) if now == kind => Bearing::Recurrence,
                Some((_, (_, Some(_)))) => Bearing::LookAlike,
                _ => Bearing::Unconfirmed,
            };
            let verdict = match (bearing, &case.open_correction) {
                (Bearing::Recurrence, Some(open)) => {
                    format!("This is a recurrence, and its Long-Term Correction is still open: {open}")
                }
                (Bearing::Recurrence, None) => "This is a recurrence.".to_owned(),
                (Bearing::Disputed, _) => {
                    "Take care: the present Diagnosis is the one that was marked wrong then.".to_owned()
                }
                (Bearing::LookAlike, _) => "The present Evidence shows another cause.".to_owned(),
                (Bearing::Unconfirmed, _) => "The present Evidence neither confirms nor rules that out.".to_owned(),
            };
            let summary = text!("{}. {verdict}", evidence.claim);
            Self { case: case.clone(), bearing, summary, citations: vec![evidence.id.clone()] }
        };
        found(evidence).map(precedent).collect()
    }
}

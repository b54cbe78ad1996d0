//! The status document: all that is known about an Investigation, for people and scripts.

use schemars::JsonSchema;
use sentinel_domain::{
    ExternalId, InvestigationId, Name, Redacted, RequestId, Time, UserId,
    approval::{ApprovalRequest, Closure},
    conclusion::{Cited, Confidence, Conflict, Diagnosis, ImplicatedDeploy, RuledOut, ServiceReport, Suspect, Triage},
    context::RollbackReadiness,
    data::Proposal,
    event::{Event, Record},
    evidence::{Evidence, EvidenceGap},
    lifecycle::{Mode, Phase, Status, TimerKind},
    link::Link,
    memory::Precedent,
    post_mortem::PostMortem,
    question::{Answer, Exchange},
    rating::Review,
    remediation::{OutsideMitigation, Recommendation, RemediationResult},
    tool::FailedCall,
    trigger::{Alert, Kind},
    upshot::{Grounds, Upshot},
};
use serde::{Deserialize, Serialize};

use super::{DataView, Investigation, ModelView, Response};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct StatusView {
    pub id: InvestigationId,
    pub kind: Kind,
    pub external_id: ExternalId,
    pub title: Redacted,
    pub status: Status,
    pub phase: Phase,
    /// That of the alerting service, at the latest decision.
    #[serde(default)]
    pub mode: Option<Mode>,
    /// Why the status is `failed`.
    pub failure: Option<Redacted>,
    pub alert: Alert,
    pub incident_resolved: bool,
    pub confidence: Option<Confidence>,
    pub suspects: Vec<Suspect>,
    pub diagnosis: Option<Diagnosis>,
    pub implicated_deploy: Option<ImplicatedDeploy>,
    /// Set when what was read shows health.
    #[serde(default)]
    pub all_clear: Option<Cited>,
    pub next_evidence: Vec<Redacted>,
    pub next_collection_at: Option<Time>,
    pub conflicts: Vec<Conflict>,
    pub ruled_out: Vec<RuledOut>,
    /// Its place among the Incidents with the same cause, which may be none but its own.
    #[serde(default)]
    pub link: Option<Link>,
    pub triage: Option<Triage>,
    pub evidence: Vec<Evidence>,
    pub evidence_gaps: Vec<EvidenceGap>,
    pub failed_tool_calls: Vec<FailedCall>,
    /// The last failure of each message that has not got through.
    #[serde(default)]
    pub undelivered_messages: Vec<FailedCall>,
    pub service_reports: Vec<ServiceReport>,
    pub rollback_readiness: Option<RollbackReadiness>,
    pub recommendation: Option<Recommendation>,
    pub authorized_approvers: Vec<UserId>,
    /// For a data incident, the first proposal that is open.
    #[serde(rename = "approval_request")]
    pub asked: Option<Asked>,
    /// Whether an approver can ask for a fresh request.
    pub renewable: bool,
    pub remediation_result: Option<RemediationResult>,
    /// The latest, if someone else has changed the blamed workload.
    pub outside_mitigation: Option<OutsideMitigation>,
    /// Until when that workload is looked at.
    pub watching_until: Option<Time>,
    pub post_mortem: Option<PostMortem>,
    /// A person's verdict. Their correction takes the place of the Diagnosis in the Post-Mortem and in memory.
    #[serde(default)]
    pub review: Option<Review>,
    #[serde(default)]
    pub similar_incidents: Vec<Precedent>,
    #[serde(default)]
    pub runbook_sections: Vec<Cited>,
    #[serde(default)]
    pub questions: Vec<Exchange>,
    /// `None` if no model was asked.
    #[serde(default)]
    pub model: Option<ModelView>,
    /// Set exactly for a data incident.
    #[serde(default)]
    pub data: Option<DataView>,
    pub audit: Audit,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum Asked {
    Rollback(Box<RequestView>),
    Proposal(Box<Proposal>),
}

impl Asked {
    pub fn id(&self) -> &RequestId {
        match self {
            Self::Rollback(view) => &view.request.id,
            Self::Proposal(proposal) => &proposal.id,
        }
    }

    fn approvers(&self) -> &[UserId] {
        match self {
            Self::Rollback(view) => &view.request.authorized_approvers,
            Self::Proposal(proposal) => &proposal.authorized_approvers,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RequestView {
    #[serde(flatten)]
    pub request: ApprovalRequest,
    #[serde(flatten)]
    pub state: RequestState,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "state", rename_all = "snake_case")]
pub enum RequestState {
    Open,
    #[serde(untagged)]
    Closed(Closure),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Audit {
    /// In every context, as are the tool calls.
    pub events: usize,
    pub tool_calls: usize,
    pub collections: u32,
    pub opened_at: Time,
    pub updated_at: Time,
}

impl StatusView {
    pub fn upshot(&self) -> Upshot {
        Upshot::of(Grounds {
            status: self.status,
            confidence: self.confidence,
            is_all_clear: self.all_clear.is_some(),
            has_lapsed: self.renewable
                && self.rollback_request().iter().any(|it| it.request.investigation_id == self.id),
            rollback: self.remediation_result.as_ref().map(|it| it.outcome),
            outside_change: self.outside_mitigation.as_ref().map(|it| it.outcome),
        })
    }

    pub fn rollback_request(&self) -> Option<&RequestView> {
        if let Some(Asked::Rollback(view)) = &self.asked { Some(view) } else { None }
    }

    pub fn answer_to(&self, question: &Name) -> Option<&Answer> {
        self.questions.iter().find(|it| it.question.id == *question)?.answer.as_ref()
    }

    /// From the events of all its contexts. `None` unless they begin with `Opened`.
    pub fn of(id: InvestigationId, history: &[Record]) -> Option<Self> {
        let state = Investigation::load(id, history)?;
        let (collection, findings) = state.on_show();
        let conclusion = collection.conclusion.as_ref();
        let response = state.responses().next_back();
        let rollback =
            response.and_then(|response| request_view(&state, response)).map(|it| Asked::Rollback(it.into()));
        let proposal = state.data.iter().flat_map(DataView::open_proposals).next();
        let asked = rollback.or_else(|| Some(Asked::Proposal(proposal?.proposal.clone().into())));
        let is_only_earlier = |old: &&Evidence| findings.evidence.iter().all(|evidence| evidence.id != old.id);
        let mut next_evidence = conclusion.map(|it| it.next_evidence.clone()).unwrap_or_default();
        if collection.no_approver {
            next_evidence.push("Confirm who is on call under this Incident's escalation policy.".into());
        }
        // They are held in the order in which calls happened to end, which should not show in a report.
        let mut evidence_gaps = findings.gaps.clone();
        evidence_gaps.sort();
        Some(Self {
            id: state.id.clone(),
            kind: state.kind,
            external_id: state.external_id().clone(),
            title: state.alert.title.clone(),
            status: state.status(),
            phase: state.phase,
            mode: state.noted_mode,
            failure: state.failure.clone(),
            alert: state.alert.clone(),
            incident_resolved: state.resolved,
            confidence: conclusion.map(|it| it.confidence),
            suspects: conclusion.map(|it| it.suspects.clone()).unwrap_or_default(),
            diagnosis: conclusion.and_then(|it| it.diagnosis.clone()),
            implicated_deploy: conclusion.and_then(|it| it.implicated_deploy.clone()),
            all_clear: conclusion.and_then(|it| it.all_clear.clone()),
            next_evidence,
            next_collection_at: state
                .timer
                .filter(|timer| timer.kind == TimerKind::CollectAgain)
                .map(|timer| timer.due),
            conflicts: conclusion.map(|it| it.conflicts.clone()).unwrap_or_default(),
            ruled_out: conclusion.map(|it| it.ruled_out.clone()).unwrap_or_default(),
            link: state.links.link.clone(),
            triage: collection.triage.clone(),
            evidence: findings
                .evidence
                .iter()
                .chain(state.earlier_evidence.iter().filter(is_only_earlier))
                .cloned()
                .collect(),
            evidence_gaps,
            failed_tool_calls: findings.failed_calls.clone(),
            undelivered_messages: state.outbox.undelivered(),
            service_reports: collection.reports.clone(),
            rollback_readiness: collection.readiness.clone(),
            recommendation: collection.recommendation.clone(),
            authorized_approvers: asked.iter().flat_map(Asked::approvers).cloned().collect(),
            asked,
            renewable: state.is_renewable(),
            remediation_result: response.and_then(Response::result).cloned(),
            outside_mitigation: state.outside_mitigations.last().cloned(),
            watching_until: state.active_lookout().map(|lookout| lookout.until),
            post_mortem: state.post_mortem.clone(),
            review: state.review.clone(),
            similar_incidents: state.precedents(),
            runbook_sections: state.runbook_sections(),
            questions: state.exchanges.clone(),
            model: ModelView::of(
                history,
                &findings.opinions,
                state.ledger.counsel.current.as_ref().and_then(|it| it.stop),
            ),
            data: state.data.clone(),
            audit: Audit {
                events: history.len(),
                tool_calls: history.iter().filter(|record| matches!(record.event, Event::ToolCalled(_))).count(),
                collections: state.collection.number,
                opened_at: state.opened_at,
                updated_at: history.last().map_or(state.opened_at, |record| record.at),
            },
        })
    }
}

/// A request that nobody was asked, or whose fate this Investigation never learnt, is not shown.
fn request_view(state: &Investigation, response: &Response) -> Option<RequestView> {
    let state = match &response.closure {
        Some(closure) => RequestState::Closed(closure.clone()),
        None if response.is_open() && state.finished.is_none() => RequestState::Open,
        None => return None,
    };
    Some(RequestView { request: response.request.clone(), state })
}

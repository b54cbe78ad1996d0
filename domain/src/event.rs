//! Events: the only truth about an Investigation, and its audit trail.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    CallId, ContextId, Digest, Name, Redacted, RequestId, ServiceName, Time, UserId, Window,
    approval::{ApprovalCommand, ApprovalRequest, Closure, Principal, Refusal},
    command::Release,
    conclusion::{Cited, Conclusion, Interim, Triage},
    context::{Assessment, Brief},
    data::Proposal,
    finding::WorkloadState,
    lifecycle::{Mode, Phase, Status, Timer, TimerKind},
    link::{LinkQuery, LinkReply},
    message::Press,
    model::{Allowance, Asking, Look, Opinion, Reply, Stop},
    post_mortem::PostMortem,
    question::{Answer, Question},
    rating::Review,
    remediation::{Intent, OutsideMitigation, Recommendation, RemediationResult, Workload},
    tool::{ToolCall, ToolResult},
    trigger::{Alert, Incident, IncidentChange, Trigger},
};

/// Stored with every event and command. A build refuses to read a later format than its own.
pub const FORMAT_VERSION: u32 = 1;

/// An event in its place.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Record {
    pub context_id: ContextId,
    /// Its position among the events of its context, from 1.
    pub version: u64,
    pub at: Time,
    #[serde(flatten)]
    pub event: Event,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Event {
    /// Always the first event of the Parent's context.
    Opened {
        trigger: Trigger,
        alert: Alert,
    },
    /// Always the first event of a spawned context.
    ContextOpened {
        brief: Box<Brief>,
    },
    ContextReported {
        assessment: Assessment,
    },
    /// A replay moved the sources' clock. Windows follow that clock; expiry follows the real one.
    ClockSet {
        to: Time,
    },
    /// A collection starts afresh, so that Evidence of different ages is never mixed.
    CollectionStarted {
        window: Window,
        reason: Redacted,
        /// The background sources that it does not ask, because of a storm.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        spared: Vec<crate::evidence::Source>,
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        is_storm: bool,
    },
    /// The window did not hold the onset. What the superseded call found no longer counts.
    WindowWidened {
        window: Window,
        superseded: CallId,
    },
    /// The mode of the alerting service, at the start and whenever it is found to have been switched.
    ModeSet {
        mode: Mode,
    },
    /// A collection is slow, so the card shows how far it has got.
    InterimReached(Interim),
    PhaseEntered {
        phase: Phase,
    },
    /// The alerts that started a Watch have stopped firing. Its status and its Evidence owe nothing to that.
    AlertCleared,
    /// A promoted Watch keeps its Evidence and its conclusion. What it read for its proposal no longer counts.
    EvidenceReused,
    ToolCalled(ToolCall),
    ToolFinished(ToolResult),
    Triaged(Triage),
    /// A model's loop begins, within these caps.
    ModelLoopBegan {
        allowance: Allowance,
        /// Each gets a Service Investigator with a loop of its own, before this one takes a step.
        investigators: Vec<ServiceName>,
    },
    ModelAsked(Asking),
    /// Some of the model's words, as they arrive.
    ModelSpoke {
        turn: CallId,
        text: Redacted,
    },
    ModelReplied(Reply),
    /// A look that the model chose is taken. It has no call if the plan has already asked, or there is no such source.
    ModelLooked {
        look: Look,
        call_id: Option<CallId>,
    },
    /// Something that the model asked for or claimed counts for nothing.
    ModelOverruled {
        turn: CallId,
        call: Redacted,
        why: Redacted,
    },
    ModelOpined(Opinion),
    ModelLoopEnded {
        stop: Stop,
    },
    Concluded(Box<Conclusion>),
    /// It asks for its place among the Incidents with the same cause.
    LinkSought {
        query: LinkQuery,
    },
    LinkAnswered {
        reply: LinkReply,
    },
    Recommended {
        recommendation: Recommendation,
    },
    /// No one could be confirmed as on call, so no approval is asked for.
    NoApproverConfirmed,
    /// The request waits for the workload's lock.
    ApprovalDrafted {
        request: Box<ApprovalRequest>,
    },
    /// It has the lock, and waits for the chat system to confirm its card.
    WorkloadLocked {
        request_id: RequestId,
    },
    /// From here on a decision can count.
    ApprovalRequested {
        request_id: RequestId,
        /// It takes the place of the draft's.
        #[serde(default)]
        expires_at: Option<Time>,
    },
    /// Another Investigation holds the workload, with this request.
    ApprovalAwaited {
        request: Box<ApprovalRequest>,
    },
    ApprovalClosed {
        request_id: RequestId,
        closure: Closure,
        /// Whose credential decided it.
        by: Option<Principal>,
    },
    AwaitEnded(Release),
    /// Someone pressed who is not known as an approver, so who is on call is looked up afresh.
    PressHeld(Press),
    /// The oldest press that was held is taken up again.
    PressResumed,
    /// A command was refused. `decision` is set if it was a readable Approval Command.
    CommandRefused {
        by: Principal,
        decision: Option<ApprovalCommand>,
        refusal: Refusal,
    },
    IntentRecorded(Intent),
    /// The workload moved on before the patch arrived, and no copy of that patch can have applied.
    IntentVoided,
    RollbackApplied {
        approver: UserId,
    },
    RolloutFinished {
        receipt: Box<WorkloadState>,
    },
    RemediationEnded {
        result: RemediationResult,
    },
    /// From now on the workload is looked at, to learn if it stops running this template.
    LookoutPosted {
        service: ServiceName,
        workload: Workload,
        template: Digest,
        until: Time,
    },
    /// Someone else has changed its template.
    WorkloadChanged {
        to: Box<WorkloadState>,
    },
    OutsideRolloutFinished,
    OutsideMitigationVerified {
        mitigation: OutsideMitigation,
    },
    RollbackUndone {
        account: Cited,
    },
    LookoutEnded,
    PostMortemDrafted {
        post_mortem: Box<PostMortem>,
    },
    /// A change to the catalog is held for an owner.
    Proposed(Box<Proposal>),
    ProposalClosed {
        request_id: RequestId,
        closure: Closure,
        by: Principal,
    },
    ActionItemAccepted {
        by: Principal,
        item: Name,
        owner: Redacted,
    },
    ActionItemCompleted {
        by: Principal,
        item: Name,
    },
    QuestionAsked(Question),
    QuestionAnswered {
        id: Name,
        answer: Answer,
    },
    DiagnosisReviewed(Review),
    IncidentChanged {
        change: IncidentChange,
        occurred_at: Time,
    },
    /// A Watch gained an Incident's powers: from a person if `by` is set, otherwise from PagerDuty.
    Promoted {
        by: Option<Principal>,
        incident: Option<Incident>,
        alert: Option<Alert>,
        /// The Incident's time and signal replace those of the Watch's alert, which had cleared or was old.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        replaces_alert: bool,
    },
    TimerSet(Timer),
    TimerFired {
        kind: TimerKind,
    },
    Finished {
        status: Status,
    },
    /// The Parent kept crashing, and its Supervisor gave up.
    Failed {
        reason: Redacted,
    },
}

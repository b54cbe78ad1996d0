//! The Parent Investigation: its state here, and a file for each part of its life.

mod action_items;
mod apply;
mod approval;
mod card;
mod collect;
mod commands;
mod consult;
mod data;
mod decide;
mod links;
mod lookout;
mod memory;
mod messages;
mod mode;
mod model_view;
mod outbox;
mod post_mortem;
mod presses;
mod promotion;
mod propose;
mod questions;
mod recommendation;
mod remediate;
mod resolution;
mod response;
mod review;
mod spawn;
mod status;
mod timeline;
mod verify;

pub use data::DataView;
pub use model_view::{CallView, ModelView, TurnView};
use sentinel_analysis::Case;
use sentinel_domain::{
    ContextId, ExternalId, InvestigationId, RequestId, Time, Window,
    approval::Closure,
    conclusion::{Conclusion, Interim, ServiceReport, Triage},
    context::RollbackReadiness,
    event::{Event, Record},
    evidence::Evidence,
    lifecycle::{Mode, Phase, Status, Summary, Timer, TimerKind},
    message::ChatApprover,
    post_mortem::{Moment, PostMortem},
    question::Exchange,
    rating::Review,
    remediation::{OutsideMitigation, Recommendation},
    trigger::{Alert, Incident, Kind, Trigger},
    upshot::{Grounds, Upshot},
};
pub use status::{Asked, Audit, RequestState, RequestView, StatusView};

use self::{
    links::Links,
    lookout::Lookout,
    memory::Traces,
    outbox::Outbox,
    presses::HeldPresses,
    resolution::Milestones,
    response::{Response, Stage},
};
use crate::{
    ledger::{Extent, Findings, Ledger},
    turn::State,
};

type Turn<'a> = crate::turn::Turn<'a, Investigation>;

#[derive(Debug, Clone, PartialEq)]
pub struct Investigation {
    id: InvestigationId,
    trigger: Trigger,
    alert: Alert,
    opened_at: Time,
    /// A Watch has none until it is promoted, and may have none even then.
    incident: Option<Incident>,
    kind: Kind,
    resolved: bool,
    /// The alerts that started it as a Watch have stopped firing.
    alert_cleared: bool,
    /// When PagerDuty says that it last resolved or reopened the Incident. Deliveries come in any order.
    incident_changed_at: Option<Time>,
    /// The sources' clock, in a replay.
    replay_clock: Option<Time>,
    phase: Phase,
    finished: Option<Status>,
    failure: Option<sentinel_domain::Redacted>,
    /// The one wait that is under way.
    timer: Option<Timer>,
    /// Collections made on schedule since the Incident was opened or reopened.
    recollections: usize,
    collection: Collection,
    /// The last answer, which stays on show while a new collection runs.
    earlier: Option<Box<(Collection, Findings)>>,
    ledger: Ledger,
    response: Option<Response>,
    /// Those of earlier collections that were approved. What was done to production is never forgotten.
    earlier_responses: Vec<Response>,
    lookout: Option<Lookout>,
    /// Counts a lookout's steps across all of them, so that no look is ever taken for an earlier one.
    looks: u32,
    outside_mitigations: Vec<OutsideMitigation>,
    /// The Evidence that those results and mitigations cite.
    earlier_evidence: Vec<Evidence>,
    closed_requests: Vec<(RequestId, Closure)>,
    timeline: Vec<Moment>,
    post_mortem: Option<PostMortem>,
    milestones: Milestones,
    /// As it was at the latest decision.
    noted_mode: Option<Mode>,
    outbox: Outbox,
    links: Links,
    /// Those of the latest request. They outlive it, so that a late press is refused for the right reason.
    chat_approvers: Vec<ChatApprover>,
    held_presses: HeldPresses,
    exchanges: Vec<Exchange>,
    review: Option<Review>,
    reviews: u32,
    /// Whether the review was of the present Diagnosis, and not of an earlier one.
    is_rated: bool,
    traces: Traces,
    /// Set exactly for a data incident.
    data: Option<DataView>,
}

/// What one collection has come to.
#[derive(Debug, Clone, PartialEq)]
struct Collection {
    /// From 1. It is 0 until the first has started.
    number: u32,
    /// By the real clock.
    started_at: Time,
    window: Window,
    is_storm: bool,
    triage: Option<Triage>,
    reports: Vec<ServiceReport>,
    conclusion: Option<Conclusion>,
    /// How much had been found by then. What came later was read for the proposal.
    concluded_on: Extent,
    /// Whether a Watch made it, and an Incident took it over.
    is_reused: bool,
    readiness: Option<RollbackReadiness>,
    recommendation: Option<Recommendation>,
    no_approver: bool,
    post_mortem_drafted: bool,
    /// Whether someone else's latest change ended the harm.
    outside_helped: bool,
    /// Both end with the conclusion.
    interim: Option<Interim>,
    interim_timer: Option<Timer>,
}

impl Collection {
    fn new(number: u32, started_at: Time, window: Window) -> Self {
        Self {
            number,
            started_at,
            window,
            is_storm: false,
            triage: None,
            reports: Vec::new(),
            conclusion: None,
            concluded_on: Extent::default(),
            is_reused: false,
            readiness: None,
            recommendation: None,
            no_approver: false,
            post_mortem_drafted: false,
            outside_helped: false,
            interim: None,
            interim_timer: None,
        }
    }

    fn onset(&self) -> Option<Time> {
        self.triage.as_ref()?.onset
    }
}

impl Investigation {
    pub fn open(id: InvestigationId, trigger: Trigger, alert: Alert, at: Time) -> Self {
        Self {
            id,
            incident: if let Trigger::Incident(incident) = &trigger { Some(incident.clone()) } else { None },
            kind: trigger.kind(),
            data: DataView::of(&trigger),
            trigger,
            opened_at: at,
            resolved: false,
            alert_cleared: false,
            incident_changed_at: None,
            replay_clock: None,
            phase: Phase::Received,
            finished: None,
            failure: None,
            timer: None,
            recollections: 0,
            collection: Collection::new(0, at, Window::new(alert.at, alert.at)),
            earlier: None,
            ledger: Ledger::new(ContextId::parent(), Findings::default()),
            response: None,
            earlier_responses: Vec::new(),
            lookout: None,
            looks: 0,
            outside_mitigations: Vec::new(),
            earlier_evidence: Vec::new(),
            closed_requests: Vec::new(),
            timeline: vec![timeline::alert_fired(&alert)],
            post_mortem: None,
            milestones: Milestones::default(),
            noted_mode: None,
            outbox: Outbox::default(),
            links: Links::default(),
            chat_approvers: Vec::new(),
            held_presses: HeldPresses::default(),
            exchanges: Vec::new(),
            review: None,
            reviews: 0,
            is_rated: false,
            traces: Traces::default(),
            alert,
        }
    }

    /// Folds the Parent's events, passing over those of other contexts. `None` unless they begin with `Opened`.
    pub fn load(id: InvestigationId, records: &[Record]) -> Option<Self> {
        let parent = ContextId::parent();
        let mut own = records.iter().filter(|record| record.context_id == parent);
        let Record { event: Event::Opened { trigger, alert }, at, .. } = own.next()? else { return None };
        let mut investigation = Self::open(id, trigger.clone(), alert.clone(), *at);
        own.for_each(|record| investigation.apply(record.at, &record.event));
        Some(investigation)
    }

    pub fn status(&self) -> Status {
        let is_waiting = self.response.as_ref().is_some_and(Response::is_open);
        self.finished.unwrap_or(if is_waiting { Status::WaitingForApproval } else { Status::Running })
    }

    pub fn summary(&self) -> Summary {
        let conclusion = self.on_show().0.conclusion.as_ref();
        let (status, confidence) = (self.status(), conclusion.map(|it| it.confidence));
        let grounds = Grounds {
            status,
            confidence,
            is_all_clear: conclusion.is_some_and(|it| it.all_clear.is_some()),
            has_lapsed: self.is_renewable() && self.response.iter().any(|it| it.request.investigation_id == self.id),
            rollback: self.responses().next_back().and_then(Response::result).map(|it| it.outcome),
            outside_change: self.outside_mitigations.last().map(|it| it.outcome),
        };
        let awaited = self.response.as_ref().filter(|_| status == Status::WaitingForApproval);
        Summary {
            kind: self.kind,
            external_id: self.external_id().clone(),
            title: self.alert.title.clone(),
            service: self.alert.service.clone(),
            status,
            phase: self.phase,
            confidence,
            upshot: (status != Status::Running).then(|| Upshot::of(grounds)),
            cause: conclusion.and_then(Conclusion::cause).map(|(subject, _)| subject.clone()),
            expires_at: awaited.filter(|it| !it.request.is_draft).map(|it| it.request.expires_at),
        }
    }

    /// When it must be woken, if nothing else wakes it.
    pub fn timers(&self) -> Vec<Timer> {
        let open = self.response.as_ref().filter(|response| response.stage == Stage::Open && self.finished.is_none());
        let expiry = open.map(|open| Timer { kind: TimerKind::ApprovalExpiry, due: open.request.expires_at });
        let beside = [self.active_lookout().and_then(|it| it.timer), self.links.timer, self.collection.interim_timer];
        let beside = beside.into_iter().flatten().filter(|_| self.finished != Some(Status::Failed));
        self.timer.into_iter().chain(expiry).chain(beside).chain(self.outbox.timer).collect()
    }

    fn external_id(&self) -> &ExternalId {
        self.incident.as_ref().map_or(self.trigger.external_id(), |incident| &incident.id)
    }

    /// Whether nobody waits for a better answer any more. Only PagerDuty can say that of an Incident.
    fn is_moot(&self) -> bool {
        self.resolved || (self.alert_cleared && self.kind == Kind::Watch)
    }

    fn is_renewable(&self) -> bool {
        !self.resolved && self.response.as_ref().is_some_and(Response::has_lapsed)
    }

    fn stage(&self) -> Option<&Stage> {
        self.response.as_ref().map(|response| &response.stage)
    }

    /// Oldest first.
    fn responses(&self) -> impl DoubleEndedIterator<Item = &Response> {
        self.earlier_responses.iter().chain(&self.response)
    }

    fn source_time(&self, real: Time) -> Time {
        self.replay_clock.unwrap_or(real)
    }

    fn case(&self) -> Case<'_> {
        let Findings { evidence, gaps, .. } = &self.ledger.findings;
        Case { alert: &self.alert, evidence, gaps, reports: &self.collection.reports }
    }

    /// The collection that holds the present answer.
    fn on_show(&self) -> (&Collection, &Findings) {
        match self.earlier.as_deref() {
            Some((collection, findings)) => (collection, findings),
            None => (&self.collection, &self.ledger.findings),
        }
    }
}

//! How each event changes the state.

use std::mem;

use sentinel_domain::{
    FailureKind, Time,
    approval::Closure,
    context::Assessment,
    event::Event,
    lifecycle::{Phase, Status, Timer, TimerKind},
    post_mortem::Moment,
    question::Exchange,
    remediation::{RemediationOutcome, RemediationResult},
    tool::{Outcome, ToolInput, inputs::RequestApproval},
    trigger::{IncidentChange, Kind},
};

use super::{Collection, Investigation, Response, Stage, timeline};
use crate::{ledger::Ledger, plan::storm, turn::State};

impl State for Investigation {
    fn apply(&mut self, at: Time, event: &Event) {
        if let Some(what) = timeline::describe(self, event) {
            self.timeline.push(Moment { at: self.source_time(at), what });
        }
        self.apply_to_lookout(at, event);
        self.apply_to_milestones(at, event);
        self.apply_to_links(event);
        self.held_presses.apply(event);
        self.data.iter_mut().for_each(|data| data.apply(event));
        self.ledger.apply_to_counsel(event);
        self.traces.apply(at, event);
        self.outbox.apply(event, self.noted_mode, self.collection.number);
        // These timers run beside the plan, and must not disturb it.
        match event {
            Event::TimerSet(timer) if timer.kind == TimerKind::Interim => {
                return self.collection.interim_timer = Some(*timer);
            }
            Event::TimerSet(Timer { kind, .. }) | Event::TimerFired { kind }
                if matches!(kind, TimerKind::Lookout | TimerKind::RetryMessages | TimerKind::Links) =>
            {
                return;
            }
            _ => {}
        }
        self.apply_to_life(event);
        self.apply_to_collection(at, event);
        self.apply_to_response(at, event);
    }

    fn ledger(&self) -> &Ledger {
        &self.ledger
    }

    fn phase(&self) -> Phase {
        self.phase
    }
}

impl Investigation {
    fn apply_to_life(&mut self, event: &Event) {
        match event {
            Event::ClockSet { to } => self.replay_clock = Some(*to),
            Event::ModeSet { mode } => self.noted_mode = Some(*mode),
            Event::PhaseEntered { phase } => (self.phase, self.timer) = (*phase, None),
            Event::TimerSet(timer) => self.timer = Some(*timer),
            Event::TimerFired { kind } => {
                self.timer = None;
                self.ledger.step += 1;
                self.recollections += usize::from(*kind == TimerKind::CollectAgain);
            }
            Event::IncidentChanged { change: IncidentChange::Resolved, occurred_at } => {
                (self.resolved, self.incident_changed_at) = (true, Some(*occurred_at));
            }
            Event::IncidentChanged { change: IncidentChange::Reopened, occurred_at } => {
                (self.resolved, self.incident_changed_at, self.recollections) = (false, Some(*occurred_at), 0);
                if self.finished.is_some() && self.replay_clock.is_none() {
                    self.alert.at = *occurred_at;
                }
            }
            Event::AlertCleared => self.alert_cleared = true,
            Event::Promoted { incident, alert, replaces_alert, .. } => {
                (self.kind, self.recollections) = (Kind::Incident, 0);
                self.incident.clone_from(incident);
                // As a rule the Watch's own alert stays: it came first, and says more about the signal.
                if let Some(alert) = alert {
                    self.alert.title = alert.title.clone();
                    if *replaces_alert {
                        (self.alert.at, self.alert.signal) = (alert.at, alert.signal.clone());
                    }
                }
            }
            Event::PostMortemDrafted { post_mortem } => {
                self.post_mortem = Some(*post_mortem.clone());
                self.collection.post_mortem_drafted = true;
            }
            Event::ActionItemAccepted { by, item, owner } => {
                if let Some(post_mortem) = &mut self.post_mortem {
                    post_mortem.accept(item, owner.clone(), by.clone());
                }
            }
            Event::ActionItemCompleted { by, item } => self.post_mortem.iter_mut().for_each(|it| it.complete(item, by)),
            Event::ToolFinished(result) => self.note_filed_issue(result),
            Event::QuestionAsked(question) => {
                self.exchanges.push(Exchange { question: question.clone(), answer: None })
            }
            Event::QuestionAnswered { id, answer } => {
                let asked = self.exchanges.iter_mut().filter(|it| it.question.id == *id);
                asked.for_each(|it| it.answer = Some(answer.clone()));
            }
            Event::DiagnosisReviewed(review) => {
                (self.review, self.is_rated, self.reviews) = (Some(review.clone()), true, self.reviews + 1);
            }
            Event::Finished { status } => (self.finished, self.timer) = (Some(*status), None),
            Event::Failed { reason } => {
                (self.finished, self.timer, self.failure) = (Some(Status::Failed), None, Some(reason.clone()));
            }
            _ => {}
        }
    }

    fn apply_to_collection(&mut self, at: Time, event: &Event) {
        match event {
            Event::CollectionStarted { window, spared, is_storm, .. } => {
                let next =
                    Collection { is_storm: *is_storm, ..Collection::new(self.collection.number + 1, at, *window) };
                let last = (mem::replace(&mut self.collection, next), self.ledger.start_collection());
                self.ledger.findings.gaps.extend(spared.iter().copied().map(storm::spared));
                self.earlier_responses.extend(self.response.take().filter(|response| response.result().is_some()));
                let results =
                    self.earlier_responses.iter().filter_map(Response::result).map(|result| &result.citations);
                let cited: Vec<_> =
                    results.chain(self.outside_mitigations.iter().map(|it| &it.citations)).flatten().collect();
                self.earlier_evidence.retain(|kept| last.1.evidence.iter().all(|evidence| evidence.id != kept.id));
                self.earlier_evidence.extend(last.1.evidence.iter().filter(|it| cited.contains(&&it.id)).cloned());
                if last.0.conclusion.is_some() {
                    self.earlier = Some(Box::new(last));
                }
                self.finished = None;
            }
            Event::WindowWidened { window, superseded } => {
                self.collection.window = *window;
                self.ledger.supersede(superseded);
            }
            Event::ToolCalled(call) => self.ledger.called(call),
            Event::ToolFinished(result) => match self.ledger.finished(result).and_then(|it| it.assessment.clone()) {
                Some(Assessment::Service(report)) => {
                    self.collection.reports.retain(|earlier| earlier.service != report.service);
                    self.collection.reports.push(report);
                    let affected = self.collection.triage.as_ref().map_or(&[][..], |triage| &triage.affected);
                    self.collection.reports.sort_by_key(|it| affected.iter().position(|one| one.service == it.service));
                }
                Some(Assessment::RollbackReadiness(readiness)) => self.collection.readiness = Some(*readiness),
                Some(Assessment::BlastRadius(_)) | None => {}
            },
            Event::Triaged(triage) => self.collection.triage = Some(triage.clone()),
            Event::InterimReached(interim) => self.collection.interim = Some(interim.clone()),
            Event::Concluded(conclusion) => {
                self.weigh_review_against(conclusion);
                (self.collection.interim, self.collection.interim_timer) = (None, None);
                self.collection.conclusion = Some(*conclusion.clone());
                self.collection.concluded_on = self.ledger.findings.extent();
                self.earlier = None;
            }
            Event::EvidenceReused => {
                self.ledger.go_back_to(self.collection.concluded_on);
                (self.collection.readiness, self.collection.recommendation) = (None, None);
                (self.collection.is_reused, self.finished) = (true, None);
            }
            Event::Recommended { recommendation } => self.collection.recommendation = Some(recommendation.clone()),
            Event::NoApproverConfirmed => self.collection.no_approver = true,
            _ => {}
        }
    }

    fn apply_to_response(&mut self, at: Time, event: &Event) {
        match event {
            Event::ApprovalDrafted { request } => {
                self.chat_approvers.clone_from(&request.chat_approvers);
                self.response = Some(Response::new(*request.clone(), Stage::Drafted));
            }
            Event::ApprovalAwaited { request } => {
                self.response = Some(Response::new(*request.clone(), Stage::Awaiting));
            }
            Event::ApprovalClosed { request_id, closure, .. } => {
                self.closed_requests.push((request_id.clone(), closure.clone()));
            }
            _ => {}
        }
        let at = self.source_time(at);
        let Some(response) = &mut self.response else { return };
        let next = match (event, &response.stage) {
            (Event::TimerFired { .. }, _) => return response.waits += 1,
            (Event::WorkloadLocked { .. }, _) => Stage::Locked,
            (Event::ToolFinished(result), Stage::Locked) if result.tool.as_str() == RequestApproval::NAME => {
                response.failures += u32::from(
                    matches!(&result.outcome, Outcome::Failed { failure } if failure.kind != FailureKind::RateLimit),
                );
                return response.was_posted |=
                    matches!(&result.outcome, Outcome::Succeeded { evidence } if !evidence.is_empty());
            }
            (Event::ApprovalRequested { expires_at, .. }, _) => {
                response.request.expires_at = expires_at.unwrap_or(response.request.expires_at);
                response.request.is_draft = false;
                Stage::Open
            }
            (Event::ApprovalClosed { closure, by, .. }, _) => {
                response.decided_by.clone_from(by);
                response.closure = Some(closure.clone());
                match closure {
                    Closure::Approved { approver } => Stage::Approved(approver.clone()),
                    _ => Stage::Ended(None),
                }
            }
            (Event::AwaitEnded(release), _) => {
                response.closure.clone_from(&release.closure);
                Stage::Ended(release.result.clone())
            }
            (Event::IntentRecorded(intent), _) => {
                response.intents += 1;
                Stage::Intended(intent.clone())
            }
            (Event::IntentVoided, Stage::Intended(intent)) => Stage::Approved(intent.approver.clone()),
            (Event::RollbackApplied { .. }, Stage::Intended(intent)) => {
                response.applied = true;
                Stage::Applied(intent.clone())
            }
            (Event::RolloutFinished { receipt }, Stage::Applied(intent)) => {
                response.receipt = Some(receipt.clone());
                Stage::RolledOut { intent: intent.clone(), at }
            }
            (Event::RollbackUndone { account }, Stage::Ended(Some(result))) => Stage::Ended(Some(RemediationResult {
                outcome: RemediationOutcome::NotMitigated,
                summary: account.summary.clone(),
                citations: [result.citations.clone(), account.citations.clone()].concat(),
                undone: true,
                ..result.clone()
            })),
            (Event::RemediationEnded { result }, _) => Stage::Ended(Some(result.clone())),
            _ => return,
        };
        response.enter(next);
        self.ledger.step += 1;
    }
}

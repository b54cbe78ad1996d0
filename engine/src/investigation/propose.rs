//! Response Proposal: what to recommend, and whether to ask for approval.

use sentinel_domain::{
    Digest, Redacted, RequestId, ServiceName, UserId,
    approval::{Action, ApprovalRequest, Closure, Snapshot},
    conclusion::{Conclusion, Confidence, Diagnosis, ImplicatedDeploy},
    context::{Mission, Readiness},
    event::Event,
    evidence::{GapReason, Source},
    figure::listed,
    finding::{ApproversInChat, OnCall, RollbackTarget, RollbackTrial, Trial},
    lifecycle::{Mode, TimerKind},
    message::ChatApprover,
    remediation::{Recommendation, RemediationOutcome},
    text,
    tool::{
        ToolRequest,
        inputs::{AssessRollbackReadiness, CheckRollbackPermission, DryRunRollback, FindApproversInSlack, GetOnCall},
    },
    trigger::{Incident, Kind},
};

use super::{
    Turn,
    recommendation::{instead_of_rollback, manual_step, rollback, undo_command},
};
use crate::ledger::Answer;

/// Why nobody is asked to approve a rollback that is recommended.
struct Obstacle {
    why: Redacted,
    /// A source did not answer, so a later try may do better.
    may_pass: bool,
}

struct Approvers {
    users: Vec<UserId>,
    in_chat: Vec<ChatApprover>,
}

impl Turn<'_> {
    /// Ends in a drafted request, a wait before the next collection, or the close.
    pub(super) fn propose(&mut self) -> Option<()> {
        self.keep_link()?;
        let conclusion = self.state.collection.conclusion.clone()?;
        // A Watch that was promoted after its Triage has not done this yet.
        self.look_back();
        self.read_runbooks(&conclusion)?;
        // A catalog's past does not change, so only a read that failed is worth making again.
        let may_improve = self.state.data.is_none()
            || self
                .findings()
                .gaps
                .iter()
                .any(|gap| matches!(gap.reason, GapReason::Failed(kind) if kind.is_transient()));
        let mut unsettled = conclusion.confidence < Confidence::High && may_improve;
        match (&conclusion.diagnosis, &conclusion.implicated_deploy) {
            (Some(diagnosis), Some(deploy)) if conclusion.confidence >= Confidence::Medium => {
                unsettled |= self.propose_rollback(&conclusion, diagnosis, deploy)?;
            }
            (Some(diagnosis), _) => self.recommend(manual_step(&conclusion, diagnosis)),
            (None, _) => {}
        }
        self.post_findings();
        if self.state.response.is_some() {
            return Some(());
        }

        let findings = self.findings();
        let has_sources = findings.gaps.iter().any(|gap| gap.reason != GapReason::NotConfigured)
            || (findings.evidence.iter().map(|evidence| evidence.source)).any(|source| {
                !source.is_lore() && !matches!(source, Source::Chat | Source::Paging | Source::Catalogue)
            });
        match self.policy.collect_again_after.get(self.state.recollections) {
            Some(pause) if unsettled && has_sources && !self.state.is_moot() => {
                self.wait(TimerKind::CollectAgain, *pause)
            }
            _ => self.close(),
        }
        Some(())
    }

    /// Gives whether it is worth trying again.
    fn propose_rollback(
        &mut self,
        conclusion: &Conclusion,
        diagnosis: &Diagnosis,
        deploy: &ImplicatedDeploy,
    ) -> Option<bool> {
        let why_not_ask = self.why_not_ask(conclusion.confidence, &deploy.service);
        let is_rehearsal = self.state.mode(self.policy) == Mode::DryRun;
        let approvers = match why_not_ask.clone() {
            Some(why) => Some(Err(Obstacle { why, may_pass: false })),
            None => self.approvers(),
        };
        let reason = format!("{} {} is to blame: see whether it can be undone safely", deploy.service, deploy.version);
        let mission = Mission::RollbackReadiness { deploy: deploy.clone() };
        let onset = self.state.collection.onset();
        self.spawn(mission, onset, reason, |brief| AssessRollbackReadiness { brief })?;
        if approvers.is_none() && !is_rehearsal {
            self.try_out_meanwhile();
        }
        let approvers = approvers?;

        let unchecked =
            Readiness::Blocked { reason: "its readiness could not be checked".into(), revert: None, may_pass: true };
        let (plan, risks) = match self.state.collection.readiness.as_ref().map_or(unchecked, |it| it.readiness.clone())
        {
            Readiness::Ready { plan, risks } => (*plan, risks),
            Readiness::Blocked { reason, revert, may_pass } => {
                self.recommend(instead_of_rollback(manual_step(conclusion, diagnosis), reason, revert));
                return Some(may_pass);
            }
        };
        if let Some(settled) = self.settled_request(&plan.workload, &plan.current).filter(|_| why_not_ask.is_none()) {
            self.take_over(settled);
            return Some(false);
        }
        // Even a dry run is a PATCH, so a rehearsal leaves out the trials. It takes no lock either.
        if is_rehearsal && why_not_ask.is_none() {
            self.recommend(rollback(
                &plan,
                Some(in_mode(Mode::DryRun, self.state.alert.service.as_ref().unwrap_or(&deploy.service))),
            ));
            self.post_findings();
            if let Ok(approvers) = approvers {
                let request = self.draft(diagnosis, deploy, plan, &risks, approvers);
                self.post_request(&format!("{} rehearsed", request.id), &request);
            }
            return Some(false);
        }
        let approvers = match approvers {
            Ok(approvers) => self.try_out(&plan)?.map(|()| approvers),
            Err(obstacle) => {
                if why_not_ask.is_none() {
                    self.emit(Event::NoApproverConfirmed);
                }
                Err(obstacle)
            }
        };
        self.recommend(rollback(&plan, approvers.as_ref().err().map(|obstacle| obstacle.why.clone())));
        match approvers {
            Ok(approvers) => {
                let request = self.draft(diagnosis, deploy, plan, &risks, approvers);
                self.emit(Event::ApprovalDrafted { request: Box::new(request) });
                Some(false)
            }
            Err(obstacle) => Some(obstacle.may_pass),
        }
    }

    /// The trials wait for someone to be on call, but not for chat to say who that is.
    fn try_out_meanwhile(&mut self) -> Option<()> {
        self.on_call()?.ok()?;
        let plan = self.state.collection.readiness.as_ref()?.readiness.plan()?.clone();
        if self.settled_request(&plan.workload, &plan.current).is_none() {
            self.try_out(&plan);
        }
        Some(())
    }

    /// Nobody is woken for a rollback that the cluster would refuse.
    fn try_out(&mut self, plan: &RollbackTarget) -> Option<Result<(), Obstacle>> {
        let (service, workload) = (plan.service.clone(), plan.workload.clone());
        let permission = CheckRollbackPermission { service: service.clone(), workload: workload.clone() };
        let permission = self.ask(permission, "see whether we may roll it back at all");
        let dry_run = DryRunRollback { service, workload, target_template: plan.target.template_hash.clone() };
        let dry_run = self.ask(dry_run, "see whether the cluster would accept the patch");
        let (permission, dry_run) = (permission?, dry_run?);

        let passed = |answer: &Answer, what: &str| match (self.findings().of::<RollbackTrial>(answer), &answer.failure)
        {
            (Some((_, trial)), _) if trial.passed => Ok(()),
            (Some((_, trial)), _) => Err(Obstacle { why: text!("{trial}"), may_pass: trial.trial == Trial::DryRun }),
            (None, Some(failure)) => {
                Err(Obstacle { why: text!("{what} ended as {failure}"), may_pass: failure.kind.is_transient() })
            }
            (None, None) => Err(Obstacle { why: text!("{what} could not be made"), may_pass: false }),
        };
        Some(passed(&permission, "the check of our permission").and_then(|()| passed(&dry_run, "the dry run")))
    }

    /// A rollback whose request ended with nothing sent is a recommendation again.
    pub(super) fn withdraw_offer(&mut self) -> Option<()> {
        let (collection, response) = (&self.state.collection, self.state.response.as_ref()?);
        let offered = collection.recommendation.clone().filter(|it| it.executable)?;
        let (why, is_still_apt) = match (response.result().map(|result| result.outcome), &response.closure) {
            (Some(RemediationOutcome::Refused), _) => ("the approval no longer held".into(), false),
            (Some(_), _) => return None,
            (None, Some(closure)) => (text!("the request was {closure}"), *closure == Closure::Expired),
            (None, None) => ("the Incident is resolved".into(), false),
        };
        let plan = collection.readiness.as_ref().and_then(|it| it.readiness.plan()).filter(|_| is_still_apt);
        self.recommend(Recommendation {
            executable: false,
            withheld_because: Some(why),
            command: plan.map(undo_command),
            ..offered
        });
        Some(())
    }

    fn recommend(&mut self, recommendation: Recommendation) {
        self.emit(Event::Recommended { recommendation });
    }

    /// An Investigation in `dry_run` mode goes on as if it would ask, so as to record the request.
    pub(super) fn why_not_ask(&self, confidence: Confidence, blamed: &ServiceName) -> Option<Redacted> {
        let (own, theirs) = (self.state.mode(self.policy), self.policy.mode_of(Some(blamed)));
        if self.state.kind == Kind::Watch {
            Some("a Watch cannot ask for approval until it is promoted".into())
        } else if own == Mode::ReadOnly {
            Some("this Investigation is read-only".into())
        } else if self.state.resolved {
            Some("the Incident is resolved".into())
        } else if confidence < Confidence::High {
            Some(text!("confidence is only {confidence}"))
        } else if own == Mode::Advise {
            Some(in_mode(own, self.state.alert.service.as_ref().unwrap_or(blamed)))
        } else {
            (own == Mode::Live && theirs != Mode::Live).then(|| in_mode(theirs, blamed))
        }
    }

    fn on_call(&mut self) -> Option<Result<Vec<UserId>, Obstacle>> {
        let nobody =
            |may_pass| Obstacle { why: "no one could be confirmed as on call for this Incident".into(), may_pass };
        let Some(Incident { id: incident, .. }) = self.state.incident.clone() else { return Some(Err(nobody(false))) };
        let answer = self.ask(GetOnCall { incident }, "only someone on call for this Incident may approve")?;
        let users = self.findings().of::<OnCall>(&answer).map(|(_, on_call)| on_call.users.clone());
        Some(users.filter(|users| !users.is_empty()).ok_or_else(|| nobody(answer.failure.is_some())))
    }

    /// The lookup in chat reads the roster for itself, so it does not wait for the on-call check. Only that check
    /// makes anyone an approver.
    fn approvers(&mut self) -> Option<Result<Approvers, Obstacle>> {
        let users = self.on_call();
        let mut in_chat = Vec::new();
        if let Some(Incident { id: incident, .. }) = self.state.incident.clone() {
            // In a storm most await another's request, and chat has no checks to spare for them.
            let is_asking = self.state.mode(self.policy) == Mode::Live && !self.state.collection.is_storm;
            let lookup = FindApproversInSlack { incident, approvers: Vec::new(), asking_at: None };
            let key = ToolRequest::new(&lookup).fingerprint();
            let answer = self.ask_by(key.as_str(), "only the presses of those on call may count", |state| {
                FindApproversInSlack { asking_at: is_asking.then(|| state.thread()), ..lookup }
            })?;
            in_chat.extend(
                self.findings().of::<ApproversInChat>(&answer).into_iter().flat_map(|it| it.1.approvers.clone()),
            );
        }
        Some(users?.map(|users| {
            in_chat.retain(|it| users.contains(&it.user));
            Approvers { users, in_chat }
        }))
    }

    fn draft(
        &self,
        diagnosis: &Diagnosis,
        deploy: &ImplicatedDeploy,
        plan: RollbackTarget,
        risks: &[Redacted],
        approvers: Approvers,
    ) -> ApprovalRequest {
        let RollbackTarget { service, workload, current, target, undoes, difference, .. } = plan;
        let investigation_id = self.state.id.clone();
        let suspect = self.state.collection.conclusion.as_ref().and_then(|it| it.suspects.first());
        let cause = (suspect.map(|suspect| (&suspect.subject, suspect.kind)), &deploy.version);
        let proposal_version = Digest::of(&(Action::Rollback, &workload, &target.template_hash, cause));
        let digest = Digest::of(&(&investigation_id, self.state.collection.number, &proposal_version));
        let id = RequestId::new(digest.id("req"));

        let expected_effect = text!("{workload} runs {target} again, which takes out the fault in {}.", deploy.version);
        let risk = text!(
            "Every pod of {service} is replaced, and all else that {} shipped is undone too. Data written since stays as it is.{}",
            listed(&undoes),
            risks.iter().flat_map(|risk| [" ", risk]).collect::<String>()
        );
        let mode = self.state.mode_for(&service, self.policy);
        let snapshot =
            Snapshot { investigation_id: investigation_id.clone(), mode, proposal_version, workload, current, target };
        ApprovalRequest {
            idempotency_key: Digest::of(&(&id, &snapshot)),
            id,
            investigation_id,
            action: Action::Rollback,
            cluster: snapshot.workload.cluster.clone(),
            service,
            evidence_summary: diagnosis.summary.clone(),
            citations: diagnosis.citations.clone(),
            expected_effect,
            risk,
            undoes,
            difference,
            expires_at: self.now + self.policy.approval_lifetime,
            is_draft: true,
            authorized_approvers: approvers.users,
            chat_approvers: approvers.in_chat,
            snapshot,
        }
    }
}

fn in_mode(mode: Mode, service: &ServiceName) -> Redacted {
    text!("it is in {mode} mode for {service}")
}

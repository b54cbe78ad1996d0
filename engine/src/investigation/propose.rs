//! Response Proposal: what to recommend, and whether to ask for approval.

use std::borrow::Cow;

use sentinel_domain::{
    Digest, Redacted, RequestId, UserId,
    approval::{Action, ApprovalRequest, Closure, Snapshot},
    conclusion::{Conclusion, Confidence, Diagnosis, ImplicatedDeploy, Subject},
    context::{Mission, Readiness},
    event::Event,
    evidence::GapReason,
    figure::listed,
    finding::{OnCall, RollbackTarget},
    lifecycle::{Mode, TimerKind},
    remediation::{Recommendation, RecommendedAction, RemediationOutcome},
    text,
    tool::inputs::{AssessRollbackReadiness, GetOnCall},
    trigger::Kind,
};

use super::Turn;

/// Who may approve, as far as could be found out.
#[derive(Default)]
struct Approvers {
    users: Vec<UserId>,
    /// The paging system did not answer, so a later try may do better.
    lookup_failed: bool,
}

impl Turn<'_> {
    /// Ends in a drafted request, a wait before the next collection, or the close.
    pub(super) fn propose(&mut self) -> Option<()> {
        let conclusion = self.state.collection.conclusion.clone()?;
        let mut unsettled = conclusion.confidence < Confidence::High;
        match (&conclusion.diagnosis, &conclusion.implicated_deploy) {
            (Some(diagnosis), Some(deploy)) if conclusion.confidence >= Confidence::Medium => {
                unsettled |= self.propose_rollback(&conclusion, diagnosis, deploy)?.lookup_failed;
            }
            (Some(diagnosis), _) => self.recommend(manual_step(&conclusion, diagnosis, None)),
            (None, _) => {}
        }
        self.post_findings();
        if self.state.response.is_some() {
            return Some(());
        }

        let findings = self.findings();
        let has_sources = findings.gaps.iter().any(|gap| gap.reason != GapReason::NotConfigured)
            || findings.evidence.iter().any(|evidence| evidence.source != sentinel_domain::evidence::Source::Chat);
        match self.policy.collect_again_after.get(self.state.recollections) {
            Some(pause) if unsettled && has_sources && !self.state.resolved => {
                self.wait(TimerKind::CollectAgain, *pause)
            }
            _ => self.close(),
        }
        Some(())
    }

    fn propose_rollback(
        &mut self,
        conclusion: &Conclusion,
        diagnosis: &Diagnosis,
        deploy: &ImplicatedDeploy,
    ) -> Option<Approvers> {
        let mut withheld = self.why_not_ask(conclusion.confidence);
        let approvers = if withheld.is_none() { self.approvers() } else { Some(Approvers::default()) };
        let reason = format!("{} {} is to blame: see whether it can be undone safely", deploy.service, deploy.version);
        let mission = Mission::RollbackReadiness { deploy: deploy.clone() };
        let onset = self.state.collection.triage.as_ref().and_then(|triage| triage.onset);
        self.spawn(mission, onset, reason, |brief| AssessRollbackReadiness { brief })?;
        let approvers = approvers?;

        let readiness = self.state.collection.readiness.as_ref().map(|it| it.readiness.clone());
        let plan = match readiness.unwrap_or(Readiness::Blocked { reason: "its readiness could not be checked".into() })
        {
            Readiness::Ready { plan } => plan,
            Readiness::Blocked { reason } => {
                self.recommend(manual_step(conclusion, diagnosis, Some(reason)));
                return Some(approvers);
            }
        };
        if withheld.is_none() && approvers.users.is_empty() {
            self.emit(Event::NoApproverConfirmed);
            withheld = Some("no one could be confirmed as on call for this Incident".into());
        }
        self.recommend(Recommendation {
            action: RecommendedAction::Rollback,
            service: Some(plan.service.clone()),
            executable: withheld.is_none(),
            summary: text!("Roll back {} from {} to {}.", plan.service, plan.current, plan.target),
            command: withheld.is_some().then(|| undo_command(&plan)),
            withheld_because: withheld.clone(),
        });
        if withheld.is_none() {
            let request = self.draft(diagnosis, deploy, *plan, approvers.users.clone());
            self.emit(Event::ApprovalDrafted { request: Box::new(request) });
        }
        Some(approvers)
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

    fn why_not_ask(&self, confidence: Confidence) -> Option<Redacted> {
        if self.state.kind == Kind::Watch {
            Some("a Watch cannot ask for approval until it is promoted".into())
        } else if self.policy.mode == Mode::ReadOnly {
            Some("this Investigation is read-only".into())
        } else if self.state.resolved {
            Some("the Incident is resolved".into())
        } else {
            (confidence < Confidence::High).then(|| text!("confidence is only {confidence}"))
        }
    }

    fn approvers(&mut self) -> Option<Approvers> {
        let Some(incident) = self.state.incident.clone() else { return Some(Approvers::default()) };
        let answer =
            self.ask(GetOnCall { incident: incident.id }, "only someone on call for this Incident may approve")?;
        let users = self.findings().of::<OnCall>(&answer).map(|(_, on_call)| on_call.users.clone());
        Some(Approvers { users: users.unwrap_or_default(), lookup_failed: answer.failure.is_some() })
    }

    fn draft(
        &self,
        diagnosis: &Diagnosis,
        deploy: &ImplicatedDeploy,
        plan: RollbackTarget,
        authorized_approvers: Vec<UserId>,
    ) -> ApprovalRequest {
        let RollbackTarget { service, workload, current, target, undoes, difference } = plan;
        let investigation_id = self.state.id.clone();
        let suspect = self.state.collection.conclusion.as_ref().and_then(|it| it.suspects.first());
        let cause = (suspect.map(|suspect| (&suspect.subject, suspect.kind)), &deploy.version);
        let proposal_version = Digest::of(&(Action::Rollback, &workload, &target.template_hash, cause));
        let digest = Digest::of(&(&investigation_id, self.state.collection.number, &proposal_version));
        let id = RequestId::new(format!("req-{}", digest.short(16)));

        let expected_effect = text!("{workload} runs {target} again, which takes out the fault in {}.", deploy.version);
        let risk = text!(
            "Every pod of {service} is replaced, and all else that {} shipped is undone too. Data written since stays as it is.",
            listed(&undoes)
        );
        let mode = self.policy.mode;
        let snapshot =
            Snapshot { investigation_id: investigation_id.clone(), mode, proposal_version, workload, current, target };
        ApprovalRequest {
            idempotency_key: Digest::of(&(&id, &snapshot)),
            id,
            investigation_id,
            action: Action::Rollback,
            service,
            evidence_summary: diagnosis.summary.clone(),
            citations: diagnosis.citations.clone(),
            expected_effect,
            risk,
            undoes,
            difference,
            expires_at: self.now + self.policy.approval_lifetime,
            authorized_approvers,
            snapshot,
        }
    }
}

fn manual_step(conclusion: &Conclusion, diagnosis: &Diagnosis, withheld_because: Option<Redacted>) -> Recommendation {
    let service = conclusion.suspects.first().and_then(|suspect| match &suspect.subject {
        Subject::Service(service) => Some(service.clone()),
        Subject::Node(_) | Subject::Namespace(_) => None,
    });
    let summary = diagnosis.immediate_step.clone();
    Recommendation {
        action: RecommendedAction::Manual,
        service,
        executable: false,
        summary,
        withheld_because,
        command: None,
    }
}

fn undo_command(plan: &RollbackTarget) -> Redacted {
    let deployment = format!("deployment/{}", plan.workload.name);
    let namespace = format!("--namespace={}", plan.workload.namespace);
    text!("kubectl rollout undo {} {} --to-revision={}", quoted(&deployment), quoted(&namespace), plan.target.number)
}

/// One shell word. A cluster allows only plain names, but a bundle can hold any.
fn quoted(word: &str) -> Cow<'_, str> {
    if word.chars().all(|c| c.is_ascii_alphanumeric() || "-._/=".contains(c)) {
        return word.into();
    }
    format!("'{}'", word.replace('\'', r"'\''")).into()
}

#[cfg(test)]
mod tests {
    use super::quoted;

    #[test]
    fn a_name_in_a_command_stays_one_word() {
        assert_eq!(quoted("deployment/web-2.a"), "deployment/web-2.a");
        assert_eq!(quoted("a'; rm x $(y)"), r"'a'\''; rm x $(y)'");
    }
}

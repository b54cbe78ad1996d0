//! What an Investigation takes from earlier ones and from runbooks, and what it leaves for later ones.

use std::collections::BTreeSet;

use sentinel_analysis as analysis;
use sentinel_domain::{
    Redacted, ServiceName, Time,
    conclusion::{AffectedService, Cited, Conclusion, Subject, Triage},
    event::Event,
    evidence::Source,
    finding::{RunbookSection, SimilarIncident, found},
    memory::{Memory, PastCase, PastCause, Precedent, Signature},
    remediation::RemediationOutcome,
    text,
    tool::inputs::{MatchRunbook, RecallIncidents},
};
use serde::Deserialize;

use super::{Investigation, Response, Turn};
use crate::plan::{Inquiry, check_again};

/// What the events say that only the memory needs.
#[derive(Debug, Clone, Default, PartialEq)]
pub(super) struct Traces {
    signature: Signature,
    /// By the real clock, and both the first time.
    diagnosed_at: Option<Time>,
    finished_at: Option<Time>,
}

impl Traces {
    pub fn apply(&mut self, at: Time, event: &Event) {
        match event {
            // A later collection may come after the symptoms have gone.
            Event::ToolCalled(call) if call.request.is::<RecallIncidents>() && self.diagnosed_at.is_none() => {
                let asked = RecallIncidents::deserialize(&*call.request.input);
                self.signature = asked.map(|it| it.signature).unwrap_or_default();
            }
            Event::Concluded(it) if it.diagnosis.is_some() => self.diagnosed_at = self.diagnosed_at.or(Some(at)),
            Event::Finished { .. } => self.finished_at = self.finished_at.or(Some(at)),
            _ => {}
        }
    }
}

pub(super) fn changes_memory(event: &Event) -> bool {
    use Event::*;

    matches!(
        event,
        Concluded(_)
            | Finished { .. }
            | PostMortemDrafted { .. }
            | ActionItemCompleted { .. }
            | DiagnosisReviewed(_)
            | QuestionAnswered { .. }
    )
}

impl Turn<'_> {
    pub(super) fn recall(&mut self, affected: &[AffectedService]) -> Option<()> {
        if !self.policy.background.contains(&Source::Memory) {
            return Some(());
        }
        let question = |state: &Investigation| {
            let services = state.alert.service.iter().chain(affected.iter().map(|it| &it.service));
            RecallIncidents {
                signature: analysis::memory::signature(state.case(), affected),
                services: services.cloned().collect::<BTreeSet<_>>().into_iter().collect(),
                before: state.opened_at,
            }
        };
        self.ask_by("triage", "see whether an earlier incident began like this", question).map(drop)
    }

    /// Whether what was at fault in the most similar incident has been looked at again.
    pub(super) fn check_earlier_cause(&mut self, triage: &Triage) -> bool {
        let Some(SimilarIncident { case, .. }) = self.findings().all().next().cloned() else { return true };
        let Some((service, kind)) = case.cause.as_ref().and_then(|it| Some((it.service()?, it.kind))) else {
            return true;
        };
        let alert = self.state.alert.clone();
        let inquiry =
            Inquiry { service, alert: &alert, window: triage.window, onset: triage.onset, made_elsewhere: &[] };
        check_again(
            self,
            &inquiry,
            kind,
            &format!("{} began like this, and {service} was at fault: check that first", case.external_id),
        )
    }

    /// The runbooks of the blamed service, and of the one that alerted.
    pub(super) fn read_runbooks(&mut self, conclusion: &Conclusion) -> Option<()> {
        if !self.policy.background.contains(&Source::Runbooks) || conclusion.all_clear.is_some() {
            return Some(());
        }
        let blamed = conclusion.suspects.first().zip(conclusion.diagnosis.as_ref());
        let fault =
            blamed.map_or_else(|| self.state.alert.title.clone(), |(it, why)| text!("{}. {}", it.kind, why.summary));
        let blamed =
            blamed.and_then(|(it, _)| if let Subject::Service(service) = &it.subject { Some(service) } else { None });
        let services: BTreeSet<ServiceName> = blamed.into_iter().chain(&self.state.alert.service).cloned().collect();
        let mut done = true;
        for service in services {
            let reason = format!("see what the runbook of {service} says of this");
            done &= self.ask(MatchRunbook { service, fault: fault.clone() }, reason).is_some();
        }
        done.then_some(())
    }
}

impl Investigation {
    /// They are set against our Diagnosis only while it stands.
    pub(super) fn precedents(&self) -> Vec<Precedent> {
        let (collection, findings) = self.on_show();
        Precedent::among(&findings.evidence, collection.conclusion.as_ref().filter(|_| !self.is_marked_wrong()))
    }

    pub(super) fn runbook_sections(&self) -> Vec<Cited> {
        let sections = found::<RunbookSection>(&self.on_show().1.evidence);
        let cited = |(evidence, it): (&sentinel_domain::evidence::Evidence, &RunbookSection)| Cited {
            summary: text!("{} ({}, line {}): {}", it.heading, it.file, it.line, it.excerpt),
            citations: vec![evidence.id.clone()],
        };
        sections.map(cited).collect()
    }

    pub(super) fn memory(&self) -> Option<Memory> {
        let (collection, findings) = self.on_show();
        let conclusion = collection.conclusion.as_ref()?;
        let own = conclusion.suspects.first().zip(conclusion.diagnosis.as_ref()).filter(|_| !self.is_marked_wrong());
        let is_right = self.review.as_ref().filter(|_| self.is_rated).map(|it| it.is_right);
        let given = self.correction().map(|it| PastCause {
            subject: it.service.clone().map(Subject::Service),
            summary: it.summary.clone(),
            ..PastCause::default()
        });
        let cause = given.or(own.map(|(it, why)| PastCause {
            subject: Some(it.subject.clone()),
            kind: Some(it.kind),
            summary: why.summary.clone(),
            version: conclusion.implicated_deploy.as_ref().map(|it| it.version.clone()),
            unrated_at: is_right.is_none().then_some(conclusion.confidence),
        }));
        let rejected = conclusion.cause().filter(|_| is_right == Some(false));
        let (action, outcome) = self.what_was_done().unzip();
        let helped = outcome.and_then(|outcome| match outcome {
            RemediationOutcome::Mitigated => Some(true),
            RemediationOutcome::NotMitigated => Some(false),
            _ => None,
        });
        let since_opening = |at: Time| (at - self.opened_at).num_milliseconds().try_into().unwrap_or_default();
        Some(Memory {
            service: self.alert.service.clone().or_else(|| cause.as_ref()?.service().cloned()),
            case: PastCase {
                investigation_id: self.id.clone(),
                external_id: self.external_id().clone(),
                title: self.alert.title.clone(),
                opened_at: self.opened_at,
                post_mortem: self.post_mortem.as_ref().map(|_| text!("/investigations/{}/post-mortem", self.id)),
                cause,
                action,
                helped,
                open_correction: self.post_mortem.as_ref().and_then(|it| it.open_correction().cloned()),
                rejected: rejected.map(|(subject, kind)| (subject.clone(), kind)),
            },
            signature: self.traces.signature.clone(),
            recallable_since: self.traces.finished_at.filter(|_| self.other_lead().is_none() || self.is_marked_wrong()),
            confidence: conclusion.confidence,
            is_all_clear: conclusion.all_clear.is_some(),
            is_right,
            milliseconds_to_diagnosis: self.traces.diagnosed_at.map(since_opening),
            spend: self.ledger.counsel.spend,
            gaps: findings.gaps.iter().map(|gap| (gap.source, gap.reason)).collect(),
        })
    }

    /// The last change to production.
    fn what_was_done(&self) -> Option<(Redacted, RemediationOutcome)> {
        use RemediationOutcome::{Failed, Refused};

        let outside =
            self.outside_mitigations.last().map(|it| ("someone else changed the workload".into(), it.outcome));
        let rollback = |response: &Response| {
            let outcome = response.result().map(|it| it.outcome).filter(|it| !matches!(it, Refused | Failed))?;
            Some((
                text!("{} was rolled back to {}", response.request.service, response.request.snapshot.target),
                outcome,
            ))
        };
        outside.or_else(|| self.responses().rev().find_map(rollback))
    }
}
